"""The work of the two jobs. The ledger is a SQLite file beside this one."""

import csv
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path


def _open_ledger():
    ledger = sqlite3.connect("ledger.db")
    ledger.execute("CREATE TABLE IF NOT EXISTS lines (reference TEXT PRIMARY KEY, date TEXT, account TEXT, cents INT)")
    return closing(ledger)


def load(task):
    """Loading a statement twice does no harm, so the job is safe to restart."""
    statement = Path(task.events[0].data["path"])
    with statement.open(newline="", encoding="utf-8-sig") as file:
        lines = [
            (row["reference"], row["date"], row["account"], round(Decimal(row["amount"]) * 100))
            for row in csv.DictReader(file)
        ]
    with _open_ledger() as ledger, ledger:
        ledger.executemany("INSERT OR REPLACE INTO lines VALUES (?, ?, ?, ?)", lines)
    return f"{statement.name}: {len(lines)} lines"


def report():
    with _open_ledger() as ledger:
        balances = ledger.execute("SELECT account, sum(cents) FROM lines GROUP BY account ORDER BY account").fetchall()
    for account, cents in balances:
        print(f"{account:<12}{Decimal(cents) / 100:>12,.2f}")
    return f"{len(balances)} accounts"
