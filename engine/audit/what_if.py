"""Which recorded decisions other definitions would have made differently.

Each input is decided on a draft: a throwaway copy of the recorded state, with the other definitions in force. What
the rules write there is compared with what was recorded, by meaning, since one entry more shifts every later id. The
draft is then forgotten and the recorded decision is folded, so differences never compound.

The recorded state grew under the recorded definitions, so the draft fits it to the others as it is read. Events,
queues and schedules take their other definitions. So does a job or run, but for the parts that it has entered, and
one that is read from the history. A job that the recorded decision updates is left for the rules to update.

As in exact replay, wording is not compared, and decisions of earlier rules are folded and counted apart: under the
present rules they could differ for reasons that have nothing to do with the definitions.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, cast

from msgspec.structs import replace

from latchlog.engine.audit.diff import unmatched
from latchlog.engine.audit.drafts import Copier, Draft, DraftHistory
from latchlog.engine.audit.replay import COMMAND_INPUTS, REPORT_INPUTS, Replayer
from latchlog.engine.audit.results import Difference, DifferenceKind
from latchlog.engine.audit.versions import MOST_NOTES
from latchlog.engine.model.definitions import (
    DEFAULT_QUEUE,
    SCHEDULE_TIMING,
    Definitions,
    JobDefinition,
    QueueDefinition,
    Wait,
)
from latchlog.engine.model.entries import (
    DefinitionsApplied,
    DefinitionsConfirmed,
    EngineStarted,
    Entry,
    JobRedefined,
    JobStatusChanged,
    JobSubmitted,
    RunReopened,
    TimerFired,
)
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.moments import Moment, zoned
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import ACTIVE, DEPENDENCY_WAIT, HELD, QUEUED, SCHEDULED
from latchlog.engine.rules.decide import decide, decide_report
from latchlog.engine.rules.decision import Decision, FinishedJobs
from latchlog.engine.rules.definitions.putting_back import put_back, settings_put_back
from latchlog.engine.rules.set_aside import RulesFailed, faults_in
from latchlog.projections.calendars import outliving, with_changes
from latchlog.projections.date_order import is_ordered, track, with_guarded
from latchlog.projections.definitions import automatic_waits
from latchlog.projections.file_dates import consumers_of
from latchlog.projections.projects import with_project
from latchlog.projections.requests import command_of
from latchlog.projections.restarts import present_definition
from latchlog.projections.state import (
    EventStatus,
    Occurrence,
    OpenDates,
    QueueStatus,
    RemovedSetting,
    ScheduleStatus,
    State,
)

# What decides when inputs come. A what-if has only the inputs that came.
_TIMING = {
    "jobs": (
        "late_to_start_after",
        "latest_start_after",
        "planned_end",
        "planned_end_at",
        "late_to_finish_after",
        "max_run_time",
        "timeout",
        "due",
    ),
    "workflows": ("due",),
    "events": ("expire_after", "expected"),
    "schedules": SCHEDULE_TIMING,
}


class WhatIf(Replayer):
    """Finds the decisions from `since` on that a project's `definitions` would have made differently.

    The other projects' definitions are those that were in force at each decision."""

    def __init__(
        self,
        finished: FinishedJobs,
        most_shown: int,
        definitions: Definitions,
        since: Moment = 0,
        project: str = DEFAULT_PROJECT,
    ) -> None:
        super().__init__(finished, most_shown)
        self._own = definitions
        self._project = project
        self._since = zoned(since)
        self._definitions_position = 0
        self._in_order = {name for name, job in definitions.jobs.items() if job.in_order}
        self._open_dates: OpenDates = {}
        self._drops_auto_submits = False
        # What commands had set on definitions that the log has removed, and the other definitions keep.
        self._kept_settings: dict[str, RemovedSetting] = {}
        self._updated_jobs: set[int] = set()
        self._suppose(definitions)

    def _suppose(self, definitions: Definitions) -> None:
        self._definitions = definitions
        # One project may wait for an event that another had yet to define.
        waits_by_event = automatic_waits(definitions).items()
        self._automatic = {event: waits for event, waits in waits_by_event if event in definitions.events}
        events = {name: EventStatus(spec) for name, spec in definitions.events.items()}
        for name, waits in self._automatic.items():
            events[name].automatic = waits
        for name, consumers in consumers_of(definitions).items():
            events[name].consumers = consumers
        self._new: dict[str, Mapping[str, Any]] = {
            "events": events,
            "queues": {
                name: QueueStatus(spec)
                for name, spec in ({DEFAULT_QUEUE: QueueDefinition()} | definitions.queues).items()
            },
            "schedules": {name: ScheduleStatus() for name in definitions.schedules},
        }

    def feed(self, entries: Sequence[Entry]) -> None:
        starts = [index for index, entry in enumerate(entries) if entry.cause is None or not index]
        for start, end in pairwise([*starts, len(entries)]):
            recorded = entries[start:end]
            input = recorded[0]
            if isinstance(input, EngineStarted):
                self.follow_versions(input)
            is_due = input.position >= self._since if isinstance(self._since, int) else input.time >= self._since
            if is_due and self.versions.is_earlier:
                self.versions.count_earlier(recorded)
            elif is_due and not isinstance(input, DefinitionsApplied | DefinitionsConfirmed):
                self.decisions += 1
                if self._definitions_position != self.state.definitions_position:
                    self._follow_definitions()
                self._compare(recorded)
            if self._in_order:
                for entry in recorded:
                    self.fold([entry])
                    self._track_dates(entry)
            else:
                self.fold(recorded)

    def _track_dates(self, entry: Entry) -> None:
        """Keeps the open dates of the jobs that only the other definitions may have `in_order`."""
        state = self.state
        jobs = []
        if isinstance(entry, JobSubmitted):
            jobs = [state.jobs[entry.position]]
        elif isinstance(entry, JobStatusChanged):
            jobs = with_guarded(state, cast(Job, state.record(entry.job)))
        elif isinstance(entry, RunReopened):
            jobs = [job for id in state.runs[entry.run].jobs if (job := state.jobs[id]).handlers]
        for job in jobs:
            if job.definition in self._in_order or is_ordered(state, job):
                track(self._open_dates, state, job)

    def _compare(self, recorded: Sequence[Entry]) -> None:
        input: Any = recorded[0]
        self._updated_jobs = {entry.job for entry in recorded if isinstance(entry, JobRedefined)}
        copier = Copier(self._adapt)
        d = Decision(self._draft(copier), DraftHistory(self.finished, copier))
        self._keep_settings(d, input)
        d.faults = faults_in(recorded)
        kind: DifferenceKind = "differs"
        text = "it would have been decided differently"
        try:
            if type(input) in COMMAND_INPUTS:
                decide(d, command_of(input), input.actor, input.time)
            elif type(input) not in REPORT_INPUTS:
                kind, text = "not_an_input", "it begins a decision, but it is no input"
            elif not self._is_of_a_dropped_schedule(input):
                decide_report(d, input, input.time)
        except Refused as refusal:
            kind, text = "refused", f"it would have been refused: {refusal}"
        except Exception as error:  # The recorded state can hold what these definitions could never have led to.
            cause = error.error if isinstance(error, RulesFailed) else error
            kind, text = "undecidable", f"it rests on something that these definitions lack ({cause!r})"
            self.found(Difference(input.position, input.time, kind, text, input))
            return
        if d.entries == recorded:
            return
        if kind == "differs" and not d.entries:
            kind, text = "ignored", "it would not have happened"
        only_recorded, only_decided = unmatched(recorded, cast(list[Entry], d.entries))
        if only_recorded or only_decided:
            self.found(Difference(input.position, input.time, kind, text, input, only_recorded, only_decided))

    def _keep_settings(self, d: Decision, input: Entry) -> None:
        """Gives the draft the holds and the like that the other definitions would not have lost to a removal."""
        d.now = input.time
        put_back(d, self._kept_settings)
        d.entries.clear()
        d.state.position = self.state.position

    def _is_of_a_dropped_schedule(self, input: Entry) -> bool:
        is_schedule = isinstance(input, TimerFired) and input.kind == "schedule"
        return is_schedule and cast(TimerFired, input).subject not in self._definitions.schedules

    def _draft(self, copier: Copier) -> State:
        state = self.state
        draft: Any = Draft(state, copier)
        draft.calendar_changes = changes = outliving(state, self._definitions)
        draft.definitions = with_changes(self._definitions, changes)
        draft.position = state.position
        draft.retired = copier.overlay(state.retired)
        draft.effects = []
        if self._in_order:
            draft.open_dates = copier(self._open_dates)
        for section, new in self._new.items():
            setattr(draft, section, copier.overlay(_Redefined(getattr(state, section), new, section == "queues")))
        if self._drops_auto_submits and state.auto_submits:
            draft.auto_submits = copier(
                {
                    owner: kept
                    for owner, by_event in state.auto_submits.items()
                    if (kept := {event: line for event, line in by_event.items() if self._submits(event, owner)})
                }
            )
        return cast(State, draft)

    def _submits(self, event: str, owner: str) -> bool:
        return owner in self._automatic.get(event, ())

    def _adapt(self, twin: object) -> None:
        definitions = self._definitions
        if isinstance(twin, Occurrence):
            twin.owed = tuple(owner for owner in twin.owed if self._submits(twin.event, owner))
        elif isinstance(twin, Job) and twin.definition in definitions.jobs and twin.id not in self._updated_jobs:
            fitted = _fitted(twin, present_definition(definitions, twin))
            if twin.gate is QUEUED and twin.id in self.state.queues[twin.spec.queue].in_line:
                fitted = replace(fitted, uses=twin.spec.uses, priority=twin.spec.priority)
            twin.spec = fitted
        elif isinstance(twin, Run) and twin.definition in definitions.workflows:
            spec = definitions.workflows[twin.definition]
            twin.spec = spec if _can_wait_for(twin, spec.wait) else replace(spec, wait=twin.spec.wait)

    def _follow_definitions(self) -> None:
        """Works out how the other definitions differ from those that the log has now put in force."""
        self._definitions_position = self.state.definitions_position
        self._suppose(with_project(self.state, self._project, self._own))
        # A property's value stays in force by itself.
        settings = settings_put_back(self.state, self._definitions).items()
        self._kept_settings = {place: setting for place, setting in settings if setting.value is None}
        recorded_waits = automatic_waits(self.state.definitions).items()
        self._drops_auto_submits = not all(
            self._submits(event, owner) for event, owners in recorded_waits for owner in owners
        )
        for section, fields in _TIMING.items():
            recorded = getattr(self.state.definitions, section)
            for name, spec in getattr(self._definitions, section).items():
                changed = [each for each in fields if _setting(spec, each) != _setting(recorded.get(name), each)]
                note = (
                    f"{section}.{name} changes {', '.join(changed)}. A what-if keeps timers at their recorded times; "
                    "`latchlog simulate` shows new ones."
                )
                if changed:
                    self._note(note)
        for section in "jobs", "workflows":
            recorded = getattr(self.state.definitions, section)
            for name, spec in getattr(self._definitions, section).items():
                if name in recorded and _indexed(spec.wait) != _indexed(recorded[name].wait):
                    self._note(f"{section}.{name} changes wait. Those that were already waiting keep the recorded one.")

    def _note(self, note: str) -> None:
        if note not in self.notes and len(self.notes) < MOST_NOTES:
            self.notes.append(note)


