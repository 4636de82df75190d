"""Views whose size does not grow with the number of live jobs or Pending events."""

from collections import Counter
from collections.abc import Callable
from heapq import merge, nsmallest
from itertools import islice

from latchlog.engine.model.entries import AlertRaised
from latchlog.engine.model.records import NO_KEY
from latchlog.engine.model.summaries import EventQueue, EventStanding, Summary
from latchlog.engine.model.views import EventView, ScheduleView
from latchlog.projections.agents import agent_views
from latchlog.projections.state import EventStatus, State
from latchlog.projections.views import alert_view, queue_view, raised_view, run_view

MOST_OF_EACH = 50

# Whether the reader may know of a name. None for a reader who may know of everything.
Sees = Callable[[str], object] | None


def summary(state: State, sees: Sees) -> Summary:
    shown = sees or bool
    jobs = state.jobs if sees is None else {id: job for id, job in state.jobs.items() if sees(job.definition)}
    subjects = None if sees is None else {f"job:{id}" for id in jobs}
    alerts = [each for each in state.alerts.values() if _is_shown(each, subjects, shown)]
    raised = (each for each in state.occurrences.values() if not each.cleared and shown(each.event))
    runs = [run for run in state.runs.values() if shown(run.definition)]
    schedules = nsmallest(
        MOST_OF_EACH,
        [(name, each) for name, each in state.schedules.items() if shown(name)],
        key=lambda pair: (not (pair[1].held or pair[1].suspended), pair[1].next is None, pair[1].next),
    )
    return Summary(
        position=state.position,
        paused=state.paused,
        timezone=state.definitions.timezone,
        definitions_position=state.definitions_position,
        job_counts=dict(Counter([job.status for job in jobs.values()])),
        alert_count=len(alerts),
        alerts=[alert_view(state, each) for each in alerts[-MOST_OF_EACH:]],
        raised=[raised_view(each) for each in islice(raised, MOST_OF_EACH)],
        run_count=len(runs),
        runs=[run_view(run) for run in runs[:MOST_OF_EACH]],
        queues={name: queue_view(queue) for name, queue in state.queues.items() if shown(name)},
        schedules={name: ScheduleView(each.next, each.held, each.suspended) for name, each in schedules},
        agents={name: agent for name, agent in agent_views(state).items() if shown(name)},
    )


def event_standings(state: State, sees: Sees) -> list[EventStanding]:
    return [_standing(name, status) for name, status in state.events.items() if sees is None or sees(name)]


def event_queue(name: str, status: EventStatus, limit: int) -> EventQueue:
    def pending_under(key: str) -> list[EventView]:
        return [
            EventView(each.id, name, "Pending", each.queued_at, each.actor, key or None, each.comment, each.data)
            for each in islice(status.pending[key], limit)
        ]

    keys = [key for key, queue in status.pending.items() if queue]
    keys = nsmallest(limit, keys, key=lambda key: status.pending[key][0].id)
    pending = islice(merge(*map(pending_under, keys), key=lambda event: event.id), limit)
    return EventQueue(_standing(name, status), [*map(raised_view, islice(status.raised.values(), limit))], [*pending])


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
    )
