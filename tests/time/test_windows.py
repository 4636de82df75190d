from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latchlog.engine.rules.time.windows import is_open, next_change, window_problem
from latchlog.engine.rules.time.zones import zone
from tests.time.build import BANK, FIRST, LAST, NEW_YORK, ZONES, define, utc

NIGHT = {"from": "22:00:00", "until": "06:00:00"}
ALWAYS = {"open": [{}]}


def changes(definitions, start, count, timezone=None):
    found, moment = [], utc(start)
    while len(found) < count and (change := next_change(definitions, "W", moment, timezone)):
        before = is_open(definitions, "W", change - timedelta(microseconds=1), timezone)
        assert is_open(definitions, "W", moment, timezone) == before != is_open(definitions, "W", change, timezone)
        found.append(f"{'-' if before else '+'}{change:%Y-%m-%dT%H:%M}")
        moment = change
    return " ".join(found)


def test_a_range_belongs_to_the_day_it_starts():
    definitions = define(windows={"W": {"open": [{**NIGHT, "days": ["fri"]}]}})
    assert changes(definitions, "2027-03-05", 3) == "+2027-03-05T22:00 -2027-03-06T06:00 +2027-03-12T22:00"


def test_ranges_that_touch_are_one_across_the_new_year():
    definitions = define(windows={"W": {"open": [{"dates": ["2027-12-31", "2028-01-01"]}]}})
    assert changes(definitions, "2027-03-05", 9) == "+2027-12-31T00:00 -2028-01-02T00:00"


def test_an_exception_can_have_its_own():
    windows = {
        "W": {**ALWAYS, "except": "Freeze"},
        "Freeze": {"open": [{"dates": ["2200-01-01"]}], "except": "Lunch"},
        "Lunch": {"open": [{"from": "12:00:00", "until": "13:00:00"}]},
    }
    expected = "-2200-01-01T00:00 +2200-01-01T12:00 -2200-01-01T13:00 +2200-01-02T00:00"
    assert changes(define(windows=windows), "2027-03-05", 9) == expected


def test_the_zone_is_the_waits_then_the_windows_then_the_definitions():
    plain = define(timezone=NEW_YORK, windows={"W": {"open": [NIGHT]}})
    own = define(timezone=NEW_YORK, windows={"W": {"open": [NIGHT], "timezone": "Asia/Tokyo"}})
    assert changes(plain, "2027-03-01T12:00", 1) == "+2027-03-02T03:00"
    assert changes(own, "2027-03-01T12:00", 1) == "+2027-03-01T13:00"
    assert changes(own, "2027-03-01T12:00", 1, "Asia/Kolkata") == "+2027-03-01T16:30"


def test_clock_changes():
    definitions = define(timezone=NEW_YORK, windows={"W": {"open": [{"from": "01:30:00", "until": "02:30:00"}]}})
    assert changes(definitions, "2027-03-14", 2) == "+2027-03-14T06:30 -2027-03-14T07:00"
    assert changes(definitions, "2027-11-07", 2) == "+2027-11-07T05:30 -2027-11-07T07:30"


@pytest.mark.parametrize("timezone", [NEW_YORK, "Pacific/Kiritimati"])
def test_the_ends_of_the_calendar(timezone):
    definitions = define(timezone=timezone, windows={"W": {"open": [NIGHT]}})
    assert next_change(definitions, "W", LAST) is None
    assert next_change(definitions, "W", FIRST).year == 1


def test_a_window_that_is_gone_is_closed():
    assert not is_open(define(), "W", utc("2027-03-01"))
    assert next_change(define(), "W", utc("2027-03-01")) is None


RANGES = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 23), st.integers(0, 23)), min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(RANGES, RANGES, st.sampled_from(ZONES))
def test_windows_agree_with_reading_the_clock(ranges, excepted, timezone):
    def openings(ranges):
        names = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
        return [{"days": [names[day]], "from": f"{a:02}:00:00", "until": f"{b:02}:00:00"} for day, a, b in ranges]

    def covers(ranges, local):
        hour = local.weekday() * 24 + local.hour
        return any((hour - day * 24 - a) % 168 < ((b - a) % 24 or 24) for day, a, b in ranges)

    windows = {"W": {"open": openings(ranges), "except": "X"}, "X": {"open": openings(excepted)}}
    definitions = define(timezone=timezone, windows=windows)
    for hour in range(168):
        moment = utc("2027-06-28") + timedelta(hours=hour)
        local = moment.astimezone(zone(timezone))
        assert is_open(definitions, "W", moment) == (covers(ranges, local) and not covers(excepted, local))


@pytest.mark.parametrize(
    ("windows", "message"),
    [
        ({"W": {"open": []}}, "never opens"),
        ({"W": {"open": [{"months": [2], "month_days": [31]}]}}, "no day can ever match"),
        ({"W": {"open": [NIGHT], "except": "X"}, "X": ALWAYS}, "'X' covers all of it"),
        ({"W": {**ALWAYS, "except": "W"}}, "W -> W"),
        ({"W": {**ALWAYS, "except": "X"}, "X": {**ALWAYS, "except": "W"}}, "W -> X -> W"),
        ({"W": {**ALWAYS, "except": "Freez"}, "Freeze": ALWAYS}, "did you mean 'Freeze'"),
        ({"W": {**ALWAYS, "timezone": "Mars"}}, "no time zone"),
        ({"W" + "x" * n: {**ALWAYS, "except": "Wx" + "x" * n} for n in range(99)}, "more than 16"),
    ],
)
def test_bad_windows(windows, message):
    assert message in window_problem(define(windows=windows), "W")


@pytest.mark.parametrize(
    "excepted",
    [
        {"open": [{"calendar": "Bank"}]},
        {"open": [{"calendar": "Broken"}]},
        {"open": [{"calendar": "Missing", "workday": 99, "months": [0]}]},
        {**ALWAYS, "timezone": "Mars"},
        {**ALWAYS, "except": "X"},
        {**ALWAYS, "except": "Missing"},
    ],
)
def test_faults_elsewhere_are_not_this_windows(excepted):
    windows = {"W": {"open": [NIGHT], "except": "X"}, "X": excepted}
    assert window_problem(define(calendars={**BANK, "Broken": {"country": "?"}}, windows=windows), "W") is None
