"""Finding the job or run that a command means."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from heapq import merge
from itertools import islice

from latchlog.engine.model.commands import BaseCommand, HoldJob, HoldQueue, HoldSchedule, HoldWorkflow, JobAction
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.naming import MOST_NAMED, is_id, label
from latchlog.engine.model.owners import job_owner, workflow_owner
from latchlog.engine.model.records import Job, Run, Source
from latchlog.engine.model.statuses import ACTIVE, APPLIES_TO, FINISHED, TROUBLED, Status
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.text.tokens import resolve_date
from latchlog.engine.rules.time.days import YEARS, business_date
from latchlog.engine.rules.time.zones import zone


def given_date(d: Decision, text: str | None) -> date | None:
    """A command's date field. For a fired command, CURRENT is the firing job's business date."""
    if not text:
        return None
    definitions = d.state.definitions
    day = resolve_date(text, definitions, (d.source and d.source.origin.date) or business_date(definitions, d.now))
    check_year(day.year)
    return day


def given_time(definitions: Definitions, at: datetime) -> datetime:
    """A command's time field. Without a zone, it is in that of the definitions."""
    check_year(at.year)
    return (at if at.tzinfo else at.replace(tzinfo=zone(definitions.timezone))).astimezone(UTC)


def end_of_hold(d: Decision, command: BaseCommand) -> datetime | None:
    """The `until` of a command that holds something."""
    if not isinstance(command, HoldJob | HoldWorkflow | HoldQueue | HoldSchedule) or command.until is None:
        return None
    until = given_time(d.state.definitions, command.until)
    if until <= d.now:
        raise Refused("invalid", f"the hold would end at {until:%Y-%m-%d %H:%M:%S} UTC, which has passed")
    return until


def check_year(year: int) -> None:
    """Refuses a year so remote that adding a deadline to it might overflow."""
    if year not in YEARS:
        raise Refused("invalid", f"dates must lie in the years {YEARS[0]} to {YEARS[-1]}")


def open_runs(d: Decision, workflow: str) -> list[Run]:
    return [d.state.runs[id] for id in d.state.owned.get(workflow_owner(workflow), ())]


def open_run(d: Decision, workflow: str, date_text: str | None, id: int | None = None) -> Run:
    """The workflow's open run with the id or for the date given, else for the firing job's, else its only one."""
    name = workflow or (d.source and d.source.workflow) or ""
    runs = open_runs(d, name)
    day = given_date(d, date_text)
    if not runs and name not in d.state.definitions.workflows:
        raise unknown("workflow", name, d.state.definitions.workflows)
    if id is not None and not (runs := [run for run in runs if run.id == id]):
        raise Refused("not_found", f"{name} has no open run with the id {id}")
    if wanted := day or (id is None and d.source and d.source.origin.date):
        runs = [run for run in runs if run.date == wanted]
    if d.source is not None:
        runs = [run for run in runs if run.id == d.source.run] or runs
    if not runs:
        raise Refused("not_found", f"{name} has no open run{f' for {wanted}' if wanted else ''}")
    if len(runs) > 1:
        dates = ", ".join(f"{run.id} for {run.date}" for run in runs[:MOST_NAMED])
        raise Refused("conflict", f"{name} has several open runs ({dates}); give the date, or the run's id")
    return runs[0]


def target_job(d: Decision, command: JobAction) -> Job:
    """The job that an action names: by its id, or as the only one of a definition that the action applies to.

    A fired command looks first to the job that fired it, and then to that job's run.
    """
    reference = command.job
    source = d.source
    if isinstance(reference, int) or _is_id(d, reference):
        return job_by_id(d, int(reference))
    if not reference and (source is None or source.job is None):
        raise Refused("invalid", "say which job: give its id or its definition's name")
    name = reference
    workflow = command.workflow or None
    day = given_date(d, command.date)
    run = None
    if source is not None:
        name = name or source.definition or ""
        same_run = workflow in (None, source.workflow) and day in (None, source.origin.date)
        if same_run and name == source.definition and source.job is not None:
            return job_by_id(d, source.job)
        if same_run and source.run is not None and _is_member(d, name, source):
            run = source.run
        elif workflow is not None:
            day = day or source.origin.date

    def fits(job: Job) -> bool:
        return run in (None, job.run) and workflow in (None, job.workflow) and day in (None, job.date)

    statuses = APPLIES_TO[command.action]
    candidates = _candidates(d, name, statuses - FINISHED if run in d.state.runs else statuses, statuses)
    jobs = list(islice(filter(fits, candidates), MOST_NAMED + 1))
    if len(jobs) == 1:
        if source is None and statuses != TROUBLED:
            _refuse_if_superseded(jobs[0], filter(fits, _in_memory(d, name)))
        return jobs[0]
    action = command.action.replace("_", "-")
    if jobs:
        named = [f"{job.id} for {job.date} is {job.status}" for job in jobs[:MOST_NAMED]]
        listed = ", ".join(named) + ", …" * (len(jobs) > MOST_NAMED)
        raise Refused("conflict", f"{action} applies to several jobs of {name} ({listed}); give the id")
    # The refusal is more useful if it can name the status that stands in the way.
    if nearest := next(filter(fits, _candidates(d, name, FINISHED, frozenset(Status))), None):
        return nearest
    if name not in d.state.definitions.jobs:
        raise unknown("job", name, d.state.definitions.jobs)
    raise Refused("not_found", f"{name} has no job to {action}")


