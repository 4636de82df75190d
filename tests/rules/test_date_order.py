"""Business dates that go in order, and the clock time that a run's job waits for."""

import pytest

from latchlog.engine.explain.blockers import obstacles
from latchlog.engine.rules.alerting.estimates import expected_end
from tests.rules.chains import chain
from tests.rules.harness import at, goes

ROLL = "jobs: {Roll: {run: x, in_order: true, parameters: {BOOK: a}}}"
THURSDAY, FRIDAY, SATURDAY = "2027-02-25", "2027-02-26", "2027-02-27"


def test_dates_run_oldest_first_however_they_were_submitted(given):
    sim = given(ROLL)
    sim.send("queue.hold", queue="default")
    for day in SATURDAY, THURSDAY, FRIDAY, THURSDAY:
        sim.submit("Roll", date=day)
    sim.send("queue.release", queue="default")
    assert sim.statuses() == "DependencyWait Running DependencyWait Running"
    sim.wait("1m")
    assert sim.statuses() == "DependencyWait FinishedOk Running FinishedOk"


@pytest.fixture
def failed(given):
    sim = given(ROLL, outcomes={"Roll": goes(1)})
    id = sim.submit("Roll", date=THURSDAY)
    sim.wait("2m")
    sim.stop_for("1h")
    sim.outcomes.clear()
    sim.submit("Roll", date=FRIDAY)
    return sim, id


@pytest.mark.parametrize("action", ["fix", "skip", "cancel", "mark_ok"])
def test_a_failure_that_has_left_memory_holds_up_the_next_date_until_it_is_dealt_with(failed, action):
    sim, id = failed
    (obstacle,) = obstacles(sim.state, sim.job("Roll"), sim.now)
    assert obstacle.text.startswith(f"Roll ({id}) for {THURSDAY}, which is Failed") and obstacle.ids == (id,)
    sim.act("review", id)
    assert sim.statuses() == "UnderReview DependencyWait"
    sim.act(action, id)
    assert sim.job("Roll").status == "Running"


def test_only_a_job_that_does_the_same_work_makes_up_for_a_failure(failed):
    sim, _ = failed
    sim.submit("Roll", date=THURSDAY, parameters={"BOOK": "b"})
    sim.wait("1m")
    assert sim.statuses() == "Failed DependencyWait FinishedOk"
    sim.submit("Roll", date=THURSDAY)
    sim.wait("1m")
    assert sim.statuses() == "Failed Running FinishedOk FinishedOk"


def test_a_job_from_before_in_order_was_applied_counts(given):
    sim = given(ROLL.replace("true", "false"))
    sim.submit("Roll", date=THURSDAY)
    sim.define(ROLL)
    sim.submit("Roll", date=FRIDAY)
    assert sim.statuses() == "Running DependencyWait"
    sim.wait("1m")
    assert sim.statuses() == "FinishedOk Running"


def test_a_failure_is_handled_once_its_handler_has_succeeded(given):
    sim = given(
        """
        jobs: {Roll: {run: x, in_order: true}, Mend: {run: x}}
        workflows: {W: {jobs: {Roll: {}, Mend: {after: {job: Roll, outcome: failed}}}}}
        """,
        outcomes={"Roll": goes(1), "Mend": goes(takes="10m")},
    )
    sim.build(date=THURSDAY)
    sim.build(date=FRIDAY)
    sim.wait("5m")
    assert sim.statuses("Roll") == "Failed DependencyWait"
    sim.wait("6m")
    assert sim.statuses("Roll") == "Failed Running"


def test_a_run_waits_for_an_earlier_one_that_failed_and_again_when_that_is_reopened(given):
    sim = given(
        """
        events: {Go: {keyed: date}}
        jobs: {Close: {run: x}}
        workflows: {W: {in_order: true, wait: [Go], jobs: [Close]}}
        """,
        outcomes={"Close": goes(1)},
    )
    later = sim.state.runs[sim.build(date=FRIDAY)]
    assert later.gate == "EventWait"
    earlier = sim.build(date=THURSDAY)
    sim.raises("Go", key=THURSDAY)
    sim.wait("5m")
    assert later.gate == "DependencyWait"
    assert obstacles(sim.state, sim.jobs("Close")[0], sim.now)[0].ids == (earlier,)
    sim.act("fix", "Close")
    assert later.gate == "EventWait"
    sim.outcomes.clear()
    sim.act("restart", "Close", date=THURSDAY)
    sim.raises("Go", key=FRIDAY)
    assert sim.statuses() == "DependencyWait Running"
    sim.wait("1m")
    assert sim.statuses() == "Running FinishedOk"


