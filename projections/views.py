"""State, shaped for those who read it."""

from itertools import islice

from msgspec import to_builtins
from msgspec.structs import replace

from latchlog.engine.model.entries import AlertRaised
from latchlog.engine.model.records import Job, PhaseRun, Run
from latchlog.engine.model.statuses import (
    DEPENDENCY_WAIT,
    MISSED_LATEST_START,
    NOT_STARTED,
    TROUBLED,
    Status,
    allowed_actions,
)
from latchlog.engine.model.views import (
    AlertView,
    BackfillView,
    EventDefinitionView,
    EventView,
    JobView,
    PhaseView,
    QueueView,
    ResourceView,
    RunView,
    ScheduleView,
    ShareView,
    StatusView,
    TaskView,
)
from latchlog.projections.agents import agent_views
from latchlog.projections.alerts import DATES_MISSED
from latchlog.projections.approvals import actions_ruled_out, approvals_lacking
from latchlog.projections.results import result_of
from latchlog.projections.semaphores import RESOURCE, capacity_of, used_of
from latchlog.projections.state import Backfill, EventStatus, Occurrence, QueueStatus, Semaphore, State
from latchlog.projections.waiters import lacking, needs_of

MOST_RAISED_SHOWN = 1_000
MOST_SHARES_SHOWN = 20
MOST_CAUSES_SHOWN = 20
# Shared by copies, since a list for each would set off the garbage collector.
_NO_PHASES: list[PhaseRun] = []
_ACTIONS = {status: allowed_actions(status) for status in Status}


def status_view(state: State, most_jobs: int | None = None) -> StatusView:
    raised = (occurrence for occurrence in state.occurrences.values() if not occurrence.cleared)
    return StatusView(
        position=state.position,
        paused=state.paused,
        events={
            name: EventDefinitionView("Raised" if event.raised else "NotRaised", sum(map(len, event.pending.values())))
            for name, event in state.events.items()
        },
        raised=[raised_view(state.events[each.event], each) for each in islice(raised, MOST_RAISED_SHOWN)],
        jobs=[job_view(state.jobs[id]) for id in sorted(state.jobs)[:most_jobs]],
        runs=[run_view(run) for run in state.runs.values()],
        queues={name: queue_view(queue) for name, queue in state.queues.items()},
        schedules={name: schedule_view(state, name) for name in state.schedules},
        agents=agent_views(state),
        resources={name: resource_view(state, name, MOST_SHARES_SHOWN) for name in state.definitions.resources},
        alerts=[alert_view(state, each) for each in state.alerts.values()],
        properties={
            name: value if isinstance(value, str) else None
            for name, value in (state.definitions.properties | state.properties).items()
        },
    )


def alert_view(state: State, alert: AlertRaised) -> AlertView:
    causes = state.alert_causes.get(alert.position) or {alert.subject: alert.text}
    newest = list(islice(reversed(causes), MOST_CAUSES_SHOWN))
    text, more = causes[newest[0]], len(causes) - 1
    if alert.kind == DATES_MISSED:  # An outage's dates share a text, and the oldest are to be made up first.
        text, more = next(iter(causes.values())), len(set(causes.values())) - 1
    return AlertView(
        id=alert.position,
        time=alert.time,
        kind=alert.kind,
        subject=alert.subject,
        text=f"{text} (and {more:,} more)" if more else text,
        count=len(causes),
        causes=newest,
        about=alert.about,
        owner=alert.owner,
        tags=alert.tags,
    )


def job_view(job: Job) -> JobView:
    waiting_for = [wait.event for wait in lacking(job)] if job.status in NOT_STARTED else []
    idle = {"hold" if job.held else "release"} | (set() if waiting_for else {"waive"})
    idle |= actions_ruled_out(job)
    ahead = [PhaseView(phase.name, None, None, []) for phase in job.spec.phases[len(job.phases) :]]
    return JobView(
        id=job.id,
        definition=job.definition,
        status=job.status,
        exit_code=job.exit_code,
        description=job.description,
        reason=job.reason,
        attempt=job.attempt,
        key=job.key,
        date=job.date,
        queue=job.spec.queue,
        uses=job.spec.uses,
        agent=job.agent or job.spec.agent,
        frequency=job.frequency,
        profile=job.profile,
        run=job.run,
        workflow=job.workflow,
        parent=job.parent,
        requested=job.requested,
        started_at=job.started_at,
        ended_at=job.ended_at,
        gate=job.gate,
        held=job.held,
        held_until=job.held_until,
        overran=job.overran,
        waiting_for=waiting_for,
        any_of=_any_of(job) if waiting_for else [],
        after=job.after,
        events=list(job.taken.values()),
        parameters=dict(job.parameters),
        member=job.member,
        item=job.item,
        result=to_builtins(result_of(job)) if job.results else None,
        phases=[*map(_phase_view, job.phases), *ahead],
        actions=[action for action in _ACTIONS[job.status] if action not in idle],
        requesters=job.requesters,
        approvals=job.approvals,
        approvals_lacking=approvals_lacking(job),
    )


