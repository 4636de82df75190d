"""All that was done from outside: commands, raises, clears, applies, changes of access, and copies of the log."""

from bisect import bisect_left, bisect_right
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache, partial
from typing import Any

import msgspec
from msgspec import Struct

from latchlog.engine.log.feed import Selection
from latchlog.engine.log.filtering import names_of
from latchlog.engine.log.index import INTERVENTION, INTERVENTION_TYPES, NoIndex, is_intervention
from latchlog.engine.log.reading import CachingReader
from latchlog.engine.log.redaction import Redactor
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model import commands as c
from latchlog.engine.model import entries as e
from latchlog.engine.model.commits import Commit, decode
from latchlog.engine.model.naming import is_id
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.model.reports import Intervention
from latchlog.engine.ports import LogReader
from latchlog.engine.reads.labelled import section_of
from latchlog.engine.reads.reports.period import period_of, selected_pages
from latchlog.engine.reads.scope import TokenScope
from latchlog.projections.summary import Labelled, is_labelled

# Commands that are sent one by one have a commit each, and a read for each would take most of the time.
READ_AHEAD_BYTES = 2**16
_RAISES_AND_CLEARS = (e.EventEntered, e.EventCleared)
_NAME_FIELDS = ("job", "event", "workflow", "queue", "schedule", "resource", "calendar", "agent", "name")
_SHOWN_APART = ("type", "comment", "request_id")


class Wanted(Struct, frozen=True):
    """Which interventions to keep. `selection` gives the period and the whole name of an actor."""

    selection: Selection
    actor_contains: str
    labelled: Labelled
    scope: TokenScope
    redactor: Redactor | None

    @property
    def looks_at_subjects(self) -> bool:
        return self.labelled is not None or bool(self.scope.globs)

    def has_actor(self, actor: str) -> bool:
        if self.redactor is not None:  # A match on what is hidden would confirm a name.
            actor = self.redactor.text(actor)
        return self.selection.actor in (None, actor) and self.actor_contains.casefold() in actor.casefold()

    def has_subject(self, section: str, subject: str | None) -> bool:
        is_in_scope = not self.scope.globs or (subject is not None and self.scope.allows(subject))
        return is_in_scope and is_labelled(self.labelled, section, subject)


async def interventions(
    source: ReadSource, wanted: Wanted, after: int, before: int, *, decrypt: bool
) -> AsyncGenerator[Intervention, None]:
    """Those between two positions."""
    decisions = _Decisions(source.log)
    async with aclosing(_wanted_pages(source, wanted, after, before, decrypt=decrypt)) as pages:
        async for entries in pages:
            for entry in entries:
                yield await _row_of(decisions, entry)


async def count_interventions(source: ReadSource, wanted: Wanted, after: int, last: int) -> int:
    """How many there are beyond `after` and up to `last`."""
    # The index knows who did each, but not to what.
    index = NoIndex() if wanted.looks_at_subjects else source.index
    tally = await index.tally((after, last), period_of(wanted.selection))
    total = sum(count for actor, count in tally.by_actor.items() if wanted.has_actor(actor))
    for low, high in tally.uncounted:
        total += sum([len(entries) async for entries in _wanted_pages(source, wanted, low, high + 1, decrypt=False)])
    return total


async def _wanted_pages(
    source: ReadSource, wanted: Wanted, after: int, before: int, *, decrypt: bool
) -> AsyncGenerator[list[e.Entry], None]:
    """The entries of the wanted interventions. Making their rows would take most of a count's time."""
    decisions = _Decisions(source.log)
    has_event = cache(partial(wanted.has_subject, "events"))
    selection = msgspec.structs.replace(wanted.selection, types=INTERVENTION_TYPES)
    pages = selected_pages(source, selection, after, before, terms=[INTERVENTION], decrypt=decrypt)
    async with aclosing(pages):
        async for entries in pages:
            actors = set(filter(wanted.has_actor, {entry.actor for entry in entries}))
            kept = [
                entry
                for entry in entries
                if entry.actor in actors and (entry.cause is None or is_intervention(entry.type, has_cause=True))
            ]
            if wanted.looks_at_subjects:
                kept = [
                    entry
                    for entry in kept
                    if (
                        has_event(entry.event)
                        if isinstance(entry, _RAISES_AND_CLEARS)
                        else wanted.has_subject(*await _subject_of(decisions, entry))
                    )
                ]
            yield kept


