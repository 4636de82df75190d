"""`why` tells the story of the attempt that ran, whatever is restarted before or after it."""

from contextlib import suppress
from pathlib import Path
from random import Random
from unittest.mock import patch

import pytest

import latchlog
from latchlog.engine.model import entries as e
from latchlog.engine.model.commands import ClearEvent, RestartJob
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.statuses import FINISHED, allowed_actions
from latchlog.engine.rules.firing import loops
from tests.audit.logs import asking
from tests.audit.reasons import first_line, line, told, walk
from tests.rules.harness import Bench, goes
from tests.rules.random_definitions import EVENTS, JOBS, KEYS, WORKFLOWS, random_definitions, random_outcomes

CHAIN = """
jobs: {Extract: {run: "true"}, Transform: {run: "true"}, Publish: {run: "true"}}
workflows: {W: {jobs: {Extract: {}, Transform: {after: [Extract]}, Publish: {after: [Transform]}}}}
"""


async def test_a_second_payment_leads_to_the_restart(tmp_path):
    sim = Bench("""
        events: {Statement: {}, Loaded: {}}
        jobs:
          Load: {run: "true", wait: [{event: Statement, auto_submit: always, clears: true}], raise: [Loaded]}
          Pay: {run: "true", wait: [{event: Loaded, auto_submit: always, clears: true}]}
    """)
    sim.report(e.FileArrived(*e.UNSTAMPED, "Statement", "a", "1", {"path": "/in/a.csv"}))
    sim.wait("5m")
    sim.do(RestartJob("Load", comment="bank resent it"), "bob")
    sim.wait("5m")
    async with asking(sim, tmp_path) as log:
        first, second = [(await log.why(job.id)).cause for job in sim.jobs("Pay")]
    assert line(first)[-1] == "file.arrived" and "bob" not in told(first)
    assert first_line(second)[-1].text == 'bob sent job.restart (job Load): "bank resent it"'
    assert "/in/a.csv" in told(second)


async def test_a_rerun_on_a_workflows_new_event_tells_of_that_one(tmp_path):
    sim = Bench("""
        events: {Feed: {}}
        jobs: {Load: {run: "true"}, Side: {run: "true"}}
        workflows: {W: {wait: [{event: Feed, clears: true}], jobs: [Load, Side]}}
    """)
    sim.build(), sim.raises("Feed", data="wrong"), sim.wait("5m"), sim.raises("Feed", data="right")
    sim.act("restart", sim.job("Load").id, new_events=True), sim.wait("5m")
    async with asking(sim, tmp_path) as log:
        load, side = [told((await log.why(sim.job(name).id)).cause) for name in ("Load", "Side")]
    assert "right" in load and "wrong" not in load
    assert "wrong" in side and "right" not in side


async def test_a_later_failure_is_no_cause_and_an_earlier_restart_is(tmp_path):
    sim = Bench(CHAIN, outcomes={"Extract": goes(1)})
    sim.build()
    sim.wait("5m")
    sim.outcomes.clear()
    sim.do(RestartJob("Extract"), "bob")
    sim.wait("5m")
    then = sim.state.position
    sim.outcomes["Transform"] = goes(1)
    sim.act("restart", "Transform")
    sim.wait("5m")
    async with asking(sim, tmp_path) as log:
        cause = (await log.why("Publish")).cause
        assert cause == (await log.why("Publish", at=then)).cause
    assert "Failed" not in told(cause) and "bob sent job.restart (job Extract)" in told(cause)


@pytest.mark.parametrize("auto_submit", ["always", "never"])
async def test_a_job_let_go_by_a_clear_leads_to_whoever_cleared(tmp_path, auto_submit):
    sim = Bench("events: {In: {}}")
    sim.raises("In", comment="stuck")
    sim.raises("In", comment="good")
    sim.define(f"{{events: {{In: {{}}}}, jobs: {{J: {{wait: [{{event: In, auto_submit: {auto_submit}}}]}}}}}}")
    sim.do(ClearEvent("In", comment="bad file"), "bob")
    if auto_submit == "never":
        sim.submit("J")
    async with asking(sim, tmp_path) as log:
        story = told((await log.why("J")).cause)
    assert 'was cleared by bob: "bad file"' in story and "good" in story


