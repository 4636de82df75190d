"""The inputs that wait for the next commit: deciding them in order, and answering those who gave them."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, final

from msgspec import Struct

from latchlog.engine.log.event_keys import EventKeys
from latchlog.engine.model.commands import Command, JobAction, RaiseEvent, Receipt
from latchlog.engine.model.commits import is_storable
from latchlog.engine.model.entries import Report
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.steps import Reopen
from latchlog.engine.model.structs import quick_to_set
from latchlog.engine.rules.decide import decide, decide_report
from latchlog.engine.rules.decision import Decision, RuleFault
from latchlog.engine.rules.jobs.sliced_reruns import is_part_of_rerun
from latchlog.engine.rules.set_aside import refusal_for
from latchlog.engine.rules.transaction import Transaction
from latchlog.engine.runtime.encrypting import encrypted, fit_to_log, prefix_for
from latchlog.engine.runtime.refusals import RefusalLog
from latchlog.projections.state import State


class _Item(Struct, kw_only=True):
    # Set when the item is decided, and given to its future once that is durable.
    result: Any = None


@final
@quick_to_set
class CommandItem(_Item, gc=False):
    """One command. It is in no reference cycle, so the garbage collector need not follow it."""

    future: asyncio.Future[Receipt]
    command: Command
    actor: str


class BatchItem(_Item):
    """Commands that are decided together. One that admission refused keeps its place, as its refusal."""

    future: asyncio.Future[list[Receipt | Refused]]
    commands: Sequence[Command | Refused]
    actor: str


@final
@quick_to_set
class ReportItem(_Item, gc=False):
    future: asyncio.Future[None]
    report: Report


class TransactionItem(_Item):
    future: asyncio.Future[Any]
    work: Callable[[Transaction], object]


Item = CommandItem | BatchItem | ReportItem | TransactionItem


class Inbox(deque[Item]):
    def __init__(self, limits: Limits, keys: EventKeys) -> None:
        super().__init__()
        self.refusals = RefusalLog()
        self._most_live_events = limits.live_events
        self._keys = keys
        # Whether the first input waits for `fetch_keys`.
        self.lacks_keys = False
        # Commands that are durable, and whose answers wait for the rest of a rerun.
        self.unanswered: list[Item] = []

    def decide(self, d: Decision, now: datetime, room: int, taken: list[Item]) -> None:
        """Takes inputs until they have written `room` entries. If one meets a fault, it is the last of `taken`."""
        entries = d.entries
        state = d.state
        most_live_events = self._most_live_events
        take_next = self.popleft
        full = len(entries) + room
        while self and len(entries) < full:
            private_events = state.private_events
            if private_events and not all(map(self._keys.is_ready, _prefixes_for(state, self[0]))):
                self.lacks_keys = True
                return
            taken.append(item := take_next())
            try:
                if type(item) is CommandItem:
                    if state.live_events >= most_live_events:
                        self._check_room(state, item.command, item.actor)
                    command = encrypted(state, self._keys, item.command) if private_events else item.command
                    item.result = decide(d, command, item.actor, now)
                elif type(item) is ReportItem:
                    decide_report(d, item.report, now)
                    item.result = None
                elif isinstance(item, BatchItem):
                    item.result = self._decide_batch(d, item.commands, item.actor, now)
                else:
                    item.result = item.work(Transaction(d, now))
            except Refused as refusal:
                item.result = refusal.with_traceback(None)
                if isinstance(item, CommandItem):
                    self._log_refusal(d, refusal, item.command, item.actor, now)

    async def fetch_keys(self, state: State) -> None:
        """Readies the keys that the waiting commands are encrypted with. If it can't, only those commands fail."""
        self.lacks_keys = False
        try:
            await self._keys.make_ready({prefix for item in self for prefix in _prefixes_for(state, item)})
        except LatchlogError as error:
            for item in self.take_all():
                if all(map(self._keys.is_ready, _prefixes_for(state, item))):
                    self.append(item)
                else:
                    fail(item, Unavailable(f"{error}; nothing was recorded"))

    def due_answers(self, state: State, taken: list[Item]) -> list[Item]:
        """Keeps back commands on jobs while a rerun is between slices, so that whoever asked never reads half of it."""
        items = self.unanswered + taken
        if not (state.backlog and is_part_of_rerun(state.backlog[0])):
            self.unanswered = []
            return items
        self.unanswered = [item for item in items if _acts_on_jobs(item)]
        return [item for item in items if not _acts_on_jobs(item)]

    def take_all(self) -> list[Item]:
        items = list(self)
        self.clear()
        return items

    def turn_away(self, items: list[Item], why: str) -> None:
        """Fails the callers among them. Reports go back to the front, to be offered again."""
        for item in reversed(items):
            if isinstance(item, ReportItem) and is_storable(item.report):
                self.appendleft(item)
            else:
                fail(item, Unavailable(why))

    def _decide_batch(self, d: Decision, commands: Sequence[Any], actor: str, now: datetime) -> list[Receipt | Refused]:
        answers: list[Receipt | Refused] = []
        may_overflow = d.state.live_events + len(commands) > self._most_live_events
        has_private_events = bool(d.state.private_events)
        for command in commands:
            try:
                if type(command) is Refused:
                    raise command
                if may_overflow:
                    self._check_room(d.state, command, actor)
                given = encrypted(d.state, self._keys, command) if has_private_events else command
                answers.append(decide(d, given, actor, now))
            except Refused as refusal:
                self._log_refusal(d, refusal, None if command is refusal else command, actor, now)
                answers.append(refusal.with_traceback(None))
        return answers

    def _log_refusal(self, d: Decision, refusal: Refused, command: Command | None, actor: str, now: datetime) -> None:
        if (report := self.refusals.report(actor, refusal, fit_to_log(d.state, command), now)) is not None:
            decide_report(d, report, now)

    def _check_room(self, state: State, command: Command, actor: str) -> None:
        most = self._most_live_events
        is_retry = command.request_id in state.requests.get(actor, ())
        if isinstance(command, RaiseEvent) and state.live_events >= most and not is_retry:
            raise Refused("too_large", f"there are {most:,} live events, which is the limit; clear or withdraw some")


