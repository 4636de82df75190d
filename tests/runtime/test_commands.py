"""Request ids, limits and bad input."""

import asyncio
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
import pytest

import latchlog
from latchlog import Limits, Message, RaiseEvent, Receipt, Refused, SetProperty, SubmitJob
from latchlog.engine.model.definitions import Definitions, EventDefinition
from latchlog.engine.runtime.refusals import MOST_IN_A_WINDOW
from tests.engines import logged
from tests.replaying import assert_home_replays
from tests.runtime.harness import DEFINITIONS, SettableClock


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def circular():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize("entries_between", [0, 100])
async def test_request_ids_last_across_restarts(home, frequent_snapshots, entries_between):
    commands = [
        RaiseEvent("A", data={"b": 1, "a": [2.5, None]}, request_id="raise"),
        latchlog.ClearEvent("A", request_id="clear"),
        SubmitJob("Quick", request_id="submit"),
        latchlog.BuildWorkflow("Flow", request_id="build"),
        SetProperty("Password", "hunter2hunter2", secret=True, request_id="secret"),
    ]
    async with latchlog.open(home, DEFINITIONS) as engine:
        receipts = [await engine.execute(command) for command in commands]
        await engine.execute_many([Message("filler")] * entries_between)
    async with latchlog.open(home) as engine:
        position = (await engine.status()).position
        assert await engine.execute_many(commands) == receipts
        assert (await engine.status()).position == position
        with pytest.raises(Refused, match="used for a different command") as refusal:
            await engine.raise_event("B", request_id="raise")
        assert refusal.value.reason == "conflict"


async def test_a_request_id_is_one_actors_and_lasts_a_day(home):
    clock = SettableClock()
    async with latchlog.open(home, DEFINITIONS, actor="ann", clock=clock) as engine:
        first, twin = await asyncio.gather(*[engine.raise_event("A", request_id="r") for _ in range(2)])
        assert first == twin
        clock.skipped = timedelta(hours=23)
        assert await engine.raise_event("A", request_id="r") == first
        clock.skipped = timedelta(hours=25)
        second = await engine.raise_event("A", request_id="r")
    async with latchlog.open(home, actor="bob", clock=clock) as engine:
        assert first.id < second.id < (await engine.raise_event("A", request_id="r")).id


@pytest.mark.parametrize(
    ("at_the_limit", "past_it", "complaint"),
    [
        (RaiseEvent("A", comment="é" * 2048), RaiseEvent("A", comment="é" * 2049), "4,096 bytes"),
        (RaiseEvent("A", data="x" * 65534), RaiseEvent("A", data="x" * 65535), "65,536 bytes"),
        (RaiseEvent("A", data=nested(64)), RaiseEvent("A", data=nested(65)), "64 deep"),
        (RaiseEvent("Keyed", "k" * 256), RaiseEvent("Keyed", "k" * 257), "256 characters"),
        (RaiseEvent("A", request_id="r" * 256), RaiseEvent("A", request_id="r" * 257), "256 characters"),
        (SetProperty("p" * 256, 1), SetProperty("p" * 257, 1), "256 characters"),
        (Message("x" * 65534), Message("x" * 65535), "65,536 bytes"),
    ],
    ids=["comment", "data", "nesting", "key", "request id", "name", "text"],
)
async def test_the_limits_on_a_command(home, at_the_limit, past_it, complaint):
    async with latchlog.open(home, DEFINITIONS) as engine:
        with pytest.raises(Refused, match=complaint):
            await engine.execute(past_it)
        refusal, receipt = await engine.execute_many([past_it, at_the_limit])
        assert complaint in str(refusal)
        assert isinstance(receipt, Receipt)
    assert_home_replays(home)


async def test_the_limits_on_batches_and_definitions(home):
    async with latchlog.open(home, DEFINITIONS, limits=Limits(batch_commands=3, definitions_bytes=2000)) as engine:
        assert len(await engine.execute_many([RaiseEvent("A", data={"a": {}})] * 3)) == 3
        for command in (RaiseEvent("A"), object(), 1):
            with pytest.raises(Refused, match="at most 3 commands"):
                await engine.execute_many([command] * 4)
        with pytest.raises(Refused, match="2,000 bytes"):
            await engine.apply(Definitions(events={f"E{n}": EventDefinition() for n in range(300)}))
        assert await engine.execute_many([]) == []
        assert (await engine.status()).events["A"].pending == 2


async def test_the_limit_on_live_events_lets_retries_and_clears_through(home):
    async with latchlog.open(home, DEFINITIONS, limits=Limits(live_events=2)) as engine:
        first, _, refusal = await engine.execute_many([RaiseEvent("A", request_id=id) for id in "abc"])
        assert refusal.reason == "too_large"
        assert await engine.raise_event("A", request_id="a") == first
        await engine.clear_event("A")
        await engine.raise_event("A", request_id="c")


