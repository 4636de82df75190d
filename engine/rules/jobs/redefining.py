"""Giving a job the definition that is now in force, so that a restart picks up a correction."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct

from latchlog.engine.model.definitions import Definitions, JobDefinition, Phase
from latchlog.engine.model.entries import JobRedefined
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import label
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import NOT_STARTED, SCHEDULED
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.alerting.counted_alerts import end_cause
from latchlog.engine.rules.alerting.job_alerts import AT_RISK, about_job, end_past_causes, watch_end
from latchlog.engine.rules.blocking.dependencies import has_passed_dependency_gate, is_ruled_out
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.approvals import require_approval
from latchlog.engine.rules.jobs.lifecycle import move_quietly
from latchlog.engine.rules.jobs.ordering import send_back
from latchlog.engine.rules.jobs.submits import late_to_finish_at
from latchlog.engine.rules.jobs.tasks import chains_of
from latchlog.engine.rules.parameters import declared_parameters, with_tokens
from latchlog.projections.phases import step_name
from latchlog.projections.restarts import present_definition, present_member


class Redefinition(Struct, frozen=True):
    """A job's new definition, and the parameters that it adds or has edited, as written."""

    spec: JobDefinition
    parameters: dict[str, str]


def redefinition_of(definitions: Definitions, job: Job) -> Redefinition | None:
    """None if nothing has changed for the job, or its definition is gone."""
    if job.definition not in definitions.jobs:
        return None
    spec = present_definition(definitions, job)
    parameters = _edited_parameters(definitions, job)
    return Redefinition(spec, parameters) if parameters or spec != job.spec else None


def redefine(d: Decision, job: Job, new: Redefinition) -> None:
    d.emit(
        JobRedefined,
        job.id,
        applied=d.state.definitions_position,
        parameters=new.parameters,
        unresolved=with_tokens(new.parameters),
        late_at=late_to_finish_at(d.state.definitions, new.spec, job.requested),
    )


def outdated(definitions: Definitions, jobs: Iterable[Job]) -> Iterator[tuple[Job, Redefinition]]:
    """Those of the jobs that have yet to start, were made before an edit and can take it. A retry takes none."""
    for job in jobs:
        if job.status in NOT_STARTED and not job.retries:
            with suppress(Refused):
                if (new := redefinition_of(definitions, job)) is not None:
                    yield job, new


def redefine_waiting(d: Decision, job: Job, new: Redefinition, *, in_place: bool) -> None:
    """The job first steps back from its events and its queue, and then passes its gates as newly defined.

    `in_place` says that no predecessor is running again. The job then keeps its status meanwhile, so it fires nothing
    if it comes to the same gate. The caller must `advance` it before the decision ends.
    """
    if in_place and has_passed_dependency_gate(job) and not is_ruled_out(d.state, job):
        move_quietly(d, job, SCHEDULED)
    send_back(d, job)
    end_cause(d, AT_RISK, about_job(job), f"job:{job.id}")
    redefine(d, job, new)
    if job.spec.approval is not None:
        require_approval(d, job)
    end_past_causes(d, job)
    watch_end(d, job, only_ahead=True)
    d.steps.append(Advance(d.because, job.id))


def still_succeeded(succeeded: tuple[str, ...], old: JobDefinition, new: JobDefinition) -> tuple[str, ...]:
    """Those of the tasks and steps that succeeded which the new definition has in the same place."""
    old_phases = {phase.name: phase for phase in old.phases}
    kept: set[str] = set()
    for phase in new.phases:
        for chain in chains_of(phase):
            names = {f"{phase.name}/{task}" for task in chain}
            if names.issubset(succeeded) and not any(phase.tasks[task].service for task in chain):
                kept |= names
        before = old_phases.get(phase.name, Phase(phase.name))
        steps = zip(before.before + before.after, phase.before + phase.after, strict=False)
        kept |= {step_name(phase.name, number) for number, (was, now) in enumerate(steps, 1) if was == now}
    return tuple(name for name in succeeded if name in kept)


def _edited_parameters(definitions: Definitions, job: Job) -> dict[str, str]:
    """A value that was given with the submit stays, and so does one whose profile or place in a workflow is gone."""
    member = present_member(definitions, job)
    has_source = (job.member is None or member is not None) and job.profile in (None, *definitions.profiles)
    defaults = job.defaults if job.defaults and has_source else {}
    edited = {}
    for name, value in declared_parameters(definitions, job.definition, job.profile, member).items():
        if job.for_each is not None and name == job.for_each.parameter:
            continue
        if value is not None and (name not in job.parameters or defaults.get(name, value) != value):
            edited[name] = value
        elif name not in job.parameters:
            refusal = f"{label(job)} has no value for the new parameter {name}; restart it as built, or submit a job"
            raise Refused("not_allowed", refusal)
    return edited