def _commands_of(item: Item) -> Sequence[Command | Refused]:
    return [item.command] if isinstance(item, CommandItem) else item.commands if isinstance(item, BatchItem) else ()


def _acts_on_jobs(item: Item) -> bool:
    return any(isinstance(command, JobAction) for command in _commands_of(item))


def _prefixes_for(state: State, item: Item) -> list[str]:
    return [prefix for command in _commands_of(item) if (prefix := prefix_for(state, command))]


def refuse_if_set_aside(items: list[Item], faults: list[RuleFault]) -> None:
    """Takes back the receipt of each command that was put off, and whose step has now been set aside."""
    refusals = {fault.subject.cause: refusal_for(fault) for fault in faults if isinstance(fault.subject, Reopen)}

    def corrected(result: Receipt | Refused) -> Receipt | Refused:
        return refusals.get(result.position, result) if isinstance(result, Receipt) else result

    for item in items:
        if isinstance(item, CommandItem):
            item.result = corrected(item.result)
        elif isinstance(item, BatchItem):
            item.result = list(map(corrected, item.result))


def answer(taken: list[Item]) -> None:
    for item in taken:
        future: asyncio.Future[Any] = item.future
        result = item.result
        if future.done():
            continue
        # A failing `isinstance` is slow, so the usual results are told first.
        if type(result) is Receipt or result is None or not isinstance(result, Refused):
            future.set_result(result)
        else:
            future.set_exception(result)


def fail(item: Item, error: Exception) -> None:
    if not item.future.done():
        item.future.set_exception(error)
        item.future.exception()  # The cause is in the engine's own logging, and nobody need await a report.
