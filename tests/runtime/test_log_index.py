"""Filters by type, actor and event read little of a long log, and find the same with any state of the index."""

import asyncio
import math
import random
import threading
from datetime import UTC, datetime, timedelta

import pytest

import latchlog
from latchlog import ClearEvent, Definitions, Message, RaiseEvent, Refused, SubmitJob
from latchlog.adapters.app import open_read_only
from latchlog.adapters.python.engine import node_of
from latchlog.adapters.stores.sqlite import log_index
from latchlog.adapters.stores.sqlite.log import SqliteReader
from latchlog.engine.log import filtering
from latchlog.engine.model.commits import Commit
from latchlog.engine.model.definitions import EventDefinition
from latchlog.engine.reads.known_counts import KnownCounts
from latchlog.engine.reads.reports import interventions
from tests.rules.harness import loaded
from tests.waiting import until

CROWD = [f"Crowd{number}" for number in range(40)]
DEFINITIONS = Definitions(events={name: EventDefinition() for name in ("In", "Rare", *CROWD)})


async def write(engine, marks=(3, 40)):
    for batch in range(60):
        await engine.execute_many([RaiseEvent("In"), ClearEvent("In")] * 100)
        if batch in marks:
            await node_of(engine).execute_admitted([Message(str(batch))], "bob")


async def messages(log):
    by_type = [entry.text async for entry in log.entries(types=["message.*"])]
    assert [entry.command.text async for entry in log.entries(actor="bob", types=["command.*"])] == by_type
    return by_type


@pytest.fixture
def entries_read(monkeypatch):
    counts = []
    read = SqliteReader.read

    async def counting(self, *arguments):
        page = await read(self, *arguments)
        counts.extend(commit.last - commit.first + 1 for commit in page)
        return page

    monkeypatch.setattr(SqliteReader, "read", counting)
    return counts


async def test_an_engine_indexes_unasked_and_a_reader_without_one_gains(tmp_path, entries_read, monkeypatch):
    monkeypatch.setattr(log_index, "LOOK_EVERY_S", 0.01)
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await write(engine)
        index = log_index.SqliteLogIndex(tmp_path / "index.db", node_of(engine).log, writable=False)

        async def is_indexed():
            return (await index._mark()).position >= 10_000

        await until(is_indexed)
    async with open_read_only(tmp_path) as log:
        entries_read.clear()
        assert [entry.type async for entry in log.entries(actor="bob")] == ["command.accepted", "message.posted"] * 2
        assert sum(entries_read) < 8_000


async def test_an_engine_indexes_as_it_stops(tmp_path, entries_read, monkeypatch):
    monkeypatch.setattr(log_index, "LONGEST_AT_STOP_S", math.inf)
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        raised = await engine.raise_event("Rare")
        await write(engine)
    async with open_read_only(tmp_path) as log:
        entries_read.clear()
        assert [entry.position async for entry in log.entries(event="Rare")] == [raised.id]
    assert sum(entries_read) < 4_000


async def test_the_report_of_deadlines_passes_over_jobs_that_were_in_time(tmp_path, entries_read, monkeypatch):
    monkeypatch.setattr(log_index, "LONGEST_AT_STOP_S", math.inf)
    definitions = loaded("jobs: {Step: {}, Sign: {approval: {}, late_to_start_after: 0s}}")
    async with latchlog.open(tmp_path, definitions) as engine:
        await engine.submit("Sign", at=datetime.now(UTC) - timedelta(hours=1))
        for _ in range(20):
            await engine.execute_many([SubmitJob("Step")] * 100)
    async with open_read_only(tmp_path) as log:
        entries_read.clear()
        assert [row.subject for row in await log.report_deadlines()] == ["Sign"]
    assert sum(entries_read) < 3_000


