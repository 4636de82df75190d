"""A schedule's time that comes while its last job or run is still at work.

Jobs take turns through the schedule's semaphore (`semaphores.py`). A run has no such share, because it holds back
the next only while it is at work: it stands at the gate Queued until `pass_turn` finds the others idle.
"""

from datetime import date
from itertools import takewhile

from latchlog.engine.model.entries import ScheduleOverlapped
from latchlog.engine.model.owners import work_owner, workflow_owner
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import QUEUED
from latchlog.engine.rules.alerting.alerts import resolve
from latchlog.engine.rules.alerting.counted_alerts import add_cause
from latchlog.engine.rules.blocking.blockers import most_at_once, runs_at_work
from latchlog.engine.rules.decision import Decision
from latchlog.projections.ordered_ids import OrderedIds
from latchlog.projections.semaphores import SCHEDULE
from latchlog.projections.state import StartedRun, State
from latchlog.projections.turns import line_of, runs_from

OVERLAP = "overlap"


def absorbs_time(d: Decision, name: str, day: date) -> bool:
    """Whether the time that has just fired is skipped or merged, and so makes nothing. An overlap is alerted."""
    policy = d.state.definitions.schedules[name].overlap
    if policy == "allow":
        return False
    active = _active(d.state, name, has_steps_left=d.has_steps_left)
    queued = _queued_for(d.state, name, day) if d.state.queued_by_schedules else None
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
    if job.run is None or job.run in d.state.working:
        return
    run = d.state.runs.get(job.run)
    if run is None:
        _follow_cancelled_run(d, job.workflow or "")
    elif run.gate is None and (run.schedule is not None or run.owner in d.state.queued_by_schedules):
        d.runs[run.id] = d.because


def pass_turn(d: Decision, run: Run) -> None:
    """Lets the workflow's next Queued runs look again, as this one may no longer be in their way."""
    if run.owner in d.state.queued_by_schedules:
        wake_next_runs(d, run.owner)
    if run.schedule is not None:
        end_alert_if_caught_up(d, run.schedule)


def wake_next_runs(d: Decision, owner: str) -> None:
    """Wakes the oldest Queued runs of each schedule. The rest stay behind them, until one leaves and passes the turn.

    `d.runs` holds a run only once. As steps they would multiply, since each look at an idle run passes the turn again.
    """
    for schedule, line in d.state.queued_by_schedules.get(owner, {}).items():
        for id in line.oldest(most_at_once(d.state, schedule) or 1):
            d.runs.setdefault(id, d.because)


def _follow_cancelled_run(d: Decision, workflow: str) -> None:
    """Passes the turn of a run that has left memory, now that its last job has ended."""
    wake_next_runs(d, workflow_owner(workflow))
    for name, spec in d.state.definitions.schedules.items():
        if spec.build == workflow:
            end_alert_if_caught_up(d, name)


def _active(state: State, name: str, *, has_steps_left: bool = True) -> Job | StartedRun | None:
    """An active job or run of the schedule. Those of a backfill don't count, as no time is to be skipped for them."""
    backfilled = state.backfills[name].open if name in state.backfills else ()
    spec = state.definitions.schedules.get(name)
    if spec is None or spec.build is None:
        if (semaphore := state.semaphores.get(SCHEDULE + name)) is None:
            return None
        return next((state.jobs[id] for id in semaphore.holders if id not in backfilled), None)
    runs = runs_at_work(state, work_owner(spec), has_steps_left=has_steps_left)
    return next((run for run in runs if run.schedule == name and run.id not in backfilled), None)


def _queued(state: State, name: str) -> OrderedIds:
    spec = state.definitions.schedules.get(name)
    return OrderedIds() if spec is None else line_of(state, work_owner(spec), name)


def _queued_for(state: State, name: str, day: date) -> Job | Run | None:
    """The schedule's oldest Queued job or run for the business date."""
    spec = state.definitions.schedules[name]
    if spec.build is None:
        return next((job for id in _queued(state, name) if (job := state.jobs[id]).date == day), None)
    runs = takewhile(lambda run: run.date == day, runs_from(state, work_owner(spec), day))
    return next((run for run in runs if run.gate is QUEUED and run.schedule == name), None)
