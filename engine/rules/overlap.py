"""A schedule's time that comes while its last job or run is still at work.

Jobs take turns through the schedule's semaphore (`semaphores.py`). A run has no such share, because it holds back
the next only while it is at work: it stands at the gate Queued until `pass_turn` finds the others idle.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import date

from latchlog.engine.model.entries import ScheduleOverlapped
from latchlog.engine.model.owners import work_owner
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.alerts import resolve
from latchlog.engine.rules.blockers import is_at_work, most_at_once
from latchlog.engine.rules.counted_alerts import add_cause
from latchlog.engine.rules.decision import Decision
from latchlog.projections.semaphores import SCHEDULE
from latchlog.projections.state import State

OVERLAP = "overlap"


def absorbs_time(d: Decision, name: str, day: date) -> bool:
    """Whether the time that has just fired is skipped or merged, and so makes nothing. An overlap is alerted."""
    policy = d.state.definitions.schedules[name].overlap
    if policy == "allow":
        return False
    active = _active(d.state, name)
    queued = None
    if d.state.queued_by_schedules:
        queued = next((each for each in _queued(d.state, name) if each.date == day), None)
    if active is not None:
        kind = "job" if isinstance(active, Job) else "run"
        consequence = "are skipped" if policy == "skip" else "wait for it"
        text = (
            f"the {kind} {active.definition} ({active.id}) is still active, so the next times of {name} {consequence}"
        )
        add_cause(d, OVERLAP, f"schedules.{name}", f"{kind}:{active.id}", text)
    if active is not None and policy == "skip":
        d.emit(ScheduleOverlapped, name, outcome="skipped", waiter=active.id)
    elif queued is not None:
        d.emit(ScheduleOverlapped, name, outcome="merged", waiter=queued.id)
    else:
        return False
    return True


def end_alert_if_caught_up(d: Decision, name: str) -> None:
    state = d.state
    subject = f"schedules.{name}"
    if subject in state.alerted and not _queued(state, name) and _active(state, name) is None:
        resolve(d, subject, OVERLAP)


def note_if_idle(d: Decision, job: Job) -> None:
    """Has the job's run looked at once no step is left, if it may have stopped work and that matters to a schedule."""
    run = d.state.runs.get(job.run or 0)
    if run is None or run.gate is not None or run.id in d.state.working:
        return
    if run.schedule is not None or run.owner in d.state.queued_by_schedules:
        d.runs[run.id] = d.because


def pass_turn(d: Decision, run: Run) -> None:
    """Lets the workflow's next Queued runs look again, as this one may no longer be in their way."""
    if run.owner in d.state.queued_by_schedules:
        d.steps.extend(Advance(d.because, id) for id in _next_in_line(d.state, run.owner))
    if run.schedule is not None:
        end_alert_if_caught_up(d, run.schedule)


def _next_in_line(state: State, owner: str) -> Iterator[int]:
    """The oldest Queued runs of each schedule. The rest stay behind them, until one leaves and passes the turn."""
    ahead: Counter[str] = Counter()
    for id in sorted(state.queued_by_schedules[owner]):
        schedule = state.runs[id].schedule or ""
        most = most_at_once(state, schedule)
        if most is None or ahead[schedule] < most:
            yield id
        ahead[schedule] += 1


def _active(state: State, name: str) -> Job | Run | None:
    """An active job or run of the schedule. Those of a backfill don't count, as no time is to be skipped for them."""
    backfilled = state.backfills[name].open if name in state.backfills else ()
    spec = state.definitions.schedules.get(name)
    if spec is None or spec.build is None:
        if (semaphore := state.semaphores.get(SCHEDULE + name)) is None:
            return None
        return next((state.jobs[id] for id in semaphore.holders if id not in backfilled), None)
    runs = (state.runs[id] for id in state.owned.get(work_owner(spec), ()) if id not in backfilled)
    return next((run for run in runs if run.schedule == name and is_at_work(state, run)), None)


def _queued(state: State, name: str) -> list[Job | Run]:
    spec = state.definitions.schedules.get(name)
    if spec is None:
        return []
    queued = map(state.record, state.queued_by_schedules.get(work_owner(spec), ()))
    return [each for each in queued if each.schedule == name]
