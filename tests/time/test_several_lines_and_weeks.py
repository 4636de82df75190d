"""Schedules with several cron lines, and day rules that count weeks from a date."""

from itertools import islice

import pytest

from latchlog.engine.rules.time.cron import latest_time, times_after
from tests.rules.harness import at, errors_in, loaded

YAML = "calendars: {Bank: {market: XLON}}\njobs: {J: {}}\nschedules: {S: {submit: J, %s}}"


def first_times(keys, count, after="2027-03-01T00:00"):
    definitions = loaded(YAML % keys)
    return [
        f"{time:%m-%d %H:%M}" for time in islice(times_after(definitions, definitions.schedules["S"], at(after)), count)
    ]


def test_the_times_of_several_lines_come_in_order_and_once_each():
    keys = 'cron: ["0 18 * * mon-fri", "30 12 * * sat", "0 9,18 5 * *"]'
    assert first_times(keys, 4, after="2027-03-05T00:00") == [
        "03-05 09:00",
        "03-05 18:00",
        "03-06 12:30",
        "03-08 18:00",
    ]
    definitions = loaded(YAML % keys)
    latest = latest_time(definitions, definitions.schedules["S"], at("2027-03-01T00:00"), at("2027-03-07T00:00"))
    assert latest == at("2027-03-06T12:30")


@pytest.mark.parametrize(
    ("keys", "days"),
    [
        ('cron: "0 9 * * *", every_weeks: 2, starting: 2027-03-12', ["03-12", "03-26", "04-09"]),
        ('cron: "0 9 * * *", every_weeks: 3, starting: 2026-12-25', ["03-19", "04-09", "04-30"]),
        ('cron: "0 9 * * mon,fri", every_weeks: 2, starting: 2027-03-08', ["03-08", "03-12", "03-22"]),
        ('cron: "@daily", every_weeks: 2, starting: 2027-03-12, days: mon', ["03-15", "03-29", "04-12"]),
        (
            'cron: "@daily", every_weeks: 2, starting: 2027-03-12, calendar: Bank, non_working: before',
            ["03-12", "03-25", "04-09"],
        ),
        ('cron: "@daily", starting: 2027-03-12', ["03-12", "03-13", "03-14"]),
    ],
)
def test_weeks_are_counted_from_the_starting_date(keys, days):
    assert [time[:5] for time in first_times(keys, 3)] == days


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ("cron: []", "1 to 32 cron lines"),
        ('cron: ["@daily", "61 * * * *"]', "the cron line '61 * * * *' can't be used"),
        ('cron: ["@daily", "0 9 * * sun"], calendar: Bank', "a line can never fire"),
        ('cron: "@daily", every_weeks: 2', "needs `starting`"),
        ('cron: "@daily", every_weeks: 0, starting: 2027-03-12', "use 1 to 520"),
    ],
)
def test_times_that_cannot_be_worked_out_are_refused(keys, error):
    assert error in errors_in(YAML % keys)
