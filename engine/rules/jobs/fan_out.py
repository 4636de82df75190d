"""Fan-out: a job for each item of an earlier job's result.

The build makes one job, which has no item. When it has passed its dependency gate it takes the first item, a copy of
it is made for each of the others, and their successors come to wait for the copies too. With no items it is skipped.

The run notes which attempt of the source gave the list. If the source runs again and none of the jobs has begun since,
as after a restart downstream, they are matched to the new list: a job whose item is still there keeps it, a new item
gets a job, and a job whose item is gone is skipped. Once one has begun the list stands, and a new one only alerts.
"""

from collections import Counter

from latchlog.engine.model.definitions import ForEach
from latchlog.engine.model.entries import ItemAssigned, JobHoldChanged, JobSubmitted, RunFannedOut, WaitWaived
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import alert_label, label
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import NOT_STARTED, SUCCEEDED
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.alerting.alerts import alert
from latchlog.engine.rules.alerting.job_alerts import about_job
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.ordering import make_successors_wait, send_back
from latchlog.engine.rules.jobs.submits import follow_up_submit
from latchlog.engine.rules.parameters import reset_parameters, resolve_parameters, with_tokens
from latchlog.projections.results import giver_of_result, named_value, result_of, value_as_text
from latchlog.projections.state import State

ITEMS_CHANGED = "items_changed"
# The reason on the skip of a job that has no item.
NO_ITEM = "no_item"


def items_for(state: State, run: Run, for_each: ForEach) -> list[str]:
    """The items as the source now gives them. Raises `Refused` if it gives none, which is not an empty list."""
    source = _source(state, run, for_each)
    if source is None:
        raise Refused("not_allowed", f"its items come from {for_each.job}, which was not built for {run.date}")
    if source.status not in SUCCEEDED:
        raise Refused("not_allowed", f"its items come from {label(source)}, which is {source.status}")
    value = named_value(result_of(source), for_each.result)
    if value is None:
        what = "no result" if for_each.result is None else f"no {for_each.result!r} in its result"
        raise Refused("not_allowed", f"its items come from {label(source)}, which has {what}")
    # A line `NAME=` is how such a file says that a list is empty.
    return list(map(value_as_text, value if isinstance(value, list) else [] if value == "" else [value]))


def fan_out(d: Decision, run: Run, member: str, for_each: ForEach, *, start_asked: bool = False) -> None:
    """Brings a fan-out's jobs into line with its source, unless they are or it is too late. Raises as `items_for`.

    With `start_asked`, an operator is starting its first job, and the copies don't wait for their time either.
    """
    state = d.state
    source = _source(state, run, for_each)
    if source is not None and _gave_the_items(run, member, source):
        return
    if any(job.started_at or job.retries for job in map(state.jobs.__getitem__, run.members[member]) if job.for_each):
        return
    jobs = _jobs_of(state, run, member)
    waiting = [job for job in jobs if job.status in NOT_STARTED]
    if not waiting:
        return
    items = items_for(state, run, for_each)
    assert source is not None
    first = waiting[0]
    are_all_held = member in run.fanned_out and all(job.held for job in waiting)
    d.cause = d.emit(RunFannedOut, run.id, member, source=source.id, attempt=source.attempt, count=len(items)).position
    spare = [job for job in reversed(waiting) if job.item is None]
    new_items, dropped = _match(jobs, items)
    for job in dropped:
        d.emit(ItemAssigned, job.id, item=None)
        send_back(d, job)
    copies = []
    for item in new_items:
        if spare:
            job = spare.pop()
            d.emit(ItemAssigned, job.id, item=item)
            reset_parameters(d, job, for_each.parameter)
        else:
            job = _copy(d, first, for_each, item, start_asked=start_asked)
            if are_all_held and not start_asked:
                d.emit(JobHoldChanged, job.id, held=True, until=first.held_until, rescheduled=first.rescheduled)
            copies.append(job.id)
        if job.unresolved:
            resolve_parameters(d, job)
    d.steps.extend(Advance(id, id) for id in copies)
    if copies:
        make_successors_wait(d, run, member, copies)


def follow_source(d: Decision, run: Run, source: Job) -> None:
    """Follows a job that has succeeded again, after its result was fanned out."""
    for member in list(run.fanned_out):
        for_each = d.state.jobs[run.members[member][0]].for_each
        if for_each is None or _source(d.state, run, for_each) is not source or _gave_the_items(run, member, source):
            continue
        try:
            fan_out(d, run, member, for_each)
            is_in_line = _match(_jobs_of(d.state, run, member), items_for(d.state, run, for_each)) == ([], [])
        except Refused:
            is_in_line = False
        if not is_in_line:
            text = (
                f"{alert_label(source)} now gives other items than {member} has in the run of {run.definition} for "
                f"{run.date}; to run those, use latchlog job restart {source.id} --downstream"
            )
            alert(d, ITEMS_CHANGED, f"job:{source.id}", text, about=about_job(source))


def _source(state: State, run: Run, for_each: ForEach) -> Job | None:
    ids = run.members.get(for_each.job)
    return giver_of_result([state.jobs[id] for id in ids]) if ids else None


def _gave_the_items(run: Run, member: str, source: Job) -> bool:
    """Whether the fan-out's items come from the present attempt of this job."""
    first_of_its_name = run.members[source.member or source.definition][0]
    gave = run.later_sources.get(member, first_of_its_name), run.fanned_out.get(member)
    return gave == (source.id, source.attempt)


def _jobs_of(state: State, run: Run, member: str) -> list[Job]:
    """The fan-out's own jobs, without any that joined the run under its name."""
    return [job for id in run.members[member] if (job := state.jobs[id]).for_each is not None]


def _match(jobs: list[Job], items: list[str]) -> tuple[list[str], list[Job]]:
    """The items that no job has, and the jobs whose item is not in the list. An item may be listed several times."""
    unmatched = Counter(items)
    dropped = []
    for job in jobs:
        if job.item is not None and unmatched[job.item]:
            unmatched[job.item] -= 1
        elif job.item is not None:
            dropped.append(job)
    new_items = []
    for item in items:
        if unmatched[item]:
            unmatched[item] -= 1
            new_items.append(item)
    return new_items, dropped


def _copy(d: Decision, original: Job, for_each: ForEach, item: str, *, start_asked: bool) -> Job:
    defaults = original.defaults or {}
    entry = d.emit(
        JobSubmitted,
        original.definition,
        original.key,
        original.date,
        original.requested,
        original.origin,
        parameters=original.parameters | defaults | {for_each.parameter: item},
        unresolved=with_tokens(defaults),
        defaulted=tuple(defaults),
        frequency=original.frequency,
        profile=original.profile,
        enabled=original.enabled,
        run=original.run,
        member=original.member,
        after=original.after,
        late_at=original.late_at,
        copy_of=original.id,
        item=item,
        start_asked=start_asked,
    )
    job = d.state.jobs[entry.position]
    for event in original.excused:
        if event not in original.checked:  # It was waived. A condition is for each item to work out.
            d.emit(WaitWaived, event, job.id)
    follow_up_submit(d, job, d.state.runs[job.run or 0])
    return job
