import subprocess
import sys
from datetime import date, time, timedelta

import msgspec
import pytest

from latchlog.engine.model.definitions import Calendar, DayRule
from latchlog.engine.rules.time.calendars import calendar_problem
from latchlog.engine.rules.time.days import business_date, day_rule_problem, day_start, matches, next_time_of_day
from latchlog.engine.rules.time.zones import zone, zone_problem
from tests.time.build import BANK, FIRST, LAST, NEW_YORK, ZONES, change_days, days_from, define, utc

CALENDARS = define(
    calendars={
        **BANK,
        "Gulf": {"country": "sa"},
        "Scotland": {"country": "GB-SCT"},
        "SixDay": {"market": "xlon", "weekend": ["sun"]},
        "Shutdown": {"holidays": [str(day) for day in days_from(date(2027, 6, 20), 50)]},
        "Broken": {"market": "Nowhere"},
    }
)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"months": [2], "days": ["mon"]}, "02-01 02-08 02-15 02-22"),
        ({"months": [2, 4], "month_days": [1, -1]}, "02-01 02-28 04-01 04-30"),
        ({"days": ["fri"], "month_days": [13]}, "08-13"),
        ({"dates": ["2027-03-06", "2028-01-01"]}, "03-06"),
        ({"months": [1, 5], "workday": -1}, "01-29 05-31"),
        ({"months": [1, 5], "workday": -1, "calendar": "Bank"}, "01-29 05-28"),
        ({"months": [1, 5], "workday": 1, "calendar": "Bank"}, "01-04 05-04"),
        ({"months": [2, 3], "workday": 23}, "03-31"),
        ({"months": [3], "month_days": [25, 26, 27, 28, 29, 30], "calendar": "Bank"}, "03-25 03-30"),
        ({"months": [3], "month_days": [26, 27, 28], "calendar": "SixDay"}, "03-27"),
        ({"months": [1], "month_days": [7, 8, 9, 10], "calendar": "Gulf"}, "01-07 01-10"),
        ({"months": [11], "workday": -1, "calendar": "Scotland"}, "11-29"),
        ({"months": [5, 6], "month_days": [1], "non_working": "skip"}, "06-01"),
        ({"months": [5], "month_days": [1], "non_working": "before"}, "04-30"),
        ({"months": [1], "month_days": [1], "non_working": "before", "calendar": "Bank"}, "12-31"),
        ({"months": [5], "month_days": [-1], "non_working": "after", "calendar": "Bank"}, "06-01"),
        ({"dates": ["2027-03-26", "2027-03-27"], "non_working": "after", "calendar": "Bank"}, "03-30"),
        ({"months": [6], "month_days": [25], "non_working": "after", "calendar": "Shutdown"}, "08-09"),
    ],
)
def test_the_days_a_rule_matches_in_2027(rule, expected):
    rule = msgspec.convert(rule, DayRule)
    assert day_rule_problem(CALENDARS, rule) is None
    found = [f"{day:%m-%d}" for day in days_from(date(2027, 1, 1), 365) if matches(CALENDARS, rule, day)]
    assert found == expected.split()


def test_a_bare_calendar_means_its_working_days():
    assert sum(matches(CALENDARS, DayRule(calendar="Bank"), day) for day in days_from(date(2027, 1, 1), 365)) == 253


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"calendar": "bank"}, "did you mean 'Bank'"),
        ({"months": [13]}, "1 to 12"),
        ({"month_days": [0]}, "can't be 0"),
        ({"workday": 0}, "can't be 0"),
        ({"workday": 10**30}, "1 to 31"),
        ({"workday": 24}, "no day can ever match"),
        ({"months": [2], "month_days": [30]}, "`month_days`, `months`"),
        ({"days": ["sun"], "calendar": "Bank"}, "no day can ever match"),
        ({"days": ["mon"], "dates": ["2027-03-02"]}, "no day can ever match"),
    ],
)
def test_bad_rules(rule, message):
    assert message in day_rule_problem(CALENDARS, msgspec.convert(rule, DayRule))


def test_rare_rules_and_faults_elsewhere_are_no_problem():
    assert day_rule_problem(CALENDARS, DayRule(days=("mon",), months=(2,), month_days=(29,))) is None
    assert day_rule_problem(CALENDARS, DayRule(dates=(date(2500, 1, 1),))) is None
    assert day_rule_problem(CALENDARS, DayRule(calendar="Broken", workday=1)) is None


@pytest.mark.parametrize(
    ("calendar", "message"),
    [
        (Calendar(market="XLOM"), "did you mean 'XLON'"),
        (Calendar(market=""), "market identifier"),
        (Calendar(country="United Kingdom"), "did you mean 'GB'"),
        (Calendar(country="utils"), "ISO 3166"),
        (Calendar(country="GB-XX"), "ENG"),
        (Calendar(country="GB", market="XLON"), "not both"),
        (Calendar(weekend=("mon", "tue", "wed", "thu", "fri", "sat", "sun")), "no working day"),
    ],
)
def test_bad_calendars(calendar, message):
    assert message in calendar_problem(calendar)


def test_zone_names():
    assert zone_problem("europe/london") is None
    assert str(zone("europe/london")) == "Europe/London"
    assert "'America/New_York'" in zone_problem("New York")
    assert "'Europe/London'" in zone_problem("Europe/Londn")
    assert all(zone_problem(name) for name in ("", "Europe", "../zones", "localtime", "a\0b"))


@pytest.mark.parametrize("timezone", ZONES)
@pytest.mark.parametrize("day_starts", ["00:00:00", "01:30:00", "02:15:00", "23:30:00"])
def test_every_moment_lies_within_its_business_date(timezone, day_starts):
    definitions = define(timezone=timezone, day_starts=day_starts)
    for change in change_days(zone(timezone), 2027):
        for quarter in range(-200, 100):
            moment = utc(str(change)) + timedelta(minutes=15 * quarter)
            day = business_date(definitions, moment)
            assert day_start(definitions, day) <= moment < day_start(definitions, day + timedelta(1))


@pytest.mark.parametrize(
    ("moment", "at", "expected"),
    [
        ("2027-03-01T11:00", time(6), "2027-03-01T11:00"),
        ("2027-03-01T11:00:00.001", time(6), "2027-03-02T11:00"),
        ("2027-03-14T05:00", time(2, 30), "2027-03-14T07:00"),
        ("2027-11-07T05:45", time(1, 30), "2027-11-08T06:30"),
    ],
)
def test_the_next_time_of_day(moment, at, expected):
    assert next_time_of_day(define(timezone=NEW_YORK), utc(moment), at) == utc(expected)


@pytest.mark.parametrize("timezone", [NEW_YORK, "Pacific/Kiritimati"])
@pytest.mark.parametrize("moment", [FIRST, LAST])
def test_the_ends_of_the_calendar(timezone, moment):
    definitions = define(timezone=timezone, day_starts="23:00:00", calendars=BANK)
    assert business_date(definitions, moment).year == day_start(definitions, moment.date()).year == moment.year
    assert next_time_of_day(definitions, moment, time(6)) >= moment
    for shift in "before", "after":
        assert matches(definitions, DayRule(calendar="Bank", non_working=shift), moment.date())


def test_heavy_libraries_wait_until_they_are_needed():
    program = (
        "import sys; from latchlog.engine.rules.time import cron, days;"
        "from latchlog.engine.rules.text import expressions;"
        "print(*days.data_versions(), *{'holidays', 'cronsim', 'cel_expr_python'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "tzdata holidays\n"
