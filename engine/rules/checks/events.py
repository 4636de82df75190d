"""Event definitions and their file rules, and the waits and raises of jobs and workflows."""

import re
from collections.abc import Collection
from datetime import timedelta
from posixpath import normpath

from latchlog.engine.model.definitions import FileRule, JobDefinition, Raise, Wait, WorkflowDefinition
from latchlog.engine.model.errors import Refused
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.checks.commands import Firer, check_command
from latchlog.engine.rules.events.wait_keys import checked_key
from latchlog.engine.rules.text.tokens import has_tokens
from latchlog.engine.rules.text.walking import KeyPath

_ALTERNATIVES = re.compile(r"\{(?!\])[^{}]*,[^{}]*\}")
_REGEX_SIGNS = re.compile(r"\\[.dw]|^\^|\$$")


def check_events(checker: Checker) -> None:
    for name, event in checker.definitions.events.items():
        path = ("events", name)
        checker.comment((*path, "raise_comment"), event.raise_comment)
        checker.comment((*path, "clear_comment"), event.clear_comment)
        if event.expected is not None:
            checker.day_rule((*path, "expected"), event.expected)
        if event.expire_after == timedelta(0):
            checker.error((*path, "expire_after"), "must be longer than zero, or no job could ever take the event")
        for index, command in enumerate(event.on_clear):
            check_command(checker, (*path, "on_clear", index), command, Firer(has_key=bool(event.keyed)))
        for index, rule in enumerate(event.files):
            _check_file_rule(checker, (*path, "files", index), rule, bool(event.keyed))


def _check_file_rule(checker: Checker, path: KeyPath, rule: FileRule, keyed: bool) -> None:
    checker.folder((*path, "directory"), rule.directory)
    checker.folder((*path, "move_to"), rule.move_to)
    if rule.move_to and normpath(rule.move_to) == normpath(rule.directory):
        checker.error((*path, "move_to"), "is the watched directory itself; name another, or leave it out")
    if "*" in rule.directory:
        checker.error((*path, "directory"), "names one folder, with no wildcard; put the glob for files in pattern")
    checker.error((*path, "pattern"), _pattern_problem(rule.pattern))
    if rule.marker is not None and (has_tokens(rule.marker) or "*" in rule.marker):
        checker.error((*path, "marker"), "is one file's name, with no wildcard or token; it may hold {name} and {stem}")
    if rule.marker is not None and not rule.marker.strip():
        checker.error((*path, "marker"), "is blank; name the marker file, or leave it out")
    if rule.marker is not None and "/" in rule.marker:
        checker.error((*path, "marker"), "must be the name of a file in the watched directory, without folders")
    if rule.agent is not None:
        checker.name((*path, "agent"), rule.agent)
    checker.at_least((*path, "min_size"), rule.min_size, 0)
    checker.comment((*path, "comment"), rule.comment)
    if rule.key is None:
        if keyed:
            checker.error(path, "the event is keyed, so the rule needs key: a regex that finds it in the file's name")
    elif not keyed:
        checker.error((*path, "key"), "the event is not keyed; set keyed: true on it, or remove key")
    else:
        checker.error((*path, "key"), _regex_problem(rule.key, checker.limits.expression_bytes))


def _pattern_problem(pattern: str) -> str | None:
    """Spots a pattern in another notation, which is a valid glob too and would silently never match."""
    if not pattern or "/" in pattern:
        return "must be a glob for a file's name, like *.csv; put folders in directory"
    if has_tokens(pattern):
        return "tokens are not resolved in a pattern; write * there, and use key to tell the files apart"
    if _ALTERNATIVES.search(pattern):
        return "a glob has no {a,b}; write a file rule for each, or [{] for a brace in the name"
    if _REGEX_SIGNS.search(pattern):
        return "is a glob like *.csv, not a regular expression; if the name has that sign, write ? for it"
    return None


def _regex_problem(pattern: str, longest: int) -> str | None:
    if not 0 < len(pattern) <= longest:
        return f"must be a regular expression of 1 to {longest:,} characters"
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return f"is not a regular expression: {error}"
    return None


def check_waits_and_raises(
    checker: Checker, path: KeyPath, owner: JobDefinition | WorkflowDefinition, parameters: Collection[str]
) -> None:
    """Checks a job's or workflow's waits and raises, but not a raise's status, which differs between the two."""
    checker.unique((*path, "wait"), (wait.event for wait in owner.wait), "there is already a wait for {}; keep one")
    for index, wait in enumerate(owner.wait):
        at = (*path, "wait", index)
        _check_conditional(checker, at, wait, parameters)
        if wait.key is not None:
            _check_wait_key(checker, (*at, "key"), wait, wait.key)
        checker.comment((*at, "clear_comment"), wait.clear_comment)
        if wait.clear_comment is not None and not wait.clears:
            checker.warn((*at, "clear_comment"), "is never used; set clears: true, or remove it")
    for index, raised in enumerate(owner.raises):
        _check_conditional(checker, (*path, "raise", index), raised, parameters)
        checker.comment((*path, "raise", index, "comment"), raised.comment)
        checker.data((*path, "raise", index, "data"), raised.data)


def _check_wait_key(checker: Checker, path: KeyPath, wait: Wait, key: str) -> None:
    event = checker.definitions.events.get(wait.event)
    if event is not None and not event.keyed:
        checker.error(path, "the event is not keyed; set keyed: true on it, or remove key")
    elif wait.auto_submit != "never":
        checker.error(path, "what an event submits takes that event's key; remove key or auto_submit")
    elif has_tokens(key):
        checker.tokens(path, key)
    else:
        try:
            checked_key(checker.definitions, wait.event, key)
        except Refused as refusal:
            checker.error(path, str(refusal))


def _check_conditional(checker: Checker, path: KeyPath, use: Wait | Raise, parameters: Collection[str]) -> None:
    checker.known((*path, "event"), "event", use.event, checker.definitions.events)
    checker.expression((*path, "when"), use.when, parameters)
    if use.window:
        checker.known((*path, "window"), "window", use.window.name, checker.definitions.windows)
        checker.zone((*path, "window", "timezone"), use.window.timezone)
