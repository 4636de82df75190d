"""Extended calendars, against the days of spring 2027. Good Friday is 26 March, and 31 May is a holiday."""

from datetime import date
from itertools import takewhile

import pytest

from latchlog.adapters.importers.jil import import_jil
from latchlog.engine.rules.time.days import days_of
from tests.importers.importing import imported_from, jil, reasons

HOLIDAYS = "calendar: Off\n03/26/2027 00:00:00\n05/31/2027 00:00:00\n"


def imported(folder, calendar, job=""):
    text = jil(f'load; date_conditions: 1; start_times: "09:00"; run_calendar: Days{job}')
    return imported_from(
        folder, import_jil, f"{text}{HOLIDAYS}extended_calendar: Days\n" + calendar.replace("; ", "\n")
    )


@pytest.mark.parametrize(
    ("calendar", "days"),
    [
        ("workday: mo,tu,we,th,fr; non_workday:; holcal: Off; adjust: 0; condition: EOMWORK", "3/31 4/30 5/28"),
        ("condition: WORKD#L", "3/31 4/30 5/31"),
        ("workday: XXXXXX.; condition: {workd#01}", "3/1 4/1 5/1"),
        ("holcal: Off; condition: WORKDAYS & FRI AND MAR", "3/5 3/12 3/19"),
        ("condition: WORKDM2 & (MAR | MAY)", "3/30 5/28"),
        ("condition: MON#1", "3/1 4/5 5/3"),
        ("non_workday: S; condition: SUNM1", "3/28 4/25 5/30"),
        ("non_workday: W; condition: FOM", "3/1 4/1 5/3"),
        (
            "non_workday: P; holiday: P; holcal: Off; condition: MNTHD#26; condition: EOM",
            "3/25 3/31 4/26 4/30 5/26 5/28",
        ),
        ("workday: all; condition: APR#4", "4/4"),
    ],
)
def test_an_extended_calendar_becomes_a_day_rule(tmp_path, calendar, days):
    result, definitions = imported(tmp_path, calendar)
    assert reasons(result) == {}
    walk = days_of(definitions, definitions.schedules["load"]).walk(date(2027, 3, 1))
    assert " ".join(f"{day.month}/{day.day}" for day in takewhile(date(2027, 6, 1).__gt__, walk)) == days


@pytest.mark.parametrize(
    ("calendar", "job", "reason"),
    [
        ("adjust: -1; condition: WED#1", "", "an adjustment"),
        ("condition: WEEK#E", "", "no day rule says"),
        ("condition: FOMWORK | EOMWORK", "", "no day rule says"),
        ("condition: (JAN & MON) | FRI", "", "no day rule says"),
        ("condition: MON#1 | FRI#2", "", "no day rule says"),
        ("condition: FOM", "", "days off"),
        ("holiday: N; holcal: Off; condition: MON", "", "days off"),
        ("holcal: Missing; condition: EOMWORK", "", "needs the dates of Missing"),
        ("condition: EOMWORK", "; exclude_calendar: Off", "counts working days"),
    ],
)
def test_any_other_is_left_out(tmp_path, calendar, job, reason):
    result, _ = imported(tmp_path, calendar, job)
    assert result.carried == 0
    assert reason in "".join(reasons(result).values())
