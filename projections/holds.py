"""Holds on jobs, runs, queues and schedules, which may end by themselves."""

from datetime import datetime

from latchlog.engine.model.records import Job, Run
from latchlog.projections.state import QueueStatus, ScheduleStatus, State


def time_hold(
    state: State, held: Job | Run | QueueStatus | ScheduleStatus, subject: str, until: datetime | None
) -> None:
    """Sets or cancels the timer that ends a hold. `subject` reads like `job:12` or `queue:default`."""
    held.held_until = until
    if until is None:
        state.timers.cancel("hold", subject)
    else:
        state.timers.set("hold", subject, until)
