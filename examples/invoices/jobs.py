"""The work that the web application hands off. `latchlog serve jobs:app` runs it."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from msgspec import Meta

import latchlog

app = latchlog.App()


@dataclass
class Line:
    item: str
    price: Decimal
    quantity: Annotated[int, Meta(ge=1)] = 1


@dataclass
class Invoice:
    file: str
    total: Decimal


@app.job(retries=2, timeout="1m")
def write_invoice(customer: str, lines: list[Line]) -> Invoice:
    """Writes a customer's invoice to out/."""
    total = sum((line.price * line.quantity for line in lines), Decimal(0))
    rows = [f"{line.quantity} x {line.item} at {line.price}" for line in lines]
    # Named after the job, so that a retry replaces its file and makes no second one.
    file = Path("out", f"invoice-{latchlog.current_task().job_id}.txt")
    file.parent.mkdir(exist_ok=True)
    file.write_text("\n".join([f"Invoice for {customer}", *rows, f"Total: {total}\n"]), encoding="utf-8")
    return Invoice(str(file), total)
