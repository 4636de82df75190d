"""Snapshots are taken beside the running engine, and the older ones are thinned out."""

import os
import sqlite3
import zlib
from contextlib import closing
from datetime import date, timedelta
from random import Random

import pytest

import latchlog
from latchlog import Message, RaiseEvent
from latchlog.adapters.stores.sqlite import snapshots
from latchlog.engine.log.snapshots import decode_state
from latchlog.projections.date_set import DateSet
from latchlog.projections.state import State
from tests.runtime.harness import DEFINITIONS


async def test_older_snapshots_are_thinned_out_and_the_past_still_reads(home, frequent_snapshots, monkeypatch):
    monkeypatch.setattr(snapshots, "OLDER_BYTES", 0)
    async with latchlog.open(home, DEFINITIONS) as engine:
        first = await engine.execute(RaiseEvent("A", data=Random(0).randbytes(20_000).hex()))
        for _ in range(12):
            await engine.execute_many([RaiseEvent("B"), *[Message("filler")] * 20])
        assert (await engine.status(at=first.position)).events["B"].pending == 0
        assert len(await engine.events("B")) == 12
    with closing(sqlite3.connect(home / "history.db")) as connection:
        assert 2 <= connection.execute("SELECT count(*) FROM snapshots").fetchone()[0] <= 3


def test_the_snapshots_that_stay_are_closer_together_the_newer_they_are():
    sizes = {}
    for position in range(1, 1001):
        sizes[position] = snapshots.OLDER_BYTES // 10
        for dropped in snapshots.surplus(sizes):
            del sizes[dropped]
    kept = list(sizes)
    assert len(kept) == 11 and kept[0] < 700 and kept[-2] > 990


@pytest.fixture
def forking(monkeypatch):
    monkeypatch.setattr(snapshots, "FORK_FROM", 0)


async def test_commands_are_answered_while_a_snapshot_is_encoded(home, frequent_snapshots, forking, monkeypatch):
    os.mkfifo(gate := home.with_name("gate"))
    encode = snapshots.encode_state

    def encode_when_told(state):
        gate.read_bytes()
        return encode(state)

    monkeypatch.setattr(snapshots, "encode_state", encode_when_told)
    async with latchlog.open(home, DEFINITIONS) as engine:
        receipts = await engine.execute_many([RaiseEvent("A")] * 100)
        await engine.raise_event("A")
        gate.write_bytes(b"")
    with closing(sqlite3.connect(home / "history.db")) as connection:
        ((packed,),) = connection.execute("SELECT state FROM snapshots")
    state = decode_state(zlib.decompress(packed))
    assert (state.position, state.live_events) == (receipts[-1].position, 100)


def test_the_dates_of_builds_survive_a_snapshot():
    days = [date(2027, 12, 20) + timedelta(days=n) for n in range(400)]
    state = State(built={"W": DateSet()})
    for day in days[::3]:
        state.built["W"].add(day)
    built = decode_state(zlib.decompress(snapshots.freeze(state)())).built["W"]
    assert [day for day in days if day in built] == days[::3]


def test_a_snapshot_whose_process_dies_is_not_taken_for_whole(forking, monkeypatch):
    monkeypatch.setattr(snapshots, "encode_state", lambda state: os._exit(0))
    with pytest.raises(ChildProcessError, match="ended early"):
        snapshots.freeze(State())()
