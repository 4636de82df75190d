from datetime import timedelta

import pytest

from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied
from latchlog.engine.rules.decide import decide_report
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.input_order import start_up
from tests.rules.harness import at, goes, loaded
from tests.rules.schedules import scheduled, tell, times

TEN_YEARS = timedelta(days=3653)


def test_each_firing_records_the_next_time(given):
    sim = given(scheduled("0 * * * *"), "2027-03-01T08:30")
    sim.wait("90m")
    assert [(each.scheduled.hour, each.next.hour) for each in sim.entries("schedule.fired")] == [(9, 10), (10, 11)]


def test_a_daily_time_missed_in_a_reboot_fires_at_start(given):
    sim = given(scheduled("0 9 * * *"), "2027-03-01T08:55")
    sim.stop_for("10m")
    assert (times(sim), sim.job("J").started_at) == ("09:00", at("2027-03-01T09:05"))


@pytest.mark.parametrize(
    ("policy", "fired", "missed"), [("once", "10:00", 3), ("all", "10:00 10:10 10:20 10:30", 0), ("skip", "", 4)]
)
def test_a_ten_minute_schedule_down_from_9_55_to_10_35(given, policy, fired, missed):
    sim = given(scheduled("*/10 * * * *", f"missed: {policy}"), "2027-03-01T09:55")
    sim.stop_for("40m")
    assert (times(sim), sum(each.count for each in sim.entries("schedule.missed"))) == (fired, missed)
    tell(sim, "trigger")
    assert (times(sim).split()[-1], sim.state.schedules["S"].next) == ("10:35", at("2027-03-01T10:40"))


@pytest.mark.parametrize(("policy", "jobs"), [("once", 1), ("all", 100)])
def test_three_days_down_gives_a_bounded_catch_up_and_a_record(given, policy, jobs):
    sim = given(scheduled("*/10 * * * *", f"missed: {policy}"))
    sim.stop_for("3d")
    assert (len(sim.jobs()), sim.entries("schedule.missed")[0].count) == (jobs, 432 - jobs)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [("hold", "release", "09:30"), ("suspend", "resume", ""), ("hold suspend", "release resume", ""),
     ("hold suspend", "resume release", "")],
)  # fmt: skip
def test_a_hold_postpones_a_suspension_drops_and_both_survive_a_restart(given, before, after, expected):
    sim = given(scheduled("*/10 * * * *"))
    tell(sim, *before.split()), sim.wait("15m"), sim.stop_for("20m")
    assert times(sim) == ""
    tell(sim, *after.split())
    assert times(sim) == expected
    assert sum(each.count for each in sim.entries("schedule.missed")) + len(sim.jobs()) == 3
    sim.wait("5m")
    assert times(sim).endswith("09:40")


@pytest.mark.parametrize("start", ["2027-03-13T05:00", "2027-11-06T04:00"])
def test_new_york_clock_changes_with_a_restart_in_the_changing_hour(given, start):
    sim = given(
        """
        timezone: America/New_York
        jobs: {Two: {}, One: {}, Hourly: {}}
        schedules:
          Two: {cron: "30 2 * * *", submit: Two}
          One: {cron: "30 1 * * *", submit: One}
          Hourly: {cron: "0 * * * *", submit: Hourly}
        """,
        start,
    )
    sim.wait("26h10m"), sim.stop_for("5m"), sim.wait("45h45m")
    for name in "Two", "One":
        assert [job.date - at(start).date() for job in sim.jobs(name)] == [timedelta(days) for days in range(3)]
    assert len({job.requested for job in sim.jobs("Hourly")}) == len(sim.jobs("Hourly")) == 72


def test_a_schedule_builds_no_job_whose_frequencies_do_not_match(given):
    sim = given(scheduled("0 10 * * *", job="frequencies: [{name: F, days: [tue]}]"))
    sim.wait("3d")
    assert (times(sim, "%a"), len(sim.entries("schedule.declined"))) == ("Tue", 2)