BAD_COMMANDS = [
    None,
    "event.raise",
    object(),
    {"type": "event.rise", "event": "A"},
    {"type": "event.raise", "event": "A", "coment": "x"},
    {"event": "A"},
    RaiseEvent(5),
    RaiseEvent(None),
    RaiseEvent("A\ud800"),
    RaiseEvent("A", comment=5),
    RaiseEvent("A", comment="\udcff"),
    RaiseEvent("A", request_id=7),
    RaiseEvent("A", request_id=""),
    RaiseEvent("A", data=object()),
    RaiseEvent("A", data={(1, 2): 3}),
    RaiseEvent("A", data=10**5000),
    RaiseEvent("A", data=circular()),
    RaiseEvent("A", data=nested(900)),
    RaiseEvent("A", data=msgspec.Raw(b"{oops")),
    RaiseEvent("A", data=msgspec.Raw(b"1e999")),
    RaiseEvent("Keyed", "a,b"),
    RaiseEvent("Keyed", "a\nb"),
    SetProperty("P", float("nan")),
    SetProperty("P", None, secret=True),
    SubmitJob("Quick", {"P": []}),
    SubmitJob("Quick", at="soon"),
    SubmitJob("Quick", at=datetime.max),
    SubmitJob("Quick", at=datetime.min),
    SubmitJob("Quick", date="9999-12-31"),
    latchlog.KillJob(10**30),
    latchlog.KillJob(-1),
    latchlog.KillJob("9" * 5000),
    latchlog.WithdrawEvent(id=10**30),
    latchlog.AcknowledgeAlert(-(10**30)),
    Message("x", level="loud"),
]


async def test_bad_input_harms_neither_the_log_nor_a_neighbour(home):
    good = RaiseEvent("A")
    async with latchlog.open(home, DEFINITIONS) as engine:
        for number, bad in enumerate(BAD_COMMANDS):
            apart = await asyncio.gather(*map(engine.execute, (good, bad, good)), return_exceptions=True)
            together = await engine.execute_many([good, bad, good])
            assert [type(each) for each in (*apart, *together)] == [Receipt, Refused, Receipt] * 2, number
        assert len(await logged(engine, "engine.started")) == 1
    async with latchlog.open(home) as engine:
        assert len(await engine.events("A")) == 4 * len(BAD_COMMANDS)
    assert_home_replays(home)


async def test_odd_data_is_the_same_live_as_after_a_restart(home, frequent_snapshots):
    data = [2**64, -(2**70), 1e308, -0.0, "\x00\u2028\n", {1: (2,)}, datetime(2027, 1, 1), b"x", float("inf"), {3}]
    async with latchlog.open(home, DEFINITIONS) as engine:
        receipt = await engine.raise_event("A", data=data, request_id="r")
        await engine.execute_many([Message("filler")] * 20)
        [live] = (await engine.status()).raised
    async with latchlog.open(home) as engine:
        assert (await engine.status()).raised == [live] == await engine.events("A")
        assert await engine.raise_event("A", data=data, request_id="r") == receipt


async def test_changing_data_after_the_call_changes_nothing(home):
    async with latchlog.open(home, DEFINITIONS) as engine:
        await engine.raise_event("A", data=(data := {"rows": [1]}))
        data["rows"].append(object())
        assert (await engine.status()).raised[0].data == {"rows": [1]}


@pytest.mark.parametrize("text", [5, b"x", "\ud800", "x" * 5000], ids=["number", "bytes", "surrogate", "long"])
async def test_a_bad_actor_or_comment_on_an_apply_is_refused(home, text):
    with pytest.raises(Refused, match="actor"):
        await latchlog.open(home, DEFINITIONS, actor=text).__aenter__()
    async with latchlog.open(home) as engine:
        with pytest.raises(Refused, match="comment"):
            await engine.apply(DEFINITIONS, comment=text)
    assert_home_replays(home)


@pytest.mark.parametrize("definitions", [Definitions(events={"A": object()}), Definitions(timezone=5), 5, None])
async def test_definitions_of_the_wrong_type_are_refused(home, definitions):
    async with latchlog.open(home) as engine:
        with pytest.raises(Refused, match="the definitions cannot be"):
            await engine.apply(definitions)


async def test_refusals_are_logged_within_bounds(home):
    clock = SettableClock()
    async with latchlog.open(home, DEFINITIONS, clock=clock) as engine:
        await engine.execute_many([RaiseEvent("x" * 2**20), *[RaiseEvent("Nope")] * (MOST_IN_A_WINDOW + 4)])
        clock.offset = timedelta(minutes=2)
        await engine.execute_many([RaiseEvent("Nope")])
        refusals = await logged(engine, "command.refused")
    assert [each.unlogged for each in refusals] == [0] * MOST_IN_A_WINDOW + [5]
    assert refusals[1].command == RaiseEvent("Nope")
    assert (home / "log.db").stat().st_size < 2**20


async def test_a_command_given_as_text_is_told_what_to_send(tmp_path):
    text = "$PROPERTY:SET,Password,hunter2"
    async with latchlog.open(tmp_path) as engine:
        with pytest.raises(Refused, match=r'{"type": "job.kill".*latchlog send') as alone:
            await engine.execute(text)
        (in_a_batch,) = await engine.execute_many([text])
    assert str(in_a_batch) == str(alone.value)
    assert "hunter2" not in str(in_a_batch)


@pytest.mark.parametrize("source", [7, Path("defs.yaml"), "\udcff"])
async def test_a_source_that_the_log_could_not_hold_is_refused(tmp_path, source):
    async with latchlog.open(tmp_path) as engine:
        with pytest.raises(Refused, match="source"):
            await engine.apply(Definitions(events={"A": EventDefinition()}), source=source)
    assert_home_replays(tmp_path)
