"""Reads an extended calendar as a day rule, where one says the same."""

import re
from typing import NamedTuple

from latchlog.adapters.definitions.scalars import MONTH_NAMES
from latchlog.adapters.importers.draft import LeftOut, Plain
from latchlog.adapters.importers.jil.syntax import Record
from latchlog.engine.rules.time.calendars import WEEKDAYS

_MONTHS = [name[:3] for name in MONTH_NAMES]
_OTHER_SPELLINGS = {"fom": "mnthd#1", "eom": "mnthdm1", "fomwork": "workd#1", "eomwork": "workdm1"}
_COUNTED = re.compile(r"([a-z]+?)(?:#(0*[1-9][0-9]?)|m(0*[1-9][0-9]?)|#l)")
_SHIFTS = {"w": "after", "p": "before"}


class ExtendedCalendar(NamedTuple):
    """`rule` has the keys of a day rule. If it `counts_working_days`, it needs a calendar with this `weekend`."""

    rule: Plain
    counts_working_days: bool
    weekend: list[str]


def read_extended(record: Record) -> ExtendedCalendar:
    if record.text("cyccal") or record.text("adjust") not in ("", "0"):
        raise _unsupported(record, "has a cycle or an adjustment")
    weekend = _weekend(record)
    rule = _rule(record, ",".join(record.texts("condition")) or "daily")
    is_always_worked = rule.pop("working", False) or "workday" in rule
    days_off = record.text("non_workday").lower()
    holidays = record.text("holiday").lower() or days_off if record.text("holcal") else days_off
    if is_always_worked and {days_off, holidays} <= {"", *_SHIFTS} | ({"s"} if not record.text("holcal") else set()):
        return ExtendedCalendar(rule, counts_working_days=True, weekend=weekend)
    if not is_always_worked and days_off == holidays:
        never_off = not record.text("holcal") and set(rule.get("days", WEEKDAYS)).isdisjoint(weekend)
        if days_off == "s" or (never_off and days_off != "o"):
            return ExtendedCalendar(rule, counts_working_days=False, weekend=weekend)
        if days_off in _SHIFTS:
            shifted = rule | {"non_working": _SHIFTS[days_off]}
            return ExtendedCalendar(shifted, counts_working_days=True, weekend=weekend)
    raise _unsupported(record, "treats days off in a way that no day rule does")


def _unsupported(record: Record, reason: str) -> LeftOut:
    advice = "export its dates as a standard calendar"
    return LeftOut(f"the extended calendar {record.name} {reason}; {advice}", record.place)


def _weekend(record: Record) -> list[str]:
    text = record.text("workday").lower() or "xxxxx.."
    if re.fullmatch(r"[x.]{7}", text):
        return [day for day, mark in zip(WEEKDAYS, text, strict=True) if mark == "."]
    worked = set(re.split(r"[\s,]+", text))
    if not worked <= {"all", *(day[:2] for day in WEEKDAYS)}:
        raise _unsupported(record, f"has the workdays {text[:40]!r}")
    return [day for day in WEEKDAYS if not worked & {"all", day[:2]}]


def _rule(record: Record, condition: str) -> Plain:
    """Reads keywords joined by &, each of which may be a bracket of like ones joined by |."""
    text = re.sub(r"\bor\b|,", "|", re.sub(r"\band\b", "&", condition.lower())).replace("{", "(").replace("}", ")")
    terms = re.sub(r"\s", "", text).split("&")
    rule: Plain = {}
    for term in terms:
        is_bracketed = re.fullmatch(r"\([^()]*\)", term) or "|" not in term or len(terms) == 1
        choices = [_keyword(word) for word in re.sub(r"[()]", "", term).split("|")]
        part = _either(choices) if is_bracketed else None
        if part is None or part.keys() & rule.keys():
            raise _unsupported(record, f"has the condition {condition[:80]!r}, which no day rule says")
        rule |= part
    return rule


def _either(choices: list[Plain | None]) -> Plain | None:
    """The one rule that several come to, if they differ in just one list."""
    first = choices[0]
    known = [each for each in choices if each is not None and first is not None and each.keys() == first.keys()]
    if first is None or len(known) < len(choices):
        return None
    differing = [key for key in first if any(each[key] != first[key] for each in known)]
    if len(differing) > 1 or "workday" in differing:
        return None
    return first | {key: list(dict.fromkeys(item for each in known for item in each[key])) for key in differing}


def _keyword(word: str) -> Plain | None:
    word = _OTHER_SPELLINGS.get(word, word)
    if word in ("daily", "workdays"):
        return {"working": True} if word == "workdays" else {}
    if word in WEEKDAYS:
        return {"days": [word]}
    if word in _MONTHS:
        return {"months": [_MONTHS.index(word) + 1]}
    if (found := _COUNTED.fullmatch(word)) is None:
        return None
    unit, forwards, backwards = found.groups()
    count = int(forwards or backwards or 1)
    sign = 1 if forwards else -1
    if unit == "workd":
        return {"workday": sign * count}
    if unit == "mnthd":
        return {"month_days": [sign * count]}
    if unit in _MONTHS:
        return {"months": [_MONTHS.index(unit) + 1], "month_days": [sign * count]}
    if unit in WEEKDAYS and count <= 5:
        week = range(7 * count - 6, min(7 * count, 31) + 1)
        return {"days": [unit], "month_days": [sign * day for day in week]}
    return None
