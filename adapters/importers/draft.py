"""What the importers share: reading a file, collecting definitions and notes, and checking the YAML that results."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from latchlog.adapters.definitions import definitions_from, parse_documents
from latchlog.adapters.definitions.dumping import BlockDumper
from latchlog.adapters.definitions.nodes import read_source
from latchlog.engine.model.definitions import EMAIL_TARGET
from latchlog.engine.model.errors import InvalidDefinitions, LatchlogError
from latchlog.engine.model.limits import DEFAULT_LIMITS
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.rules.text.tokens import TOKEN

Plain = dict[str, Any]

# Neither cron nor AutoSys limits how many jobs run at once, and the default queue does.
_UNLIMITED = 1_000_000
_SECTIONS = (
    *("timezone", "targets", "properties", "queues", "resources", "agent_groups", "calendars", "windows"),
    *("events", "jobs", "workflows", "schedules"),
)
_LOCAL_MAIL = "mailto://localhost?from=latchlog@localhost"


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Note(NamedTuple):
    """A difference from the original. With `left_out`, it is the reason why a job was not carried over."""

    place: Place
    text: str
    left_out: bool = False

    def __str__(self) -> str:
        return f"{self.place}: {'left out' if self.left_out else 'note'}: {self.text}"


class Imported(NamedTuple):
    yaml: str
    notes: list[Note]
    carried: int
    total: int


class LeftOut(Exception):
    """Says why a job can't be carried over. `place` is the line at fault, if that is not the job's first."""

    def __init__(self, reason: str, place: Place | None = None) -> None:
        super().__init__(reason)
        self.place = place


class Draft:
    """Definitions in the making. Each is traced to the job that it came from, by where that job begins."""

    def __init__(self, timezone: str, queue: str) -> None:
        self.sections: Plain = {"timezone": timezone, "queues": {queue: {"limit": _UNLIMITED}}}
        self.sources: dict[tuple[str | int, ...], Place] = {}
        self.notes: list[Note] = []
        self.refused: dict[Place, str] = {}
        self.carried = 0
        self.total = 0

    def define(self, section: str, name: str, value: Any, source: Place) -> None:
        self.sections.setdefault(section, {})[name] = value
        self.sources[section, name] = source

    def note(self, place: Place, text: str) -> None:
        self.notes.append(Note(place, text))

    def leave_out(self, place: Place, reason: str) -> None:
        self.notes.append(Note(place, reason, left_out=True))

    def refuse(self, source: Place, reason: str) -> None:
        """Asks for another translation, without a job that this one has begun to define."""
        self.refused[source] = reason

    def absorb(self, other: "Draft") -> None:
        """Takes over what was drafted apart for one job, now that the job is sure to stay."""
        self.notes += other.notes
        for (section, name), source in other.sources.items():
            self.define(str(section), str(name), other.sections[str(section)][name], source)

    def fit_into(self, project: str) -> None:
        """Takes out what only the default project may set, and what every import would otherwise name alike."""
        sections = self.sections
        timezone = sections.pop("timezone")
        for section in "schedules", "windows":
            for definition in sections.get(section, {}).values():
                definition.setdefault("timezone", timezone)
        sections["queues"] = {f"{project}.{name}": queue for name, queue in sections["queues"].items()}
        for job in sections.get("jobs", {}).values():
            job["queue"] = f"{project}.{job['queue']}"
        for section in "jobs", "workflows":
            for name, definition in sections.get(section, {}).items():
                if "due" in definition:
                    self.note(self.sources[section, name], f"{name} is due in the default project's time zone")
        if sections.pop("targets", None):
            self.note(self.sources["targets", EMAIL_TARGET], "mail needs a target named email in the default project")

    def mail(self, status: str, addresses: Iterable[str], source: Place) -> Plain:
        """A trigger that mails word of a status, through this machine's own mail server."""
        self.define("targets", EMAIL_TARGET, _LOCAL_MAIL, source)
        command = {
            "type": "notify",
            "to": [address if "@" in address else f"{address}@localhost" for address in addresses],
            "subject": f"[[$JOB NAME]] is {status}",
            "text": "It ended with [[$JOB TERMINATION]]. To see what it printed: latchlog output [[$JOBID]]",
        }
        return {"status": status, "command": command}


def read_lines(file: str) -> list[tuple[Place, str]]:
    """A file's lines. Bytes that are not UTF-8 are kept for the checks to refuse, so they do no harm in a comment."""
    source = read_source("/dev/stdin" if file == "-" else Path(file), DEFAULT_LIMITS)
    if len(source) > DEFAULT_LIMITS.definitions_bytes:
        raise LatchlogError(f"{file} is larger than the limit of {DEFAULT_LIMITS.definitions_bytes:,} bytes")
    if b"\0" in source:
        raise LatchlogError(f"{file} is not UTF-8 text; if it is UTF-16, save it as UTF-8")
    text = source.decode("utf-8-sig", errors="surrogateescape")
    return [(Place(file, number), line) for number, line in enumerate(re.split(r"\r\n?|\n", text), 1)]


def literal(text: str) -> str:
    """Text for a value of `env`, so that it reaches the task as it is."""
    if token := TOKEN.search(text):
        raise LeftOut(f"{token[0]} in a variable's value would be read as a token")
    return text.replace("$", "$$")


def readable(text: str) -> str:
    """Text that only people will read, made fit for a `description`."""
    return text.encode(errors="replace")[: DEFAULT_LIMITS.comment_bytes].decode(errors="ignore")


def settle(translate: Callable[[dict[Place, str]], Draft], project: str = DEFAULT_PROJECT) -> Imported:
    """Translates until the result is valid. `translate` is told which jobs to leave out, and why."""
    refused: dict[Place, str] = {}
    while True:
        draft = translate(refused)
        if not draft.total:
            hint = f"{draft.notes[0].place}: {draft.notes[0].text}" if draft.notes else "check that the export worked"
            raise LatchlogError(f"there are no jobs in these files; {hint}")
        if draft.refused:
            refused |= draft.refused
            continue
        text = _to_yaml(draft.sections)
        try:
            definitions_from(parse_documents(text.encode(), "the imported definitions")[0])
        except InvalidDefinitions as error:
            faults = {draft.sources.get(problem.path[:2]): problem.message for problem in reversed(error.problems)}
            new = {place: message for place, message in faults.items() if place and place not in refused}
            if not new:
                raise
            refused |= new
        else:
            if project != DEFAULT_PROJECT:
                draft.fit_into(project)
                text = _to_yaml(draft.sections)
            notes = sorted(dict.fromkeys(draft.notes), key=lambda note: note.place)
            return Imported(text, notes, carried=draft.carried, total=draft.total)


class _Dumper(BlockDumper):
    """Writes scripts as blocks, and each short list or mapping on one line."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # A byte that was not UTF-8 can't be written. The checks refuse a NUL in its place, with a message for both.
        return super().represent_text(re.sub("[\ud800-\udfff]", "\0", text))

    def represent_keys(self, mapping: Plain) -> yaml.MappingNode:
        is_flat = not any(isinstance(value, dict | list) or "\n" in str(value) for value in mapping.values())
        is_short = is_flat and len(str(mapping)) < 120 and not mapping.keys() & {"run", "timezone"}
        return self.represent_mapping("tag:yaml.org,2002:map", mapping, flow_style=is_short)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(dict, _Dumper.represent_keys)


def _to_yaml(sections: Plain) -> str:
    plain = {name: sections[name] for name in _SECTIONS if name in sections}
    # No line is folded, so that a command can be found with grep.
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=-1, default_flow_style=None)
