"""Forged logs whose hashes were recomputed."""

from datetime import timedelta
from random import Random

import pytest
from msgspec.structs import replace

from latchlog.adapters.audit.replaying import replay
from latchlog.engine.audit.chain import verify
from latchlog.engine.model import entries as e
from latchlog.engine.model.commits import encode_lines
from latchlog.engine.model.statuses import Status
from tests.audit.logs import commits_of, pages, rechained, renumbered, replayed
from tests.audit.sample import every_kind_of_entry
from tests.rules.harness import Bench, goes

DEFINITIONS = """
events: {In: {}, Spare: {expire_after: 1h}}
jobs:
  Pay: {run: "true", wait: [{event: In, auto_submit: always, clears: true}]}
"""


@pytest.fixture
def sim():
    sim = Bench(DEFINITIONS, outcomes={"Pay": goes(1)})
    sim.raises("In", request_id="r")
    sim.wait("5m")
    return sim


def changed(log, type, **fields):
    """With the last entry of that type changed."""
    index = max(index for index, entry in enumerate(log) if entry.type == type)
    return [*log[:index], replace(log[index], **fields), *log[index + 1 :]]


async def finding(log):
    result = await replayed(log)
    assert (result.ok, result.fault, result.differing) == (False, None, 1)
    return result.differences[0]


async def test_an_honest_log_has_no_difference(sim):
    result = await replayed(sim.log)
    assert (result.ok, result.position, result.notes) == (True, len(sim.log), [])
    assert result.decisions == sum(entry.cause is None for entry in sim.log)


async def test_a_forged_outcome_passes_the_chain_but_not_a_checkpoint_or_replay(sim):
    checkpoint = commits_of(sim.log)[-1].head
    sim.raises("In")
    index = sim.log.index(next(each for each in sim.entries("job.status_changed") if each.status is Status.FAILED))
    forged = [*sim.log[:index], replace(sim.log[index], status=Status.FINISHED_OK), *sim.log[index + 1 :]]
    assert (await verify(pages(commits_of(forged)))).ok
    assert "does not match the checkpoint" in (await verify(pages(commits_of(forged)), [checkpoint])).fault.text
    difference = await finding(forged)  # And the next decision is found sound.
    assert (difference.kind, difference.input.type) == ("differs", "task.ended")
    assert (difference.recorded[0].status, difference.decided[0].status) == ("FinishedOk", "Failed")
    assert difference.position == difference.input.position


async def test_a_missing_consequence(sim):
    assert (await finding(sim.log[:-1])).kind == "missing"


async def test_an_extra_consequence(sim):
    last = sim.log[-1]
    extra = e.MessagePosted(last.position + 1, last.time, "engine", last.position, "approved", "info")
    difference = await finding([*sim.log, extra])
    assert (difference.kind, difference.recorded) == ("extra", [extra])


async def test_a_wrong_position(sim):
    difference = await finding(changed(sim.log, "task.started", position=999))
    assert "position changed" in difference.text


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("refused", lambda *stamp: e.EventRaised(*stamp, "In", key="not keyed")),
        ("ignored", lambda *stamp: e.EventRaised(*stamp, "In", request_id="r")),
        ("ignored", lambda *stamp: e.TimerFired(*stamp, "schedule", "Never", stamp[1])),
        ("not_an_input", lambda *stamp: e.PropertySet(*stamp, "Limit", "none")),
    ],
)
async def test_a_forged_input(sim, kind, make):
    assert (await finding([*sim.log, make(len(sim.log) + 1, sim.now, "operator", None)])).kind == kind


async def test_a_timer_fired_early(sim):
    id = sim.raises("Spare")
    sim.report(e.TimerFired(*e.UNSTAMPED, "expiry", str(id), sim.now))
    assert (await finding(sim.log)).kind == "untimely"


async def test_a_deadline_left_out(sim):
    sim.raises("Spare")
    sim.now += timedelta(hours=2)
    sim.clears("Spare")
    assert "should have fired" in (await finding(sim.log)).text


async def test_a_forged_recall_is_checked_against_the_log_itself(sim):
    first = sim.job("Pay").id
    for _ in range(1_100):  # Enough that the first job is looked up on disk.
        sim.raises("In")
        sim.wait("1m")
    sim.act("restart", first)
    assert (await replayed(sim.log)).ok
    record = replace(sim.entries("job.recalled")[0].record, description="all was well")
    assert "record changed" in (await finding(changed(sim.log, "job.recalled", record=record))).text


async def test_other_versions_are_named(sim):
    versions = sim.log[0].versions | {"tzdata": "1999a"}
    result = await replayed(changed(sim.log, "engine.started", versions=versions))
    (note,) = result.notes
    assert result.ok and "tzdata 1999a" in note and "holidays" not in note


@pytest.mark.parametrize(
    "line", [b"nonsense", b'{"type":"new.kind"}', b"\xff", b"", b'{"data":' + b"[" * 10**5, b'{"type":"job.overran"}']
)
async def test_an_unreadable_entry_is_a_fault(sim, line):
    commits = rechained([encode_lines(sim.log), line + b"\n"])
    for result in (await replay(pages(commits)), await verify(pages(commits))):
        assert (result.ok, result.fault.first) == (False, len(sim.log) + 1)


async def test_any_consequence_dropped_doubled_or_swapped_is_found():
    log, rng = every_kind_of_entry().log, Random(6)
    candidates = [i for i, entry in enumerate(log[:-1]) if entry.cause is not None and "burst" not in str(entry)]
    for index in rng.sample(candidates, 12):
        before, entry, following, after = log[:index], log[index], log[index + 1], log[index + 2 :]
        for middle in ([following], [entry, entry, following], [following, entry]):
            assert not (await replayed(renumbered(before + middle + after))).ok
