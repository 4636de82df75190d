"""Recorded decisions under other definitions."""

from contextlib import suppress
from random import Random

import pytest

from latchlog.engine.audit import drafts
from latchlog.engine.audit.what_if import WhatIf
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.log.snapshots import encode_state
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.statuses import allowed_actions
from latchlog.engine.simulation.simulator import Records
from latchlog.projections.evolve import evolve
from latchlog.projections.state import State
from tests.audit.logs import replayed
from tests.audit.sample import every_kind_of_entry
from tests.rules.harness import Bench, goes, loaded
from tests.rules.random_definitions import EVENTS, JOBS, KEYS, WORKFLOWS, random_definitions, random_outcomes

DEFINITIONS = """
events: {In: {}, Done: {}, Spare: {}}
jobs:
  Load:
    run: [load, "[[$JOBID]]"]
    directory: /srv/a
    wait: [{event: In, auto_submit: always, clears: true}]
    raise: [Done]
  Report: {run: "true", wait: [{event: Done, auto_submit: always, clears: true}]}
schedules: {Daily: {cron: "0 10 * * *", submit: Load}}
"""


@pytest.fixture(scope="module")
def sim():
    sim = Bench(DEFINITIONS, outcomes={"Report": goes(4)})
    sim.raises("In", comment="first")
    sim.raises("Spare")
    sim.wait("10m")
    sim.act("fix", "Report")
    sim.wait("1h")
    return sim


async def what_if(sim, old, new, **options):
    assert old in DEFINITIONS
    return await replayed(sim.log, loaded(DEFINITIONS.replace(old, new)), **options)


def told(entries):
    return "\n".join(map(sentence, entries))


async def test_another_directory_is_no_difference(sim):
    assert (await what_if(sim, "/srv/a", "/srv/b")).ok


async def test_an_added_job_shows_alone_though_it_shifts_every_position(sim):
    added = "jobs:\n  Audit: {run: 'true', wait: [{event: In, auto_submit: always}]}\n"
    (difference,) = (await what_if(sim, "jobs:\n", added)).differences
    assert (difference.input.comment, difference.recorded) == ("first", [])
    assert [entry.definition for entry in difference.decided if entry.type == "job.submitted"] == ["Audit"]
    assert "Load" not in told(difference.decided)


async def test_a_dropped_job(sim):
    result = await what_if(sim, "  Report: {", "  # Report: {")
    (difference,) = result.differences
    assert "Report" in told(difference.recorded) and "submitted" not in told(difference.decided)


async def test_a_dropped_event_would_have_been_refused(sim):
    (difference,) = (await what_if(sim, ", Spare: {}", "")).differences
    assert difference.kind == "refused" and "Spare" in difference.text


async def test_an_added_event_and_trigger_apply_to_a_job_already_running(sim):
    other = DEFINITIONS.replace("Spare: {}", "Spare: {}, Bad: {}").replace(
        'Report: {run: "true",', 'Report: {run: "true", raise: [{event: Bad, status: Failed}],'
    )
    (difference,) = (await replayed(sim.log, loaded(other))).differences
    assert difference.input.type == "task.ended" and "Bad" in told(difference.decided)


async def test_other_exit_codes_change_an_outcome(sim):
    (difference,) = (
        await what_if(sim, 'Report: {run: "true",', 'Report: {run: "true", ok_exit_codes: [4],')
    ).differences
    assert "became Failed" in told(difference.recorded) and "became FinishedOk" in told(difference.decided)


async def test_schedules(sim):
    assert [each.kind for each in (await what_if(sim, "schedules:", "# ")).differences] == ["ignored"]
    assert "schedules.Daily changes cron" in (await what_if(sim, "0 10", "0 11")).notes[0]
    assert "schedules.Daily changes days." in (await what_if(sim, "submit: Load", "days: [tue], submit: Load")).notes[0]


async def test_since_and_the_limit(sim):
    assert (await what_if(sim, ", Spare: {}", "", since=sim.now)).ok
    result = await what_if(sim, ", Spare: {}", "", most_shown=0)
    assert (result.differing, result.differences) == (1, [])


@pytest.mark.parametrize("small", [drafts.SMALL, 0], ids=["copied", "overlaid"])
async def test_every_kind_of_entry_under_its_own_definitions(monkeypatch, small):
    monkeypatch.setattr(drafts, "SMALL", small)
    sim = every_kind_of_entry()
    assert (await replayed(sim.log, sim.state.definitions)).differences == []


def random_history(rng):
    sim = Bench(random_definitions(rng), outcomes=random_outcomes(rng))
    for _ in range(30):
        with suppress(Refused):
            event, jobs = rng.choice(EVENTS), sim.jobs()
            key = rng.choice(KEYS) if event == "K" else None
            match rng.randrange(6):
                case 0:
                    for _ in range(rng.choice([1, 12])):
                        sim.raises(event, key=key)
                case 1:
                    sim.send(rng.choice(["event.clear", "event.clear", "event.withdraw"]), event=event, key=key)
                case 2:
                    sim.submit(rng.choice(JOBS), key=rng.choice(KEYS))
                case 3:
                    sim.build(rng.choice(WORKFLOWS), force=True)
                case 4 if jobs:
                    job = rng.choice(jobs)
                    sim.act(rng.choice(allowed_actions(job.status)), job.id)
                case _:
                    sim.wait(rng.choice(["1m", "20m"]))
    return sim


@pytest.mark.parametrize("seed", range(20))
def test_the_same_definitions_never_differ_and_others_never_touch_the_recorded_state(seed, monkeypatch):
    monkeypatch.setattr("latchlog.engine.rules.firing.loops.MOST_DEPTH", 4)
    monkeypatch.setattr("latchlog.engine.rules.firing.loops.MOST_STEPS", 20)
    sim = random_history(rng := Random(seed))
    evolve(recorded := State(), sim.log)
    same, other = (WhatIf(Records(), 5, each) for each in (sim.state.definitions, random_definitions(rng)))
    for replayer in (same, other):
        replayer.feed(sim.log)
        assert encode_state(replayer.state) == encode_state(recorded)
    assert same.differences == []
    assert other.differing
