"""What a restart brings with it: the job's present definition, and the run that it reopens."""

from msgspec.structs import replace

from latchlog.engine.model import entries as e
from latchlog.engine.model.definitions import Definitions, JobDefinition, WorkflowJob
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import NOT_STARTED, SCHEDULED
from latchlog.engine.model.stored import load_run
from latchlog.projections.backfills import forget_completion, forget_end
from latchlog.projections.date_order import is_ordered, track
from latchlog.projections.folds import fold
from latchlog.projections.jobs import rearm_deadlines, touched
from latchlog.projections.outcomes import recount
from latchlog.projections.outlook import stop_watching
from latchlog.projections.priorities import renew_place
from latchlog.projections.state import State
from latchlog.projections.turns import note_opened, note_started
from latchlog.projections.waiters import set_busy


def present_member(definitions: Definitions, job: Job) -> WorkflowJob | None:
    """The job's place in its workflow as that is now defined, if it still has one."""
    workflow = definitions.workflows.get(job.workflow or "")
    member = workflow.jobs.get(job.member or "") if workflow else None
    return member if member is not None and (member.job or job.member) == job.definition else None


def present_definition(definitions: Definitions, job: Job) -> JobDefinition:
    """What the job would run by if it were restarted now."""
    spec = _with_taken_waits(definitions.jobs[job.definition], job)
    if spec.priority == job.defined_priority:
        spec = replace(spec, priority=job.spec.priority)
    member = present_member(definitions, job)
    return spec if member is None or member.due is None else replace(spec, due=member.due)


def _with_taken_waits(spec: JobDefinition, job: Job) -> JobDefinition:
    """The definition, but for the waits under which the job has taken an event. Those are settled."""
    if not job.taken:
        return spec
    settled = {wait.event: wait for wait in job.spec.wait if wait.event in job.taken}
    waits = [replace(settled.pop(wait.event, wait), group=wait.group) for wait in spec.wait]
    dropped = [replace(wait, group=None) for wait in settled.values()]
    return replace(spec, wait=(*waits, *dropped))


@fold(e.JobRedefined)
def _redefined(state: State, entry: e.JobRedefined) -> None:
    job = touched(state, entry)
    old = job.spec
    job.spec = spec = present_definition(state.definitions, job)
    if (old.queue, old.priority) != (spec.queue, spec.priority) and old.queue in state.queues:
        renew_place(state, state.queues[old.queue], job)
    if job.status in NOT_STARTED:
        stop_watching(state, job.id)
        if (old.late_to_start_after, old.latest_start_after) != (spec.late_to_start_after, spec.latest_start_after):
            rearm_deadlines(state, job, entry.time)
        if is_ordered(state, job):
            track(state.open_dates, state, job)
    if state.definitions.jobs[job.definition].priority != job.defined_priority:
        job.defined_priority = None
    job.late_at = entry.late_at
    item = job.for_each and job.for_each.parameter
    parameters = job.parameters | entry.parameters
    job.parameters = {name: value for name, value in parameters.items() if name in spec.parameters or name == item}
    defaults = (job.defaults or {}) | entry.parameters
    job.defaults = {name: value for name, value in defaults.items() if name in spec.parameters} or None
    kept = (name for name in job.unresolved if name in spec.parameters and name not in entry.parameters)
    job.unresolved = (*kept, *entry.unresolved)


@fold(e.ParametersReset)
def _parameters_reset(state: State, entry: e.ParametersReset) -> None:
    job = touched(state, entry)
    job.parameters = job.parameters | {name: (job.defaults or {})[name] for name in entry.names}
    job.unresolved += entry.names


@fold(e.RunReopened)
def _reopened(state: State, entry: e.RunReopened) -> None:
    state.retired.pop(entry.run, None)
    state.runs[entry.run] = run = load_run(entry.record)
    state.owned.setdefault(run.owner, {})[run.id] = None
    note_opened(state, run)
    run.positions.append(entry.position)
    forget_end(state, run, had_succeeded=run.status == "Completed")
    if run.status == "Completed":
        run.completed_before = True
        forget_completion(state, run)
    run.status = "Open"
    run.ended_at = None
    run.held = False
    if run.started_at is not None:
        set_busy(state, run, True)
        note_started(state, run)
    else:  # It was cancelled at one of its own gates, and must still pass them.
        run.gate = SCHEDULED
        if run.requested > entry.time:
            run.due = run.requested
            state.timers.set("due", run.id, run.requested)
    recount(state, run)
    for id in run.jobs:
        if (job := state.jobs[id]).handlers and is_ordered(state, job):
            track(state.open_dates, state, job)