def detached(job: Job) -> Job:
    """A copy whose `job_view` stays the same as the job goes on. It is made several times quicker than the view."""
    phases = (
        [replace(phase, tasks={name: replace(task) for name, task in phase.tasks.items()}) for phase in job.phases]
        if job.phases
        else _NO_PHASES
    )
    return replace(
        job,
        taken=job.taken.copy(),
        parameters=job.parameters.copy(),
        results=job.results.copy() if job.results else None,
        phases=phases,
    )


def run_view(run: Run) -> RunView:
    return RunView(
        id=run.id,
        workflow=run.definition,
        status=run.status,
        date=run.date,
        key=run.key,
        gate=run.gate,
        held=run.held,
        held_until=run.held_until,
        waiting_for=[wait.event for wait in lacking(run)] if run.gate else [],
        any_of=_any_of(run) if run.gate else [],
        jobs=len(run.jobs),
        unfinished=run.unfinished,
        failed=len(run.troubled),
        started_at=run.started_at,
        ended_at=run.ended_at,
    )


def queue_view(queue: QueueStatus) -> QueueView:
    return QueueView(queue.spec.limit, queue.active, queue.queued, queue.held, queue.spec.window, queue.held_until)


def schedule_view(state: State, name: str) -> ScheduleView:
    schedule = state.schedules[name]
    backfill = state.backfills.get(name) or schedule.ended_backfill
    return ScheduleView(
        schedule.next,
        schedule.held,
        schedule.suspended,
        _backfill_view(state, backfill) if backfill else None,
        held_until=schedule.held_until,
    )


def _backfill_view(state: State, backfill: Backfill) -> BackfillView:
    open_dates = dict(backfill.open) if backfill.status == "Running" else {}
    can_begin_more = backfill.begun < len(backfill.dates) and len(open_dates) < backfill.max_open
    is_blocked = open_dates and not can_begin_more and all(_is_stuck(state.waiter(id)) for id in open_dates)
    return BackfillView(
        id=backfill.id,
        status="Blocked" if is_blocked else backfill.status,
        first=backfill.dates[0],
        last=backfill.dates[-1],
        total=len(backfill.dates),
        done=backfill.begun - len(backfill.open) - len(backfill.given_up),
        open=open_dates,
        failed={id: day for id, day in open_dates.items() if _has_failure(state.waiter(id))},
        skipped=sorted(day for day, how in backfill.given_up.items() if how == "Skipped"),
        cancelled=sorted(day for day, how in backfill.given_up.items() if how == "Cancelled"),
    )


def _has_failure(waiter: Job | Run | None) -> bool:
    """For a date that is open. Its job has left memory only if it failed."""
    if isinstance(waiter, Run):
        return bool(waiter.troubled)
    return waiter is None or waiter.status in TROUBLED


def _is_stuck(waiter: Job | Run | None) -> bool:
    """Whether nothing of an open date is under way, as it has failed or waits behind another job or run."""
    if isinstance(waiter, Run):
        return waiter.gate is DEPENDENCY_WAIT or (waiter.gate is None and waiter.unfinished == waiter.waiting)
    return waiter is None or waiter.status in (*TROUBLED, MISSED_LATEST_START) or waiter.gate is DEPENDENCY_WAIT


def resource_view(state: State, name: str, limit: int) -> ResourceView:
    semaphore = state.semaphores.get(RESOURCE + name) or Semaphore()
    waiting = (state.jobs[id] for _, id in semaphore.line[:limit])
    return ResourceView(
        capacity=capacity_of(state, name),
        defined=state.definitions.resources[name].capacity,
        used=used_of(state, name),
        holders=[ShareView(id, each.definition, each.amount) for id, each in islice(semaphore.holders.items(), limit)],
        waiting=[ShareView(job.id, job.definition, job.spec.uses[name]) for job in waiting],
        waiting_count=len(semaphore.line),
    )


def _any_of(waiter: Job | Run) -> list[list[str]]:
    return [[wait.event for wait in need] for need in needs_of(waiter) if len(need) > 1]


def _phase_view(phase: PhaseRun) -> PhaseView:
    tasks = [
        TaskView(
            name=name,
            status=task.status,
            id=task.id,
            exit_code=task.exit_code,
            description=task.description,
            started_at=task.started_at,
            ended_at=task.ended_at,
            machine=task.machine,
            output=task.output,
            reused=task.reused,
            stopped=task.status == "FinishedOk" and task.stopping is not None,
        )
        for name, task in phase.tasks.items()
    ]
    return PhaseView(phase.name, phase.status, phase.error, tasks)


def raised_view(status: EventStatus, event: Occurrence) -> EventView:
    return EventView(
        event.id,
        event.event,
        "Raised",
        event.queued_at,
        event.actor,
        event.key or None,
        event.comment,
        event.data,
        event.raised_at,
        taken_by=tuple(event.takers),
        held=event.id in status.held,
    )