class _Decisions:
    """Finds what a command acted on, among the entries after it. A decision is never split between commits."""

    def __init__(self, log: LogReader) -> None:
        self.log = CachingReader(log)
        self._read_ahead: list[Commit] = []
        self._commit: list[e.Entry] = []

    async def target_of(self, accepted: e.CommandAccepted) -> int | None:
        """The id of the job or run that it made or acted on."""
        position = accepted.position
        if not self._commit or self._commit[-1].position < position:
            self._commit = decode((await self._commit_holding(position)).data)
        is_about_job = isinstance(accepted.command, c.JobAction | c.SubmitJob)
        makes_one = isinstance(accepted.command, c.SubmitJob | c.BuildWorkflow)
        for index in range(bisect_right(self._commit, position, key=lambda each: each.position), len(self._commit)):
            entry = self._commit[index]
            if entry.cause is None:
                break
            if makes_one and isinstance(entry, e.JobSubmitted if is_about_job else e.RunBuilt):
                return entry.position
            if is_about_job and entry.actor == accepted.actor and isinstance(entry, e.JobEntry | e.WaitWaived):
                return entry.job if isinstance(entry, e.JobEntry) else entry.waiter
            if not is_about_job and entry.actor == accepted.actor and isinstance(entry, e.RunEntry):
                return entry.run
        return None

    async def _commit_holding(self, position: int) -> Commit:
        if not self._read_ahead or self._read_ahead[-1].last < position:
            self._read_ahead = await self.log.read(position - 1, READ_AHEAD_BYTES)
        return self._read_ahead[bisect_left(self._read_ahead, position, key=lambda commit: commit.last)]


async def _subject_of(decisions: _Decisions, entry: e.Entry) -> tuple[str, str | None]:
    """The section and the name of the definition that it acted on."""
    if isinstance(entry, e.CommandAccepted):
        given = _pop_subject(msgspec.to_builtins(entry.command))
        if isinstance(given, str) and not is_id(given):  # What was decided need not be read.
            return section_of(entry.command.type), given
    row = await _row_of(decisions, entry)
    return section_of(row.action), row.subject


async def _row_of(decisions: _Decisions, entry: e.Entry) -> Intervention:
    return await _of_command(decisions, entry) if isinstance(entry, e.CommandAccepted) else _of_input(entry)


def _pop_subject(fields: dict[str, Any]) -> Any:
    """Takes the name or id of what a command is about out of its fields."""
    return next((fields.pop(name) for name in _NAME_FIELDS if name in fields), None)


async def _of_command(decisions: _Decisions, entry: e.CommandAccepted) -> Intervention:
    command = entry.command
    details = {name: value for name, value in msgspec.to_builtins(command).items() if name not in _SHOWN_APART}
    details.pop("token_scope", None)  # The engine added it.
    subject = _pop_subject(details)
    id = details.pop("id", None)
    if details.get("secret"):  # What is logged only says where the secret is kept, but looks like its hash.
        details.pop("value", None)
    if isinstance(command, c.JobAction | c.SubmitJob | c.WorkflowAction):
        id = await decisions.target_of(entry) or (subject if isinstance(subject, int) else None)
    if id is not None and (subject is None or str(subject) == str(id)):
        subject = (await names_of(decisions.log, [id])).get(id)
    return _row(entry, command.type, subject, id, command.comment, details)


def _of_input(entry: e.Entry) -> Intervention:
    if isinstance(entry, _RAISES_AND_CLEARS):
        action, id = ("event.clear", entry.id) if isinstance(entry, e.EventCleared) else ("event.raise", entry.position)
        comment = None if entry.defaulted else entry.comment
        return _row(entry, action, entry.event, id, comment, {"key": entry.key})
    if isinstance(entry, e.EventsErased):
        return _row(entry, "event.erase", entry.event, None, entry.comment, {"key": entry.key})
    if isinstance(entry, e.DefinitionsApplied):
        return _row(
            entry,
            "definitions.apply",
            None,
            None,
            entry.comment,
            {
                "source": entry.source,
                "overlay": entry.overlay,
                "project": None if entry.project == DEFAULT_PROJECT else entry.project,
            },
        )
    if isinstance(entry, e.AccessChanged):
        action = "token.create" if entry.action == "created" else "token.revoke"
        details = {"token": entry.token, "role": entry.role, "scope": list(entry.scope) or None}
        details |= {"project": entry.project, "agents": list(entry.agents) or None}
        return _row(entry, action, None, None, None, details)
    return _row(entry, f"log.{entry.kind}" if isinstance(entry, e.LogCopied) else "log.restore", None, None, None, {})


def _row(
    entry: e.Entry, action: str, subject: str | None, id: int | None, comment: str | None, details: dict[str, Any]
) -> Intervention:
    return Intervention(
        position=entry.position,
        time=entry.time,
        actor=entry.actor,
        action=action,
        subject=subject,
        subject_id=id,
        comment=comment,
        details={name: value for name, value in details.items() if value is not None},
    )