def random_history(rng):
    sim = Bench(random_definitions(rng), outcomes=random_outcomes(rng))
    for _ in range(30):
        event = rng.choice(EVENTS)
        key = rng.choice(KEYS) if sim.state.events[event].spec.keyed else None
        jobs = sim.jobs()
        with suppress(Refused):
            match rng.choice(["raise", "raise", "clear", "submit", "build", "restart", "restart", "act"]):
                case "raise" | "clear" as verb:
                    sim.send(f"event.{verb}", event=event, key=key)
                case "submit":
                    sim.submit(rng.choice(JOBS), key=rng.choice(KEYS), hold=rng.random() < 0.2)
                case "build":
                    sim.build(rng.choice(WORKFLOWS), force=True, date=rng.choice([None, None, "NEXT"]))
                case "restart" if finished := [job for job in jobs if job.status in FINISHED]:
                    sim.outcomes.update(random_outcomes(rng))
                    sim.act("restart", rng.choice(finished).id, downstream=rng.random() < 0.5)
                case "act" if jobs:
                    job = rng.choice(jobs)
                    sim.act(rng.choice(allowed_actions(job.status)), job.id, comment="checked")
        sim.wait(rng.choice(["0s", "1m", "3m", "20m"]))
    return sim


async def check_causes(log, rng):
    """Checks a sample of the log's jobs and events, and says how many finished attempts were compared."""
    entries = {entry.position: entry async for entry in log.entries()}
    made = [each for each in entries.values() if isinstance(each, e.JobSubmitted | e.RunBuilt | e.EventEntered)]
    for entry in rng.sample(made, min(25, len(made))):
        answer = await log.why(entry.position)
        for effect in walk(answer.cause):
            assert all(cause.position < effect.position for cause in effect.because)
        to_origin = first_line(answer.cause)
        origins = [origin for each in to_origin if (origin := getattr(entries[each.position], "origin", None))]
        if origins and not to_origin[-1].more:
            assert origins[0].root in [each.position for each in to_origin], (entry, told(*to_origin))
        if not to_origin[-1].more:
            root = entries[to_origin[-1].position]
            assert root.cause is None or isinstance(root, e.ScheduleFired), (entry, root)

    statuses = [each for each in entries.values() if isinstance(each, e.JobStatusChanged)]
    # A branch that was skipped may be needed after all, with no new attempt.
    ends = [each for each in statuses if each.status in FINISHED and each.status != "Skipped"]
    restarts = [each for each in entries.values() if isinstance(each, e.JobRestarted)]
    for end in (ends := rng.sample(ends, min(5, len(ends)))):
        later = [each.position - 1 for each in restarts if each.job == end.job and each.position > end.position]
        then = await log.why(end.job, at=end.position)
        assert (await log.why(end.job, at=min(later, default=None))).cause == then.cause
    return len(ends)


async def test_causes_over_random_histories(tmp_path):
    compared = restarts = 0
    for seed in range(12):
        rng = Random(seed)
        with patch.object(loops, "MOST_DEPTH", 4), patch.object(loops, "MOST_STEPS", 15):
            sim = random_history(rng)
        restarts += sum(not each.retry for each in sim.entries("job.restarted"))
        async with asking(sim, tmp_path / str(seed)) as log:
            compared += await check_causes(log, rng)
    assert compared > 30 and restarts > 30


async def test_causes_in_a_log_of_the_first_release():
    async with latchlog.open_export(Path(__file__).with_name("samples") / "format-1.jsonl.gz") as log:
        assert await check_causes(log, Random(0))
