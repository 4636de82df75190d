"""What deadlines are judged by: recent durations, what is at risk, and which expected events have come."""

from latchlog.engine.model import entries as e
from latchlog.engine.model.records import Job
from latchlog.projections.folds import fold
from latchlog.projections.state import State

DURATIONS_KEPT = 5
DATES_KEPT = 32


def note_duration(state: State, job: Job) -> None:
    """Remembers how long a job took that ran to a successful end. A restart that left tasks out says nothing."""
    if job.started_at is None or job.ended_at is None or job.left_out:
        return
    if job.id in state.shifted_starts:  # Its start and its end were read from different clocks.
        return
    recent = state.durations.setdefault(job.definition, [])
    recent.append(job.ended_at - job.started_at)
    if len(recent) > DURATIONS_KEPT:
        del recent[0]


def stop_watching(state: State, id: int) -> None:
    """Forgets the deadlines of a job or run that has ended."""
    state.timers.cancel("end_due", id)
    state.timers.cancel("risk", id)
    state.at_risk.pop(id, None)


@fold(e.RiskChanged)
def _risk_changed(state: State, entry: e.RiskChanged) -> None:
    state.record(entry.waiter).positions.append(entry.position)
    if entry.at_risk:
        state.at_risk[entry.waiter] = None
    else:
        del state.at_risk[entry.waiter]


@fold(e.ExpectedEventCame)
def _expected_event_came(state: State, entry: e.ExpectedEventCame) -> None:
    dates = state.arrived.setdefault(entry.event, {})
    dates[entry.date] = None
    if len(dates) > DATES_KEPT:
        del dates[next(iter(dates))]
