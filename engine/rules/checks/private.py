"""Private events: nothing may read their data or comments in the rules, or write them to the log in the clear."""

from typing import Any

import msgspec

from latchlog.engine.model.definitions import JobDefinition, WorkflowDefinition
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.text.tokens import event_text_token, has_tokens
from latchlog.engine.rules.text.walking import KeyPath, parts_of

_EVENT_COMMANDS = ("event.raise", "event.clear", "event.withdraw")


def check_private_events(checker: Checker) -> None:
    definitions = checker.definitions
    private = {name for name, event in definitions.events.items() if event.private}
    if not private:
        return

    def awaited_by(owner: JobDefinition | WorkflowDefinition) -> str | None:
        return next((wait.event for wait in owner.wait if wait.event in private), None)

    # The private event that each definition's tokens may come to see.
    sees = {("events", name): name for name in private}
    for name, job in definitions.jobs.items():
        if event := awaited_by(job):
            sees["jobs", name] = event
    for name, workflow in definitions.workflows.items():
        if event := awaited_by(workflow):
            sees["workflows", name] = event
            sees |= {("jobs", member.job or place): event for place, member in workflow.jobs.items()}

    for section in "events", "jobs", "workflows":
        for name, definition in getattr(definitions, section).items():
            for path, value in parts_of(msgspec.to_builtins(definition), (section, name)):
                if isinstance(value, dict) and _is_about_one_of(private, path, value):
                    _check_given(checker, path, value)
                elif isinstance(value, str) and (section, name) in sees and (token := event_text_token(value)):
                    problem = f"{token} can't be read by the rules, since {sees[section, name]!r} is private"
                    checker.error(path, f"{problem}; a task finds it in $LATCHLOG_EVENTS")
    for name in sorted(private):
        if definitions.events[name].files:
            problem = "a file's name is logged so that it counts once, and so can't be private"
            checker.error(("events", name, "files"), f"{problem}; watch with another event, whose job raises this one")


def _is_about_one_of(events: set[str], path: KeyPath, fields: dict[str, Any]) -> bool:
    is_use = fields.get("type") in _EVENT_COMMANDS or path[-2] in ("raise", "wait")
    return is_use and isinstance(event := fields.get("event"), str) and event in events


def _check_given(checker: Checker, path: KeyPath, fields: dict[str, Any]) -> None:
    problem = f"the engine would log it in the clear, and {fields['event']!r} is private"
    if fields.get("data") is not None:
        checker.error((*path, "data"), f"{problem}; have a task send it, with `latchlog raise` or a client")
    for name in "comment", "clear_comment":
        if isinstance(comment := fields.get(name), str) and has_tokens(comment):
            checker.error((*path, name), f"{problem}; leave out the tokens")
