"""What a job names that the files don't define, and how to export it. Most exports hold only part of an estate."""

from collections.abc import Iterator
from contextlib import suppress

from latchlog.adapters.importers.draft import LeftOut
from latchlog.adapters.importers.jil.commands import RESOURCE_REQUEST
from latchlog.adapters.importers.jil.conditions import read_condition, tests_of
from latchlog.adapters.importers.jil.syntax import Catalog, Record


def require_references(record: Record, catalog: Catalog) -> None:
    """Names all that is missing at once, so that one more export is enough."""
    missing = list(dict.fromkeys(_missing(record, catalog)))
    if missing:
        first_key = missing[0][0]
        reasons = "; ".join(f"{key} {reason}" for key, reason in missing)
        raise LeftOut(reasons, record.places[first_key])


def _missing(record: Record, catalog: Catalog) -> Iterator[tuple[str, str]]:
    for key, name in _jobs_named(record):
        if name in catalog.jobs:
            continue
        if "^" in name:
            yield key, f"names {name}, a job of another instance; take it out, and have that job raise an event"
        else:
            yield key, _lacking(name, f"the output of `autorep -J {name} -q`")
    for key in ("run_calendar", "exclude_calendar") if record.flag("date_conditions") else ():
        name = record.text(key)
        if name and name not in catalog.calendars and name not in catalog.extended_calendars:
            yield key, _lacking(name, f"the file from `autocal_asc -s {name} -E FILE` (-e for an extended calendar)")
    for name, _, _ in RESOURCE_REQUEST.findall(record.text("resources")):
        if name not in catalog.resources:
            yield "resources", _lacking(name, f"the output of `autorep -V {name} -q`")


def _jobs_named(record: Record) -> Iterator[tuple[str, str]]:
    if box := record.text("box_name"):
        yield "box_name", box
    for key in "condition", "box_success", "box_failure":
        with suppress(LeftOut):  # One that can't be read is reported where it is needed.
            yield from ((key, test.subject) for test in tests_of(read_condition(record, key)) if test.kind != "value")


def _lacking(name: str, export: str) -> str:
    return f"names {name}, which these files don't define; add {export}"
