"""What a scenario can expect, and how that compares with a simulation."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import MessagePosted
from latchlog.engine.model.records import Job, PhaseStatus, Run, RunStatus
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.views import DefinitionStatus
from latchlog.engine.rules.checks.report import ProblemReport
from latchlog.engine.rules.text.walking import KeyPath
from latchlog.engine.simulation.simulator import Simulation

# The kinds that the rules raise. The others come from watched folders, streams and nodes, which a scenario lacks.
ALERT_KINDS = (
    "at_risk", "clock_leap", "command_refused", "condition_failed", "dates_missed", "empty_build", "event_expired",
    "event_overdue", "event_returned", "items_changed",
    "job_failed", "late", "loop", "missed_latest_start", "no_agent",
    "notification_failed", "outcome_unknown", "overlap", "queue_stalled", "run_blocked", "unresolved_token",
    "starved", "window_closed",
)  # fmt: skip


class ExpectedEvent(Struct, frozen=True):
    status: DefinitionStatus | None = None
    pending: int | None = None


class Expectation(Struct, frozen=True):
    """What an `expect` step says should be so. A phase expected as null has not been reached."""

    events: dict[str, ExpectedEvent] = {}
    jobs: dict[str, list[Status]] = {}
    runs: dict[str, list[RunStatus]] = {}
    phases: dict[str, dict[str, PhaseStatus | None]] = {}
    requested: dict[str, list[datetime]] = {}
    messages: list[str] | None = None
    alerts: dict[str, int] = {}


class Difference(Struct, frozen=True):
    subject: str
    expected: Any
    actual: Any


def check_names(expect: Expectation, applied: Sequence[Definitions], report: ProblemReport, path: KeyPath) -> None:
    """Reports what could never fail: a name that none of the definitions so far has, or nothing to compare."""
    if expect == Expectation():
        report.error(path, "names nothing to compare")
    jobs = {name for each in applied for name in each.jobs}
    for section in "jobs", "phases", "requested":
        for name in getattr(expect, section):
            report.known((*path, section, name), "job", name, jobs)
    for kind, count in expect.alerts.items():
        report.known((*path, "alerts", kind), "kind of alert", kind, ALERT_KINDS)
        if count < 0:
            report.error((*path, "alerts", kind), "counts the open alerts, so it can't be negative")
    for name in expect.runs:
        report.known((*path, "runs", name), "workflow", name, {name for each in applied for name in each.workflows})
    for name, phases in expect.phases.items():
        known = {phase.name for each in applied if name in each.jobs for phase in each.jobs[name].phases}
        if not phases:
            report.error((*path, "phases", name), "names no phase")
        for phase in phases if name in jobs else ():
            report.known((*path, "phases", name, phase), "phase", phase, known)
    events = {name: event for each in applied for name, event in each.events.items()}
    for written, expected in expect.events.items():
        name, key = _name_and_key(written, events)
        place = (*path, "events", written)
        if report.known(place, "event", name, events) and key is not None and not (key and events[name].keyed):
            report.error(place, f"{name} is not keyed" if key else "the key after the / is blank")
        if expected == ExpectedEvent():
            report.error(place, "needs a status or a pending count")


def differences(expect: Expectation, simulation: Simulation) -> list[Difference]:
    return [each for each in _comparisons(expect, simulation) if each.expected != each.actual]


def _comparisons(expect: Expectation, simulation: Simulation) -> Iterator[Difference]:
    jobs: dict[str, list[Job]] = {}
    runs: dict[str, list[Run]] = {}
    for record in simulation.all_records():
        if isinstance(record, Job):
            jobs.setdefault(record.definition, []).append(record)
        else:
            runs.setdefault(record.definition, []).append(record)
    for name, event in expect.events.items():
        wanted = {field: value for field, value in asdict(event).items() if value is not None}
        actual = _event_status(name, simulation)
        yield Difference(f"events.{name}", wanted, {field: actual[field] for field in wanted})
    for name, statuses in expect.jobs.items():
        yield Difference(f"jobs.{name}", statuses, [job.status for job in jobs.get(name, ())])
    for name, run_statuses in expect.runs.items():
        yield Difference(f"runs.{name}", run_statuses, [run.status for run in runs.get(name, ())])
    for name, phases in expect.phases.items():
        reached = {phase.name: phase.status for phase in jobs[name][-1].phases} if name in jobs else None
        shown = "no job" if reached is None else {phase: reached.get(phase) for phase in phases}
        yield Difference(f"phases.{name}", phases, shown)
    for name, times in expect.requested.items():
        yield Difference(f"requested.{name}", times, [job.requested for job in jobs.get(name, ())])
    for kind, count in expect.alerts.items():
        yield Difference(f"alerts.{kind}", count, sum(each.kind == kind for each in simulation.state.alerts.values()))
    if expect.messages is not None:
        texts = [entry.text for entry in simulation.log if isinstance(entry, MessagePosted)]
        yield Difference("messages", expect.messages, texts)


def _event_status(written: str, simulation: Simulation) -> dict[str, object]:
    name, key = _name_and_key(written, simulation.state.events)
    event = simulation.state.events.get(name)
    raised = [each for each in event.raised if key in (None, each)] if event else []
    pending = [len(queue) for each, queue in event.pending.items() if key in (None, each)] if event else []
    return {"status": "Raised" if raised else "NotRaised", "pending": sum(pending)}


def _name_and_key(written: str, events: dict[str, Any]) -> tuple[str, str | None]:
    """Splits `NAME/key`. Either may hold a slash of its own, so the longest known name wins."""
    name = written
    while name not in events and "/" in name:
        name = name.rpartition("/")[0]
    return name, None if name == written else written[len(name) + 1 :]
