"""Users' own projections, on an engine, a client and an export."""

import asyncio
import shutil
import sys
import threading
from datetime import UTC, datetime

import pytest

import latchlog
from latchlog import LatchlogError, Projection, ProjectionFailed, RaiseEvent, Refused
from latchlog.adapters.user_projections import live as projecting
from tests.http.helpers import new_token
from tests.waiting import until

applied = []


class Raises(Projection):
    types = ["event.raised", "event.queued"]
    values: list[int] = []

    def apply(self, entry):
        applied.append(entry.data)
        self.values.append(entry.data)


def variant(**members):
    """The same class, as it is after an edit."""
    return type(Raises)("Raises", (Raises,), members)


@pytest.fixture
def checkpoint(tmp_path):
    applied.clear()
    return tmp_path / "views" / "raises.json"


@pytest.fixture
def embedded(tmp_path, definitions):
    return lambda home="embedded": latchlog.open(tmp_path / home, definitions)


@pytest.fixture(params=["open", "connect"])
def opening(request, embedded):
    return embedded() if request.param == "open" else request.getfixturevalue("own_server").connect()


async def add(engine, *values):
    return await engine.execute_many([RaiseEvent("Bulk", data=value) for value in values])


async def test_it_resumes_follows_and_shows_the_past(opening, checkpoint, tmp_path):
    async with opening as engine:
        first, _ = await add(engine, 1, 2)
        assert (await engine.project(Raises, checkpoint=checkpoint)).values == [1, 2]
        between = datetime.now(UTC)
        async with engine.keep_projected(Raises, checkpoint=checkpoint) as live:
            (third,) = await add(engine, 3)
            await until(lambda: live.position >= third.position)
            for value in range(4, 20):
                await add(engine, value)
                (state := await live.read()).values.append("a copy")
                assert state.values[:-1] == list(range(1, value + 1))
        assert (await engine.project(Raises, checkpoint=checkpoint)).values == applied == list(range(1, 20))
        for at, values in ((0, []), (first.position, [1]), (between, [1, 2]), (third.position, [1, 2, 3])):
            assert (await engine.project(Raises, checkpoint=checkpoint, at=at)).values == values
        with pytest.raises(Refused, match="the log ends at"):
            await engine.project(Raises, at=10**6)
        await engine.export(tmp_path / "log.jsonl")
    applied.clear()
    async with (
        latchlog.open_export(tmp_path / "log.jsonl") as log,
        log.keep_projected(Raises, checkpoint=checkpoint) as live,
    ):
        assert (await live.read()).values == list(range(1, 20)) and not applied
        assert (await live.read(at=third.position)).values == [1, 2, 3]


@pytest.mark.parametrize(
    "edit", [{"version": 2}, {"types": ["event.q*", "event.raised"]}, {"__annotations__": {"n": int}, "n": 0}]
)
async def test_an_edited_projection_is_rebuilt(embedded, checkpoint, edit):
    async with embedded() as engine:
        await add(engine, 1, 2)
        for kind in (variant(), variant(), variant(**edit), variant(**edit)):
            assert (await engine.project(kind, checkpoint=checkpoint)).values == [1, 2]
    assert applied == [1, 2, 1, 2]


async def test_the_checkpoint_of_another_or_a_restored_log_is_rebuilt(embedded, checkpoint, tmp_path):
    async with embedded() as engine:
        await add(engine, 1)
    shutil.copytree(tmp_path / "embedded", tmp_path / "restored")
    async with embedded() as engine:
        await add(engine, 2)
        await engine.project(Raises, checkpoint=checkpoint)
    async with embedded("restored") as engine:
        *_, last = await add(engine, 3, 4, 5, 6)
        assert (await engine.project(Raises, checkpoint=checkpoint, at=last.position)).values == [1, 3, 4, 5, 6]
        assert (await engine.project(Raises, checkpoint=checkpoint)).values == [1, 3, 4, 5, 6]
    async with embedded("another") as engine, engine.keep_projected(Raises, checkpoint=checkpoint) as live:
        assert (await live.read()).values == []


