"""Deciding recorded inputs again, to prove that the log holds what the rules decide.

The log is a series of decisions: an input, and then its consequences. Each input is given to the rules at its
recorded time, and each entry that they write is compared with the next one recorded. It is always the recorded entry
that is folded. So the state is the one that the engine had, and a difference never spreads: the first is reported,
the rest of that decision is folded unchecked, and the next decision starts sound.

Two things may differ in an honest log:

- Wording. The sentences that the rules write for people are not compared. Text that a user chose is.
- The rules. Only the present ones exist here, so decisions of an earlier version are folded and counted apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import Any, cast

from latchlog.engine.audit.chain import Pages, fault_from, slices
from latchlog.engine.audit.diff import is_same_json, without_wording
from latchlog.engine.audit.results import MOST_SHOWN, Difference, DifferenceKind, Progress, Replay
from latchlog.engine.audit.versions import Versions
from latchlog.engine.log.chain import Broken, Chain, label
from latchlog.engine.model.commands import BaseCommand, Notify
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
    InputSetAside,
    NotificationRequested,
    Report,
    TimerFired,
)
from latchlog.engine.model.errors import Refused, Unavailable
from latchlog.engine.ports import History
from latchlog.engine.rules.decide import decide, decide_report
from latchlog.engine.rules.decision import Decision, FinishedJobs
from latchlog.engine.rules.set_aside import RulesFailed, faults_in
from latchlog.projections.evolve import FOLDS
from latchlog.projections.requests import command_of
from latchlog.projections.state import State

COMMAND_INPUTS = frozenset({CommandAccepted, EventRaised, EventQueued, EventCleared})
REPORT_INPUTS = frozenset({*Report.__args__, InputSetAside})

# Stands after the last entry, as the next input would.
_END: Any = BaseEntry(*UNSTAMPED)


class Replayer(ABC):
    """What exact replay and the what-if share: the recorded state, and the findings so far."""

    def __init__(self, finished: FinishedJobs, most_shown: int = MOST_SHOWN) -> None:
        self.state = State()
        self.finished = finished
        self.decisions = self.differing = 0
        self.differences: list[Difference] = []
        self.notes: list[str] = []
        self.versions = Versions()
        self._most_shown = most_shown

    @abstractmethod
    def feed(self, entries: Sequence[Entry]) -> None:
        """Checks and folds the next whole decisions."""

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

    def follow_versions(self, start: EngineStarted) -> None:
        if problem := self.versions.follow(start):
            self.found(Difference(start.position, start.time, "wrong_version", problem, start))


class _Diverged(Exception):
    def __init__(self, decided: BaseEntry) -> None:
        self.decided = cast(Entry, decided)


class _CheckedDecision(Decision):
    """Compares each entry before folding it, so the state never leaves the recorded path and needs no undoing."""

    __slots__ = ("index", "recorded", "users_words")
    index: int
    recorded: list[Entry]
    # The subject and text of the latest `notify` command, which are a user's words and not the rules'.
    users_words: tuple[str, str] | None

    def accept(self, command: BaseCommand) -> None:
        if isinstance(command, Notify):
            self.users_words = (command.subject, command.text)
        super().accept(command)

    def record(self, entry: BaseEntry) -> None:
        recorded = self.recorded[self.index]
        if entry != recorded and not self._is_reworded(cast(Entry, entry), recorded):
            raise _Diverged(entry)
        state = self.state
        FOLDS[type(recorded)](state, recorded)
        state.position = recorded.position
        self.index += 1

    def end_of_decision(self, start: int) -> int:
        """The index of the first recorded input after the one at `start`."""
        end = max(self.index, start + 1)
        while self.recorded[end].cause is not None:
            end += 1
        return end

    def _is_reworded(self, decided: Entry, recorded: Entry) -> bool:
        if isinstance(decided, NotificationRequested) and (decided.subject, decided.text) == self.users_words:
            return False
        return is_same_json(without_wording(decided), without_wording(recorded))


class ExactReplayer(Replayer):
    """Finds, for each decision, the first entry that the rules would not have written."""

    _last_time: datetime | None = None
    _overtaken: object = None

    def feed(self, entries: Sequence[Entry]) -> None:
        d = _CheckedDecision(self.state, self.finished)
        d.recorded = recorded = [*entries, _END]
        d.index = 0
        d.faults = faults_in(entries)
        d.users_words = None
        end = len(entries)
        timers = self.state.timers
        while (start := d.index) < end:
            entry: Any = recorded[start]
            if type(entry) is EngineStarted:
                self.follow_versions(entry)
            if self.versions.is_earlier:
                d.index = d.end_of_decision(start)
                self.versions.count_earlier(recorded[start : d.index])
                self.fold(recorded[start : d.index])
                continue
            self.decisions += 1
            error = None
            try:
                if type(entry) in COMMAND_INPUTS and entry.cause is None:
                    if timers.heap and entry.time != self._last_time:
                        self._check_no_deadline_passed(entry)
                    decide(d, command_of(entry), entry.actor, entry.time)
                else:
                    self._decide_report(d, entry)
            except Unavailable:  # What this machine lacks is no fault of the log's.
                raise
            except Exception as caught:  # On a forged state, the rules can fail in any way.
                error = caught.error if isinstance(caught, RulesFailed) else caught
            self._last_time = entry.time
            if error is not None or d.index == start or recorded[d.index].cause is not None:
                self._go_on_from_the_record(d, start, error)

    def _decide_report(self, d: Decision, entry: Any) -> None:
        if entry.cause is not None or type(entry) not in REPORT_INPUTS:
            raise _Implausible("not_an_input", "it begins a decision, but it is no input")
        if isinstance(entry, TimerFired):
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
        end = d.end_of_decision(start)
        rest = d.recorded[d.index : end]
        self.found(_difference(self.state.position + 1, d.recorded[start], d.index - start, rest[:1], error))
        self.fold(rest)
        d.index = end
        d.source = None
        d.drop_consequences()


class _Implausible(Exception):
    """An input that the engine would not have given to the rules. Its arguments are a kind of difference and a text."""


def _difference(at: int, input: Entry, agreed: int, recorded: list[Entry], error: Exception | None) -> Difference:
    """Says how a decision differed. The first entry in dispute is at position `at`, after `agreed` that are not."""
    kind: DifferenceKind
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
    """Feeds a whole log to the replayer, checking its chain on the way.

    `scratch` is the replayer's own empty index, so that a recalled job is checked against the log alone."""
    chain = Chain()
    state = replayer.state
    fault = None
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
        fault = fault_from(error, chain)
    return Replay(
        ok=fault is None and not replayer.differing,
        position=state.position,
        decisions=replayer.decisions,
        differing=replayer.differing,
        differences=replayer.differences,
        fault=fault,
        notes=replayer.versions.notes() + replayer.notes,
        earlier=list(replayer.versions.earlier.values()),
    )


def _decoded(commit: Commit) -> list[Entry]:
    try:
        entries = decode(commit.data)
    except (CorruptLog, RecursionError) as error:
        raise Broken(commit.first, commit.last, f"in {label(commit)}, {error}") from None
    if len(entries) != commit.last - commit.first + 1:
        raise Broken(commit.first, commit.last, f"{label(commit)} holds {len(entries)} entries")
    return entries
