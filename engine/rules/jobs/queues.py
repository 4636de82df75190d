"""Starting jobs from queues."""

from datetime import datetime

from latchlog.engine.model.commands import HoldQueue, ReleaseQueue
from latchlog.engine.model.entries import JobSlotChanged, QueueHoldChanged, TimerSet
from latchlog.engine.model.errors import unknown
from latchlog.engine.model.owners import is_workflow
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.blocking.blockers import SemaphoreBlocker, WindowClosed, at_queue_gate
from latchlog.engine.rules.blocking.overlap import wake_next_runs
from latchlog.engine.rules.blocking.semaphores import block, wake_lines
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.waits import retry_auto_submits
from latchlog.engine.rules.jobs.gates import is_too_late, start
from latchlog.engine.rules.jobs.phases import proceed
from latchlog.engine.rules.lookup import end_of_hold
from latchlog.engine.rules.time.windows import is_open, next_change
from latchlog.projections.state import QueueStatus


def start_next(d: Decision, name: str) -> None:
    """Fills one slot. The queue comes round again after that job's consequences, which may queue a better one."""
    state = d.state
    queue = state.queues.get(name)
    if queue is None or not state.ready:
        return
    if queue.in_line and queue.spec.window is not None and not state.timers.is_set("queue_window", name):
        # Its jobs count in their lines only while the window is open, and that may just have changed.
        wake_at_opening(d, name, queue)
        wake_lines(d, state.semaphores)
    if queue.active >= queue.spec.limit:
        return
    if queue.returning:
        job = state.jobs[next(iter(queue.returning))]
        d.dispatch(name)
        d.emit(JobSlotChanged, job.id, "retaken")
        proceed(d, job)
    elif queue.ready:
        job = state.jobs[queue.ready[0][1]]
        blockers = [*at_queue_gate(state, job, d.now)]
        if not blockers:
            if queue.queued > 1:
                d.dispatch(name)
            if not is_too_late(d, job):
                start(d, job)
        elif isinstance(blockers[0], SemaphoreBlocker):
            d.dispatch(name)
            block(d, job, blockers[0])
        elif (
            isinstance(blockers[0], WindowClosed) and not state.paused and not state.timers.is_set("queue_window", name)
        ):
            wake_at_opening(d, name, queue)


def wake_at_opening(d: Decision, name: str, queue: QueueStatus) -> None:
    definitions = d.state.definitions
    window = queue.spec.window
    if window is not None and (change := next_change(definitions, window, d.now)) is not None:
        d.emit(TimerSet, "queue_window", name, due=change)
    elif window is not None and queue.queued and not is_open(definitions, window, d.now):
        text = f"jobs wait in the queue {name}, but its window {window} never opens again; start them or change it"
        alert(d, "window_closed", f"queue:{name}", text, about=f"queues.{name}")
        return
    resolve(d, f"queue:{name}", "window_closed")


def dispatch_all(d: Decision) -> None:
    """Looks at every queue afresh, as the definitions, the clock or the engine's state have changed."""
    for name, queue in d.state.queues.items():
        if d.state.timers.is_set("queue_window", name) or f"queue:{name}" in d.state.alerted:
            wake_at_opening(d, name, queue)
        if queue.queued or queue.returning:
            d.dispatch(name)
    wake_lines(d, d.state.semaphores)
    for owner in filter(is_workflow, d.state.queued_by_schedules):
        wake_next_runs(d, owner)


def reconsider_waiting(d: Decision) -> None:
    """Tries again all that a window or a calendar may have put off: auto-submits, and queued jobs."""
    for owner in d.state.auto_submits:
        retry_auto_submits(d, owner)
    dispatch_all(d)


def set_hold(d: Decision, command: HoldQueue | ReleaseQueue) -> None:
    if command.queue not in d.state.queues:
        raise unknown("queue", command.queue, d.state.queues)
    until = end_of_hold(d, command)
    d.accept(command)
    change_queue_hold(d, command.queue, held=isinstance(command, HoldQueue), until=until)


def change_queue_hold(d: Decision, name: str, *, held: bool, until: datetime | None = None) -> None:
    d.act(QueueHoldChanged, name, held, until)
    d.dispatch(name)
    wake_lines(d, d.state.semaphores)
