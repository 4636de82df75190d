"""Reads that stay small however much is live, for the console and other dashboards."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from latchlog.adapters.access.views import narrowed_job, require_name
from latchlog.adapters.http.calls import Call, Params, Route
from latchlog.engine.log.feed import matcher
from latchlog.engine.model.errors import unknown
from latchlog.engine.model.summaries import EventQueue, EventStanding, Summary
from latchlog.engine.model.views import JobView
from latchlog.projections.state import State
from latchlog.projections.summary import Sees, event_queue, event_standings, summary


class MomentParams(Params, frozen=True):
    at: str | None = None


class QueueParams(MomentParams, frozen=True, kw_only=True):
    event: str
    limit: Annotated[int, Meta(ge=1, le=500)] = 100


class LatestParams(MomentParams, frozen=True):
    definition: tuple[str, ...] = ()


async def get_summary(call: Call, params: MomentParams) -> Summary:
    """Counts, and the first few of each thing that may need attention, now or `at` a position or a time."""
    queries = await call.reads(params.at)
    found = await queries.read(lambda state: summary(state, _sees(call)))
    end = found.position if params.at is None else await call.engine.read(lambda state: state.position)
    return replace(found, time=queries.now(), end=end)


async def list_event_definitions(call: Call, params: MomentParams) -> list[EventStanding]:
    """Each event definition's status, and whether it needs a key or a comment."""
    return await (await call.reads(params.at)).read(lambda state: event_standings(state, _sees(call)))


async def get_event_queue(call: Call, params: QueueParams) -> EventQueue:
    """The oldest Raised and Pending events of one definition."""

    def view(state: State) -> EventQueue:
        if params.event not in state.events:
            raise unknown("event", params.event, state.events)
        return event_queue(params.event, state.events[params.event], params.limit)

    require_name(call.caller, params.event)
    return await (await call.reads(params.at)).read(view)


async def list_latest_jobs(call: Call, params: LatestParams) -> list[JobView]:
    """The newest job of each `definition` that has had one."""
    queries, jobs = await call.reads(params.at), []
    for name in dict.fromkeys(params.definition):
        require_name(call.caller, name)
        jobs += await queries.jobs(name, limit=1, newest=True)
    return [narrowed_job(call.caller, job) for job in jobs]


def _sees(call: Call) -> Sees:
    return matcher(call.caller.scope) if call.caller.scope else None


ROUTES = [
    Route("GET", "/v1/summary", get_summary, "read", narrows=True),
    Route("GET", "/v1/events", list_event_definitions, "read", narrows=True),
    Route("GET", "/v1/event-queue", get_event_queue, "read", narrows=True),
    Route("GET", "/v1/latest-jobs", list_latest_jobs, "read", narrows=True),
]
