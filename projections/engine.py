"""The engine's own state: its lifecycle, timers, unfinished cascades and notifications."""

from latchlog.engine.model import entries as e
from latchlog.engine.model.records import Job, Origin
from latchlog.engine.model.statuses import FINISHED
from latchlog.projections.events import forget_if_finished
from latchlog.projections.folds import fold
from latchlog.projections.requests import remember_command
from latchlog.projections.state import State
from latchlog.projections.waiters import count_step, retire


@fold(e.LogCopied, e.CommandRefused, e.MessagePosted, e.ScheduleDeclined, e.TroubleReported)
def _no_change(state: State, entry: e.BaseEntry) -> None:
    pass


@fold(e.AccessChanged)
def _access_changed(state: State, entry: e.AccessChanged) -> None:
    state.tokens = {id: each for id, each in state.tokens.items() if each.token != entry.token}
    if entry.action == "created":
        state.tokens[f"{state.incarnation}-{entry.position}"] = entry


@fold(e.EventsErased)
def _erased(state: State, entry: e.EventsErased) -> None:
    state.erased_keys |= dict.fromkeys(entry.key_ids)


@fold(e.ClockJumped)
def _clock_jumped(state: State, entry: e.ClockJumped) -> None:
    if entry.seconds < 0:
        state.clock_set_back_at.append(entry.position)


@fold(e.EngineStarted)
def _started(state: State, entry: e.EngineStarted) -> None:
    state.incarnation = entry.incarnation
    state.machine = entry.machine
    state.ready = False
    state.node = entry.node
    state.epoch = entry.position
    for agent in state.agents.values():
        agent.awaited = agent.connected


@fold(e.EngineRecovered)
def _recovered(state: State, entry: e.EngineRecovered) -> None:
    state.ready = True


@fold(e.EngineStopping, e.EngineStopped)
def _stopped(state: State, entry: e.EngineStopping | e.EngineStopped) -> None:
    state.ready = False


@fold(e.EnginePaused, e.EngineResumed)
def _paused(state: State, entry: e.EnginePaused | e.EngineResumed) -> None:
    state.paused = isinstance(entry, e.EnginePaused)


@fold(e.LogRestored)
def _restored(state: State, entry: e.LogRestored) -> None:
    state.ended_incarnations[entry.position] = state.incarnation
    # Any of them may have been revoked in the history that was lost.
    state.tokens.clear()
    state.incarnation = entry.incarnation
    state.paused = True
    state.ready = False


@fold(e.CommandAccepted)
def _accepted(state: State, entry: e.CommandAccepted) -> None:
    if entry.command.request_id is not None:
        remember_command(state, entry, entry.command.request_id)


@fold(e.TimerSet)
def _timer_set(state: State, entry: e.TimerSet) -> None:
    state.timers.set(entry.kind, entry.subject, entry.due)
    if entry.kind == "queue_starvation":
        state.queues[entry.subject].watched_since = entry.position


@fold(e.TimerFired)
def _timer_fired(state: State, entry: e.TimerFired) -> None:
    state.timers.cancel(entry.kind, entry.subject)
    if entry.kind == "expiry" and not state.expiry_suspended:
        forget_if_finished(state, state.occurrences[int(entry.subject)])
    elif entry.kind == "due":
        waiter = state.record(int(entry.subject))
        waiter.positions.append(entry.position)
        waiter.due = None
        # Waiting for a requested time starts the count of automatic steps again. Waiting for a retry doesn't.
        if not (isinstance(waiter, Job) and waiter.retries):
            waiter.origin = Origin(entry.position, requesters=waiter.origin.requesters)


@fold(e.CascadeDeferred)
def _deferred(state: State, entry: e.CascadeDeferred) -> None:
    state.backlog.extendleft(reversed(entry.ahead))
    state.backlog.extend(entry.steps)
    state.deferred_runs.update(entry.runs)
    state.deferred_queues.update(entry.queues)


@fold(e.CascadeContinued)
def _continued(state: State, entry: e.CascadeContinued) -> None:
    for _ in range(entry.steps):
        state.backlog.popleft()
    if not state.backlog:
        state.deferred_runs = {}
        state.deferred_queues = {}


@fold(e.InputSetAside)
def _set_aside(state: State, entry: e.InputSetAside) -> None:
    if isinstance(entry.report, e.TimerFired):
        state.timers.cancel(entry.report.kind, entry.report.subject)


@fold(e.StepSetAside)
def _step_set_aside(state: State, entry: e.StepSetAside) -> None:
    """A command that was to reopen a run is given up: the jobs that it recalled leave again, and it may be retried."""
    step = entry.step
    if step.step != "reopen" or step.command is None:
        return
    for job in list(state.jobs.values()):
        if job.status in FINISHED and job.run not in state.runs:
            retire(state, job)
    state.requests.get(step.actor or "", {}).pop(step.command.request_id or "", None)


@fold(e.TriggerFired)
def _trigger_fired(state: State, entry: e.TriggerFired) -> None:
    count_step(state, entry.origin)
    if entry.waiter is not None:
        waiter = state.record(entry.waiter)
        waiter.positions.append(entry.position)
        if entry.superseded:
            return
        if entry.kind == "raise":
            waiter.raised += (entry.number,)
        elif isinstance(waiter, Job) and entry.number not in waiter.triggered:
            waiter.triggered += (entry.number,)


@fold(e.NotificationRequested)
def _notification_requested(state: State, entry: e.NotificationRequested) -> None:
    state.notifications[entry.position] = entry
    state.effects.append(entry)


@fold(e.NotificationEnded)
def _notification_ended(state: State, entry: e.NotificationEnded) -> None:
    del state.notifications[entry.id]