async def test_a_log_that_is_replaced_while_it_is_followed(own_server, checkpoint):
    async with own_server.connect() as client:
        await add(client, 1)
        await asyncio.to_thread(own_server.stop)
        shutil.copytree(own_server.home, copy := own_server.home.with_name("copy"))
        await asyncio.to_thread(own_server.start)
        async with client.keep_projected(Raises, checkpoint=checkpoint) as live:
            await add(client, 2)
            assert (await live.read()).values == [1, 2]
            await asyncio.to_thread(own_server.stop)
            own_server.home = copy
            await asyncio.to_thread(own_server.start)
            await add(client, 3)
            await until(lambda: applied == [1, 2, 1, 3])
            assert (await live.read()).values == [1, 3]


async def test_a_checkpoint_is_not_shared_between_scopes(server, checkpoint):
    async with server.connect() as admin, server.connect(new_token(server, "operator", "Pay.*")) as scoped:
        await admin.raise_event("Hr.In", data=1)
        await admin.raise_event("Pay.In", data=2)
        for client, values in ((scoped, [2]), (admin, [1, 2]), (scoped, [2])):
            assert (await client.project(Raises, checkpoint=checkpoint)).values == values


@pytest.mark.parametrize("fault", [lambda: 1 / 0, sys.exit])
async def test_a_fault_ends_only_the_projection_and_spoils_no_checkpoint(embedded, checkpoint, monkeypatch, fault):
    def apply(self, entry):
        self.values.append(entry.data)
        if entry.data == 2:
            fault()

    monkeypatch.setattr(projecting, "CHECKPOINT_EVERY_S", 0)
    async with embedded() as engine:
        async with engine.keep_projected(variant(apply=apply), checkpoint=checkpoint) as live:
            (first,) = await add(engine, 1)
            await until(checkpoint.exists)
            await live.read()
            (second,) = await add(engine, 2)
            for value in (3, 4):
                with pytest.raises(ProjectionFailed, match=f"position {second.position} ") as caught:
                    await live.read()
                assert isinstance(caught.value.__cause__, ZeroDivisionError | SystemExit)
                await add(engine, value)
            assert (await live.read(at=first.position)).values == [1]
        assert (await engine.project(variant(), checkpoint=checkpoint)).values == [1, 2, 3, 4]
        assert applied == [2, 3, 4]


async def test_a_stuck_fold_holds_up_no_engine_and_a_cancelled_read_counts_nothing_twice(embedded):
    entered, go_on = threading.Event(), threading.Event()

    def apply(self, entry):
        entered.set()
        go_on.wait()
        self.values.append(entry.data)

    async with embedded() as engine:
        await add(engine, 1, 2)
        async with engine.keep_projected(variant(apply=apply)) as live:
            reading = asyncio.create_task(live.read())
            await until(entered.is_set)
            await engine.wait(await engine.submit("Nothing"))
            reading.cancel()
            go_on.set()
            assert (await live.read()).values == [1, 2]


async def test_a_fold_that_never_returns_does_not_keep_the_engine_from_stopping(embedded, checkpoint, monkeypatch):
    entered, go_on = threading.Event(), threading.Event()
    stuck = variant(apply=lambda self, entry: entered.set() or go_on.wait())
    monkeypatch.setattr(projecting, "LAST_BATCH_WITHIN_S", 0.05)
    async with embedded() as engine, engine.keep_projected(stuck, checkpoint=checkpoint):
        await add(engine, 1)
        await until(entered.is_set)
    go_on.set()


async def async_apply(self, entry):
    pass


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Raises(), "give a class"),
        (variant(apply=async_apply), "must not be async"),
        (variant(__annotations__={"version": int}, version=2), "no annotation"),
        (variant(apply=lambda self, entry: self.values.append("text")), "cannot be checkpointed"),
        (variant(__annotations__={"by": dict}, by={}, apply=lambda self, _: self.by.update({1: 1})), "back changed"),
        (variant(types=["event.rased"]), "event.rased"),
    ],
)
async def test_a_mistake_in_the_class_is_named(embedded, checkpoint, kind, message):
    async with embedded() as engine:
        await add(engine, 1)
        with pytest.raises(LatchlogError, match=message):
            await engine.project(kind, checkpoint=checkpoint)
    assert not checkpoint.exists()


async def test_another_kind_of_file_is_not_overwritten(embedded, definitions):
    before = definitions.read_text()
    async with embedded() as engine:
        with pytest.raises(ProjectionFailed, match="not a projection's checkpoint"):
            await engine.project(Raises, checkpoint=definitions)
    assert definitions.read_text() == before
