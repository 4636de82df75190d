"""The commands of triggers, `on_clear` and `on_completion`. A name that holds a token is known only when it fires."""

import re
from collections.abc import Collection
from typing import NamedTuple

import msgspec

from latchlog.engine.model import commands
from latchlog.engine.model.commands import Command
from latchlog.engine.model.definitions import DEFAULT_QUEUE, EMAIL_TARGET
from latchlog.engine.model.errors import Refused
from latchlog.engine.rules.checks.checker import Checker, size_bytes
from latchlog.engine.rules.text.commands import date_problem
from latchlog.engine.rules.text.tokens import has_tokens
from latchlog.engine.rules.text.walking import KeyPath, texts_of
from latchlog.engine.rules.time.date_keys import stored_key

_PLACEHOLDER = re.compile(r"\$\{[^{}]*\}")
_ADDRESS = re.compile(r"[^@\s,;]+@[^@\s,;]+")


class Firer(NamedTuple):
    """What a command's blank fields stand for."""

    job: str | None = None
    has_workflow: bool = False
    has_key: bool = True


def check_command(checker: Checker, path: KeyPath, command: Command, firer: Firer) -> None:
    _check_texts(checker, path, command)
    definitions = checker.definitions
    match command:
        case commands.RaiseEvent() | commands.ClearEvent():
            _check_event(checker, path, command.event, command.key, needs_key=not firer.has_key)
        case commands.WithdrawEvent():
            checker.one_of(path, id=command.id, event=command.event)
            if command.event is not None:
                _check_event(checker, path, command.event, command.key, needs_key=False)
        case commands.ReleaseEvent():
            _check_event(checker, path, command.event, None, needs_key=False)
        case commands.SubmitJob():
            _check_submit(checker, path, command, firer)
        case commands.ApproveJob() | commands.RejectJob():
            checker.error(path, "only a person can approve or reject a job, and not a fired command")
        case commands.JobAction():
            _check_job_action(checker, path, command, firer)
        case commands.WorkflowAction():
            if command.workflow:
                _is_known(checker, (*path, "workflow"), "workflow", command.workflow, definitions.workflows)
            elif not firer.has_workflow:
                checker.error((*path, "workflow"), "is blank, but no workflow fires this command; name one")
        case commands.QueueAction() if command.queue != DEFAULT_QUEUE:
            _is_known(checker, (*path, "queue"), "queue", command.queue, definitions.queues)
        case commands.SetResourceCapacity():
            _is_known(checker, (*path, "resource"), "resource", command.resource, definitions.resources)
            checker.at_least((*path, "capacity"), command.capacity, 0)
        case commands.CalendarAction():
            _is_known(checker, (*path, "calendar"), "calendar", command.calendar, definitions.calendars)
            for text in command.dates or ("",):
                checker.error((*path, "dates"), date_problem(text))
        case commands.BackfillSchedule():
            checker.error(path, "only a person or a program can start a backfill, since it could start itself for ever")
        case commands.ScheduleAction():
            _is_known(checker, (*path, "schedule"), "schedule", command.schedule, definitions.schedules)
        case commands.SetProperty(secret=True):
            checker.error((*path, "secret"), "its value would enter the log; only an admin can set a secret")
        case commands.SetProperty() | commands.IncrementProperty() | commands.DeleteProperty() if not has_tokens(
            command.name
        ):
            checker.name((*path, "name"), command.name)
        case commands.Notify():
            _check_recipients(checker, path, command)


def _check_texts(checker: Checker, path: KeyPath, command: Command) -> None:
    limits = checker.limits
    for field, value in msgspec.structs.asdict(command).items():
        if not value:
            continue
        at = (*path, field)
        for _, text in texts_of(value):
            checker.tokens(at, text)
            if placeholder := _PLACEHOLDER.search(text):
                checker.error(at, f"nothing fills in {placeholder[0][:80]!r}; use a token, like [[MyProperty]]")
        if field == "date":
            checker.error(at, date_problem(value))
        elif field == "comment" and size_bytes(value) > limits.comment_bytes:
            checker.error(at, f"is longer than the limit of {limits.comment_bytes:,} bytes")
        elif field == "key" and not has_tokens(value) and len(value) > limits.name_characters:
            checker.error(at, f"is longer than the limit of {limits.name_characters} characters")
        elif field == "data" and len(msgspec.json.encode(value)) > limits.data_bytes:
            checker.error(at, f"is larger than the limit of {limits.data_bytes:,} bytes")
        elif field == "at" and value.tzinfo is None:
            checker.error(at, "is ambiguous without a zone; end it with Z or an offset such as +01:00")
        elif field == "token_scope":
            checker.error(at, "is set only by the engine; remove it")
        elif field == "request_id":
            checker.warn(at, "is not needed: the engine fires this command once each time; remove it")


