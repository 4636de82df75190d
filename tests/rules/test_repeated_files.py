"""A second file for one date raises an alert, but only where jobs take one a day."""

import pytest

from latchlog.engine.model.entries import UNSTAMPED, FileArrived

DATE = "2027-03-01"
NIGHTLY = "{Nightly: {cron: '0 18 * * *', submit: Load}}"


def batch(given, event="", wait="", schedules=NIGHTLY):
    return given(
        f"""
        events: {{Feed: {{{event}}}}}
        jobs: {{Load: {{run: load, wait: [{{event: Feed, clears: true, {wait}}}]}}}}
        workflows: {{W: {{jobs: {{Load: {{}}}}}}}}
        schedules: {schedules}
        """,
        start=f"{DATE} 17:00",
    )


def send(sim, digest, key=None):
    data = {"path": f"/in/{digest}.csv", "size": 1, "digest": digest}
    sim.report(FileArrived(*UNSTAMPED, "Feed", data["path"], str(sim.state.position), data, key))


def repeats(sim):
    return sim.alerts().count("file_repeated")


@pytest.mark.parametrize("schedules", [NIGHTLY, NIGHTLY.replace("submit: Load", "build: W")], ids=["job", "workflow"])
@pytest.mark.parametrize("pause", ["1m", "2h"], ids=["before the job", "after it"])
def test_a_correction_raises_an_alert_that_outlasts_tomorrows_taking_it(given, schedules, pause):
    sim = batch(given, schedules=schedules)
    send(sim, "aa"), sim.wait(pause), send(sim, "bb"), send(sim, "cc")
    assert "/in/bb.csv is a second file" in sim.alert_text("file_repeated")
    sim.wait("26h")
    assert repeats(sim) == 1


@pytest.mark.parametrize("key", [None, DATE])
@pytest.mark.parametrize("choice", ["restart", "clear", "withdraw"])
def test_the_operators_choice_closes_it(given, choice, key):
    sim = batch(given, event="keyed: date" if key else "")
    send(sim, "aa", key), sim.wait("1m" if choice == "withdraw" else "2h"), send(sim, "bb", key)
    assert repeats(sim) == 1
    if choice == "restart":
        sim.act("restart", sim.job("Load").id, new_events=True)
    else:
        sim.send(f"event.{choice}", event="Feed", key=key)
    assert repeats(sim) == 0


def test_a_dated_file_is_noticed_days_later_unless_it_is_the_same_again(given):
    sim = batch(given, event="keyed: date", schedules="{}")
    send(sim, "aa", DATE), sim.submit("Load"), sim.wait("3d"), send(sim, "aa", DATE), send(sim, "cc", "2027-03-04")
    assert repeats(sim) == 0
    send(sim, "bb", DATE)
    assert f"for {DATE}" in sim.alert_text("file_repeated")


def test_one_file_a_day_raises_none(given):
    sim = batch(given)
    for day in range(3):
        send(sim, str(day)), sim.wait("1d")
    assert (sim.statuses(), sim.alerts()) == ("FinishedOk FinishedOk FinishedOk", [])


@pytest.mark.parametrize(
    "options",
    [{"wait": "auto_submit: always"}, {"schedules": NIGHTLY.replace("18", "6,18")}, {"schedules": "{}"}],
    ids=["each submits a job", "twice a day", "submitted at will"],
)
def test_several_a_day_can_be_normal(given, options):
    sim = batch(given, **options)
    for digest in "abc":
        send(sim, digest), sim.wait("10m")
    assert sim.alerts() == []


def test_a_second_file_that_a_job_was_waiting_for_raises_none(given):
    sim = batch(given)
    send(sim, "aa"), sim.wait("2h"), sim.submit("Load"), send(sim, "bb")
    assert sim.alerts() == []


def test_a_schedule_for_the_morning_and_one_for_the_evening_take_two_a_day(given):
    sim = batch(given, schedules="{A: {cron: '0 18 * * *', submit: Load}, B: {cron: '0 22 * * *', submit: Load}}")
    send(sim, "aa"), sim.wait("2h"), send(sim, "bb")
    assert sim.alerts() == []


def test_a_late_file_counts_for_the_date_whose_job_waited_for_it(given):
    sim = batch(given)
    sim.wait("14h"), send(sim, "yesterday"), sim.wait("10h"), send(sim, "today")
    assert sim.alerts() == []
    send(sim, "correction")
    assert repeats(sim) == 1


def test_the_files_of_an_outage_count_for_the_dates_that_are_caught_up(given):
    sim = given(f"""
        events: {{Feed: {{}}}}
        jobs: {{Load: {{run: load, in_order: true, wait: [{{event: Feed, clears: true}}]}}}}
        schedules: {NIGHTLY}""")
    sim.stop_for("3d")
    for digest in "abcd":
        send(sim, digest)
    assert sim.alerts() == []
    send(sim, "correction")
    assert repeats(sim) == 1
