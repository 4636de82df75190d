"""The jobs' work: `python3 close.py STEP`.

Each step replaces its own file in out/DATE/, so any job is safe to restart.
"""

import csv
import json
import os
import re
import sys
from collections import Counter
from datetime import date
from decimal import Decimal
from pathlib import Path

DAY = date.fromisoformat(os.environ["LATCHLOG_DATE"])
OUT = Path("out", str(DAY))
EQUIPMENT_LIFE_MONTHS = 36
DIFFERENCE_EXIT_CODE = 3


def finish(description, exit_code=0):
    print(description)
    Path(os.environ["LATCHLOG_DESCRIPTION_FILE"]).write_text(description)
    sys.exit(exit_code)


def read_book(path, *accounts):
    """Yields the accounts and the amount of each line up to the business date."""
    columns = ["date", *accounts, "amount"]
    with open(path, newline="", encoding="utf-8-sig") as file:
        lines = file.readlines()
    reader = csv.reader(lines, delimiter=max(",;\t", key="".join(lines[:1]).count))
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    headings = [heading.lower() for heading in next(rows, [])]
    try:
        if not set(columns) <= set(headings):
            raise ValueError(f"expected the headings {','.join(columns)}")
        for row in rows:
            if len(row) != len(headings):
                raise ValueError(f"expected {len(headings)} fields, found {len(row)}")
            day, *names, amount = (row[headings.index(column)] for column in columns)
            if not all(names):
                raise ValueError("an account is missing")
            if not re.fullmatch(r"[-+]?\d+(\.\d\d?)?", amount):
                raise ValueError(f"{amount!r} is not an amount like -1234.50")
            if not re.fullmatch(r"\d{4}-\d\d-\d\d", day):
                raise ValueError(f"{day!r} is not a date like 2025-05-30")
            if date.fromisoformat(day) <= DAY:
                yield *(name.capitalize() for name in names), Decimal(amount)
    except ValueError as error:
        raise ValueError(f"{path}:{reader.line_num}: {error}") from None


def post(step, entries):
    OUT.mkdir(parents=True, exist_ok=True)
    (OUT / f"{step}.json").write_text(json.dumps(entries, default=str))


def balances(*steps):
    totals = Counter()
    for file in filter(Path.exists, (OUT / f"{step}.json" for step in steps)):
        for debit, credit, amount in json.loads(file.read_text()):
            totals[debit] += Decimal(amount)
            totals[credit] -= Decimal(amount)
    return totals


def bank_difference():
    return sum(amount for (amount,) in read_book("books/bank.csv")) - balances("extract")["Bank"]


def extract():
    entries = list(read_book("books/journal.csv", "debit", "credit"))
    post("extract", entries)
    finish(f"{len(entries)} entries")


def depreciate():
    charge = round(Decimal(balances("extract")["Equipment"]) / EQUIPMENT_LIFE_MONTHS, 2)
    post("depreciate", [("Depreciation", "Equipment", charge)])
    finish(f"charged {charge}")


def reconcile():
    post("suspense", [])
    if difference := bank_difference():
        finish(f"the bank differs by {difference:.2f}", DIFFERENCE_EXIT_CODE)
    finish("the bank agrees")


def suspense():
    difference, tolerance = bank_difference(), Decimal(os.environ["TOLERANCE"])
    if abs(difference) > tolerance:
        finish(f"{difference:.2f} is over the tolerance of {tolerance}", 1)
    post("suspense", [("Bank", "Suspense", difference)])
    finish(f"posted {difference:.2f} to suspense")


def report():
    totals = balances("extract", "depreciate", "suspense")
    text = "".join(f"{account:<14}{total:>12,.2f}\n" for account, total in sorted(totals.items()))
    (OUT / "trial-balance.txt").write_text(text)
    print(text)
    finish(f"{len(totals)} accounts")


def lock():
    (OUT / "locked").write_text(os.environ["LATCHLOG_EVENT_COMMENT"] + "\n")
    finish(f"locked {DAY:%B %Y}")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (extract, depreciate, reconcile, suspense, report, lock)}
    if (OUT / "locked").exists():
        finish(f"{DAY} is locked; remove {OUT}/locked to close it again", 1)
    try:
        steps[sys.argv[1]]()
    except (OSError, ValueError) as error:
        finish(str(error), 1)
