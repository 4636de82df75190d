"""Jobs and runs with a `due`: the `at_risk` alert while there is still time to act, and a run's `late`.

One `risk` timer covers a run with all its jobs, or a job outside a run. Each time it fires, the ends are estimated
again, and it is set for the last moment at which the work that is left could start. `job_alerts.py` brings it forward
when a job's change may matter.
"""

from datetime import datetime, timedelta

from latchlog.engine.model.entries import RiskChanged, TimerSet
from latchlog.engine.model.naming import alert_label
from latchlog.engine.model.records import Job, Run
from latchlog.engine.rules.alerting.counted_alerts import add_cause, end_cause
from latchlog.engine.rules.alerting.estimates import Estimate, critical_path, due_of, estimate, estimate_run
from latchlog.engine.rules.alerting.job_alerts import AT_RISK, LATE, about_job, time_to_look_again
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.time.zones import local_time, zone

# Other runs change the recent durations meanwhile.
LONGEST_UNCHECKED = timedelta(hours=1)
_SECOND = timedelta(seconds=1)


def check_risk(d: Decision, watched: Job | Run) -> None:
    state = d.state
    estimates = estimate_run(state, watched, d.now) if isinstance(watched, Run) else estimate(state, [watched], d.now)
    paths: list[tuple[Job | Run, dict[int, Estimate]]] = [
        (job, {id: each}) for id, each in estimates.items() if (job := state.jobs[id]).spec.due and not job.ended_at
    ]
    if isinstance(watched, Run) and estimates:
        paths.append((watched, estimates))
    checks = [at for waiter, path in paths if (at := _judge(d, waiter, path)) is not None]
    if checks:
        due = min(*checks, d.now + LONGEST_UNCHECKED)
        d.emit(TimerSet, "risk", str(watched.id), due=max(due, time_to_look_again(d, watched)))


def run_overdue(d: Decision, run: Run) -> None:
    about, cause, label = _names(run)
    end_cause(d, AT_RISK, about, cause)
    left = run.unfinished + len(run.troubled)
    add_cause(d, LATE, about, cause, f"{label} was due by now, with {left:,} of its {len(run.jobs):,} jobs not done")


def end_run_causes(d: Decision, run: Run) -> None:
    about, cause, _ = _names(run)
    end_cause(d, AT_RISK, about, cause)
    end_cause(d, LATE, about, cause)


def _judge(d: Decision, waiter: Job | Run, estimates: dict[int, Estimate]) -> datetime | None:
    """Raises or ends the alert, if the outlook has changed. Gives when to look again, while its `due` lies ahead."""
    due = due_of(d.state, waiter)
    if due is None or due <= d.now:
        return None
    end = max(each.end for each in estimates.values())
    at_risk = end > due
    if at_risk is not (waiter.id in d.state.at_risk):
        d.emit(RiskChanged, waiter.id, at_risk, expected_end=end, due=due)
        about, cause, label = _names(waiter)
        if at_risk:
            # Rounded up, so that the end never reads the same as the time it misses.
            earliest = f"{_clock(d, end + 59 * _SECOND)} ({d.state.definitions.timezone})"
            text = f"{label} is due at {_clock(d, due)}, and is not expected to end before {earliest}"
            add_cause(d, AT_RISK, about, cause, text + _held_up_by(d, waiter, estimates))
        else:
            end_cause(d, AT_RISK, about, cause)
    return due if at_risk else due - max(each.work_left for each in estimates.values()) + _SECOND


def _held_up_by(d: Decision, waiter: Job | Run, estimates: dict[int, Estimate]) -> str:
    if isinstance(waiter, Job):
        return f"; it is {waiter.status}"
    ahead = (d.state.jobs[id] for id in critical_path(estimates) if estimates[id].end >= d.now)
    job = next(ahead)
    return f"; next on its critical path is {job.definition} ({job.id}), which is {job.status}"


def _names(waiter: Job | Run) -> tuple[str, str, str]:
    """What its alerts are about, its name as a cause, and its name in a sentence."""
    label = f"{alert_label(waiter)} for {waiter.date}"
    if isinstance(waiter, Job):
        return about_job(waiter), f"job:{waiter.id}", label
    return f"workflows.{waiter.definition}", f"run:{waiter.id}", f"the run of {label}"


def _clock(d: Decision, moment: datetime) -> str:
    return f"{local_time(moment, zone(d.state.definitions.timezone)):%a %H:%M}"
