"""The engine's own state: its lifecycle, timers, unfinished cascades, alerts and notifications."""

from latchlog.engine.model.entries import (
    AccessChanged,
    AlertClosed,
    AlertRaised,
    BaseEntry,
    CascadeContinued,
    CascadeDeferred,
    ClockJumped,
    CommandAccepted,
    CommandRefused,
    EnginePaused,
    EngineRecovered,
    EngineResumed,
    EngineStarted,
    EngineStopped,
    EngineStopping,
    LogRestored,
    MessagePosted,
    NotificationEnded,
    NotificationRequested,
    ScheduleDeclined,
    TimerFired,
    TimerSet,
    TriggerFired,
    TroubleReported,
)
from latchlog.engine.model.records import Job, Origin
from latchlog.projections.events import arm_expiries, forget_if_spent
from latchlog.projections.folds import fold
from latchlog.projections.requests import remember
from latchlog.projections.state import State
from latchlog.projections.waiters import count_step, discard

# While an alert of this kind is open, no event expires.
CLOCK_LEAP = "clock_leap"


@fold(CommandRefused, MessagePosted, ScheduleDeclined, TroubleReported)
def _for_the_record(state: State, entry: BaseEntry) -> None:
    pass


@fold(AccessChanged)
def _access_changed(state: State, entry: AccessChanged) -> None:
    state.tokens = {id: each for id, each in state.tokens.items() if each.token != entry.token}
    if entry.action == "created":
        state.tokens[f"{state.incarnation}-{entry.position}"] = entry


@fold(ClockJumped)
def _clock_jumped(state: State, entry: ClockJumped) -> None:
    if entry.seconds < 0:
        state.clock_set_back_at.append(entry.position)


@fold(EngineStarted)
def _started(state: State, entry: EngineStarted) -> None:
    state.incarnation, state.machine, state.ready = entry.incarnation, entry.machine, False
    state.node, state.epoch = entry.node, entry.position
    for agent in state.agents.values():
        agent.awaited = agent.connected


@fold(EngineRecovered)
def _recovered(state: State, entry: EngineRecovered) -> None:
    state.ready = True


@fold(EngineStopping, EngineStopped)
def _stopped(state: State, entry: EngineStopping | EngineStopped) -> None:
    state.ready = False


@fold(EnginePaused, EngineResumed)
def _paused(state: State, entry: EnginePaused | EngineResumed) -> None:
    state.paused = isinstance(entry, EnginePaused)


@fold(LogRestored)
def _restored(state: State, entry: LogRestored) -> None:
    state.ended_incarnations[entry.position] = state.incarnation
    # Any of them may have been revoked in the history that was lost.
    state.tokens.clear()
    state.incarnation, state.paused, state.ready = entry.incarnation, True, False


@fold(CommandAccepted)
def _accepted(state: State, entry: CommandAccepted) -> None:
    if entry.command.request_id is not None:
        remember(state, entry, entry.command.request_id)


@fold(TimerSet)
def _timer_set(state: State, entry: TimerSet) -> None:
    state.timers.set(entry.kind, entry.subject, entry.due)


@fold(TimerFired)
def _timer_fired(state: State, entry: TimerFired) -> None:
    state.timers.cancel(entry.kind, entry.subject)
    if entry.kind == "expiry" and not state.expiry_suspended:
        forget_if_spent(state, state.occurrences[int(entry.subject)])
    elif entry.kind == "due":
        waiter = state.record(int(entry.subject))
        waiter.positions.append(entry.position)
        waiter.due = None
        # Waiting for a requested time starts the count of automatic steps again. Waiting for a retry doesn't.
        if not (isinstance(waiter, Job) and waiter.retries):
            waiter.origin = Origin(entry.position)


@fold(CascadeDeferred)
def _deferred(state: State, entry: CascadeDeferred) -> None:
    state.backlog.extend(entry.steps)


@fold(CascadeContinued)
def _continued(state: State, entry: CascadeContinued) -> None:
    for _ in range(entry.steps):
        state.backlog.popleft()


@fold(TriggerFired)
def _trigger_fired(state: State, entry: TriggerFired) -> None:
    count_step(state, entry.origin)
    if entry.waiter is not None:
        waiter = state.record(entry.waiter)
        waiter.positions.append(entry.position)
        if entry.kind == "raise":
            waiter.raised += (entry.number,)
        elif isinstance(waiter, Job) and entry.number not in waiter.triggered:
            waiter.triggered += (entry.number,)


@fold(AlertRaised)
def _alert_raised(state: State, entry: AlertRaised) -> None:
    state.alerts[entry.position] = entry
    state.alerted.setdefault(entry.subject, {})[entry.kind] = entry.position
    if entry.kind == CLOCK_LEAP:
        state.expiry_suspended = True


@fold(AlertClosed)
def _alert_closed(state: State, entry: AlertClosed) -> None:
    alert = state.alerts.pop(entry.id)
    discard(state.alerted, alert.subject, alert.kind)
    if alert.kind == CLOCK_LEAP:
        state.expiry_suspended = False
        arm_expiries(state)


@fold(NotificationRequested)
def _notification_requested(state: State, entry: NotificationRequested) -> None:
    state.notifications[entry.position] = entry
    state.effects.append(entry)


@fold(NotificationEnded)
def _notification_ended(state: State, entry: NotificationEnded) -> None:
    del state.notifications[entry.id]
