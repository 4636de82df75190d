"""Building a workflow's run for a business date."""

from datetime import date, datetime, time
from graphlib import TopologicalSorter

from msgspec.structs import replace

from latchlog.engine.model.commands import BuildWorkflow, as_text
from latchlog.engine.model.definitions import Definitions, Outcome, WorkflowJob
from latchlog.engine.model.entries import BuildPostponed, RunBuilt
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.owners import workflow_owner
from latchlog.engine.model.records import Dependency, Origin, Run
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.alerting.missed_dates import date_made_up
from latchlog.engine.rules.blocking.date_order import wake_later_runs
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.firing.loops import alert_runaway, is_runaway
from latchlog.engine.rules.jobs.submits import create_job
from latchlog.engine.rules.lookup import given_date
from latchlog.engine.rules.parameters import parameters_for
from latchlog.engine.rules.time.date_keys import key_for_waits
from latchlog.engine.rules.time.days import business_date, day_start, is_built, next_time_of_day
from latchlog.projections.turns import runs_from

_NOON = time(12)


def build(d: Decision, command: BuildWorkflow) -> int | None:
    definitions = d.state.definitions
    source = d.source
    name = command.workflow or (source and source.workflow) or ""
    if name not in definitions.workflows:
        raise unknown("workflow", name, definitions.workflows)
    day = given_date(d, command.date) or (source and source.origin.date) or business_date(definitions, d.now)
    open_run = open_run_for(d, name, day)
    if open_run is not None and source is not None:
        d.emit(BuildPostponed, open_run.id, command=replace(command, date=day.isoformat()), source=source)
        return None
    check_build(d, name, day, force=command.force or source is not None)
    key = key_for_waits(definitions, definitions.workflows[name].wait, command.key)
    d.accept(command)
    properties = {name: as_text(value) for name, value in command.properties.items()}
    run = create_run(d, name, d.origin(), day, key=key, held=command.hold, properties=properties)
    d.steps.append(Advance(run.id, run.id))
    return run.id


def check_build(d: Decision, name: str, day: date, *, force: bool) -> None:
    """Refuses a date whose run is open, that was built before unless `force`, or on which no job is due."""
    if (open_run := open_run_for(d, name, day)) is not None:
        raise Refused("conflict", f"the run of {name} for {day} ({open_run.id}) is still open")
    if not force and day in d.state.built.get(name, ()):
        raise Refused("conflict", f"{name} was already built for {day}; use force to build it again")
    if not has_jobs(d.state.definitions, name, day):
        raise Refused("not_allowed", f"no job of {name} has a frequency that matches {day}")


def open_run_for(d: Decision, workflow: str, day: date) -> Run | None:
    run = next(runs_from(d.state, workflow_owner(workflow), day), None)
    return run if run is not None and run.date == day else None


def has_jobs(definitions: Definitions, workflow: str, day: date) -> bool:
    return any(is_built(definitions, name, day) for name in definitions.workflows[workflow].job_definitions)


def create_run(
    d: Decision,
    name: str,
    origin: Origin,
    day: date,
    requested: datetime | None = None,
    *,
    key: str | None = None,
    held: bool = False,
    properties: dict[str, str] | None = None,
    schedule: str | None = None,
    planned: datetime | None = None,
) -> Run:
    """Writes the run and its jobs. The caller advances the run. `planned` is the time that it makes up for."""
    definitions = d.state.definitions
    requested = requested or max(d.now, day_start(definitions, day))
    runaway = is_runaway(d.state, origin)
    built = d.act(
        RunBuilt,
        workflow=name,
        key=key or day.isoformat(),
        date=day,
        requested=requested,
        origin=origin,
        properties=properties or {},
        held=held or runaway,
        schedule=schedule,
    )
    id = built.position
    run = d.state.runs[id]
    date_made_up(d, f"workflows.{name}", run)
    wake_later_runs(d, run)
    if runaway:
        alert_runaway(d, origin, f"the run of {name} ({id}) is held, and releasing it lets the chain go on")
    members = run.spec.jobs
    ids: dict[str, int] = {}
    # For a job that is not built, the predecessors its dependants inherit.
    inherited: dict[str, dict[tuple[int, Outcome], None]] = {}
    orphans: set[str] = set()
    for job in _in_order(run):
        after: dict[tuple[int, Outcome], None] = {}
        for edge in members[job].after:
            if edge.job in ids:
                after[ids[edge.job], edge.outcome] = None
            elif edge.outcome == "failed":
                orphans.add(job)
            else:
                after |= inherited[edge.job]
        if members[job].after and all(edge.job in orphans and edge.job not in ids for edge in members[job].after):
            orphans.add(job)
        member = members[job]
        definition = member.job or job
        if not is_built(definitions, definition, day):
            inherited[job] = after
            continue
        ids[job] = create_job(
            d,
            definition,
            origin,
            requested if member.not_before is None else _not_before(definitions, run, member.not_before, planned),
            day,
            _parameters(definitions, definition, member),
            profile=member.profile,
            run=run,
            member=job,
            after=tuple(Dependency(*edge) for edge in after),
            orphaned_handler=job in orphans,
        ).id
    return run


def _not_before(definitions: Definitions, run: Run, at: time, planned: datetime | None) -> datetime:
    """That time on the run's business date, so a late run doesn't wait a day. An evening's morning is the next one."""
    start = day_start(definitions, run.date)
    moment = next_time_of_day(definitions, start, at)
    noon = next_time_of_day(definitions, start, _NOON)
    if moment < noon <= (planned or run.requested) and at < _NOON:
        moment = next_time_of_day(definitions, noon, at)
    return max(moment, run.requested)


def _parameters(definitions: Definitions, name: str, member: WorkflowJob) -> dict[str, str]:
    """All of a job's parameters but the one that a fan-out will give it."""
    item = {} if member.for_each is None else {member.for_each.parameter: ""}
    parameters = parameters_for(definitions, name, member.parameters | item, member.profile)
    return {each: value for each, value in parameters.items() if each not in item}


def _in_order(run: Run) -> list[str]:
    """Predecessors first, and otherwise as written."""
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(run.spec.jobs, ()))
    for name, member in run.spec.jobs.items():
        sorter.add(name, *(edge.job for edge in member.after))
    return list(sorter.static_order())
