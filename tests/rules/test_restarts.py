"""Restarts: of a closed run, of all that follows a job, and under an edited definition."""

from datetime import timedelta

import pytest

from latchlog.engine.model.commands import RestartJob, ResumeEngine
from latchlog.engine.model.commits import decode
from latchlog.engine.model.records import Run
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.restarts import preview_restart
from latchlog.engine.simulation.simulator import Simulation
from latchlog.projections.evolve import evolve
from latchlog.projections.state import State
from tests.audit.sample import sample_lines
from tests.rules.harness import goes

DAY = """
events: {Feed: {}, Paid: {}, Done: {}}
queues: {pay: {}}
jobs:
  Load: {run: load}
  Rates: {run: rates, wait: [{event: Feed, clears: true}]}
  Pay: {run: pay, queue: pay, raise: [Paid]}
  Mend: {run: mend}
workflows:
  W:
    jobs: {Load: {}, Rates: {after: Load}, Pay: {after: Rates}, Mend: {after: [{job: Pay, outcome: failed}]}}
    raise: [Done]
    on_completion: "$CONSOLE:DISPLAY,done"
"""


@pytest.fixture
def day(given):
    sim = given(DAY)
    sim.raises("Feed")
    sim.build()
    return sim


def attempts(sim):
    return [job.attempt for job in sim.jobs()]


def test_a_failure_in_a_reopened_run_shows_and_the_run_completes_only_once(day):
    day.wait("10m")
    day.outcomes["Load"] = goes(exit=1)
    day.act("restart", "Load")
    day.stop_for("5m")
    assert (day.runs(), day.alerts()) == ("Open", ["run_blocked"])
    day.act("fix", "Load")
    assert (day.runs(), day.alerts(), day.messages(), day.queue("Done")[1]) == ("Completed", [], ["done"], [])


def test_downstream_runs_in_order_with_the_events_that_were_taken(day):
    day.wait("10m")
    taken = day.taken("Rates")
    next_feed = day.raises("Feed")
    day.act("restart", "Load", downstream=True)
    assert day.statuses() == "Running DependencyWait DependencyWait DependencyWait"
    day.wait("10m")
    assert (day.statuses(), day.runs()) == ("FinishedOk FinishedOk FinishedOk Skipped", "Completed")
    assert (day.taken("Rates"), day.queue("Feed")) == (taken, (next_feed, []))
    assert len(day.queue("Paid")[1]) == 1


def test_the_preview_lists_what_the_restart_then_does(day):
    day.wait("10m")
    rates = day.job("Rates")
    preview = preview_restart(Decision(day.state, day.records), rates, RestartJob(rates.id, downstream=True))
    assert [(each.job, each.event) for each in preview.events] == [(day.job("Pay").id, "Paid")]
    assert (day.runs(), preview.reopens) == ("Completed", rates.run)
    day.act("restart", "Rates", downstream=True)
    assert [job.id for job in preview.jobs] == [entry.job for entry in day.entries("job.restarted")]


def test_downstream_is_refused_while_a_later_job_runs(day):
    day.wait("150s")
    assert "Pay" in day.refusal("job.restart", job="Load", downstream=True)


def test_a_later_job_that_is_queued_goes_back_to_wait(day):
    day.send("queue.hold", queue="pay")
    day.wait("10m")
    day.act("restart", "Rates", downstream=True)
    day.send("queue.release", queue="pay")
    assert day.statuses() == "FinishedOk Running DependencyWait DependencyWait"
    day.wait("10m")
    assert (day.runs(), attempts(day)) == ("Completed", [1, 2, 1, 1])


def test_a_cancelled_run_completes_only_if_all_that_was_cancelled_runs(day):
    day.send("workflow.cancel", workflow="W")
    day.wait("10m")
    day.act("restart", "Load")
    day.wait("10m")
    assert (day.runs(), day.messages()) == ("Cancelled", [])
    day.act("restart", "Rates", downstream=True)
    day.wait("10m")
    assert (day.runs(), day.messages()) == ("Completed", ["done"])


def test_a_run_cancelled_before_it_had_its_event_still_waits_for_it(given):
    sim = given("events: {Go: {}}\njobs: {J: {run: j}}\nworkflows: {W: {jobs: [J], wait: [Go]}}")
    sim.build()
    sim.send("workflow.cancel", workflow="W")
    sim.act("restart", "J")
    assert sim.statuses() == "DependencyWait"
    sim.raises("Go")
    assert sim.statuses() == "Running"


def test_a_run_is_reopened_beside_another_of_its_date(day):
    day.wait("10m")
    first = day.job("Load").id
    day.build(force=True)
    day.act("restart", first, downstream=True)
    assert day.runs() == "Open Open"
    day.wait("10m")
    assert day.runs() == "Completed Open"


def test_a_mark_made_while_the_run_was_closed_counts_once_it_is_open(day):
    day.wait("10m")
    day.act("mark_failed", "Pay")
    day.act("restart", "Load")
    assert day.statuses("Mend") == "Running"


def test_a_run_that_the_first_release_closed_is_reopened():
    state = State()
    evolve(state, decode(b"\n".join(sample_lines(1))))
    closed = dict(state.retired)
    state.retired.clear()
    state.effects.clear()
    run = next(each for each in closed.values() if isinstance(each, Run))
    sim = Simulation(run.ended_at + timedelta(days=1), state=state)
    sim.records.update(closed)
    sim.do(ResumeEngine())
    sim.do(RestartJob(run.jobs[0], downstream=True))
    assert [state.jobs[id].status for id in run.jobs] == ["Running", "DependencyWait"]
    sim.advance(timedelta(minutes=10))
    assert (run.status, sim.records[run.id].status) == ("Cancelled", "Completed")


