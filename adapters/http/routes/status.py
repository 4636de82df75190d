"""What is live now, and the history of an event definition."""

from latchlog.adapters.access.views import narrowed_status, require_name
from latchlog.adapters.http.calls import Call, Count, Params, Position, Route, moment_of
from latchlog.engine.model.views import EventView, StatusView


class StatusParams(Params, frozen=True):
    most_jobs: Position | None = None
    at: str | None = None


class EventsParams(Params, frozen=True):
    name: str
    key: str | None = None
    after: Position = 0
    limit: Count = 1_000


async def get_status(call: Call, params: StatusParams) -> StatusView:
    """Events, unfinished jobs and runs, queues, schedules, alerts and properties.

    With `at`, a position or a time, they are as they were then."""
    at = moment_of("at", params.at)
    if call.caller.scope:
        return narrowed_status(call.caller, await call.engine.status(at=at), params.most_jobs)
    return await call.engine.status(params.most_jobs, at=at)


async def list_events(call: Call, params: EventsParams) -> list[EventView]:
    """The events of one definition, oldest first.

    For the next page, give the last id as `after`."""
    require_name(call.caller, params.name)
    return await call.engine.events(params.name, key=params.key, after=params.after, limit=params.limit)


ROUTES = [
    Route("GET", "/v1/status", get_status, "read", narrows=True),
    Route("GET", "/v1/events/{name}", list_events, "read", narrows=True),
]
