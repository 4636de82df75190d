"""An imported crontab's forecast has cron's own times, by a model of cron that shares no code with the product."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from latchlog.adapters.importers.crontab import import_crontabs
from latchlog.engine.simulation.forecast import forecast
from latchlog.projections.state import State
from tests.importers.importing import imported_from

MINUTE = timedelta(minutes=1)
MONTHS = dict(enumerate(["jan", "Feb", "MAR", "april", "may", "jun", "jul", "aug", "sep", "October", "nov", "dec"], 1))
WEEKDAYS = dict(enumerate(["sun", "Mon", "tuesday", "WED", "thu", "fri", "sat"]))
NAMED = {
    "@hourly": ("0", "*", "*", "*", "*"),
    "@daily": ("0", "0", "*", "*", "*"),
    "@weekly": ("0", "0", "*", "*", "0"),
    "@monthly": ("0", "0", "1", "*", "*"),
    "@yearly": ("0", "0", "1", "1", "*"),
}
BOUNDS = (0, 59), (0, 23), (1, 31), (1, 12), (0, 7)
# A zone and a day: clock changes of both kinds, at midnight and by half an hour; a new year; a leap day.
OCCASIONS = [
    ("Europe/London", "2027-03-28"),
    ("Europe/London", "2027-10-31"),
    ("America/New_York", "2027-03-14"),
    ("America/New_York", "2027-11-07"),
    ("America/Havana", "2027-03-14"),
    ("Australia/Lord_Howe", "2027-10-03"),
    ("Asia/Kolkata", "2028-01-01"),
    ("UTC", "2028-02-29"),
]


def random_field(rng, low, high, names, stars, shortest_step=1):
    """A field's text and its values, which are made together so that the model parses nothing."""

    def spelt(value):
        return names.get(value, str(value)) if rng.random() < 0.4 else rng.choice(["", "0"]) + str(value)

    if rng.random() < stars:
        return "*", set(range(low, high + 1))
    texts, values = [], set()
    for _ in range(rng.choice([1, 1, 2, 3])):
        # Small numbers are likelier, since clocks change and months begin there.
        first = rng.choice([rng.randint(low, high), rng.randint(low, low + 3)])
        last = rng.randint(first, high)
        step = rng.choice([rng.randint(shortest_step, shortest_step + 3), rng.randint(shortest_step, high + 40)])
        text, span = rng.choice(
            [
                (spelt(first), [first]),
                (f"{spelt(first)}-{spelt(min(last, first + 3))}", range(first, min(last, first + 3) + 1)),
                (f"{spelt(first)}-{spelt(last)}/{step}", range(first, last + 1, step)),
                (f"*/{step}", range(low, high + 1, step)),
            ]
        )
        texts.append(text)
        values.update(span)
    return ",".join(texts), values


def random_line(rng):
    if rng.random() < 0.1:
        name, texts = rng.choice(list(NAMED.items()))
        spans = zip(texts, BOUNDS, strict=True)
        return name, [(text, set(range(low, high + 1)) if text == "*" else {int(text)}) for text, (low, high) in spans]
    fields = [
        random_field(rng, 0, 59, {}, stars=0, shortest_step=20),
        rng.choice([random_field(rng, 0, 23, {}, stars=0.1)] * 9 + [("0-23", set(range(24)))]),
        random_field(rng, 1, 31, {}, stars=0.5),
        random_field(rng, 1, 12, MONTHS, stars=0.7),
        random_field(rng, 0, 7, WEEKDAYS, stars=0.5),
    ]
    return " ".join(text for text, _ in fields), fields


def is_named(fields, wall):
    (_, minutes), (_, hours), (day_text, days), (_, months), (weekday_text, weekdays) = fields
    if wall.minute not in minutes or wall.hour not in hours or wall.month not in months:
        return False
    on_day, on_weekday = wall.day in days, bool({wall.isoweekday(), wall.isoweekday() % 7} & weekdays)
    return on_day and on_weekday if "*" in (day_text[0], weekday_text[0]) else on_day or on_weekday


def crons_times(fields, wakings):
    """A wild line goes by the clock. Any other is run for each minute that the clock reaches for the first time."""
    is_wild = "*" in (fields[0][0][0], fields[1][0][0])
    reached = wakings[0][1]
    for moment, wall in wakings[1:]:
        new_minutes = [reached + MINUTE * (ahead + 1) for ahead in range((wall - reached) // MINUTE)]
        reached = max(reached, wall)
        if any(is_named(fields, minute) for minute in ([wall] if is_wild else new_minutes)):
            yield moment


@pytest.mark.parametrize(("timezone", "day"), OCCASIONS)
def test_the_forecast_has_crons_times(tmp_path, timezone, day):
    rng = random.Random(f"{timezone} {day}")
    lines = [random_line(rng) for _ in range(50)]
    text = "".join(f"{times} ./line{number}.sh\n" for number, (times, _) in enumerate(lines))
    if rng.random() < 0.5:
        imported, definitions = imported_from(tmp_path, import_crontabs, text, timezone=timezone)
    else:
        imported, definitions = imported_from(tmp_path, import_crontabs, f"CRON_TZ={timezone}\n{text}")
    assert imported.carried == len(lines)

    start = datetime.fromisoformat(day).replace(tzinfo=UTC) - timedelta(days=1)
    moments = [start + MINUTE * minutes for minutes in range(3 * 24 * 60 + 1)]
    wakings = [(moment, moment.astimezone(ZoneInfo(timezone)).replace(tzinfo=None)) for moment in moments]
    starts = forecast(State(), start, moments[-1], definitions).starts
    assert len(starts) > 200
    for number, (times, fields) in enumerate(lines):
        forecast_times = [each.time for each in starts if each.definition == f"line{number}"]
        assert forecast_times == list(crons_times(fields, wakings)), times
