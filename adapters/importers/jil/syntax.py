"""Reads JIL, and exported calendars, into a catalog of what they leave defined."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from latchlog.adapters.importers.draft import LeftOut, Note, Place, read_lines
from latchlog.adapters.importers.jil.attributes import CARRIED_OVER, NOTED, OF_OTHER_OBJECTS, UNSUPPORTED

_SUBCOMMAND = re.compile(r"(insert|update|delete|override|rename)_(\w+)|(extended_|ext_)?calendar|cycle")
_CALENDAR_HEADINGS = {
    "calendar": "insert_calendar",
    "extended_calendar": "insert_extended",
    "ext_calendar": "insert_extended",
}
_KEY = re.compile(r"\s*([A-Za-z_]\w*)\s*:")
_KNOWN = CARRIED_OVER | NOTED.keys() | UNSUPPORTED.keys() | OF_OTHER_OBJECTS | {"insert_job"}
# A # may mean something in these, so only elsewhere does it begin a comment after a value.
_FREE_TEXT = ("command", "description", "envvars", "value", "notification_msg")
# What can end a value: another attribute or a comment, unless quoted. A glob such as /tmp/* or /*.log is no comment.
_INSIDE_A_VALUE = re.compile(
    r""""(?:\\.|[^"\\])*"|(?<!\S)(?:(?P<key>\w+)\s*:|(?P<comment>/\*(?=[\s*-]|.*\*/\s*$))|(?P<hash>#\s))""",
)
_YES = ("1", "y", "yes", "true")
_NO = ("", "0", "n", "no", "false")


@dataclass
class Record:
    """A job, machine, resource, global or calendar. `loose` holds the lines under it that name no attribute."""

    name: str
    place: Place
    values: dict[str, list[str]] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    loose: list[tuple[Place, str]] = field(default_factory=list)

    def text(self, key: str) -> str:
        """The attribute's last value, or empty text."""
        return _unquoted(self.values[key][-1]) if key in self.values else ""

    def texts(self, key: str) -> list[str]:
        return [_unquoted(value) for value in self.values.get(key, ()) if value]

    def items(self, key: str) -> list[str]:
        """The words of a list, without their quotes, even those that a word processor has curled."""
        return [item for text in self.texts(key) for item in re.findall("[^\\s,;\"'\u201c\u201d\u2033]+", text)]

    def flag(self, key: str) -> bool:
        if self.text(key).lower() not in _YES + _NO:
            raise self.fault(key, "must be 1 or 0")
        return self.text(key).lower() in _YES

    def number(self, key: str, default: int = 0) -> int:
        if not re.fullmatch(r"[0-9]{0,15}", self.text(key)):
            raise self.fault(key, "must be a whole number")
        return int(self.text(key) or default)

    def fault(self, key: str, reason: str) -> LeftOut:
        return LeftOut(f"{key} {reason}", self.places.get(key))


@dataclass
class Catalog:
    jobs: dict[str, Record] = field(default_factory=dict)
    machines: dict[str, Record] = field(default_factory=dict)
    resources: dict[str, Record] = field(default_factory=dict)
    globals: dict[str, Record] = field(default_factory=dict)
    calendars: dict[str, Record] = field(default_factory=dict)
    extended_calendars: dict[str, Record] = field(default_factory=dict)
    # The jobs of which the files hold only an `update_job`.
    only_updated: set[str] = field(default_factory=set)
    notes: list[Note] = field(default_factory=list)


def read_catalog(files: Sequence[str]) -> Catalog:
    """Carries out the files' subcommands in order."""
    catalog = Catalog()
    for file in files:
        record = None
        last_key = ""
        given: set[str] = set()
        for place, key, value in _statements(file, catalog.notes):
            if key and _SUBCOMMAND.fullmatch(key):
                record = _begin(catalog, key, _unquoted(value), place)
                last_key, given = "", set()
            elif record is None:
                catalog.notes.append(Note(place, "this line comes before any insert_job", left_out=True))
            elif key:
                # An update replaces an attribute, and one that is repeated in a definition has several values.
                record.values[key] = [*record.values[key], value] if key in given else [value]
                record.places[key] = place
                last_key = key
                given.add(key)
            elif last_key and _goes_on(last_key, record.values[last_key][-1]):
                record.values[last_key][-1] += f" {value}"
            else:
                record.loose.append((place, value))
    return catalog