def _refuse_if_superseded(job: Job, others: Iterable[Job]) -> None:
    """Someone who has tonight's job in mind must not be given yesterday's, just because the action fits only that.

    A failure is still taken to be meant while the next job only waits."""
    if job.status not in FINISHED:
        return
    for newer in others:
        is_rival = newer.status in ACTIVE if job.status in TROUBLED else newer.status not in FINISHED
        if newer.id > job.id and is_rival:
            either = f"{_described(newer)}, or the earlier {_described(job)}"
            raise Refused("conflict", f"{job.definition} may mean {either}; give the id")


def _described(job: Job) -> str:
    return f"{label(job)} for {job.date}, which is {job.status}"


def finished_jobs(d: Decision, name: str, statuses: frozenset[Status]) -> Iterator[Job]:
    """The definition's jobs that ended in one of the statuses: those in memory, and then the rest, newest first."""
    return _candidates(d, name, statuses, statuses)


def _is_member(d: Decision, name: str, source: Source) -> bool:
    """Whether the name means a job of the firer's run, even one that was not built or has left memory."""
    run = d.state.runs.get(source.run or 0)
    spec = run.spec if run else d.state.definitions.workflows.get(source.workflow or "")
    return (spec is not None and name in spec.job_definitions) or any(
        job.run == source.run for job in _in_memory(d, name)
    )


def _is_id(d: Decision, reference: str) -> bool:
    return is_id(reference) and reference not in d.state.definitions.jobs


def job_by_id(d: Decision, id: int) -> Job:
    job = d.state.jobs.get(id) or d.state.retired.get(id)
    if job is None and 0 < id <= d.state.position:
        job = d.finished.job(id)
    if not isinstance(job, Job):
        raise Refused("not_found", f"there is no job {id}")
    return job


def jobs_by_id(d: Decision, ids: Sequence[int]) -> list[Job]:
    """The jobs, in order. For many that have left memory, this is quicker than asking for each."""
    state = d.state
    stored = d.finished.jobs([id for id in ids if id not in state.jobs and id not in state.retired])
    return [stored.get(id) or job_by_id(d, id) for id in ids]


def run_by_id(d: Decision, id: int) -> Run:
    run = d.state.runs.get(id) or d.state.retired.get(id) or d.finished.run(id)
    if not isinstance(run, Run):
        raise Refused("not_found", f"there is no run {id}")
    return run


def _in_memory(d: Decision, name: str) -> Iterator[Job]:
    return (d.state.jobs[id] for id in d.state.owned.get(job_owner(name), ()))


def _candidates(d: Decision, name: str, past: frozenset[Status], live: frozenset[Status]) -> Iterator[Job]:
    """The definition's jobs in memory with a status in `live`, then those that left it with one in `past`."""
    yield from (job for job in _in_memory(d, name) if job.status in live)
    if not (past := past & FINISHED):
        return
    state = d.state
    just_left = [
        job for job in state.retired.values() if isinstance(job, Job) and job.definition == name and job.status in past
    ]
    # When the state is a past one, the index also holds jobs that had yet to be made.
    made = (job for job in d.finished.newest(name, past) if job.id <= state.position)
    stored = (job for job in made if job.id not in state.jobs and job.id not in state.retired)
    # One order, however many of them the driver has yet to collect from the outbox.
    yield from merge(sorted(just_left, key=_newest_first), stored, key=_newest_first)


def _newest_first(job: Job) -> int:
    return -job.id
