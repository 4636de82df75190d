from datetime import UTC, datetime, time, timedelta
from itertools import islice, pairwise

import msgspec
import pytest
from cronsim import CronSim
from hypothesis import given, settings
from hypothesis import strategies as st

from latchlog.engine.model.definitions import Schedule
from latchlog.engine.rules.time.cron import latest_time, schedule_problem, times_after
from latchlog.engine.rules.time.zones import zone
from tests.time.build import BANK, FIRST, LAST, NEW_YORK, ZONES, change_days, days_from, define, utc

DEFINITIONS = define(calendars={**BANK, "Broken": {"market": "?"}})
TICK = timedelta(microseconds=1)


def schedule(cron, **parts):
    return msgspec.convert({"cron": cron, **parts}, Schedule)


def first_times(plan, moment, count):
    return list(islice(times_after(DEFINITIONS, plan, moment), count))


@pytest.mark.parametrize(
    ("cron", "parts", "start", "expected"),
    [
        ("@Daily", {}, "03-01T00:00", "03-02T00:00 03-03T00:00"),
        ("0 9 ? * FRI-SUN", {}, "03-01T00:00", "03-05T09:00 03-06T09:00 03-07T09:00 03-12T09:00"),
        ("*/30 0 9 L * ?", {}, "03-01T00:00", "03-31T09:00 03-31T09:00:30 04-30T09:00"),
        ("0 18 * * *", {"calendar": "Bank", "workday": -1}, "04-01T00:00", "04-30T18:00 05-28T18:00"),
        ("0 9 1 * *", {"non_working": "before"}, "04-02T00:00", "04-30T09:00 06-01T09:00"),
        ("0 9 * * *", {"non_working": "after"}, "03-05T10:00", "03-08T09:00 03-09T09:00"),
        ("30 2 * * *", {"timezone": NEW_YORK}, "03-13T00:00", "03-13T07:30 03-14T07:00 03-15T06:30"),
        ("0,30 2,3 * * *", {"timezone": NEW_YORK}, "03-14T00:00", "03-14T07:00 03-14T07:30 03-15T06:00"),
        ("*/20 2 * * *", {"timezone": NEW_YORK}, "03-14T00:00", "03-14T07:00 03-15T06:00"),
        ("30 * * * *", {"timezone": NEW_YORK}, "03-14T06:00", "03-14T06:30 03-14T07:30"),
        ("30 1 * * *", {"timezone": NEW_YORK}, "11-07T00:00", "11-07T05:30 11-08T06:30"),
        ("30 1 * * *", {"timezone": NEW_YORK}, "11-07T06:10", "11-08T06:30"),
        ("30 * * * *", {"timezone": NEW_YORK}, "11-07T05:00", "11-07T05:30 11-07T06:30 11-07T07:30"),
        ("30 * * * *", {"timezone": NEW_YORK}, "11-07T06:10", "11-07T06:30"),
        ("*/30 1 * * *", {"timezone": NEW_YORK}, "11-07T05:10", "11-07T05:30 11-07T06:00 11-07T06:30 11-08T06:00"),
    ],
)
def test_times_in_2027(cron, parts, start, expected):
    plan, expected = schedule(cron, **parts), [utc(f"2027-{moment}") for moment in expected.split()]
    assert schedule_problem(DEFINITIONS, plan) is None
    assert first_times(plan, utc(f"2027-{start}"), len(expected)) == expected


@pytest.mark.parametrize("cron", ["*/7 3-5 * * *", "0 0 13 * fri", "0 0 */2 * 1", "5 4 LW * *", "0 0 * feb 1#5"])
def test_without_clock_changes_it_agrees_with_cronsim(cron):
    start = utc("2027-03-01T04:10:30")
    assert first_times(schedule(cron), start, 30) == list(islice(CronSim(cron, start), 30))


@pytest.mark.parametrize("timezone", ZONES)
@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(2024, 2045), st.sampled_from([0, 1, 2, 3, 12, 23]), st.integers(0, 59))
def test_a_daily_time_loses_and_doubles_no_day(timezone, year, hour, minute):
    plan, tz = schedule(f"{minute} {hour} * * *", timezone=timezone), zone(timezone)
    for change in change_days(tz, year):
        days = days_from(change - timedelta(3), 6)
        times = first_times(plan, datetime.combine(days[0], time(0), tz).astimezone(UTC) - TICK, 6)
        for day, moment in zip(days, times, strict=True):
            wanted = datetime.combine(day, time(hour, minute))
            before, at = (t.astimezone(tz).replace(tzinfo=None) for t in (moment - TICK, moment))
            assert before < wanted <= at
            assert moment <= wanted.replace(tzinfo=tz).astimezone(UTC)


