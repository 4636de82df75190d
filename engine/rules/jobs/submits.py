"""Creating jobs: their parameters, frequency, business date and key."""

from collections.abc import Container
from datetime import date, datetime
from functools import lru_cache

from latchlog.engine.model.commands import SubmitJob
from latchlog.engine.model.definitions import Definitions, JobDefinition
from latchlog.engine.model.entries import ENGINE, JobSubmitted
from latchlog.engine.model.errors import Refused, suggestion, unknown
from latchlog.engine.model.naming import alert_label
from latchlog.engine.model.parameter_types import check_values
from latchlog.engine.model.records import Dependency, Job, Origin, Run
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.alerting.job_alerts import watch_end
from latchlog.engine.rules.alerting.missed_dates import date_made_up
from latchlog.engine.rules.blocking.date_order import wake_later_jobs
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.firing.loops import alert_runaway, is_runaway
from latchlog.engine.rules.jobs.approvals import require_approval
from latchlog.engine.rules.jobs.lifecycle import fire_for_status
from latchlog.engine.rules.jobs.ordering import make_successors_wait
from latchlog.engine.rules.lookup import given_date, given_time, open_run
from latchlog.engine.rules.parameters import declared_parameters, parameters_for, resolve_parameters, with_tokens
from latchlog.engine.rules.time.date_keys import key_for_waits
from latchlog.engine.rules.time.days import business_date, matching_frequency, next_time_of_day

# A job's default key. Most jobs share a few dates, and formatting one is slow.
_date_key = lru_cache(maxsize=64)(date.isoformat)


def submit(d: Decision, command: SubmitJob) -> int:
    definitions = d.state.definitions
    source = d.source
    name = command.job or (source and source.definition) or ""
    spec = job_definition(definitions, name)
    parameters = parameters_for(definitions, name, command.parameters, command.profile)
    if spec.parameter_types:
        check_values(name, spec, command.parameters)
    enabled = _phase_overrides(definitions, name, command)
    requested = d.now if command.at is None else given_time(definitions, command.at)
    day = given_date(d, command.date) or (source and source.origin.date) or business_date(definitions, requested)
    run = None
    if command.workflow:
        run = _run_to_join(d, command.workflow, command)
    elif command.workflow is not None and source is not None and day == source.origin.date:
        run = d.state.runs.get(source.run or 0)
    if command.frequency and command.frequency not in (frequencies := [each.name for each in spec.frequencies]):
        hint = suggestion(command.frequency, frequencies)
        raise Refused("not_found", f"{name} has no frequency named {command.frequency!r}{hint}")
    key = key_for_waits(definitions, spec.wait, command.key)
    d.accept(command)
    job = create_job(
        d,
        name,
        d.origin(),
        requested,
        run.date if run else day,
        parameters,
        literal=command.parameters,
        actor=d.actor,
        key=key,
        held=command.hold,
        frequency=command.frequency,
        profile=command.profile,
        enabled=enabled,
        run=run,
    )
    d.steps.append(Advance(job.id, job.id))
    if run is not None and name in run.spec.jobs:
        make_successors_wait(d, run, name, [job.id])
    return job.id


def _run_to_join(d: Decision, workflow: str, command: SubmitJob) -> Run | None:
    try:
        return open_run(d, workflow, command.date)
    except Refused as refusal:
        if command.alone_if_closed and refusal.reason == "not_found" and workflow in d.state.definitions.workflows:
            return None
        raise


def create_job(
    d: Decision,
    name: str,
    origin: Origin,
    requested: datetime,
    day: date,
    parameters: dict[str, str],
    *,
    literal: Container[str] = (),
    actor: str = ENGINE,
    key: str | None = None,
    held: bool = False,
    frequency: str | None = None,
    profile: str | None = None,
    enabled: dict[str, bool] | None = None,
    run: Run | None = None,
    member: str | None = None,
    after: tuple[Dependency, ...] = (),
    orphaned_handler: bool = False,
    parent: int | None = None,
    schedule: str | None = None,
) -> Job:
    """Writes the job at its first gate. The caller advances it. Tokens stay in the parameters named `literal`."""
    state = d.state
    definitions = state.definitions
    spec = definitions.jobs[name]
    if spec.frequencies and not frequency:
        frequency = matching_frequency(definitions, spec, day) or spec.frequencies[0].name
    if enabled is None and profile is not None:
        enabled = definitions.profiles[profile].phases or None
    runaway = origin.depth > 1 and is_runaway(state, origin) and not (run and run.held)
    defaulted: tuple[str, ...] = ()
    if parameters:
        declared = declared_parameters(definitions, name, profile, run.spec.jobs[member] if run and member else None)
        defaulted = tuple(each for each, value in parameters.items() if each not in literal and value == declared[each])
    id = state.position + 1
    key = key or (run.key if run else _date_key(day))
    # With more keywords than these, Python would pass them all through a dict, at two microseconds a job.
    d.record(
        JobSubmitted(
            id,
            d.now,
            actor,
            d.cause,
            name,
            key,
            day,
            requested,
            origin,
            parameters,
            held or runaway,
            frequency or None,
            profile,
            enabled,
            run.id if run else None,
            after,
            orphaned_handler=orphaned_handler,
            parent=parent,
            late_at=late_to_finish_at(definitions, spec, requested),
            schedule=schedule,
            unresolved=with_tokens(parameters, literal) if parameters else (),
            defaulted=defaulted,
            member=member,
        )
    )
    job = state.jobs[id]
    if job.unresolved and job.for_each is None:  # Those of a fan-out wait for their item.
        resolve_parameters(d, job)
    follow_up_submit(d, job, run)
    if state.alerted:
        date_made_up(d, f"jobs.{name}", job)
    if runaway:
        alert_runaway(d, origin, f"{alert_label(job)} is Held, and releasing it lets the chain go on")
    if job.due is not None:
        fire_for_status(d, job)
    return job


def follow_up_submit(d: Decision, job: Job, run: Run | None) -> None:
    """Sets up what a new job's definition asks for."""
    spec = job.spec
    if d.state.open_dates:
        wake_later_jobs(d, job)
    if job.late_at is not None or spec.due is not None or (run is not None and run.spec.due is not None):
        watch_end(d, job)
    if spec.approval is not None:
        require_approval(d, job)


def job_definition(definitions: Definitions, name: str) -> JobDefinition:
    if name not in definitions.jobs:
        raise unknown("job definition", name, definitions.jobs)
    return definitions.jobs[name]


def _phase_overrides(definitions: Definitions, name: str, command: SubmitJob) -> dict[str, bool] | None:
    if not command.enable and not command.disable:
        return None
    phases = [phase.name for phase in definitions.jobs[name].phases]
    for phase in (*command.enable, *command.disable):
        if phase not in phases:
            raise Refused("not_found", f"{name} has no phase named {phase[:256]!r}{suggestion(phase, phases)}")
        if phase in command.enable and phase in command.disable:
            raise Refused("invalid", f"the phase {phase!r} is both enabled and disabled")
    preset = {} if command.profile is None else definitions.profiles[command.profile].phases
    return preset | dict.fromkeys(command.enable, True) | dict.fromkeys(command.disable, False)


def late_to_finish_at(definitions: Definitions, spec: JobDefinition, requested: datetime) -> datetime | None:
    """The moment at which a job still running is late to finish."""
    if spec.late_to_finish_after is None:
        return None
    if spec.planned_end_at is not None:
        return next_time_of_day(definitions, requested, spec.planned_end_at) + spec.late_to_finish_after
    return None if spec.planned_end is None else requested + spec.planned_end + spec.late_to_finish_after
