"""Annotations that msgspec does not know, and values that JSON would quietly change. Workers import this module."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest
from pydantic import BaseModel, ConfigDict, Field, RootModel, SecretStr

import latchlog
from latchlog.adapters.definitions import load_object


class Order(BaseModel):
    model_config = ConfigDict(strict=True)
    id: UUID = Field(alias="orderId")
    amount: Decimal = Field(gt=0)
    day: date = date(2027, 3, 1)


class Login(BaseModel):
    password: SecretStr


@dataclass
class Parcel:
    label: Path
    orders: list[Order]


Numbers = RootModel[list[int]]
ORDER = Order(orderId=UUID(int=7), amount=Decimal("1.10"))
app = latchlog.App()


@app.job
def ship(order: Order, label: Path = Path("a b.pdf"), more: list[Order] | None = None) -> Parcel:
    return Parcel(label.with_suffix(".png"), [order, *(more or [])])


@app.job
def count(numbers: Numbers) -> Numbers:
    return Numbers([len(numbers.root)])


@app.job(parameters={"pause": timedelta(minutes=5), "parcel": Parcel(Path("p"), [ORDER])})
def show(pause: timedelta, parcel: Parcel, note: str = None, blob: bytes = b"", rate: float | None = 1) -> str:  # noqa: RUF013
    return repr((pause.seconds, parcel.orders == [ORDER], note, blob, rate))


def log_in(login: Login) -> None: ...


async def test_paths_and_models_go_both_ways(folder):
    async with latchlog.open("home", definitions=app) as engine:
        assert await engine.run(ship, ORDER) == Parcel(Path("a b.png"), [ORDER])
        assert await engine.run(ship, ORDER, Path("/c.pdf"), [ORDER]) == Parcel(Path("/c.png"), [ORDER, ORDER])
        assert await engine.run(count, Numbers([5, 6])) == Numbers([2])
        assert await engine.run(show, blob=b"\xff") == repr((300, True, None, b"\xff", 1.0))
        # By name, as from the command line, only the worker has the model.
        job = await engine.wait(await engine.submit("ship", {"order": '{"amount": 1}'}))
        assert job.status == "Failed" and "orderId" in job.description


async def test_a_value_that_does_not_fit_or_would_change_is_refused(folder):
    async with latchlog.open("home", definitions=app) as engine:
        for function, arguments, cause in [
            (ship, {"order": {"orderId": str(ORDER.id), "amount": "-1"}}, "greater than 0"),
            (ship, {"order": ORDER, "more": [{}]}, "orderId"),
            (ship, {"order": ORDER, "label": 5}, "got `int`"),
            (ship, {"order": ORDER, "label": b"name"}, "got `bytes`"),
            ("ship", {"order": "5"}, "Expected `object`"),
            (show, {"blob": "text"}, "Expected `bytes`, got `str`"),
            (show, {"rate": float("nan")}, "not JSON compliant"),
        ]:
            with pytest.raises(latchlog.Refused, match=cause):
                await engine.submit(function, arguments)
        assert await engine.jobs() == []


def test_a_model_with_a_secret_is_refused():
    other = latchlog.App()
    other.job(log_in)
    with pytest.raises(latchlog.InvalidDefinitions, match="Login holds a secret"):
        load_object(other)