def test_moving_a_time_that_has_run_fires_nothing_until_tomorrow(given):
    sim = given(scheduled("15 1 * * *"), "2027-03-01T00:00")
    sim.wait("12h"), sim.define(scheduled("15 2 * * *")), sim.wait("1d")
    assert times(sim, "%d %H:%M") == "01 01:15 02 02:15"


def test_editing_a_held_schedule_records_the_time_it_drops(given):
    sim = given(scheduled("0 10 * * *"))
    tell(sim, "hold"), sim.wait("2h"), sim.define(scheduled("0 8 * * *")), tell(sim, "release")
    assert (times(sim), sim.entries("schedule.missed")[0].first) == ("", at("2027-03-01T10:00"))


@pytest.mark.parametrize("policy", ["once", "all", "skip"])
def test_ten_years_ahead_and_back_is_bounded_repeats_nothing_and_is_not_stuck(given, policy):
    sim = given(scheduled("*/10 * * * *", f"missed: {policy}"))
    sim.wait("25m"), sim.jump(TEN_YEARS), sim.wait("20m"), sim.jump(-TEN_YEARS - timedelta(hours=1)), sim.wait("1d")
    requested = [job.requested for job in sim.jobs()]
    assert len(set(requested)) == len(requested) < 150
    assert sim.now - requested[-1] < timedelta(minutes=10)
    assert len(sim.entries("clock.jumped")) == 2


@pytest.mark.parametrize("stop", [("schedule.hold", "schedule.release"), ("engine.pause", "engine.resume")])
def test_a_postponed_time_is_not_lost_when_the_clock_goes_back(given, stop):
    sim = given(scheduled("0 10 * * *"))
    fields = {"schedule": "S"} if stop[0] == "schedule.hold" else {}
    sim.send(stop[0], **fields), sim.wait("90m"), sim.jump(-timedelta(hours=1)), sim.send(stop[1], **fields)
    sim.wait("1h")
    assert times(sim) == "10:00"


def test_a_leap_ahead_suspends_expiries_until_its_alert_is_acknowledged(given):
    sim = given("events: {A: {expire_after: 1h}}")
    id = sim.raises("A")
    sim.jump(timedelta(days=2)), sim.stop_for("61m")
    assert (sim.queue("A")[0], sim.alerts()) == (id, ["clock_leap"])
    sim.acknowledge_all()
    assert (sim.queue("A")[0], sim.alerts()) == (None, ["event_expired"])


def test_a_clock_set_back_does_not_stretch_a_retrys_delay(given):
    sim = given("jobs: {J: {run: x, retries: {count: 1, delay: 10m}}}", outcomes={"J": goes(1)})
    sim.submit("J"), sim.wait("2m"), sim.jump(-TEN_YEARS), sim.wait("11m")
    assert sim.statuses() == "Failed"


def test_a_trigger_is_a_manual_build_and_says_what_it_made(given):
    sim = given("jobs: {J: {run: x}}\nworkflows: {W: {jobs: [J]}}\nschedules: {S: {cron: '0 20 * * *', build: W}}")
    id = sim.send("schedule.trigger", schedule="S", request_id="once")
    assert list(sim.state.runs) == [id] == [sim.send("schedule.trigger", schedule="S", request_id="once")]
    assert f"({id}) is still open" in sim.refusal("schedule.trigger", schedule="S", force=True)
    sim.wait("2m")
    assert "already built" in sim.refusal("schedule.trigger", schedule="S")
    assert [sim.send("schedule.trigger", schedule="S", force=True)] == list(sim.state.runs)


def test_a_trigger_with_nothing_due_is_refused(given):
    sim = given(scheduled("0 10 * * *", job="frequencies: [{name: F, days: [tue]}]"))
    assert "no frequency of J matches 2027-03-01" in sim.refusal("schedule.trigger", schedule="S")
    sim.wait("1d")
    assert sim.send("schedule.trigger", schedule="S") == sim.job("J").id


