"""The checks that several subjects share."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import cached_property

from latchlog.engine.model.definitions import DayRule, Definitions
from latchlog.engine.model.limits import Limits
from latchlog.engine.rules.checks.report import ProblemReport
from latchlog.engine.rules.text.expressions import expression_problem
from latchlog.engine.rules.text.tokens import has_tokens, token_problem
from latchlog.engine.rules.text.walking import KeyPath, texts_of
from latchlog.engine.rules.time.days import day_rule_problem
from latchlog.engine.rules.time.zones import zone_problem

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SHELL_VARIABLE = re.compile(r"/\$[A-Z][A-Z0-9_]*(?=/|$)|\$\{[^/{}]*\}")


def size_bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def listed(names: Iterable[str]) -> str:
    """Joins the first few."""
    first = [repr(name[:256]) for name, _ in zip(names, range(6), strict=False)]
    return ", ".join(first[:5]) + (" and more" if len(first) > 5 else "")


class Checker(ProblemReport):
    def __init__(self, definitions: Definitions, limits: Limits) -> None:
        super().__init__()
        self.definitions = definitions
        self.limits = limits

    @cached_property
    def services(self) -> dict[str, set[str]]:
        """The names of each job's service tasks."""
        return {
            name: {task_name for phase in job.phases for task_name, task in phase.tasks.items() if task.service}
            for name, job in self.definitions.jobs.items()
        }

    def name(self, path: KeyPath, name: str) -> None:
        if not name.strip():
            self.error(path, "the name is blank")
        elif len(name) > self.limits.name_characters:
            self.error(path, f"the name is longer than the limit of {self.limits.name_characters} characters")
        elif "," in name or _CONTROL.search(name):
            self.error(path, "a name can't hold a comma or a control character")
        elif name != name.strip():
            self.error(path, "a name can't start or end with a space")
        elif has_tokens(name):
            self.error(path, "a name can't hold a token")

    def variables(self, path: KeyPath, names: Iterable[str]) -> None:
        for name in names:
            if not _VARIABLE.fullmatch(name):
                message = "must be usable as an environment variable: letters, digits and _, with no digit first"
                self.error((*path, name), message)
            elif name.startswith("LATCHLOG_"):
                self.error((*path, name), "names that start with LATCHLOG_ are set by the engine; choose another")
            else:
                self.name((*path, name), name)

    def one_of(self, path: KeyPath, **fields: object) -> None:
        given = [key for key, value in fields.items() if value is not None]
        if len(given) != 1:
            *first, last = fields
            has = " and ".join(given) or "none"
            self.error(path, f"needs exactly one of {', '.join(first)} and {last}, but has {has}")

    def unique(self, path: KeyPath, names: Iterable[Hashable], message: str) -> None:
        seen = set()
        for index, name in enumerate(names):
            if name in seen:
                self.error((*path, index), message.format(repr(name)[:256]))
            seen.add(name)

    def at_least(self, path: KeyPath, value: int, least: int) -> None:
        if value < least:
            self.error(path, f"must be at least {least}")

    def tokens(self, path: KeyPath, text: str | None) -> None:
        if text and "[[" in text:
            self.error(path, token_problem(text))

    def parameters(self, path: KeyPath, values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            self.tokens((*path, name), value)

    def literals(self, path: KeyPath, values: Mapping[str, str]) -> None:
        for name, value in values.items():
            if has_tokens(value):
                self.warn((*path, name), "its token is passed on as written; a property's value is never expanded")

    def comment(self, path: KeyPath, text: str | None) -> None:
        if text and size_bytes(text) > self.limits.comment_bytes:
            self.error(path, f"is longer than the limit of {self.limits.comment_bytes:,} bytes")
        else:
            self.tokens(path, text)

    def data(self, path: KeyPath, value: object) -> None:
        for at, text in texts_of(value, path):
            self.tokens(at, text)

    def folder(self, path: KeyPath, folder: str | None) -> None:
        if folder is not None and not folder.strip():
            self.error(path, "is blank; write . for the folder of this file")
        elif folder and has_tokens(folder):
            self.error(path, "tokens are not resolved in a folder's path; write it out")
        elif folder and (variable := _SHELL_VARIABLE.search(folder)):
            self.warn(
                path, f"{variable[0].lstrip('/')[:80]} is taken as written; write the path out, or start it with ~"
            )

    def expression(self, path: KeyPath, source: str | None, parameters: Collection[str]) -> None:
        if source is None:
            return
        if size_bytes(source) > self.limits.expression_bytes:
            self.error(path, f"is longer than the limit of {self.limits.expression_bytes:,} bytes")
        else:
            self.error(path, expression_problem(source, self.definitions, parameters))

    def zone(self, path: KeyPath, name: str | None) -> None:
        if name is not None:
            self.error(path, zone_problem(name))

    def day_rule(self, path: KeyPath, rule: DayRule) -> None:
        calendars = self.definitions.calendars
        if rule.calendar is None or self.known((*path, "calendar"), "calendar", rule.calendar, calendars):
            self.error(path, day_rule_problem(self.definitions, rule))

    def submit(self, path: KeyPath, name: str, given: Collection[str] = (), profile: str | None = None) -> None:
        """Checks that the job `name`, which exists, has every parameter when the engine submits it with these."""
        declared = self.definitions.jobs[name].parameters
        profiles = self.definitions.profiles
        for parameter in given:
            self.known((*path, "parameters", parameter), f"parameter of job {name!r}", parameter, declared)
        if profile is not None and not self.known((*path, "profile"), "profile", profile, profiles):
            return
        preset = profiles[profile].parameters if profile else {}
        missing = [key for key, value in declared.items() if value is None and key not in given and key not in preset]
        if missing:
            self.error(path, f"job {name!r} would start with no value for {listed(missing)}; give it one or a default")
