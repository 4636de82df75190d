"""Keys that are business dates, and the calendar that working days are counted by."""

import json

import pytest

from tests.rules.harness import errors_in, loaded

BY_DATE = """
events: {Txn: {keyed: date}}
jobs: {Post: {wait: [Txn]}}
workflows: {W: {jobs: [Post], wait: [Txn]}}
"""
# The next working day after Thursday 25 March 2027 is a different one in each calendar.
THURSDAY = "2027-03-25T09:00"
NEXT_DAY = {"A": "2027-03-26", "B": "2027-03-29", "C": "2027-03-30", "D": "2027-03-31"}
CALENDARS = {name: {"holidays": [day for day in NEXT_DAY.values() if day < first]} for name, first in NEXT_DAY.items()}
TOKEN = "[[$SCHEDULE DATE(+1wd)]]"
SHOW = {"status": "FinishedOk", "command": {"type": "message", "text": TOKEN}}


@pytest.mark.parametrize(
    ("key", "day"),
    [
        ("2027-02-25", "2027-02-25"),
        ("2027-03-02", "2027-03-02"),
        *((key, "2027-03-01") for key in ("20270225", "2027-02-30", "2027-W08-4", "9999-12-31", "order-7")),
    ],
)
def test_an_iso_key_dates_the_job_and_the_run_that_it_submits(given, key, day):
    wait = "wait: [{event: Txn, auto_submit: always}]"
    sim = given(
        f"events: {{Txn: {{keyed: true}}}}\njobs: {{J: {{{wait}}}, K: {{}}}}\nworkflows: {{W: {{jobs: [K], {wait}}}}}"
    )
    sim.raises("Txn", key=key)
    assert [(str(each.date), each.key) for each in sim.all_records()] == [(day, key)] * 3
    assert (sim.statuses(), sim.runs()) == ("FinishedOk FinishedOk", "Completed")


def test_a_key_outranks_the_date_of_the_job_that_raised_it_and_dates_on_clear(given):
    sim = given("""
        events: {Txn: {keyed: date, on_clear: [{type: job.submit, job: After}]}}
        jobs:
          Fetch: {triggers: [{status: FinishedOk, command: {type: event.raise, event: Txn, key: "20270225"}}]}
          Post: {wait: [{event: Txn, auto_submit: always, clears: true}]}
          After: {}
        """)
    sim.submit("Fetch")
    assert [str(job.date) for job in sim.jobs()] == ["2027-03-01", "2027-02-25", "2027-02-25"]


def test_both_spellings_of_a_date_are_one_key_in_every_command(given):
    sim = given(BY_DATE)
    sim.submit("Post", key="20270225"), sim.build(key="20270225")
    first = sim.raises("Txn", key="20270225", request_id="once")
    assert sim.raises("Txn", key="20270225", request_id="once") == first
    second = sim.raises("Txn", key="2027-02-25")
    assert (sim.queue("Txn", "2027-02-25"), sim.statuses()) == ((first, [second]), "FinishedOk FinishedOk")
    sim.send("event.withdraw", event="Txn", key="20270225"), sim.clears("Txn", key="20270225")
    assert sim.queue("Txn", "2027-02-25") == (None, [])


@pytest.mark.parametrize("key", ["A", "2027-02-30", "20271301", "25022027", "2027-2-5", "2027-0225"])
def test_other_keys_are_refused(given, key):
    sim = given(BY_DATE)
    for type, fields in (
        ("event.raise", {"event": "Txn"}),
        ("job.submit", {"job": "Post"}),
        ("workflow.build", {"workflow": "W"}),
    ):
        assert "Txn is keyed by date" in sim.refusal(type, key=key, **fields)
    assert "keyed by date" in errors_in(
        f"events: {{Txn: {{keyed: date, on_clear: [{{type: event.raise, event: Txn, key: '{key}'}}]}}}}"
    )


@pytest.mark.parametrize(("text", "value"), [("date", "date"), ("Date", "date"), ("yes", True), ("false", False)])
def test_keyed_is_true_false_or_date(text, value):
    assert loaded(f"events: {{E: {{keyed: {text}}}}}").events["E"].keyed == value