def test_day_starts_applies_in_the_schedules_own_zone(given):
    sim = given("day_starts: '06:00'\n" + scheduled("0 5,7 * * *", "timezone: Asia/Tokyo"))
    sim.wait("1d")
    assert [str(job.date) for job in sim.jobs()] == ["2027-03-01", "2027-03-02"]


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("frequencies: [{name: F, days: [tue]}]", "Tue 10:00 FinishedOk"),
        ("latest_start_after: 90m", "Tue 11:00 FinishedOk"),
        ("latest_start_after: 10m", "Mon 10:00 MissedLatestStartTime"),
    ],
)
def test_missed_once_picks_a_time_that_can_start_and_else_shows_the_first(given, job, expected):
    sim = given(scheduled("0 10-12 * * *", job=job))
    sim.stop_for("27h15m")
    assert f"{times(sim, '%a %H:%M')} {sim.statuses()}" == expected


def missed_dates(sim):
    causes = [cause for causes in sim.state.alert_causes.values() for cause in causes]
    return [cause.removeprefix("date:2027-03-").removesuffix(" of S") for cause in causes]


@pytest.mark.parametrize(
    ("cron", "policy", "days"),
    [
        ("0 20 * * *", "once", ["02", "03"]),
        ("0 20 * * *", "skip", ["01", "02", "03"]),
        ("0 20 * * *", "all", []),
        ("0 20 * * mon,wed", "once", ["03"]),
        ("0 * * * *", "once", ["02", "03"]),
    ],
)
def test_dates_that_an_outage_left_with_nothing_make_one_alert_until_they_are_made_up(given, cron, policy, days):
    sim = given(scheduled(cron, f"missed: {policy}"))
    sim.stop_for("3d")
    assert (missed_dates(sim), sim.alerts()) == (days, ["dates_missed"] * bool(days))
    for day in days:
        assert sim.alerts()
        sim.submit("J", date=f"2027-03-{day}")
    assert sim.alerts() == []


def test_a_date_that_was_built_by_hand_or_suspended_is_not_missed(given):
    sim = given("jobs: {J: {}}\nworkflows: {W: {jobs: [J]}}\nschedules: {S: {cron: '0 20 * * *', build: W}}")
    sim.build(date="2027-03-02"), sim.stop_for("3d")
    assert missed_dates(sim) == ["03"]
    sim.build(date="2027-03-03"), tell(sim, "suspend"), sim.stop_for("3d")
    assert sim.alerts() == []


def test_each_missed_time_sees_the_event_that_was_valid_then(given):
    definitions = scheduled("0 10-13 * * *", "missed: all", job="wait: [Feed]")
    sim = given("events: {Feed: {expire_after: 90m}}\n" + definitions)
    first = sim.raises("Feed")
    sim.wait("50m")
    second = sim.raises("Feed")
    sim.stop_for("150m")
    assert (sim.taken("J"), sim.queue("Feed")) == ([[first], [second], []], (None, []))


def test_definitions_applied_at_a_start_submit_nothing_for_an_event_that_expired_in_the_outage(given):
    definitions = """
        windows: {Late: {open: [{from: "11:00", until: "13:00"}]}}
        events: {Feed: {expire_after: 1h}}
        jobs: {J: {wait: [{event: Feed, auto_submit: always, window: {name: Late}}]}}
        """
    sim = given(definitions)
    sim.raises("Feed")
    sim.now += timedelta(hours=3)
    edit = DefinitionsApplied(*UNSTAMPED, loaded(definitions + "properties: {Edited: yes}"))
    decision = Decision(sim.state, sim.records)
    for report in start_up(sim.state, sim.now, None, "simulated", "simulation", [], [edit]):
        decide_report(decision, report, sim.now)
    sim.log += decision.entries
    assert (sim.jobs(), sim.queue("Feed")) == ([], (None, []))


@pytest.mark.parametrize(("away", "days"), [("1h", []), ("2d", ["01", "02"]), ("40d", [])])
def test_a_schedule_that_was_removed_and_is_back_tells_of_the_dates_it_missed(given, away, days):
    sim = given(scheduled("0 20 * * *"))
    sim.define("jobs: {Other: {}}"), sim.wait(away)
    sim.define(scheduled("0 20 * * *"))
    assert missed_dates(sim) == days