def _goes_on(key: str, value: str) -> bool:
    """Whether a line that names no attribute belongs to the value before it."""
    return key in ("condition", "box_success", "box_failure") or value.endswith(",") or _has_open_quote(value)


def _has_open_quote(value: str) -> bool:
    return value.startswith('"') and value.replace('\\"', "").count('"') % 2 == 1


def _begin(catalog: Catalog, subcommand: str, name: str, place: Place) -> Record:
    """Returns the record that the attributes to come belong to."""
    verb, _, noun = _CALENDAR_HEADINGS.get(subcommand, subcommand).partition("_")
    tables = {
        "job": catalog.jobs,
        "box": catalog.jobs,
        "machine": catalog.machines,
        "resource": catalog.resources,
        "global": catalog.globals,
        "calendar": catalog.calendars,
        "extended": catalog.extended_calendars,
    }
    table = tables.get(noun)
    record = Record(name, place)
    if table is None or verb not in ("insert", "update", "delete"):
        catalog.notes.append(Note(place, f"{subcommand} {name} is not carried over", left_out=noun == "job"))
    elif verb == "insert" and name in table:
        reason = f"{name} was inserted at {table[name].place}, so AutoSys would refuse this one too"
        catalog.notes.append(Note(place, reason, left_out=table is catalog.jobs))
    elif verb == "insert":
        table[name] = record
    elif name not in table:
        reason = f"{subcommand} names {name}, which nothing before it inserts"
        if verb == "update" and table is catalog.jobs:
            catalog.only_updated.add(name)
            reason += f"; put the output of `autorep -J {name} -q` first or, if this is all of it, write insert_job"
        catalog.notes.append(Note(place, reason, left_out=verb == "update"))
    elif verb == "update":
        return table[name]
    else:
        _delete(table, name, with_members=noun == "box")
    return record


def _delete(table: dict[str, Record], name: str, *, with_members: bool) -> None:
    to_delete = [name]
    for each in to_delete:
        table.pop(each, None)
        for member in [record for record in table.values() if record.text("box_name") == each]:
            del member.values["box_name"]
            if with_members:
                to_delete.append(member.name)


def _statements(file: str, notes: list[Note]) -> Iterator[tuple[Place, str, str]]:
    """Each `key: value`, without comments. A line that has no key is given an empty one."""
    open_comment = None
    for place, rest in read_lines(file):
        while rest := rest.strip():
            if open_comment is not None:
                _, closed, rest = rest.partition("*/")
                open_comment = None if closed else open_comment
            elif rest.startswith("/*"):
                open_comment, rest = place, rest[2:]
            elif rest.startswith("#"):
                break
            else:
                found = _KEY.match(rest)
                key, rest = (found[1].lower(), rest[found.end() :]) if found else ("", rest)
                end = _end_of_value(key, rest)
                yield place, key, rest[:end].strip()
                rest = rest[end:]
    if open_comment is not None:
        notes.append(Note(open_comment, "this comment is never closed, so the rest was not read", left_out=True))


def _end_of_value(key: str, text: str) -> int:
    for found in _INSIDE_A_VALUE.finditer(text):
        # Prose and shell text may well hold a word such as "status:".
        is_attribute = found["key"] and found["key"].lower() in _KNOWN and key not in ("command", "description")
        if found["comment"] or is_attribute or (found["hash"] and key not in _FREE_TEXT):
            return found.start()
    return len(text)


def _unquoted(value: str) -> str:
    if re.fullmatch(r'"(?:\\.|[^"\\])*"', value):
        value = value[1:-1].replace('\\"', '"')
    return value.replace("\\:", ":")
