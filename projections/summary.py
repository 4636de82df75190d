"""Views whose size does not grow with the number of live jobs or Pending events."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta
from heapq import merge, nsmallest
from itertools import islice

from msgspec.structs import replace

from latchlog.engine.model.entries import AlertRaised
from latchlog.engine.model.records import NO_KEY
from latchlog.engine.model.summaries import STALE_AFTER, STATUS_GROUPS, EventQueue, EventStanding, Summary
from latchlog.engine.model.views import EventView
from latchlog.projections.agents import agent_views
from latchlog.projections.state import EventStatus, State
from latchlog.projections.views import alert_view, queue_view, raised_view, run_view, schedule_view

# Whether the reader may know of a name. None for a reader who may know of everything.
Sees = Callable[[str], object] | None
# The definitions that a filter by labels keeps, named like `jobs.Load`. None if there is no such filter.
Labelled = Collection[str] | None


def is_labelled(labelled: Labelled, section: str, name: str | None) -> bool:
    return labelled is None or (name is not None and f"{section}.{name}" in labelled)


def summary(state: State, sees: Sees, now: datetime, limit: int, labelled: Labelled = None) -> Summary:
    """Queues and agents have no labels, and all stay."""
    shown = sees or bool

    def kept(section: str, name: str) -> bool:
        return bool(shown(name)) and is_labelled(labelled, section, name)

    jobs = state.jobs
    if sees is not None or labelled is not None:
        jobs = {id: job for id, job in jobs.items() if kept("jobs", job.definition)}
    subjects = None if sees is None else {f"job:{id}" for id in jobs}
    alerts = [each for each in state.alerts.values() if _is_shown(each, subjects, shown)]
    alerts = [each for each in alerts if labelled is None or each.about in labelled]
    raised = [each for each in state.occurrences.values() if not each.cleared and kept("events", each.event)]
    stale_before = now - STALE_AFTER
    runs = [run for run in state.runs.values() if kept("workflows", run.definition)]
    schedules = [(name, each) for name, each in state.schedules.items() if kept("schedules", name)]
    foremost = nsmallest(
        limit,
        schedules,
        key=lambda pair: (not (pair[1].held or pair[1].suspended), pair[1].next is None, pair[1].next),
    )
    return Summary(
        position=state.position,
        paused=state.paused,
        timezone=state.definitions.timezone,
        definitions_position=state.definitions_position,
        job_counts=dict(Counter([job.status for job in jobs.values()])),
        status_groups=STATUS_GROUPS,
        alert_count=len(alerts),
        alerts=[alert_view(state, each) for each in alerts[-limit:]],
        stale_count=sum(each.raised_at + timedelta(seconds=each.shifted_s) < stale_before for each in raised),
        raised=[raised_view(state.events[each.event], each) for each in raised[:limit]],
        run_count=len(runs),
        runs=[run_view(run) for run in runs[:limit]],
        queues={name: queue_view(queue) for name, queue in state.queues.items() if shown(name)},
        schedule_count=len(schedules),
        schedules={name: schedule_view(state, name) for name, _ in foremost},
        agents={name: agent for name, agent in agent_views(state).items() if shown(name)},
        time=now,
    )


def event_standings(state: State, sees: Sees) -> list[EventStanding]:
    return [_standing(name, status) for name, status in state.events.items() if sees is None or sees(name)]


def event_queue(
    name: str, status: EventStatus, *, key: str | None, key_contains: str, offset: int, limit: int
) -> EventQueue:
    def chosen(keys: Collection[str]) -> list[str]:
        if key is not None:
            return [key] if key in keys else []
        part = key_contains.casefold()
        return [each for each in keys if part in each.casefold()] if part else list(keys)

    def pending_under(key: str) -> Iterator[EventView]:
        for each in status.pending[key]:
            view = EventView(each.id, name, "Pending", each.queued_at, each.actor, key or None, each.comment, each.data)
            yield replace(view, held=True) if each.id in status.held else view

    end = offset + limit
    raised_keys = chosen(status.raised)
    pending_keys = [each for each in chosen(status.pending) if status.pending[each]]
    oldest_keys = nsmallest(end, pending_keys, key=lambda each: status.pending[each][0].id)
    pending = merge(*map(pending_under, oldest_keys), key=lambda event: event.id)
    return EventQueue(
        definition=_standing(name, status),
        raised=[raised_view(status, status.raised[each]) for each in raised_keys[offset:end]],
        pending=list(islice(pending, offset, end)),
        raised_count=len(raised_keys),
        pending_count=sum(len(status.pending[each]) for each in pending_keys),
        pending_keys=len(pending_keys),
    )


def _is_shown(alert: AlertRaised, subjects: set[str] | None, shown: Callable[[str], object]) -> bool:
    return subjects is None or alert.subject in subjects or bool(alert.about and shown(alert.about.partition(".")[2]))


def _standing(name: str, status: EventStatus) -> EventStanding:
    spec, oldest = status.spec, status.raised.get(NO_KEY) or next(iter(status.raised.values()), None)
    return EventStanding(
        name,
        "Raised" if oldest else "NotRaised",
        sum(map(len, status.pending.values())),
        oldest.raised_at if oldest else None,
        bool(spec.keyed),
        spec.require_raise_comment,
        spec.require_clear_comment,
        oldest.id if oldest else None,
    )
