"""Jobs, their output, and workflow runs."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, TypeVar

import anyio
from msgspec import Meta

from latchlog.adapters.access.views import narrowed_job, require_id, require_name, sees
from latchlog.adapters.http.calls import Call, Chunks, Count, Params, Position, Route
from latchlog.adapters.tasks.output import read_output
from latchlog.engine.model.views import JobView, RunView
from latchlog.engine.reads.service import NO_LIMIT

V = TypeVar("V", JobView, RunView)


class Paging(Params, frozen=True):
    after: Position = 0
    before: Position | None = None
    limit: Count = 1_000
    newest: bool = False
    at: str | None = None


class JobsParams(Paging, frozen=True):
    definition: str | None = None
    status: tuple[str, ...] = ()
    run: Position | None = None


class RunsParams(Paging, frozen=True):
    workflow: str | None = None


class JobParams(Params, frozen=True):
    id: Position
    wait: Annotated[float, Meta(ge=0, le=300)] = 0
    at: str | None = None


class OutputParams(Params, frozen=True):
    id: Position
    task: str | None = None
    attempt: Position | None = None
    follow: bool = False
    tail: Position | None = None


async def list_jobs(call: Call, params: JobsParams) -> list[JobView]:
    """Jobs with ids between `after` and `before`, oldest first.

    With `newest`, the limit keeps the newest and not the oldest. `at` is a past position or time."""
    require_name(call.caller, params.definition)
    queries = await call.reads(params.at)
    fetch = partial(queries.jobs, params.definition, statuses=params.status, run=params.run)
    jobs = await _page(fetch, params, bool(call.caller.scope), lambda job: sees(call.caller, job.definition))
    return [narrowed_job(call.caller, job) for job in jobs]


async def list_runs(call: Call, params: RunsParams) -> list[RunView]:
    """Workflow runs, paged as jobs are."""
    require_name(call.caller, params.workflow)
    fetch = partial((await call.reads(params.at)).runs, params.workflow)
    return await _page(fetch, params, bool(call.caller.scope), lambda run: sees(call.caller, run.workflow))


async def get_job(call: Call, params: JobParams) -> JobView:
    """One job.

    With `wait`, the answer comes when the job has finished or after that many seconds, whichever is first."""
    await require_id(call.caller, call.engine.log, params.id)
    if params.wait:
        with call.service.until_closing(), anyio.move_on_after(params.wait):
            await call.engine.wait(params.id)
        call.check_token()
    return narrowed_job(call.caller, await (await call.reads(params.at)).job(params.id))


async def get_output(call: Call, params: OutputParams) -> Chunks:
    """What a job's tasks printed, in its latest attempt unless another is named.

    `task` is a name or `phase/name`. With `follow`, the answer goes on until the job has finished. `tail` starts
    each task's output at most that many bytes from its present end."""
    await require_id(call.caller, call.engine.log, params.id)
    return read_output(call.engine, params.id, params.task, params.attempt, params.follow, params.tail)


async def _page(
    fetch: Callable[..., Awaitable[list[V]]], paging: Paging, scoped: bool, visible: Callable[[V], bool]
) -> list[V]:
    """A page is short only at the end, however much a scope hides."""
    after, before, limit = paging.after, NO_LIMIT if paging.before is None else paging.before, paging.limit
    step, found = max(limit, 1_000) if scoped else limit, list[V]()
    while len(found) < limit:
        page = await fetch(after=after, before=before, limit=step, newest=paging.newest)
        kept = list(filter(visible, page))
        found = kept + found if paging.newest else found + kept
        if len(page) < step:
            break
        after, before = (after, page[0].id) if paging.newest else (page[-1].id, before)
    return found[-limit:] if paging.newest else found[:limit]


ROUTES = [
    Route("GET", "/v1/jobs", list_jobs, "read", narrows=True),
    Route("GET", "/v1/jobs/{id}", get_job, "read", narrows=True),
    Route("GET", "/v1/jobs/{id}/output", get_output, "read", narrows=True, media="text/plain"),
    Route("GET", "/v1/runs", list_runs, "read", narrows=True),
]
