"""Deciding recorded inputs again, and comparing."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import Any, cast

import msgspec

from latchlog.engine.audit.chain import Broken, Chain, Pages, label, slices
from latchlog.engine.audit.results import MOST_SHOWN, Difference, Progress, Replay
from latchlog.engine.model.commits import Commit, CorruptLog, decode
from latchlog.engine.model.entries import (
    UNSTAMPED,
    BaseEntry,
    CommandAccepted,
    EngineStarted,
    Entry,
    EventCleared,
    EventQueued,
    EventRaised,
    Report,
    TimerFired,
)
from latchlog.engine.model.errors import Refused
from latchlog.engine.ports import History
from latchlog.engine.rules.decide import RULES_VERSION, decide, decide_report
from latchlog.engine.rules.decision import Decision, FinishedJobs
from latchlog.engine.rules.time.days import data_versions
from latchlog.projections.evolve import FOLDS
from latchlog.projections.requests import command_of
from latchlog.projections.state import State

MOST_NOTES = 20
COMMAND_INPUTS = frozenset({CommandAccepted, EventRaised, EventQueued, EventCleared})
REPORT_INPUTS = frozenset(Report.__args__)

# Stands after the last entry, as the next input would.
_END: Any = BaseEntry(*UNSTAMPED)
_encode = msgspec.json.Encoder(order="deterministic").encode


class Replayer(ABC):
    """Holds the recorded state and the findings. `feed` takes whole decisions."""

    def __init__(self, finished: FinishedJobs, most_shown: int = MOST_SHOWN) -> None:
        self.state = State()
        self.finished = finished
        self.decisions = self.differing = 0
        self.differences: list[Difference] = []
        self.notes: list[str] = []
        self._most_shown = most_shown
        self._versions = {"rules": RULES_VERSION, **data_versions()}
        self._noted: list[dict[str, str]] = []

    @abstractmethod
    def feed(self, entries: Sequence[Entry]) -> None: ...

    def found(self, difference: Difference) -> None:
        self.differing += 1
        if len(self.differences) < self._most_shown:
            self.differences.append(difference)

    def fold(self, entries: Sequence[Entry]) -> None:
        state = self.state
        for entry in entries:
            try:
                FOLDS[type(entry)](state, entry)
            except Exception as error:  # A forged entry can break a fold in any way.
                at = state.position + 1
                text = f"the {entry.type} entry at position {at} is impossible after those before it ({error!r})"
                raise Broken(at, at, text) from None
            state.position += 1

    def note_versions(self, entry: EngineStarted) -> None:
        other = {name: used for name, ours in self._versions.items() if (used := entry.versions.get(name, "?")) != ours}
        if other and other not in self._noted and len(self._noted) < MOST_NOTES:
            self._noted.append(other)
            versions = ", ".join(f"{name} {used} (here {self._versions[name]})" for name, used in other.items())
            self.notes.append(
                f"The engine started at position {entry.position} used {versions}, which can explain a difference."
            )


class _Diverged(Exception):
    def __init__(self, decided: BaseEntry) -> None:
        self.decided = cast(Entry, decided)


class _CheckedDecision(Decision):
    """Compares each entry before folding it, so the state never leaves the recorded path and needs no undoing."""

    __slots__ = ("index", "recorded")
    index: int
    recorded: list[Entry]

    def record(self, entry: BaseEntry) -> None:
        recorded, state = self.recorded[self.index], self.state
        # Free-form values can differ from their stored selves, as a tuple does from a list.
        if entry != recorded and _encode(entry) != _encode(recorded):
            raise _Diverged(entry)
        FOLDS[type(recorded)](state, recorded)
        state.position = recorded.position
        self.index += 1


class ExactReplayer(Replayer):
    """Finds, for each decision, the first entry that the rules would not have written."""

    _last_time: datetime | None = None
    _overtaken: object = None

    def feed(self, entries: Sequence[Entry]) -> None:
        d = _CheckedDecision(self.state, self.finished)
        d.recorded = recorded = [*entries, _END]
        d.index, end, timers = 0, len(entries), self.state.timers
        while (start := d.index) < end:
            entry: Any = recorded[start]
            self.decisions += 1
            error = None
            try:
                if type(entry) in COMMAND_INPUTS and entry.cause is None:
                    if timers.heap and entry.time != self._last_time:
                        self._check_no_deadline_passed(entry)
                    decide(d, command_of(entry), entry.actor, entry.time)
                else:
                    self._decide_report(d, entry)
            except Exception as caught:  # On a forged state, the rules can fail in any way.
                error = caught
            self._last_time = entry.time
            if error is not None or d.index == start or recorded[d.index].cause is not None:
                self._go_on_from_the_record(d, start, error)

    def _decide_report(self, d: Decision, entry: Any) -> None:
        if entry.cause is not None or type(entry) not in REPORT_INPUTS:
            raise _Implausible("not_an_input", "it begins a decision, but it is no input")
        if isinstance(entry, EngineStarted):
            self.note_versions(entry)
        elif isinstance(entry, TimerFired):
            due = self.state.timers.due(entry.kind, entry.subject)
            if due is not None and not due == entry.due <= entry.time:
                raise _Implausible("untimely", f"that timer was set for {due.isoformat()}")
        decide_report(d, entry, entry.time)

    def _check_no_deadline_passed(self, entry: Entry) -> None:
        """The engine fires what is due before it takes a command, so a timer that was left out shows."""
        due, _, name = timer = self.state.timers.heap[0]
        if due <= entry.time and timer != self._overtaken:
            self._overtaken = timer
            raise _Implausible("untimely", f"the timer {name}, due at {due.isoformat()}, should have fired before it")

    def _go_on_from_the_record(self, d: _CheckedDecision, start: int, error: Exception | None) -> None:
        recorded, agreed = d.recorded, d.index
        end = max(agreed, start + 1)
        while recorded[end].cause is not None:
            end += 1
        rest = recorded[agreed:end]
        self.found(_difference(self.state.position + 1, recorded[start], agreed - start, rest[:1], error))
        self.fold(rest)
        d.index, d.source = end, None
        d.drop_consequences()


class _Implausible(Exception): ...


def _difference(at: int, input: Entry, agreed: int, recorded: list[Entry], error: Exception | None) -> Difference:
    """`at` is the position of the first entry in dispute, and `agreed` counts those of the decision before it."""
    kind: Any
    decided = [error.decided] if isinstance(error, _Diverged) else []
    if decided and recorded:
        kind, text = "differs", f"position {at} is not what the rules decide"
        if type(decided[0]) is type(recorded[0]):
            fields = recorded[0].__struct_fields__
            text += f": {', '.join(f for f in fields if getattr(decided[0], f) != getattr(recorded[0], f))} changed"
    elif decided:
        kind, text = "missing", f"a consequence is missing at position {at}"
    elif isinstance(error, _Implausible):
        kind, text = error.args
    elif isinstance(error, Refused):
        kind, text = "refused", f"the rules refuse it: {error}"
    elif error is not None:
        kind, text = "undecidable", f"the rules cannot decide it ({error!r})"
    elif agreed:
        kind, text = "extra", f"the rules do not write position {at}"
    else:
        kind, text = "ignored", "the rules write nothing for it: it repeats an earlier input, or concerns nothing open"
    return Difference(at - agreed, input.time, kind, text, input, recorded if agreed or decided else [], decided)


async def replay(pages: Pages, replayer: Replayer, scratch: History, progress: Progress | None = None) -> Replay:
    """`scratch` is the replayer's own empty index, so that a recalled job is checked against the log alone."""
    chain, state, fault = Chain(), replayer.state, None
    try:
        async for commits in slices(pages):
            for commit in commits:
                chain.add(commit)
                replayer.feed(_decoded(commit))
            scratch.add(state.retired)
            state.retired.clear()
            state.effects.clear()
            await scratch.save(chain.head)
            if progress is not None:
                progress(state.position)
    except CorruptLog as error:
        fault = chain.fault_from(error)
    ok = fault is None and not replayer.differing
    return Replay(
        ok, state.position, replayer.decisions, replayer.differing, replayer.differences, fault, replayer.notes
    )


def _decoded(commit: Commit) -> list[Entry]:
    try:
        entries = decode(commit.data)
    except (CorruptLog, RecursionError) as error:
        raise Broken(commit.first, commit.last, f"in {label(commit)}, {error}") from None
    if len(entries) != commit.last - commit.first + 1:
        raise Broken(commit.first, commit.last, f"{label(commit)} holds {len(entries)} entries")
    return entries
