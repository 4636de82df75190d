"""Zones, calendars, windows, queues and schedules."""

from latchlog.engine.model.definitions import DayRule, Definitions, Schedule, Window
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.text.walking import KeyPath
from latchlog.engine.rules.time.calendars import calendar_problem
from latchlog.engine.rules.time.cron import dates_from, schedule_problem
from latchlog.engine.rules.time.days import CHECKED_FROM, HORIZON_YEARS, day_start, days_of
from latchlog.engine.rules.time.windows import window_problem

_HORIZON = CHECKED_FROM.replace(year=CHECKED_FROM.year + HORIZON_YEARS)


def check_times(checker: Checker) -> None:
    definitions = checker.definitions
    checker.zone(("timezone",), definitions.timezone)
    for name, calendar in definitions.calendars.items():
        checker.error(("calendars", name), calendar_problem(calendar))
    for name, window in definitions.windows.items():
        _check_window(checker, name, window)
    for name, queue in definitions.queues.items():
        checker.at_least(("queues", name, "limit"), queue.limit, 1)
        if queue.window is not None:
            checker.known(("queues", name, "window"), "window", queue.window, definitions.windows)
    for name, schedule in definitions.schedules.items():
        _check_timing(checker, ("schedules", name), schedule)
        _check_work(checker, ("schedules", name), schedule)


def _check_window(checker: Checker, name: str, window: Window) -> None:
    """Checks a window, its parts first, so that a fault in one is reported at its own line."""
    path = ("windows", name)
    found = len(checker.problems)
    checker.zone((*path, "timezone"), window.timezone)
    if window.excluded is not None:
        checker.known((*path, "except"), "window", window.excluded, checker.definitions.windows)
    for index, opening in enumerate(window.open):
        checker.day_rule((*path, "open", index), opening)
    if len(checker.problems) == found:
        checker.error(path, window_problem(checker.definitions, name))


def _check_timing(checker: Checker, path: KeyPath, schedule: Schedule) -> None:
    found = len(checker.problems)
    checker.zone((*path, "timezone"), schedule.timezone)
    checker.day_rule(path, schedule)
    # With those at fault, the cron line can still be checked alone.
    sound = schedule if len(checker.problems) == found else Schedule(cron=schedule.cron)
    checker.error((*path, "cron"), schedule_problem(checker.definitions, sound))


def check_frequencies_are_met(checker: Checker) -> None:
    """Checks that frequencies match days that can come. The definitions must be otherwise sound."""
    definitions = checker.definitions
    if not all(problem.warning for problem in checker.problems):
        return
    for name, schedule in definitions.schedules.items():
        frequencies = definitions.jobs[schedule.submit].frequencies if schedule.submit is not None else ()
        if frequencies and not any(_may_meet(definitions, schedule, frequency) for frequency in frequencies):
            message = f"no frequency of job {schedule.submit!r} matches a business date on which this fires"
            checker.warn(("schedules", name, "submit"), f"{message}, so it submits nothing")


def _may_meet(definitions: Definitions, schedule: Schedule, frequency: DayRule) -> bool:
    if schedule.dates or frequency.dates:
        return True
    days = days_of(definitions, frequency)
    fired = CHECKED_FROM
    while (wanted := next(days.walk(fired), _HORIZON)) < _HORIZON:
        upcoming = next(dates_from(definitions, schedule, day_start(definitions, wanted, schedule.timezone)), None)
        if upcoming is None:
            return False
        if (fired := upcoming[0]) <= wanted:
            return True
    return False


def _check_work(checker: Checker, path: KeyPath, schedule: Schedule) -> None:
    definitions = checker.definitions
    checker.parameters((*path, "parameters"), schedule.parameters)
    checker.one_of(path, submit=schedule.submit, build=schedule.build)
    if schedule.submit is not None and checker.known((*path, "submit"), "job", schedule.submit, definitions.jobs):
        checker.submit(path, schedule.submit, schedule.parameters, schedule.profile)
    if schedule.build is not None:
        checker.known((*path, "build"), "workflow", schedule.build, definitions.workflows)
        for name in schedule.parameters:
            checker.name((*path, "parameters", name), name)
        if schedule.profile is not None:
            checker.error((*path, "profile"), "goes with submit; give a workflow's jobs their profiles in the workflow")
