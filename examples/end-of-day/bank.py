"""The work of the end-of-day batch. Each step writes whole files under out/DATE, so any can be run again."""

import csv
import json
import os
import shutil
import sys
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from pathlib import Path

PENNY = Decimal("0.01")
MOVEMENTS = ("cards", "loans", "interest", "fees", "wages")

Amounts = Iterable[tuple[str, Decimal]]


def open_day() -> None:
    """Starts from the last date's closing balances, which is why dates must go in order."""
    _today().mkdir(parents=True, exist_ok=True)
    earlier = [path for path in Path("out").glob("*/closing.csv") if path.parent.name < _today().name]
    shutil.copy(max(earlier, default=Path("opening.csv")), _today() / "opening.csv")


def load_cards() -> None:
    _keep_feed("cards-feed")


def load_loans() -> None:
    _keep_feed("loans-feed")


def load_rates() -> None:
    _keep_feed("rates")


def settle() -> None:
    _keep_feed("cleared")


def validate() -> None:
    accounts = dict(_amounts("opening"))
    for feed in "cards-feed", "loans-feed":
        for line, (account, amount, _) in enumerate(_rows(feed), 1):
            if account not in accounts:
                sys.exit(f"{feed}.csv:{line}: there is no account {account}")
            try:
                Decimal(amount)
            except InvalidOperation:
                sys.exit(f"{feed}.csv:{line}: {amount} is not an amount")


def convert() -> None:
    rates = dict(_amounts("rates"))
    for name in "cards", "loans":
        rows = _rows(f"{name}-feed")
        _write(name, [(account, Decimal(amount) * rates[currency]) for account, amount, currency in rows])


def interest() -> None:
    daily_rate = Decimal(os.environ["RATE"]) / 100 / 365
    _write("interest", [(account, balance * daily_rate) for account, balance in _amounts("opening") if balance > 0])


def fees() -> None:
    _write("fees", [(account, Decimal(-5)) for account, _ in _amounts("opening")])


def wages() -> None:
    _write("wages", [("A100", Decimal(900))])


def post() -> dict[str, str]:
    balances = dict(_amounts("opening"))
    for account, amount in _movements():
        balances[account] += amount
    _write("closing", balances.items())
    return {"total": str(sum(balances.values()))}


def reconcile() -> None:
    difference = _total(_amounts("opening")) + _total(_movements()) - Decimal(os.environ["POSTED"])
    if difference:
        sys.exit(f"the books differ by {difference}")


def statement() -> None:
    account = os.environ["ACCOUNT"]
    balance = dict(_amounts("closing"))[account]
    (_today() / f"statement-{account}.txt").write_text(f"{account} closed {_today().name} at {balance}\n")


def report() -> None:
    kind = os.environ["KIND"]
    _write(
        kind,
        [(account, balance) for account, balance in _amounts("closing") if (balance < 0) == (kind == "overdrafts")],
    )


def payments() -> dict[str, str]:
    return {"amount": str(-_total(_amounts("cards")))}


def publish() -> None:
    (event,) = json.loads(os.environ["LATCHLOG_EVENTS"])
    with Path("out/history.csv").open("a") as history:
        print(event["key"], event["data"]["total"], sep=",", file=history)


def _today() -> Path:
    return Path("out", os.environ["LATCHLOG_DATE"])


def _keep_feed(name: str) -> None:
    shutil.copy(os.environ["LATCHLOG_EVENT_FILE"], _today() / f"{name}.csv")


def _rows(name: str) -> list[list[str]]:
    with (_today() / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.reader(file) if row]


def _amounts(name: str) -> Amounts:
    return [(key, Decimal(amount)) for key, amount in _rows(name)]


def _movements() -> Amounts:
    """Fees and wages are there only on their days."""
    return [each for name in MOVEMENTS if (_today() / f"{name}.csv").exists() for each in _amounts(name)]


def _total(amounts: Amounts) -> Decimal:
    return sum((amount for _, amount in amounts), Decimal(0))


def _write(name: str, amounts: Amounts) -> None:
    (_today() / f"{name}.csv").write_text("".join(f"{key},{amount.quantize(PENNY)}\n" for key, amount in amounts))
