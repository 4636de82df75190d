"""The App that the tests run. Its workers import this module, and work in the test's folder."""

import asyncio
import os
import subprocess
import time
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import msgspec

import latchlog

app = latchlog.App()


class Currency(Enum):
    EUR = "EUR"
    GBP = "GBP"


@dataclass
class Line:
    amount: Decimal
    currency: Currency = Currency.EUR
    paid: datetime | None = None


@app.job
def total(prices: list[int], tax: Annotated[int, msgspec.Meta(ge=0)] = 1) -> dict[str, int]:
    """Adds the prices up."""
    return {"sum": sum(prices) + tax}


@app.job(name="Largest")
async def largest(lines: list[Line], day: date, note: str | None = None) -> tuple[Line, date, str | None]:
    await asyncio.sleep(0)
    return max(lines, key=lambda line: line.amount), day, note


@app.job
def echo(text: str = "", value: Any = ((1, 2), "[[x]]")) -> Any:
    return text or value


@app.job(inline=True)
async def inline_double(number: int) -> list[int]:
    return [2 * number, os.getpid()]


@app.job
def evaluate(source: str) -> Any:
    """Lets a test say what happens in a worker."""
    return eval(source)


@app.job(env={"WORD": "[[Password]]"})
def tell(number: int) -> str:
    print(number, os.environ["WORD"], end=" ")
    subprocess.run(["echo", f"child of {number}"], check=True)
    return os.environ["WORD"]


@app.job(retries=2)
def flaky() -> int:
    if note("tries") < 3:
        raise ValueError("not yet")
    return latchlog.current_task().job_id


@app.job(timeout="2s")
def overlong() -> None:
    time.sleep(120)


@app.job
def hold() -> str:
    note("held", os.getpid())
    while not Path("go").exists() and Path.cwd().exists():
        time.sleep(0.02)
    print("let go")
    return "done"


@app.job
def counted(name: str) -> str:
    with open("runs", "a") as runs:
        runs.write(f"{name} {os.getpid()}\n")
    return name


@app.job(agent="one")
def remote(number: int) -> tuple[str, int, int]:
    print("from afar")
    return os.environ["PLACE"], number, os.getpid()


def note(name, value=1):
    with open(name, "a") as file:
        print(value, file=file)
    return len(Path(name).read_text().split())
