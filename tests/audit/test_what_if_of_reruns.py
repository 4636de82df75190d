"""The what-if on logs with corrections, reopened runs, removals and catching up."""

from contextlib import suppress
from random import Random

import pytest

from latchlog.adapters.audit import replaying
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.model.errors import Refused
from latchlog.engine.rules import decide
from latchlog.engine.rules.jobs import reopening
from tests.audit.logs import commits_of
from tests.faults.generating import Generator
from tests.rules.harness import Bench, goes, loaded


async def differences(sim, definitions, **options):
    """Each decision comes as a page of its own, so finished jobs leave memory as they do in a long log."""

    async def pages():
        for commit in commits_of(sim.log):
            yield [commit]

    other = loaded(definitions) if isinstance(definitions, str) else definitions
    result = await replaying.replay(pages(), other, **options)
    assert result.fault is None and result.decisions
    return result.differences


def told(entries):
    return "\n".join(map(sentence, entries))


def night(b="", w="", run="good"):
    return f"""
    events: {{E: {{}}}}
    queues: {{shut: {{}}}}
    jobs: {{A: {{run: {run}}}, B: {{run: {run}, {b}}}}}
    workflows: {{W: {{jobs: {{A: {{}}, B: {{after: A}}}}, {w}}}}}"""


@pytest.mark.parametrize("keys", ["queue: shut", "wait: [E]", "approval: {}", "queue: shut, due: '09:30'"])
@pytest.mark.parametrize("restarted", ["A", "B"])
async def test_a_restart_that_hands_on_a_correction_is_no_difference_under_that_correction(keys, restarted):
    sim = Bench(night(keys, run="bad"), outcomes={"A": goes(exit=int(restarted == "A"))})
    sim.send("queue.hold", queue="shut"), sim.build(), sim.wait("90s")
    sim.define(night(keys))
    since = sim.state.position
    sim.act("restart", sim.job(restarted).id)
    assert sim.job("B").id in [entry.job for entry in sim.entries("job.redefined")]
    assert await differences(sim, night(keys), since=since) == []


@pytest.mark.parametrize("where", ["b", "w"])
async def test_a_job_and_run_that_a_mark_brings_back_take_the_other_definitions(where):
    sim = Bench(night())
    sim.build(), sim.wait("5m"), sim.act("mark_failed", "B")
    (difference,) = await differences(sim, night(**{where: "raise: [{event: E, status: Failed}]"}))
    assert (difference.input.command.type, difference.recorded) == ("job.mark_failed", [])
    assert "was raised" in told(difference.decided)


@pytest.mark.parametrize(
    ("keys", "command", "fields"),
    [
        ("queue: Q", "queue.hold", {"queue": "Q"}),
        ("uses: {R: 1}", "resource.set_capacity", {"resource": "R", "capacity": 0}),
    ],
)
async def test_what_a_command_set_stays_on_a_definition_that_would_not_have_been_removed(keys, command, fields):
    whole = f"queues: {{Q: {{}}}}\nresources: {{R: {{}}}}\njobs: {{J: {{run: x, {keys}}}}}"
    sim = Bench(whole)
    sim.send(command, **fields), sim.define("jobs: {J: {run: x}}"), sim.submit("J")
    submit = (await differences(sim, whole))[0]
    assert submit.input.command.type == "job.submit" and "StartAttempted" in told(submit.recorded)


async def test_dates_that_only_the_other_definitions_would_catch_up_in_order():
    daily = 'jobs: {J: {run: x, in_order: %s}}\nschedules: {S: {cron: "0 20 * * *", submit: J}}'
    sim = Bench(daily % "false")
    sim.send("schedule.hold", schedule="S"), sim.wait("3d"), sim.send("schedule.release", schedule="S")
    (release,) = await differences(sim, daily % "true")
    assert [entry.date.day for entry in release.decided if entry.type == "job.submitted"] == [1, 2]
    assert "became DependencyWait" in told(release.decided)


@pytest.mark.parametrize("seed", range(12))
async def test_no_command_or_outage_makes_the_same_definitions_differ(seed, monkeypatch):
    if seed % 3:  # Every container is then overlaid, as a large one is.
        monkeypatch.setattr("latchlog.engine.audit.drafts.SMALL", 0)
    rng = Random(seed)
    generator = Generator(rng)
    generator.is_private = generator.has_agents = False
    definitions = generator.scheduled(generator.definitions())
    sim = Bench(definitions, outcomes={rng.choice(list(definitions.jobs)): goes(exit=4)})
    for _ in range(80):
        with suppress(Refused):
            sim.do(generator.command(sim.state, [job.id for job in sim.jobs()], sim.now))
        if rng.random() < 0.3:
            sim.stop_for("25h") if rng.random() < 0.1 else sim.wait("2m")
    found = await differences(sim, definitions)
    assert [f"{sentence(each.input)}: {each.text}\n{told(each.recorded)}\n{told(each.decided)}" for each in found] == []


@pytest.mark.parametrize("recalls", [4, 500])
async def test_a_rerun_of_a_closed_run_whether_it_is_brought_back_at_once_or_in_slices(monkeypatch, recalls):
    monkeypatch.setattr("latchlog.engine.rules.jobs.reopening.RECALLS_PER_SLICE", recalls)
    members = ", ".join(f"M{number}: {{job: B, after: A}}" for number in range(10))
    wide = "jobs: {A: {run: x, %s}, B: {run: x}}\nworkflows: {W: {jobs: {A: {}, " + members + "}}}"
    sim = Bench(wide % "")
    sim.build(), sim.wait("5m")
    since = sim.state.position + 1
    sim.act("restart", "A", downstream=True), sim.wait("5m")
    assert await differences(sim, wide % "") == []
    *_, difference = await differences(sim, wide % "approval: {}", since=since)
    assert "StartAttempted" in told(difference.recorded) and "ApprovalWait" in told(difference.decided)


async def test_a_rerun_with_a_long_backlog_is_no_difference_under_its_own_definitions(monkeypatch):
    monkeypatch.setattr(decide, "STEPS_PER_SLICE", 5)
    monkeypatch.setattr(reopening, "RECALLS_PER_SLICE", 10)
    jobs = ", ".join(f"J{number}: {{}}" for number in range(30))
    members = jobs.replace("{}", "{after: A}")
    definitions = f"{{jobs: {{A: {{}}, {jobs}}}, workflows: {{W: {{jobs: {{A: {{}}, {members}}}}}}}}}"
    sim = Bench(definitions)
    sim.build(), sim.act("restart", "A", downstream=True)
    assert {job.attempt for job in sim.jobs()} == {2}
    assert await differences(sim, definitions) == []


async def test_a_run_with_many_failures_is_no_difference_under_its_own_definitions():
    members = ", ".join(f"M{number}: {{job: A}}" for number in range(12))
    definitions = f"{{jobs: {{A: {{run: x}}}}, workflows: {{W: {{jobs: {{{members}}}}}}}}}"
    sim = Bench(definitions, outcomes={"A": goes(exit=1)})
    sim.build(), sim.wait("15m"), sim.act("restart", sim.jobs()[0].id), sim.wait("5m")
    assert await differences(sim, definitions) == []
