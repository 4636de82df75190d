"""Holidays added and removed by command. It is Monday 1 March 2027, and Good Friday is the 26th."""

from datetime import date, timedelta

import pytest

from latchlog.engine.audit.what_if import WhatIf
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.rules.definitions.applying import changes_for
from latchlog.engine.simulation.simulator import Records
from latchlog.projections.calendars import calendar_view
from latchlog.projections.projects import definitions_of
from tests.rules.harness import errors_in, loaded


def daily(calendar="{}", job="{run: x}"):
    schedule = "{cron: '0 12 * * *', calendar: Bank, submit: J}"
    return f"calendars: {{Bank: {calendar}}}\njobs: {{J: {job}}}\nschedules: {{S: {schedule}}}"


def change(sim, verb, *days):
    return sim.send(f"calendar.{verb}", calendar="Bank", dates=[f"2027-03-{day:02}" for day in days])


def days_run(sim, until):
    sim.wait(f"{until - sim.now.day}d")
    return [entry.time.day for entry in sim.entries("task.requested")]


def test_a_schedule_follows_at_once_and_the_log_says_why(given):
    sim = given(daily("{holidays: [2027-03-03]}"))
    change(sim, "add", 1, 2)
    assert sim.state.schedules["S"].next.day == 4
    change(sim, "remove", 3, 6)
    assert days_run(sim, until=9) == [3, 4, 5, 8]
    added = sim.entries("calendar.changed")[0]
    assert sentence(added).startswith("the calendar Bank gained the holidays 2027-03-01, 2027-03-02")
    assert sim.entries("schedule.planned")[1].cause == added.position


@pytest.mark.parametrize("weekend", ["", ", weekend: [sat, sun]"])
def test_a_markets_holiday_can_be_worked_but_not_its_weekend(given, weekend):
    sim = given(daily(f"{{market: XLON{weekend}}}"), start="2027-03-25T09:00")
    change(sim, "remove", 26, 27)
    assert days_run(sim, until=31) == [25, 26, 30]


def test_a_change_outlives_an_apply_and_is_no_difference_from_the_files(given):
    sim = given(daily())
    change(sim, "add", 2)
    assert definitions_of(sim.state, "default") == loaded(daily())
    changes = changes_for(sim.state, loaded(daily()))
    assert (changes.changed, changes.notes) == ([], ["Bank keeps what commands changed: 2027-03-02"])
    sim.define(daily("{holidays: [2027-03-04]}", job="{run: y}"))
    assert days_run(sim, until=6) == [1, 3, 5]


def test_the_files_take_a_date_over_by_editing_it(given):
    sim = given(daily())
    change(sim, "add", 2, 3)
    sim.define(daily("{holidays: [2027-03-02]}"))
    assert calendar_view(sim.state, "Bank").added == [date(2027, 3, 3)]
    sim.define(daily())
    assert days_run(sim, until=5) == [1, 2, 4]


def test_a_change_ends_when_it_is_undone(given):
    sim = given(daily("{holidays: [2027-03-03]}"))
    before = sim.state.definitions
    change(sim, "add", 2), change(sim, "remove", 2, 3), change(sim, "add", 3)
    assert (sim.state.definitions, sim.state.calendar_changes) == (before, {})
    assert days_run(sim, until=3) == [1, 2]


def test_a_queue_opens_when_its_holiday_is_removed(given):
    sim = given("""
        calendars: {Bank: {holidays: [2027-03-01]}}
        windows: {Open: {open: [{calendar: Bank}]}}
        queues: {q: {window: Open}}
        jobs: {J: {run: x, queue: q}}
    """)
    sim.submit("J"), sim.wait("1h")
    assert sim.statuses() == "Queued"
    change(sim, "remove", 1), sim.wait("5m")
    assert sim.statuses() == "FinishedOk"


def test_a_trigger_can_add_a_date(given):
    sim = given(daily(job="{run: x, triggers: [{status: FinishedOk, command: '$CALENDAR:ADD,Bank,[[$DATE(+1d)]]'}]}"))
    assert days_run(sim, until=6) == [1, 3, 5]
    assert "did you mean 'Bank'" in errors_in(
        daily(job="{triggers: [{status: Failed, command: '$CALENDAR:DEL,Bnk,NEXT'}]}")
    )


def test_a_what_if_keeps_the_changes(given):
    sim = given(daily())
    change(sim, "add", 2), sim.wait("3d")
    what_if = WhatIf(Records(), 20, loaded(daily()))
    what_if.feed(sim.log)
    assert what_if.decisions and not what_if.differences


def test_mistakes_are_refused(given):
    sim = given(daily())
    many = [str(date(2030, 1, 1) + timedelta(days)) for days in range(1_001)]
    for dates, cause in ([], "one date or more"), (["2027-03-02", "soon"], "not a date"), (many, "at most 1,000"):
        assert cause in sim.refusal("calendar.add", calendar="Bank", dates=dates)
    assert "did you mean 'Bank'" in sim.refusal("calendar.add", calendar="Bnk", dates=["NEXT"])
    assert not sim.state.calendar_changes
    assert "keep it in one" in errors_in(daily("{holidays: [2027-03-02], not_holidays: [2027-03-02]}"))


@pytest.mark.parametrize(
    "waiter",
    [
        "jobs: {J: {run: x, wait: [{event: Go, auto_submit: always, window: {name: Open}}]}}",
        "jobs: {J: {run: x, frequencies: [{name: Daily, calendar: Bank}]}}\n"
        "workflows: {W: {jobs: [J], wait: [{event: Go, auto_submit: always}]}}",
    ],
    ids=["window", "frequency"],
)
def test_a_submit_that_was_put_off_for_a_holiday_goes_ahead_when_that_is_removed(given, waiter):
    closed = "calendars: {Bank: {holidays: [2027-03-01]}}\nwindows: {Open: {open: [{calendar: Bank}]}}"
    sim = given(f"{closed}\nevents: {{Go: {{}}}}\n{waiter}")
    sim.raises("Go")
    assert sim.statuses() == ""
    change(sim, "remove", 1)
    assert sim.statuses() == "Running"