def _setting(definition: object, field: str) -> object:
    """The field's value, or None if that or the whole definition is left out."""
    value = getattr(definition, field, None)
    return None if value == () else value


def _fitted(job: Job, spec: JobDefinition) -> JobDefinition:
    """The other definition, but for the parts that the job's recorded progress already rests on."""
    if not _can_wait_for(job, spec.wait):
        spec = replace(spec, wait=job.spec.wait)
    if job.gate is QUEUED or job.status in ACTIVE:
        spec = replace(spec, queue=job.spec.queue)
    begun = len(job.phases)
    if begun and _outline(spec, begun) != _outline(job.spec, begun):
        spec = replace(spec, phases=job.spec.phases)
    return spec


def _can_wait_for(waiter: Job | Run, waits: Sequence[Wait]) -> bool:
    same = _indexed(waits) == _indexed(waiter.spec.wait)
    return same or (waiter.gate in (SCHEDULED, HELD, DEPENDENCY_WAIT) and not waiter.taken)


def _indexed(waits: Sequence[Wait]) -> list[object]:
    """The parts of waits that the recorded indexes rest on."""
    return [(wait.event, wait.clears, wait.key, wait.group) for wait in waits]


def _outline(spec: JobDefinition, phases: int) -> list[tuple[str, set[str]]]:
    return [(phase.name, set(phase.tasks)) for phase in spec.phases[:phases]]


class _Redefined(Mapping[str, Any]):
    """The recorded status of each thing that the other definitions have, under its other definition.

    With `keeps_dropped`, one that they lack stays too, for the jobs that are in it."""

    def __init__(self, recorded: Mapping[str, Any], new: Mapping[str, Any], keeps_dropped: bool) -> None:
        self._recorded = recorded
        self._new = new
        self._keeps_dropped = keeps_dropped

    def __contains__(self, name: object) -> bool:
        return name in self._new or (self._keeps_dropped and name in self._recorded)

    def __getitem__(self, name: str) -> Any:
        recorded = self._recorded.get(name)
        if recorded is not None and self._keeps_dropped and name not in self._new:
            return recorded
        new = self._new[name]
        if recorded is None or isinstance(new, ScheduleStatus):
            return recorded or new
        if isinstance(new, QueueStatus):
            return replace(recorded, spec=new.spec)
        return replace(recorded, spec=new.spec, automatic=new.automatic, consumers=new.consumers)

    def __iter__(self) -> Iterator[str]:
        # In the recorded order, which is the order in which queues and schedules get their turn.
        return (name for name in {**self._recorded, **self._new} if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