async def test_a_count_that_is_asked_for_again_reads_only_what_is_new(tmp_path, entries_read):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await write(engine)
        middle = (await engine.raise_event("Rare")).id

        async def counts(**bounds):
            entries = await engine.count_entries(event_contains="i", **bounds)
            return entries.count, (await engine.count_interventions(actor_contains="py", **bounds)).count

        entries, interventions = await counts()
        await engine.raise_event("In")
        entries_read.clear()
        assert await counts() == (entries + 1, interventions + 1)
        assert sum(entries_read) < 100
        assert await counts(at=middle) == (entries, interventions)
        assert await counts(after=middle) == (1, 1)
        assert (await engine.count_entries(event_contains="rare")).count == 1


async def test_interventions_are_counted_without_reading_them(tmp_path, entries_read):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await write(engine)
        rows = await engine.report_interventions()
        entries_read.clear()
        assert (await engine.count_interventions()).count == len(rows) > 12_000
        assert sum(entries_read) < 3_000


async def test_a_count_from_the_index_is_that_of_the_rows_wherever_its_bounds_fall(tmp_path):
    definitions = loaded("events: {In: {}, Go: {}}\njobs: {Step: {wait: [Go]}}")
    async with latchlog.open(tmp_path, definitions) as engine:
        for batch in range(30):
            # Each job clears an event, which is no intervention.
            commands = [RaiseEvent("In"), ClearEvent("In")] * 100 + [SubmitJob("Step"), RaiseEvent("Go")]
            await node_of(engine).execute_admitted(commands, "Bob" if batch % 3 else "ann")
        rows = await engine.report_interventions()
        chance = random.Random(1)
        for _ in range(10):
            early, late = chance.choice(rows[:1_500]), chance.choice(rows[-1_500:])
            between = [row for row in rows if early.position < row.position < late.position]
            in_period = [row for row in rows if early.time <= row.time < late.time]
            bounds = {"after": early.position, "before": late.position}
            period = {"since": early.time, "until": late.time}
            for filters, expected in (
                (bounds, between),
                (period, in_period),
                (bounds | {"actor": "ann"}, [row for row in between if row.actor == "ann"]),
                (period | {"actor_contains": "bO"}, [row for row in in_period if row.actor == "Bob"]),
            ):
                assert (await engine.count_interventions(**filters)).count == len(expected) > 0
        for period in ({"since": late.time, "until": early.time}, {"since": early.time.replace(tzinfo=None)}):
            with pytest.raises(Refused):
                await engine.count_interventions(**period)


async def test_a_write_that_outlasts_its_cancelled_caller_has_nothing_counted_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(log_index, "LOOK_EVERY_S", math.inf)
    add, read_mark = log_index.SqliteLogIndex._add, log_index.SqliteLogIndex._mark
    has_begun, may_end = threading.Event(), threading.Event()

    def add_slowly(*given):
        has_begun.set()
        may_end.wait()
        add(*given)

    async def read_mark_before_the_write_ends(index):
        mark = await read_mark(index)
        if has_begun.is_set():
            may_end.set()
        return mark

    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await write(engine), await engine.count_interventions()
        monkeypatch.setattr(log_index.SqliteLogIndex, "_add", add_slowly)
        monkeypatch.setattr(log_index.SqliteLogIndex, "_mark", read_mark_before_the_write_ends)
        await write(engine), await engine.execute(Message("in the last stretch"))
        impatient = asyncio.create_task(engine.count_interventions(after=1))
        await until(has_begun.is_set)
        impatient.cancel()
        await engine.execute(Message("which now ends elsewhere"))
        assert (await engine.count_interventions(after=2)).count == len(await engine.report_interventions(after=2))


async def test_commands_with_a_commit_each_are_reported_without_a_read_each(tmp_path, monkeypatch):
    monkeypatch.setattr(interventions, "READ_AHEAD_BYTES", 10_000)
    async with latchlog.open(tmp_path, loaded("jobs: {Step: {}}")) as engine:
        ids = [await engine.submit("Step", hold=True) for _ in range(100)]
        reads = []
        read = SqliteReader.read
        monkeypatch.setattr(SqliteReader, "read", lambda *given: reads.append(given) or read(*given))
        rows = await engine.report_interventions()
    assert [row.subject_id for row in rows if row.action == "job.submit"] == ids
    assert 3 < len(reads) < 20


