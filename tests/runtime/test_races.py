"""Inputs that meet in a running engine: callers with each other, a raise with a deadline, and callers with a loop."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

import latchlog
from tests.engines import logged
from tests.replaying import assert_home_replays
from tests.rules.harness import loaded
from tests.waiting import until

TICK = timedelta(microseconds=1)


class StillClock:
    def __init__(self):
        self.passed = timedelta(0)

    def now(self):
        return datetime(2027, 3, 1, 9, tzinfo=UTC) + self.passed

    def elapsed_s(self):
        return self.passed.total_seconds()


async def test_fifty_callers_at_once_get_fifty_jobs_in_order(home, tmp_path):
    (path := tmp_path / "latchlog.yaml").write_text("""
events: {A: {}}
queues: {single: {limit: 1}}
jobs:
  J:
    run: echo "$LATCHLOG_EVENT_COMMENT" >> ran
    queue: single
    wait: [{event: A, auto_submit: always, clears: true}]
""")
    (ran := tmp_path / "ran").touch()
    async with latchlog.open(home, path) as engine:
        receipts = await asyncio.gather(*(engine.raise_event("A", comment=str(caller)) for caller in range(50)))
        await until(lambda: len(ran.read_text().split()) >= 50)
        jobs = await engine.jobs()
        await engine.wait(jobs[-1].id)
    in_order = sorted((receipt.id, str(caller)) for caller, receipt in enumerate(receipts))
    assert [[event.id for event in job.events] for job in jobs] == [[id] for id, _ in in_order]
    assert ran.read_text().split() == [caller for _, caller in in_order]
    assert_home_replays(home)


@pytest.mark.parametrize(
    ("off_by", "job_status", "event_status"),
    [
        (-TICK, "FinishedOk", "NotRaised"),
        (0 * TICK, "MissedLatestStartTime", "Raised"),
        (TICK, "MissedLatestStartTime", "Raised"),
    ],
)
async def test_a_raise_at_the_instant_of_a_latest_start(home, off_by, job_status, event_status):
    definitions = loaded("events: {A: {}}\njobs: {J: {wait: [{event: A, clears: true}], latest_start_after: 1h}}")
    clock = StillClock()
    async with latchlog.open(home, definitions, clock=clock) as engine:
        job = await engine.submit("J")
        # It is the raise that wakes the engine, with the deadline's timer still to fire.
        clock.passed = timedelta(hours=1) + off_by
        await engine.raise_event("A")
        clock.passed += timedelta(seconds=1)
    async with latchlog.open(home, clock=clock) as engine:
        assert (await engine.job(job)).status == job_status
        assert (await engine.status()).events["A"].status == event_status
        assert len(await logged(engine, "event.taken")) == (job_status == "FinishedOk")
    assert_home_replays(home)


async def test_two_jobs_that_trigger_each_other_are_stopped_while_the_engine_answers(home):
    definitions = loaded("""
        jobs:
          A: {triggers: [{status: FinishedOk, command: "$JOB:ADD,,,B"}]}
          B: {triggers: [{status: FinishedOk, command: "$JOB:ADD,,,A"}]}
    """)
    async with latchlog.open(home, definitions) as engine:
        await engine.submit("A")
        meanwhile = await engine.execute(latchlog.Message("still there?"))
        await until(lambda: engine._node.runtime.state.alerts)
        status, [alert] = await engine.status(), await logged(engine, "alert.raised")
    assert alert.kind == "loop" and meanwhile.position < alert.position
    assert [job.status for job in status.jobs] == ["Held"]
    assert_home_replays(home)