def _is_known(checker: Checker, path: KeyPath, noun: str, name: str, names: Collection[str]) -> bool:
    return not has_tokens(name) and checker.known(path, noun, name, names)


def _check_event(checker: Checker, path: KeyPath, name: str, key: str | None, *, needs_key: bool) -> None:
    events = checker.definitions.events
    if not _is_known(checker, (*path, "event"), "event", name, events):
        return
    if key and not events[name].keyed:
        message = (
            f"event {name!r} is not keyed; leave the key blank (in the text form a comment comes after two commas)"
        )
        checker.error((*path, "key"), message)
    elif key and not has_tokens(key):
        try:
            stored_key(checker.definitions, name, key)
        except Refused as refusal:
            checker.error((*path, "key"), str(refusal))
    elif not key and needs_key and events[name].keyed:
        checker.error((*path, "key"), f"is blank, but event {name!r} is keyed and nothing here has a key; give one")


def _job_named(checker: Checker, path: KeyPath, name: str, workflow: str | None, firer: Firer) -> str | None:
    """Checks a command's job and workflow, and returns the job's name if it is known."""
    definitions = checker.definitions
    if workflow:
        _is_known(checker, (*path, "workflow"), "workflow", workflow, definitions.workflows)
    if name:
        return name if _is_known(checker, (*path, "job"), "job", name, definitions.jobs) else None
    if firer.job is None:
        checker.error((*path, "job"), "is blank, but no job fires this command; name one")
    return firer.job


def _check_submit(checker: Checker, path: KeyPath, command: commands.SubmitJob, firer: Firer) -> None:
    name = _job_named(checker, path, command.job, command.workflow, firer)
    if name is None:
        return
    job = checker.definitions.jobs[name]
    if not has_tokens(command.profile or ""):
        checker.submit(path, name, command.parameters, command.profile)
    if command.frequency:
        frequencies = [frequency.name for frequency in job.frequencies]
        _is_known(checker, (*path, "frequency"), f"frequency of job {name!r}", command.frequency, frequencies)
    for field, chosen in ("enable", command.enable), ("disable", command.disable):
        for phase in chosen:
            _is_known(checker, (*path, field), f"phase of job {name!r}", phase, [each.name for each in job.phases])
    if both := sorted(set(command.enable) & set(command.disable)):
        checker.error((*path, "disable"), f"phase {both[0]!r} is both enabled and disabled; keep one")


def _check_job_action(checker: Checker, path: KeyPath, command: commands.JobAction, firer: Firer) -> None:
    if isinstance(command.job, int):
        checker.warn((*path, "job"), "is the id of one job, the same each time this fires; name a job's definition")
        return
    name = _job_named(checker, path, command.job, command.workflow, firer)
    if name is not None and isinstance(command, commands.WaiveWait) and command.event:
        waits = [wait.event for wait in checker.definitions.jobs[name].wait]
        _is_known(checker, (*path, "event"), f"wait of job {name!r}", command.event, waits)


def _check_recipients(checker: Checker, path: KeyPath, command: commands.Notify) -> None:
    targets = checker.definitions.targets
    to = (command.to,) if isinstance(command.to, str) else command.to
    if not to:
        checker.error((*path, "to"), "is empty; name a target or an e-mail address")
    for field, recipients in ("to", to), ("cc", command.cc), ("bcc", command.bcc):
        for recipient in recipients:
            if has_tokens(recipient) or (field == "to" and recipient in targets):
                continue
            if "://" in recipient:
                checker.error((*path, field), "a command can't hold a URL; declare it under targets and name that")
            elif not _ADDRESS.fullmatch(recipient):
                if field == "to" and "@" not in recipient:
                    checker.known((*path, field), "target", recipient, targets)
                else:
                    checker.error((*path, field), f"{recipient[:80]!r} is not one e-mail address")
            elif EMAIL_TARGET not in targets:
                checker.error((*path, field), f"mail needs a target named {EMAIL_TARGET!r}; declare it under targets")
