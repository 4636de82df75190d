"""Running a schedule's past dates."""

import pytest

from latchlog.adapters.cli.render import backfill_progress
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.model.records import Run
from latchlog.projections.views import status_view
from tests.rules.harness import errors_in, goes
from tests.rules.schedules import backfill

WEEKDAYS = """
jobs: {J: {run: x, latest_start_after: 1h}}
workflows: {W: {jobs: [J]}}
schedules: {S: {cron: "0 20,21 * * mon-fri", %s}}"""
BOTH_KINDS = pytest.mark.parametrize("work", ["submit: J", "build: W"])


def days(sim, status=None):
    return [job.date.day for job in sim.jobs() if status in (None, job.status)]


def progress(sim):
    view = status_view(sim.state).schedules["S"].backfill
    return view.status, view.done, view.total


def in_words(sim):
    return backfill_progress(status_view(sim.state).schedules["S"].backfill)


def by_hand(sim, work, day):
    return sim.submit("J", date=day) if work == "submit: J" else sim.build(date=day)


@BOTH_KINDS
def test_it_runs_each_of_the_schedules_dates_once_in_order_across_restarts(given, work):
    sim = given(WEEKDAYS % work)
    id = backfill(sim, request_id="once")
    assert (backfill(sim, request_id="once"), days(sim), progress(sim)) == (id, [19], ("Running", 0, 4))
    sim.stop_for("10m")
    assert (days(sim, "Running"), progress(sim)) == ([22], ("Running", 1, 4))
    sim.wait("3m")
    assert (days(sim, "FinishedOk"), progress(sim)) == ([19, 22, 23, 24], ("Completed", 4, 4))


@BOTH_KINDS
def test_max_open_lets_that_many_dates_overlap(given, work):
    sim = given(WEEKDAYS % work)
    backfill(sim, max_open=3)
    assert days(sim) == days(sim, "Running") == [19, 22, 23]


@BOTH_KINDS
def test_dates_that_have_succeeded_are_left_out_unless_forced(given, work):
    sim = given(WEEKDAYS % work)
    by_hand(sim, work, "2027-02-22"), sim.wait("1m")
    backfill(sim), by_hand(sim, work, "2027-02-24"), sim.wait("10m")
    assert (days(sim), progress(sim)) == ([22, 19, 24, 23], ("Completed", 3, 3))
    assert "use force" in sim.refusal("schedule.backfill", schedule="S", first="2027-02-19", last="2027-02-24")
    backfill(sim, force=True), sim.wait("10m")
    assert days(sim)[4:] == [19, 22, 23, 24]


@BOTH_KINDS
def test_it_waits_for_a_date_that_is_already_under_way(given, work):
    sim = given(WEEKDAYS % work)
    id = by_hand(sim, work, "2027-02-19")
    backfill(sim)
    assert (days(sim), list(status_view(sim.state).schedules["S"].backfill.open)) == ([19], [id])


@BOTH_KINDS
@pytest.mark.parametrize("decision", ["restart", "fix", "skip"])
def test_a_failure_stops_the_later_dates_until_an_operator_decides(given, work, decision):
    sim = given(WEEKDAYS % work, outcomes={"J": goes(1)})
    backfill(sim), sim.wait("30m"), sim.stop_for("1m")
    assert (sim.statuses(), progress(sim)) == ("Failed", ("Blocked", 0, 4))
    assert "blocked, 0 of 4 dates done, failed on 2027-02-19" in in_words(sim)
    sim.outcomes.clear(), sim.act(decision, sim.job("J").id), sim.wait("10m")
    done = 3 if (work, decision) == ("submit: J", "skip") else 4
    assert (days(sim), progress(sim)) == ([19, 22, 23, 24], ("Completed", done, 4))
    assert ("skipped 2027-02-19" in in_words(sim)) is (done == 3)


@BOTH_KINDS
@pytest.mark.parametrize("restarted", [False, True])
def test_a_cancelled_date_is_not_done_unless_it_is_run_after_all(given, work, restarted):
    sim = given(WEEKDAYS % work, outcomes={"J": goes(1)})
    backfill(sim), sim.wait("5m"), sim.outcomes.clear()
    job = sim.job("J")
    sim.send("workflow.cancel", workflow="W") if job.run else sim.act("cancel", job.id)
    if restarted:
        sim.act("restart", job.id)
    sim.wait("10m")
    assert progress(sim) == ("Completed", 4 if restarted else 3, 4)
    assert ("cancelled 2027-02-19" in in_words(sim)) is not restarted


@BOTH_KINDS
@pytest.mark.parametrize(("in_order", "status"), [("false", "Running"), ("true", "Blocked")])
def test_it_is_blocked_only_if_no_date_can_go_on(given, work, in_order, status):
    yaml = WEEKDAYS.replace("run: x", f"run: x, in_order: {in_order}")
    sim = given(yaml % work, outcomes={"J": goes(1)})
    backfill(sim, max_open=2), sim.outcomes.clear()
    if in_order == "false":
        sim.act("kill", sim.jobs()[1].id), sim.wait("10s"), sim.act("restart", sim.jobs()[1].id)
    sim.wait("55s" if in_order == "false" else "5m")
    assert progress(sim) == (status, 0, 4)
    assert "failed on 2027-02-19" in in_words(sim)


