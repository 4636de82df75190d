"""The indexes by which a schedule's jobs and runs take turns, so that no turn walks the whole line."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from datetime import date

from latchlog.engine.model.owners import workflow_owner
from latchlog.engine.model.records import Job, Run
from latchlog.projections.ordered_ids import OrderedIds
from latchlog.projections.state import StartedRun, State
from latchlog.projections.waiters import discard


def line_of(state: State, owner: str, schedule: str) -> OrderedIds:
    """The schedule's Queued jobs or runs, oldest first."""
    return state.queued_by_schedules.get(owner, {}).get(schedule) or OrderedIds()


def join_line(state: State, waiter: Job | Run) -> None:
    lines = state.queued_by_schedules.setdefault(waiter.owner, {})
    lines.setdefault(waiter.schedule or "", OrderedIds()).add(waiter.id)


def leave_line(state: State, waiter: Job | Run) -> None:
    schedule = waiter.schedule or ""
    line = state.queued_by_schedules[waiter.owner][schedule]
    line.remove(waiter.id)
    if not line:
        discard(state.queued_by_schedules, waiter.owner, schedule)


def runs_from(state: State, owner: str, day: date = date.min) -> Iterator[Run]:
    """The workflow's open runs for that business date and later ones, by date and then age."""
    dates = state.run_dates.get(owner, [])
    return (state.runs[dates[index][1]] for index in range(bisect_left(dates, (day, 0)), len(dates)))


def note_opened(state: State, run: Run) -> None:
    insort(state.run_dates.setdefault(run.owner, []), (run.date, run.id))


def note_started(state: State, run: Run) -> None:
    state.started_runs.setdefault(run.owner, {})[run.id] = StartedRun(run.id, run.definition, run.date, run.schedule)


def note_closed(state: State, run: Run) -> None:
    dates = state.run_dates[run.owner]
    del dates[bisect_left(dates, (run.date, run.id))]
    if not dates:
        del state.run_dates[run.owner]
    if run.id not in state.working:
        forget_started(state, run.definition, run.id)


def forget_started(state: State, workflow: str, run: int) -> None:
    owner = workflow_owner(workflow)
    if run in state.started_runs.get(owner, ()):
        discard(state.started_runs, owner, run)
