from datetime import timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latchlog.engine.model.durations import LONGEST_DURATION, format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[("500ms", 0.5), ("90s", 90), ("1h30m", 5400), ("2d", 172_800), ("0", 0), ("1.5H", 5400)],
        *[(" 10 min ", 600), ("1 hour 30 minutes", 5400), ("1w", 604_800), ("PT90S", 90), ("P1DT1H", 90_000)],
    ],
)
def test_spellings(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *[("10", "ambiguous"), ("-1s", "negative"), ("40000d", "100 years"), ("9" * 60 + "w", "100 years")],
        *[(text, "not a duration") for text in ("", "1h30", "1 month", "P1M", "1:30", "1s" * 10_000)],
    ],
)
def test_refusals(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_duration(text)


def test_formatting_puts_large_units_first():
    assert [format_duration(timedelta(seconds=s)) for s in (0, 0.5, 5400, 86_401)] == ["0s", "500ms", "1h30m", "1d1s"]


@settings(derandomize=True, deadline=None)
@given(st.timedeltas(timedelta(0), LONGEST_DURATION))
def test_both_written_forms_read_back(duration):
    assert parse_duration(format_duration(duration)) == duration
    assert parse_duration(msgspec.to_builtins(duration)) == duration
