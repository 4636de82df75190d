"""What tokens and expressions can see."""

from datetime import datetime
from fnmatch import fnmatchcase

from msgspec import Struct

from latchlog.engine.model.records import Day, Job, Run, TakenEvent
from latchlog.engine.rules.decision import FinishedJobs
from latchlog.projections.state import State


class Scope(Struct, frozen=True, gc=False):
    """What tokens and expressions can see.

    `parameters` are the job's, or its defaults before it exists. `date` is the business date.
    `owner` and `calendar` are those of a job or run that doesn't exist yet.
    `globs` is the `scope` of the definition, where there is no job or run to give it.
    Results can be read only with `finished`, since a closed run's jobs are there.
    """

    state: State
    now: datetime
    date: Day
    parameters: dict[str, str] = {}
    job: Job | None = None
    run: Run | None = None
    event: TakenEvent | None = None
    owner: str | None = None
    calendar: str | None = None
    finished: FinishedJobs | None = None
    globs: tuple[str, ...] = ()

    def may_read(self, property: str) -> bool:
        waiter = self.job or self.run
        return is_within(self.globs if waiter is None else waiter.spec.scope, property)


def is_within(globs: tuple[str, ...], name: str) -> bool:
    """Whether a definition's `scope` covers the name. No globs cover every name."""
    return not globs or any(fnmatchcase(name, glob) for glob in globs)


def events_of(state: State, waiter: Job | Run) -> tuple[TakenEvent, ...]:
    """What it took, first taken first, and then what its run took."""
    if not isinstance(waiter, Job) or waiter.run is None:
        return tuple(waiter.taken.values())
    run = state.runs.get(waiter.run)
    return (*waiter.taken.values(), *(run.taken.values() if run else waiter.run_events))


def scope_of(
    state: State,
    now: datetime,
    waiter: Job | Run,
    event: TakenEvent | None = None,
    *,
    finished: FinishedJobs | None = None,
) -> Scope:
    if event is None and (events := events_of(state, waiter)):
        event = events[0]
    if isinstance(waiter, Run):
        return Scope(state, now, waiter.date, run=waiter, event=event, finished=finished)
    run = state.runs.get(waiter.run or 0)
    return Scope(state, now, waiter.date, waiter.parameters, waiter, run, event, None, None, finished)