@pytest.mark.parametrize("timezone", ZONES)
@pytest.mark.parametrize("cron", ["*/15 * * * *", "10 * * * *", "*/20 0-2,23 * * *", "0,30 0,1,2,23 * * *"])
def test_times_increase_and_do_not_depend_on_where_the_search_starts(timezone, cron):
    plan = schedule(cron, timezone=timezone)
    for change in change_days(zone(timezone), 2027):
        times = first_times(plan, utc(str(change)) - timedelta(2), 300)
        for earlier, later in pairwise(times):
            assert earlier < later
            assert first_times(plan, earlier, 1) == first_times(plan, later - TICK, 1) == [later]
            assert latest_time(DEFINITIONS, plan, FIRST, later - TICK) == earlier
            assert latest_time(DEFINITIONS, plan, later, later) == later
            assert cron != "*/15 * * * *" or later - earlier == timedelta(minutes=15)


def test_a_day_that_a_zone_left_out():
    times = first_times(schedule("0 9 * * *", timezone="Pacific/Apia"), utc("2011-12-29"), 3)
    assert times == [utc("2011-12-29T19:00"), utc("2011-12-30T10:00"), utc("2011-12-30T19:00")]


def test_the_latest_time():
    since, until = utc("2027-03-01"), utc("2037-03-01T10:00:30")
    assert latest_time(DEFINITIONS, schedule("* * * * *"), since, until) == utc("2037-03-01T10:00")
    assert latest_time(DEFINITIONS, schedule("0 0 29 2 *"), since, until) == utc("2036-02-29")
    assert latest_time(DEFINITIONS, schedule("@daily", dates=["2027-02-28"]), since, until) is None
    assert latest_time(DEFINITIONS, schedule("@daily"), until, since) is None


def test_listed_dates_end():
    assert first_times(schedule("@daily", dates=["2020-01-01", "2500-01-01"]), utc("2027-03-01"), 5) == [
        utc("2500-01-01")
    ]


@pytest.mark.parametrize("timezone", [NEW_YORK, "Pacific/Kiritimati"])
def test_the_ends_of_the_calendar(timezone):
    plan = schedule("@hourly", timezone=timezone)
    assert first_times(plan, LAST, 1) == []
    assert len(first_times(plan, LAST - timedelta(2), 99)) <= 48
    assert latest_time(DEFINITIONS, plan, FIRST, LAST).year == 9999
    assert first_times(plan, FIRST, 1)[0] > FIRST


@pytest.mark.parametrize(
    ("cron", "parts", "message"),
    [
        ("", {}, "five fields"),
        ("0 0 * *", {}, "five fields"),
        ("60 * * * *", {}, "minute field"),
        ("0 22-2 * * *", {}, "rising ranges"),
        ("*/90 * * * *", {}, "after 60 minutes"),
        ("0 0 30 2 *", {}, "day-of-month field"),
        ("0 0 12 ? * 2", {}, "Sunday"),
        ("@dayly", {}, "did you mean '@daily'"),
        ("1," * 9999, {}, "longer than"),
        ("@daily", {"timezone": "Paris"}, "'Europe/Paris'"),
        ("@daily", {"calendar": "Bnak"}, "did you mean 'Bank'"),
        ("0 0 * * sun", {"calendar": "Bank"}, "can never fire"),
        ("0 0 1 * *", {"dates": ["2027-03-02"]}, "can never fire"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_schedules(cron, parts, message):
    assert message in schedule_problem(DEFINITIONS, schedule(cron, **parts))


def test_faults_elsewhere_are_not_this_schedules():
    broken = msgspec.structs.replace(DEFINITIONS, timezone="Mars")
    assert schedule_problem(broken, schedule("@daily", calendar="Broken")) is None


FIELD = st.lists(st.sampled_from([*"*?,-/#L0157²", "LW", "sun", "jan", "31"]), min_size=1, max_size=5).map("".join)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.integers(0, 4), FIELD)
def test_any_line_is_refused_or_fires(index, field):
    plan = schedule(" ".join(field if place == index else "*" for place in range(5)))
    assert schedule_problem(DEFINITIONS, plan) or first_times(plan, utc("2027-03-01"), 1)
