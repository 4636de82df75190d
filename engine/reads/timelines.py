"""When runs and their jobs are expected to end, for those who read them."""

from datetime import datetime

from msgspec.structs import replace

from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.views import JobEstimate, RunTimeline, RunView
from latchlog.engine.rules.alerting.estimates import (
    critical_path,
    due_of,
    estimate,
    estimate_run,
    expected_end,
    usual_duration,
)
from latchlog.projections.state import State
from latchlog.projections.views import run_view


def with_outlook(state: State, view: RunView, now: datetime) -> RunView:
    """Adds when it is due and expected to end, if it is open."""
    run = state.runs.get(view.id)
    if run is None:
        return view
    end = expected_end(state, run, now, guess=True)
    return replace(view, due=due_of(state, run), expected_end=end, at_risk=run.id in state.at_risk)


def timeline(state: State, run: Run, jobs: list[Job], now: datetime) -> RunTimeline:
    is_open = run.id in state.runs
    estimates = estimate_run(state, run, now, guess=True) if is_open else estimate(state, jobs, now)
    return RunTimeline(
        run=replace(with_outlook(state, run_view(run), now), due=due_of(state, run)),
        jobs=[
            JobEstimate(
                id=job.id,
                definition=job.definition,
                start=estimates[job.id].start,
                end=estimates[job.id].end,
                duration=None if (usual := usual_duration(state, job.definition)) is None else usual.total_seconds(),
                due=due_of(state, job),
            )
            for job in jobs
            if job.id in estimates
        ],
        critical_path=critical_path(estimates),
    )