def test_a_misspelt_keyed_names_the_choices():
    assert "true, false or date" in errors_in("events: {E: {keyed: dates}}")


def rolling(frequency=None, job=None, workflow=None, schedule=None, calendars=CALENDARS):
    frequencies = [{"name": "F", "calendar": frequency}]
    return json.dumps(
        {
            "calendars": calendars,
            "jobs": {"Roll": {"calendar": job, "frequencies": frequencies, "triggers": [SHOW]}},
            "workflows": {"W": {"calendar": workflow, "jobs": ["Roll"]}},
            "schedules": {"S": {"cron": "0 10 * * *", "calendar": schedule, "build": "W"}},
        }
    )


@pytest.mark.parametrize("names", ["ABCD", " BCD", "  CD", "   D"])
def test_working_days_are_those_of_the_nearest_calendar_however_the_job_is_made(given, names):
    sim = given(rolling(*(name.strip() or None for name in names)), THURSDAY)
    sim.wait("2h"), sim.build(force=True), sim.submit("Roll"), sim.act("restart", sim.jobs()[0].id)
    assert sim.messages() == [NEXT_DAY[names.strip()[0]]] * 4


@pytest.mark.parametrize(("calendars", "day"), [({"D": CALENDARS["D"]}, "2027-03-31"), ({}, "2027-03-26")])
def test_with_one_calendar_or_none_there_is_no_choice_to_make(given, calendars, day):
    sim = given(rolling(calendars=calendars), THURSDAY)
    sim.submit("Roll")
    assert sim.messages() == [day]


def test_parameters_of_a_schedule_or_an_auto_submit_count_by_their_own_calendar(given):
    wait = {"event": "Go", "auto_submit": "always", "when": "parameters.DAY == '2027-03-30'"}
    definitions = {
        "calendars": CALENDARS,
        "events": {"Go": {}},
        "jobs": {"J": {}, "K": {"calendar": "C", "parameters": {"DAY": TOKEN}, "wait": [wait]}},
        "workflows": {"W": {"jobs": ["J"]}},
        "schedules": {"S": {"cron": "0 10 * * *", "calendar": "B", "build": "W", "parameters": {"DAY": TOKEN}}},
    }
    sim = given(json.dumps(definitions), THURSDAY)
    sim.wait("2h"), sim.raises("Go")
    assert [each.parameters.get("DAY") for each in sim.all_records()] == ["2027-03-29", None, "2027-03-30"]


@pytest.mark.parametrize(
    ("place", "definitions"),
    [
        ("job 'J', trigger 1", {"jobs": {"J": {"triggers": [SHOW]}}}),
        (
            "job 'J', run",
            {"jobs": {"J": {"run": ["roll", TOKEN]}}, "schedules": {"S": {"cron": "@daily", "submit": "J"}}},
        ),
        ("workflow 'W'", {"jobs": {"J": {}}, "workflows": {"W": {"jobs": ["J"], "on_completion": [SHOW["command"]]}}}),
        ("event 'E'", {"events": {"E": {"on_clear": [SHOW["command"]]}}}),
    ],
)
def test_an_offset_that_could_mean_several_calendars_is_refused_at_apply(place, definitions):
    error = errors_in(json.dumps({"calendars": CALENDARS, **definitions}))
    assert place in error and "any of 'A', 'B', 'C', 'D'" in error


def test_a_calendar_must_exist():
    assert "no calendar named 'Bnak'" in errors_in("calendars: {Bank: {}}\njobs: {J: {calendar: Bnak}}")


def test_a_job_that_no_schedule_settles_fails_rather_than_guess(given):
    schedules = {name: {"cron": "0 10 * * *", "calendar": name, "submit": "J"} for name in "BC"}
    jobs = {"J": {"run": ["roll", TOKEN]}}
    sim = given(json.dumps({"calendars": CALENDARS, "jobs": jobs, "schedules": schedules}), THURSDAY)
    sim.wait("2h"), sim.submit("J")
    assert [entry.arguments[1] for entry in sim.entries("task.requested")] == [NEXT_DAY["B"], NEXT_DAY["C"]]
    assert (sim.job("J").status, TOKEN in sim.job("J").description) == ("Failed", True)