def test_a_run_is_expected_to_start_when_the_earlier_one_ends(given):
    sim = given(
        "jobs: {Close: {run: x}}\nworkflows: {W: {in_order: true, jobs: [Close]}}", outcomes={"Close": goes(takes="1h")}
    )
    sim.submit("Close")
    sim.wait("1h")
    sim.build(date=THURSDAY)
    later = sim.state.runs[sim.build(date=FRIDAY)]
    assert expected_end(sim.state, later, sim.now) == at("2027-03-01T12:00")


BACKFILLED = [
    "jobs: {Roll: {run: x, in_order: true}}\nschedules: {S: {cron: '0 8 * * *', submit: Roll}}",
    "jobs: {Roll: {run: x, in_order: true}}\nworkflows: {W: {jobs: [Roll]}}",
    "jobs: {Roll: {run: x}}\nworkflows: {W: {jobs: [Roll], in_order: true}}",
]


@pytest.mark.parametrize("cancelled", [False, True])
@pytest.mark.parametrize("yaml", BACKFILLED)
def test_todays_date_does_not_slip_in_between_those_of_a_backfill(given, yaml, cancelled):
    is_run = "workflows" in yaml
    sim = given(yaml + "\nschedules: {S: {cron: '0 8 * * *', build: W}}" * is_run)
    sim.send("schedule.backfill", schedule="S", first=THURSDAY, last=SATURDAY)
    sim.build() if is_run else sim.submit("Roll")
    if cancelled:
        sim.send("schedule.cancel_backfill", schedule="S")
    sim.wait("10m")
    starts = [job.date.day for job in sorted(sim.jobs(), key=lambda job: job.started_at)]
    assert starts == ([25, 1] if cancelled else [25, 26, 27, 1])
    assert len({job.started_at for job in sim.jobs()}) == len(starts)


@pytest.mark.parametrize(
    ("built", "date", "time", "starts"),
    [
        ("2027-03-01T20:00", None, "23:00", "2027-03-01T23:00"),
        ("2027-03-01T23:30", None, "23:00", "2027-03-01T23:30"),
        ("2027-03-01T18:00", None, "07:00", "2027-03-02T07:00"),
        ("2027-03-01T09:00", None, "08:00", "2027-03-01T09:00"),
        ("2027-03-02T00:30", "PREVIOUS", "23:00", "2027-03-02T00:30"),
        ("2027-03-02T00:30", "PREVIOUS", "02:00", "2027-03-02T02:00"),
        ("2027-03-05T20:00", "2027-03-01", "02:00", "2027-03-05T20:00"),
        ("2027-03-01T20:00", "NEXT", "02:00", "2027-03-02T02:00"),
        ("2027-03-27T20:00", None, "03:00", "2027-03-28T02:00"),
    ],
)
def test_not_before_is_a_time_of_the_runs_own_day_or_night(given, built, date, time, starts):
    yaml = "timezone: Europe/London\njobs: {Pay: {run: x}}\nworkflows: {W: {jobs: {Pay: {not_before: '%s'}}}}"
    sim = given(yaml % time, start=built)
    sim.build(date=date)
    sim.wait("2d")
    assert sim.job("Pay").started_at == at(starts)


def test_after_not_before_it_still_waits_for_its_predecessor(given):
    sim = given(
        "jobs: {A: {run: x}, B: {run: x}}\nworkflows: {W: {jobs: {A: {}, B: {after: A, not_before: '10:00'}}}}",
        outcomes={"A": goes(takes="2h")},
    )
    sim.build()
    assert sim.statuses() == "Running Scheduled"
    sim.wait("90m")
    assert sim.statuses() == "Running DependencyWait"


def test_a_failure_that_holds_up_later_dates_stays_alerted_when_its_run_is_cancelled(given):
    sim = given(chain("in_order: true"), outcomes={"A": goes(1)})
    sim.wait("12h"), sim.send("workflow.cancel", workflow="W"), sim.outcomes.clear(), sim.wait("1d")
    assert (sim.statuses("A"), sim.alerts()) == ("Failed DependencyWait", ["job_failed"])
    sim.act("skip", sim.jobs("A")[0].id), sim.wait("1h")
    assert (sim.runs(), sim.alerts()) == ("Cancelled Completed", [])


def test_reruns_of_a_workflow_that_is_in_order_go_in_order(given):
    sim = given(chain(workflow="in_order: true"))
    sim.wait("2d")
    monday, tuesday = (job.id for job in sim.jobs("B"))
    sim.act("restart", monday, downstream=True)
    assert "for 2027-03-01" in sim.refusal("job.restart", job=tuesday, downstream=True)
    sim.wait("5m"), sim.act("restart", tuesday, downstream=True), sim.wait("5m")
    sim.act("restart", monday), sim.act("restart", tuesday, start=True)
    assert sim.statuses("B") == "Running Running"