def test_a_queued_successor_waits_for_a_job_that_joins(day):
    day.send("queue.hold", queue="pay")
    day.wait("10m")
    day.submit("Rates", workflow="W")
    assert day.statuses("Pay") == "DependencyWait"
    day.raises("Feed")
    day.wait("2m")
    assert day.statuses("Pay") == "Queued"


def test_a_job_that_joins_is_awaited_though_its_definition_was_not_built_that_day(given):
    sim = given("""
        jobs: {A: {run: a}, Part: {run: p, frequencies: [{name: F, days: sun}]}, Merge: {run: m}}
        workflows: {W: {jobs: {A: {}, Part: {after: A}, Merge: {after: Part}}}}
        """)
    sim.build()
    sim.submit("Part", workflow="W", hold=True)
    sim.wait("5m")
    assert sim.statuses("Merge") == "DependencyWait"


def arguments(sim):
    return sim.entries("task.requested")[-1].arguments


def edited(word, more=""):
    return f"""
        jobs:
          J: {{run: [{word}, "[[A]]", "[[B]]"], parameters: {{A: {word}, B: {word}}}, {more}}}
        workflows: {{W: {{jobs: {{J: {{parameters: {{B: w-{word}}}}}}}}}}}
        """


def test_a_restart_takes_a_correction_but_keeps_what_was_given(given):
    sim = given(edited("typo"), outcomes={"J": goes(exit=1)})
    id = sim.submit("J", parameters={"B": "typo"})
    sim.wait("2m")
    sim.define(edited("right"))
    sim.act("restart", id, as_built=True)
    assert (arguments(sim), sim.entries("job.redefined")) == (("typo", "typo", "typo"), [])
    sim.wait("2m")
    sim.act("restart", id)
    assert arguments(sim) == ("right", "right", "typo")
    sim.wait("2m")
    sim.act("restart", id)
    assert len(sim.entries("job.redefined")) == 1


def test_a_restart_takes_a_correction_to_the_workflows_parameters(given):
    sim = given(edited("typo"))
    sim.build()
    sim.wait("2m")
    sim.define(edited("right"))
    sim.act("restart", "J")
    assert arguments(sim) == ("right", "right", "w-right")


@pytest.mark.parametrize("again", ["retries: {count: 1}", "triggers: [{status: Failed, command: $JOB:RESTART}]"])
def test_what_is_automatic_keeps_the_definition(given, again):
    sim = given(edited("old", again), outcomes={"J": goes(exit=1)})
    sim.submit("J")
    sim.define(edited("new"))
    sim.wait("1m")
    assert (attempts(sim), arguments(sim)) == ([2], ("old", "old", "old"))


def test_a_new_parameter_without_a_value_is_refused(given):
    sim = given("jobs: {J: {run: j}}")
    sim.submit("J")
    sim.wait("2m")
    sim.define("jobs: {J: {run: j, parameters: {X: null}}}")
    assert "new parameter X" in sim.refusal("job.restart", job="J")


def test_from_failed_repeats_a_task_that_now_feeds_a_new_one(given):
    phases = "jobs: {J: {phases: [{name: p, tasks: {a: {run: a}, b: {run: b}, c: {run: c}, %s}}]}}"
    sim = given(phases % "", outcomes={"J/c": goes(exit=1)})
    sim.submit("J")
    sim.wait("2m")
    sim.define(phases % "d: {run: d, input_from: a}")
    sim.act("restart", "J", from_failed=True)
    assert sorted(entry.task for entry in sim.entries("task.requested") if entry.attempt == 2) == ["a", "c", "d"]


def test_a_priority_that_was_set_outlasts_a_restart_until_the_definitions_is_edited(given):
    first = "jobs: {J: {run: x}}"
    sim = given(first)
    sim.submit("J", hold=True), sim.act("set_priority", "J", priority=7), sim.act("release", "J")
    seen = []
    for yaml in first, "jobs: {J: {run: y}}", "jobs: {J: {run: y, priority: 2}}", "jobs: {J: {run: y}}":
        sim.wait("5m"), sim.define(yaml), sim.act("restart", "J")
        seen.append((len(sim.entries("job.redefined")), sim.job("J").spec.priority))
    assert seen == [(0, 7), (1, 7), (2, 2), (3, 0)]


@pytest.mark.parametrize("cancelled", [False, True])
@pytest.mark.parametrize(("edit", "started"), [("queue: Held", "A C"), ("queue: Q, priority: -5", "A C B")])
def test_a_job_that_takes_another_queue_or_priority_gives_up_its_old_place(given, edit, started, cancelled):
    yaml = """
        queues: {Q: {limit: 1}, Held: {}}
        jobs: {A: {run: x, queue: Q}, B: {run: x, EDIT}, C: {run: x, queue: Q}}"""
    sim = given(yaml.replace("EDIT", "queue: Q"))
    sim.send("queue.hold", queue="Q"), sim.send("queue.hold", queue="Held")
    _, middle, _ = map(sim.submit, "ABC")
    if cancelled:
        sim.act("cancel", middle)
    sim.define(yaml.replace("EDIT", edit)), sim.act("restart", middle)
    sim.send("queue.release", queue="Q"), sim.wait("10m")
    starts = [each.definition for each in sim.entries("job.status_changed") if each.status == "StartAttempted"]
    assert " ".join(starts) == started
