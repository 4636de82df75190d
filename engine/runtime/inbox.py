"""The inputs that wait for the next commit: deciding them in order, and answering those who gave them."""

import asyncio
from collections import deque
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from latchlog.engine.model.commands import Command, RaiseEvent, Receipt
from latchlog.engine.model.commits import is_storable
from latchlog.engine.model.errors import Refused, Unavailable
from latchlog.engine.model.limits import Limits
from latchlog.engine.rules.decide import decide, decide_report
from latchlog.engine.rules.decision import Decision
from latchlog.engine.runtime.refusals import RefusalLog
from latchlog.projections.requests import request_key
from latchlog.projections.state import State

# A command or a list of them, with its actor; or, with none, a report or a function of the decision.
Item = tuple[Any, str | None, asyncio.Future[Any]]


class Inbox(deque[Item]):
    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self.refusals = RefusalLog()
        self._most_live_events = limits.live_events

    def decide(self, d: Decision, now: datetime, room: int, taken: list[Item], results: list[Any]) -> None:
        """Takes inputs until they have written `room` entries. If one meets a fault, it is the last of `taken`."""
        entries = d.entries
        full = len(entries) + room
        while self and len(entries) < full:
            taken.append(item := self.popleft())
            work, actor, _ = item
            if actor is None:
                results.append(_carry_out(d, work, now))
            elif type(work) is list:
                answers: list[Receipt | Refused] = []
                self._decide_commands(d, work, actor, now, answers)
                results.append(answers)
            else:
                self._decide_commands(d, (work,), actor, now, results)

    def take_all(self) -> list[Item]:
        items = list(self)
        self.clear()
        return items

    def turn_away(self, items: list[Item], why: str) -> None:
        """Fails the callers among them. Reports go back to the front, to be offered again."""
        for item in reversed(items):
            if item[1] is None and not callable(item[0]) and is_storable(item[0]):
                self.appendleft(item)
            else:
                fail(item, Unavailable(why))

    def _decide_commands(
        self, d: Decision, commands: Sequence[Any], actor: str, now: datetime, answers: list[Receipt | Refused]
    ) -> None:
        may_overflow = d.state.live_events + len(commands) > self._most_live_events
        for command in commands:
            try:
                if type(command) is Refused:
                    raise command
                if may_overflow:
                    self._check_room(d.state, command, actor)
                answers.append(decide(d, command, actor, now))
            except Refused as refusal:
                logged = self.refusals.report(actor, refusal, None if command is refusal else command, now)
                if logged is not None:
                    decide_report(d, logged, now)
                answers.append(refusal.with_traceback(None))

    def _check_room(self, state: State, command: Command, actor: str) -> None:
        most = self._most_live_events
        is_retry = command.request_id is not None and request_key(actor, command.request_id) in state.requests
        if isinstance(command, RaiseEvent) and state.live_events >= most and not is_retry:
            raise Refused("too_large", f"there are {most:,} live events, which is the limit; clear or withdraw some")


def _carry_out(d: Decision, work: Any, now: datetime) -> Any:
    try:
        return work(d, now) if callable(work) else decide_report(d, work, now)
    except Refused as refusal:
        return refusal


def answer(taken: list[Item], results: list[Any]) -> None:
    for (_, _, future), result in zip(taken, results, strict=True):
        if future.done():
            continue
        if isinstance(result, Refused):
            future.set_exception(result)
        else:
            future.set_result(result)


def fail(item: Item, error: Exception) -> None:
    if not item[2].done():
        item[2].set_exception(error)
        item[2].exception()  # The cause is in the engine's own logging, and nobody need await a report.