async def test_a_count_is_made_afresh_if_the_log_has_another_history():
    class Log:
        hash = "before"

        async def read(self, after, most_bytes):
            return [Commit(1, 20, self.hash, b"")]

    async def count_between(after, last):
        counted.append((after, last))
        return last - after

    counted = []
    known = KnownCounts(log := Log())
    assert await known.count("all", count_between, after=0, last=10) == 10
    assert await known.count("all", count_between, after=0, last=15) == 15
    log.hash = "after a takeover"
    assert await known.count("all", count_between, after=0, last=20) == 20
    assert counted == [(0, 10), (10, 15), (0, 20)]


async def test_a_period_is_read_and_little_around_it(tmp_path, entries_read):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await write(engine)
        await messages(engine)
        entries = [entry async for entry in engine.entries()]
        since, until = entries[3_000].time, entries[4_000].time
        entries_read.clear()
        found = [entry async for entry in engine.entries(since=since, until=until)]
    assert found and found == [entry for entry in entries if since <= entry.time < until]
    assert sum(entries_read) < 10_000


async def test_an_event_is_found_without_reading_what_lies_between(tmp_path, entries_read):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        first = await engine.raise_event("Rare")
        await write(engine)
        # Too many to be listed in the index.
        await engine.execute_many([RaiseEvent(name) for name in ("Rare", *CROWD)])
        await write(engine)
        await messages(engine)
        entries_read.clear()
        events = await engine.events("Rare")
        entries = [entry.position async for entry in engine.entries(event="Rare")]
    assert [each.status for each in events] == ["Raised", "Pending"]
    assert entries == [first.id, events[1].id]
    assert sum(entries_read) < 12_000


async def test_an_index_of_other_terms_is_made_again(tmp_path, monkeypatch):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await write(engine)
        with monkeypatch.context() as earlier:
            earlier.setattr(log_index, "TERMS_VERSION", 1)
            earlier.setattr("latchlog.engine.log.index.term", lambda field, value: "other")
            await messages(engine)
        assert await messages(engine) == ["3", "40"]


async def test_lines_that_a_filter_passes_over_are_not_decoded(tmp_path, monkeypatch):
    decoded = []
    decode_with = filtering.decode_with
    monkeypatch.setattr(filtering, "decode_with", lambda *given: decoded.append(given[1]) or decode_with(*given))
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        lookalike = RaiseEvent("In", data={"type": "message.posted", "event": "Rare"})
        await engine.execute_many([lookalike, *[RaiseEvent("In")] * 100, RaiseEvent("Rare"), Message("hello")])
        assert [entry.text async for entry in engine.entries(types=["message.*"])] == ["hello"]
        assert [entry.event async for entry in engine.entries(event="Rare")] == ["Rare"]
    assert b"".join(decoded).count(b'"position"') == 2


async def test_an_index_that_is_damaged_or_of_another_log_is_not_believed(tmp_path):
    home, other = tmp_path / "home", tmp_path / "other"
    for place, marks in ((home, (3, 40)), (other, (20,))):
        async with latchlog.open(place, DEFINITIONS) as engine:
            await write(engine, marks)
            assert await messages(engine) == list(map(str, marks))
    for content in ((other / "index.db").read_bytes(), b"junk" * 5_000, b""):
        (home / "index.db").write_bytes(content)
        async with open_read_only(home) as log:
            assert await messages(log) == ["3", "40"]
        assert (home / "index.db").read_bytes() == content
        async with latchlog.open(home) as engine:
            assert await messages(engine) == ["3", "40"]
        assert (home / "index.db").read_bytes() != content
