"""What keeps a job or run from going on.

A blocker is a fact about the present state. Each gate has one function that yields its blockers, and writes nothing.
The rules stop a job at the first that it yields. `why` and `forecast` read the same functions, and put the blockers
into words in `engine/explain/blockers.py`.

Nothing polls: the rule that ends a blocker queues an `Advance` step for the job, or dispatches its queue.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import ClassVar

from msgspec import Struct

from latchlog.engine.model.definitions import Outcome, Wait
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import (
    DEPENDENCY_WAIT,
    EVENT_WAIT,
    FINISHED,
    HELD,
    MISSED_LATEST_START,
    QUEUED,
    SCHEDULED,
    TROUBLED,
    Status,
)
from latchlog.engine.rules.dependencies import has_passed_dependency_gate, is_met
from latchlog.engine.rules.tasks import live_tasks
from latchlog.engine.rules.time.windows import is_open
from latchlog.projections.outcomes import is_handled, is_not_needed
from latchlog.projections.state import State
from latchlog.projections.waiters import lacking


class Blocker(Struct):
    # The status of a job that it stops. None for what a job or run waits for after its gates.
    gate: ClassVar[Status | None] = None
    # Someone chose this delay, so events that pile up behind it raise no alert.
    deliberate: ClassVar[bool] = False


class NotDue(Blocker):
    gate = SCHEDULED
    waiter: Job | Run
    due: datetime


class OnHold(Blocker):
    gate = HELD
    waiter: Job | Run


class RunNotStarted(Blocker):
    gate = DEPENDENCY_WAIT
    run: Run


class UnmetPredecessor(Blocker):
    gate = DEPENDENCY_WAIT
    predecessor: Job
    outcome: Outcome


class MissingEvent(Blocker):
    gate = EVENT_WAIT
    waiter: Job | Run
    wait: Wait


class QueueOnHold(Blocker):
    gate = QUEUED
    deliberate = True
    queue: str


class WindowClosed(Blocker):
    gate = QUEUED
    deliberate = True
    queue: str
    window: str


class NoSlot(Blocker):
    gate = QUEUED
    job: Job


class Paused(Blocker):
    gate = QUEUED


class EngineNotReady(Blocker):
    gate = QUEUED


class MissedLatestStart(Blocker): ...


class UnfinishedChild(Blocker):
    child: Job


class NoAgent(Blocker):
    target: str


class SilentAgent(Blocker):
    agent: str


class LiveTask(Blocker):
    name: str
    started: bool
    agent: str | None


class UnfinishedMember(Blocker):
    """A job of an open run that has yet to end, or whose failure is not handled."""

    job: Job


def all_blockers(state: State, waiter: Job | Run, now: datetime) -> Iterator[Blocker]:
    """Everything that it waits for, or would at a later gate, in the order of the gates."""
    if isinstance(waiter, Run):
        if waiter.status == "Open":
            yield from run_before_event_gate(state, waiter)
            yield from _unfinished_members(state, waiter) if waiter.gate is None else _at_event_gate(waiter)
    elif waiter.gate is not None:
        yield from before_event_gate(state, waiter)
        yield from _at_event_gate(waiter)
        yield from at_queue_gate(state, waiter, now)
    elif waiter.status is MISSED_LATEST_START:
        yield MissedLatestStart()
    elif waiter.status not in FINISHED:
        yield from _while_active(state, waiter)


def current_blockers(state: State, waiter: Job | Run, now: datetime) -> list[Blocker]:
    """The blockers at the gate where it stands."""
    return [blocker for blocker in all_blockers(state, waiter, now) if blocker.gate is waiter.gate]


def before_event_gate(state: State, job: Job) -> Iterator[Blocker]:
    """The blockers at a job's first three gates: requested time, hold and dependencies."""
    if job.due is not None:
        yield NotDue(job, job.due)
    if job.held:
        yield OnHold(job)
    run = None if job.run is None else state.runs.get(job.run)
    if run is not None and run.held:
        yield OnHold(run)
    if run is not None and not has_passed_dependency_gate(job):
        if run.gate is not None:
            yield RunNotStarted(run)
        for dependency in job.after:
            predecessor = state.jobs[dependency.job]
            if not is_met(predecessor, dependency.outcome) and not is_not_needed(predecessor):
                yield UnmetPredecessor(predecessor, dependency.outcome)


def run_before_event_gate(state: State, run: Run) -> Iterator[Blocker]:
    """The blockers at a run's first gates: requested time and hold."""
    if run.due is not None:
        yield NotDue(run, run.due)
    if run.held:
        yield OnHold(run)


def at_queue_gate(state: State, job: Job, now: datetime) -> Iterator[Blocker]:
    """The blockers at a job's last gate. The rules ask only about the first job in a queue."""
    name = job.spec.queue
    queue = state.queues[name]
    if queue.held:
        yield QueueOnHold(name)
    if (window := queue.spec.window) is not None and not is_open(state.definitions, window, now):
        yield WindowClosed(name, window)
    if queue.active >= queue.spec.limit:
        yield NoSlot(job)
    if state.paused:
        yield Paused()
    if not state.ready:
        yield EngineNotReady()


def _at_event_gate(waiter: Job | Run) -> Iterator[Blocker]:
    return (MissingEvent(waiter, wait) for wait in lacking(waiter))


def _while_active(state: State, job: Job) -> Iterator[Blocker]:
    if (child := state.jobs.get(job.child or 0)) is not None:
        yield UnfinishedChild(child)
    if job.id in state.queues[job.spec.queue].returning:
        yield NoSlot(job)
    if job.spec.agent is not None and job.id in state.unassigned.get(job.spec.agent, ()):
        yield NoAgent(job.spec.agent)
    elif job.agent is not None and not state.agents[job.agent].connected:
        yield SilentAgent(job.agent)
    else:
        for _, name, task in live_tasks(job):
            yield LiveTask(name, started=task.started_at is not None, agent=job.agent)


def _unfinished_members(state: State, run: Run) -> Iterator[Blocker]:
    for id in run.jobs:
        job = state.jobs[id]
        if job.status not in FINISHED or (job.status in TROUBLED and not is_handled(job)):
            yield UnfinishedMember(job)