@BOTH_KINDS
def test_cancelling_begins_no_more_dates_and_a_new_backfill_takes_up_the_rest(given, work):
    sim = given(WEEKDAYS % work)
    id = backfill(sim)
    assert f"({id}) is still going" in sim.refusal("schedule.backfill", schedule="S", first="20270219", last="20270219")
    with pytest.raises(InvalidDefinitions, match=rf"in use by backfill {id}"):
        sim.define("jobs: {J: {run: x}}")
    sim.wait("1m"), sim.send("schedule.cancel_backfill", schedule="S"), sim.wait("10m")
    assert (days(sim, "FinishedOk"), progress(sim)) == ([19, 22], ("Cancelled", 1, 4))
    assert "no backfill" in sim.refusal("schedule.cancel_backfill", schedule="S")
    backfill(sim), sim.wait("10m")
    assert days(sim) == [19, 22, 23, 24]


@BOTH_KINDS
def test_tonights_time_takes_its_turn_and_is_not_skipped_for_a_backfill(given, work):
    sim = given(WEEKDAYS % f"{work}, overlap: skip", "2027-03-01T19:55", outcomes={"J": goes(takes="10m")})
    backfill(sim), sim.wait("11m")
    assert (days(sim, "Running"), sim.alerts()) == ([1], [])


def test_it_makes_up_the_dates_that_an_outage_cost(given):
    sim = given(WEEKDAYS % "build: W")
    sim.stop_for("3d")
    assert "latchlog backfill S --from 2027-03-02" in sim.alert_text("dates_missed")
    backfill(sim, "2027-03-01", "CURRENT"), sim.wait("10m")
    assert [each.date.day for each in sim.all_records() if isinstance(each, Run)] == [1]
    sim.act("start", "J"), sim.wait("10m")
    assert (days(sim, "FinishedOk"), sim.alerts()) == ([1, 2, 3], [])


@pytest.mark.parametrize(
    ("first", "last", "said"),
    [
        ("2027-02-24", "2027-02-19", "not before it"),
        ("", "2027-02-19", "needs a first date"),
        ("01/02/2027", "2027-02-19", "day or the month first"),
        ("2027-02-19", "2027-03-02", "still to come"),
        ("2000-01-01", "2027-02-19", "at most 3,660 days"),
        ("2027-02-27", "2027-03-01", "nothing due"),
    ],
)
def test_a_range_that_cannot_be_run_is_refused(given, first, last, said):
    assert said in given(WEEKDAYS % "submit: J").refusal("schedule.backfill", schedule="S", first=first, last=last)


def test_a_trigger_cannot_start_one():
    command = "{type: schedule.backfill, schedule: S, first: PREVIOUS, last: CURRENT}"
    assert "only a person" in errors_in(WEEKDAYS % "submit: J" + f"\nevents: {{E: {{on_clear: [{command}]}}}}")


REGIONS = """
jobs: {J: {run: x, parameters: {REGION: none}}}
workflows: {W: {jobs: [J]}}
schedules:
  Other: {cron: "0 19 * * *", parameters: {REGION: eu}, missed: skip, %(work)s}
  S: {cron: "0 20 * * *", parameters: {REGION: us}, missed: skip, %(work)s}"""


def made_by(sim, schedule):
    return [each.date.day for each in sim.all_records() if each.schedule == schedule]


@BOTH_KINDS
@pytest.mark.parametrize("head_start", ["0s", "30s", "10m"])
def test_the_work_of_another_schedule_does_not_stand_in_for_its_own(given, work, head_start):
    sim = given(REGIONS % {"work": work})
    sim.send("schedule.backfill", schedule="Other", first="2027-02-22", last="2027-02-24", max_open=3)
    sim.wait(head_start), backfill(sim, first="2027-02-22"), sim.wait("10m")
    assert made_by(sim, "S") == made_by(sim, "Other") == [22, 23, 24]
    assert "use force" in sim.refusal("schedule.backfill", schedule="S", first="2027-02-22", last="2027-02-24")


def test_a_job_by_hand_stands_in_only_with_the_schedules_parameters(given):
    sim = given(REGIONS % {"work": "submit: J"})
    sim.submit("J", date="2027-02-22", parameters={"REGION": "eu"})
    sim.submit("J", date="2027-02-23", parameters={"REGION": "us"})
    sim.wait("1m"), backfill(sim, first="2027-02-22"), sim.wait("10m")
    assert made_by(sim, "S") == [22, 24]


@BOTH_KINDS
def test_a_missed_date_is_alerted_until_each_schedule_has_made_it_up(given, work):
    sim = given(REGIONS % {"work": work})
    sim.stop_for("1d")
    for schedule in "Other", "S":
        assert sim.alerts() == ["dates_missed"]
        sim.send("schedule.backfill", schedule=schedule, first="2027-03-01", last="2027-03-01"), sim.wait("2m")
    assert sim.alerts() == []


@pytest.mark.parametrize(("cron", "status"), [("0 5 * * *", "Running"), ("0 13 * * *", "Scheduled")])
def test_not_before_means_the_morning_that_it_would_have_for_the_schedule(given, cron, status):
    yaml = "jobs: {J: {run: x}}\nworkflows: {W: {jobs: {J: {not_before: '06:00'}}}}\n"
    sim = given(yaml + f"schedules: {{S: {{cron: '{cron}', build: W}}}}", "2027-03-01T14:00")
    backfill(sim, "CURRENT", "CURRENT")
    assert sim.statuses() == status
