"""The reads, answered from the state, the history index and the log, whether or not an engine is running."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Any, TypeVar

from msgspec.structs import replace

from latchlog.engine.explain.explanations import Why
from latchlog.engine.explain.why import explain
from latchlog.engine.log.feed import Batch, Feed, Selection
from latchlog.engine.log.following import follow_log
from latchlog.engine.log.reading import entries_naming
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused, Unavailable, suggestion, unknown
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.records import Job, RecordQuery, Run
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.views import EventView, JobView, RunView, StatusView
from latchlog.engine.ports import History, LogReader
from latchlog.engine.reads.state_at import position_at, state_at
from latchlog.projections.event_history import EventHistory
from latchlog.projections.state import State
from latchlog.projections.views import job_view, run_view, status_view
from latchlog.projections.waiters import job_owner

T = TypeVar("T")
Read = Callable[[Callable[[State], Any]], Awaitable[Any]]

NO_LIMIT = 2**62


class Queries(Feed):
    """Lists are oldest first. `after` and `before` are ids, for paging."""

    def __init__(self, log: LogReader, history: History, read: Read) -> None:
        self.log, self.history, self._read = log, history, read

    async def read(self, view: Callable[[State], T]) -> T:
        answer: T = await self._read(view)
        return answer

    async def read_at(self, view: Callable[[State], T], at: Moment | None) -> T:
        """As `read` or, given a position or a time, of the state as it was then."""
        if at is None:
            return await self.read(view)
        return view(await state_at(self.log, self.history, await self.position_at(at)))

    async def position_at(self, at: Moment) -> int:
        return await position_at(self.log, at, await self.read(lambda state: tuple(state.clock_set_back_at)))

    async def why(self, subject: int | str) -> Why:
        """Explains a job, run or event by its id, or a job definition's newest job by its name."""
        return await explain(self, subject, self.now())

    def now(self) -> datetime:
        return datetime.now(UTC)

    async def beyond(self, position: int) -> None:
        """Returns once the log has grown past `position`."""
        raise Unavailable("no engine is running, so there is nothing to follow; start one with `latchlog serve`")

    async def _batches(self, selection: Selection, start: int | str, follow: bool) -> AsyncGenerator[Batch, None]:
        async with aclosing(follow_log(self, selection, start, follow=follow)) as pages:
            async for page in pages:
                yield page.decoded()

    async def status(self, most_jobs: int | None = None, *, at: Moment | None = None) -> StatusView:
        return await self.read_at(lambda state: status_view(state, most_jobs), at)

    async def definitions(self, *, at: Moment | None = None) -> Definitions:
        return await self.read_at(lambda state: state.definitions, at)

    async def job(self, id: int) -> JobView:
        return await self.job_record(id, job_view)

    async def job_record(self, id: int, view: Callable[[Job], T]) -> T:
        jobs = await self._records(RecordQuery(after=id - 1, before=id + 1), view) if 0 < id < NO_LIMIT else []
        if not jobs:
            raise Refused("not_found", f"there is no job {id}")
        return jobs[0]

    async def jobs(
        self,
        definition: str | None = None,
        *,
        statuses: Sequence[str] = (),
        run: int | None = None,
        after: int = 0,
        before: int = NO_LIMIT,
        limit: int = NO_LIMIT,
        newest: bool = False,
    ) -> list[JobView]:
        """With `newest`, the limit keeps the newest jobs and not the oldest."""
        query = RecordQuery(
            definition=definition,
            statuses=tuple(map(status_named, statuses)),
            run=run,
            after=after,
            before=before,
            limit=limit,
            newest=newest,
        )
        jobs = await self._records(query, job_view)
        if not jobs and definition is not None:
            await self._check_known("job definition", query, (await self.definitions()).jobs)
        return jobs

    async def _check_known(self, noun: str, query: RecordQuery, defined: Collection[str]) -> None:
        """A name that is no longer defined is still known if it has a history."""
        name = query.definition or ""
        any_of_them = RecordQuery(kind=query.kind, definition=name, limit=1)
        if name not in defined and not await self._records(any_of_them, lambda record: record.id):
            raise unknown(noun, name, defined)

    async def runs(
        self,
        workflow: str | None = None,
        *,
        after: int = 0,
        before: int = NO_LIMIT,
        limit: int = NO_LIMIT,
        newest: bool = False,
    ) -> list[RunView]:
        query = RecordQuery(kind="run", definition=workflow, after=after, before=before, limit=limit, newest=newest)
        runs = await self._records(query, run_view)
        if not runs and workflow is not None:
            await self._check_known("workflow", query, (await self.definitions()).workflows)
        return runs

    async def events(
        self, name: str, *, key: str | None = None, after: int = 0, limit: int = NO_LIMIT
    ) -> list[EventView]:
        _check_paging(after, NO_LIMIT, limit)
        _check_name(name)
        events = EventHistory(limit, key)
        for start, until in await self.history.spans(name):
            if until is None or until > after:
                async for entries in entries_naming(self.log, name, max(start, after), until):
                    for entry in entries:
                        events.add(entry)
                    if events.is_full and await self.read(events.is_current):
                        return list(events.events.values())
        if not events.events and name not in (known := (await self.definitions()).events):
            raise unknown("event", name, known)
        return list(events.events.values())

    async def _records(self, query: RecordQuery, view: Callable[[Any], T]) -> list[T]:
        def in_memory(state: State) -> tuple[int, dict[int, T], set[int]]:
            live = [*_candidates(state, query), *state.retired.values()]
            return state.position, {each.id: view(each) for each in query.select(live)}, {each.id for each in live}

        _check_paging(query.after, query.before, query.limit, query.run or 0)
        _check_name(query.definition or "")
        position, views, in_state = await self.read(in_memory)
        # The index may still hold the earlier end of a job that has since been restarted.
        page, found = replace(query, before=min(query.before, position + 1)), 0
        while found < query.limit:
            stored = await self.history.records(page)
            fresh = {each.id: view(each) for each in stored if each.id not in in_state}
            views |= fresh
            found += len(fresh)
            if len(stored) < query.limit:
                break
            page = replace(page, before=stored[0].id) if query.newest else replace(page, after=stored[-1].id)
        ids = sorted(views)
        return [views[id] for id in (ids[-query.limit :] if query.newest else ids[: query.limit])]


def status_named(name: str) -> str:
    by_folded = {status.casefold(): status.value for status in Status}
    if name.casefold() not in by_folded:
        raise Refused("invalid", f"there is no status {name[:256]!r}{suggestion(name, by_folded.values())}")
    return by_folded[name.casefold()]


def _check_paging(after: int, before: int, limit: int, run: int = 0) -> None:
    if not all(isinstance(id, int) and 0 <= id < 2**63 for id in (after, before, run)):
        raise Refused("invalid", "an id is a whole number, from 0 to 2^63 - 1")
    if not (isinstance(limit, int) and 0 < limit < 2**63):
        raise Refused("invalid", "a limit is a whole number, from 1 to 2^63 - 1")


def _check_name(name: str) -> None:
    # A command line that is not UTF-8 gives surrogates, which no index or log can be searched for.
    if not isinstance(name, str) or name != name.encode(errors="replace").decode():
        raise Refused("invalid", f"{name!a:.256} is not a name")


def _candidates(state: State, query: RecordQuery) -> Iterable[Job | Run]:
    if query.before - query.after == 2:
        return filter(None, [state.waiter(query.after + 1)])
    if query.kind == "run":
        return state.runs.values()
    if query.definition is not None:
        return (state.jobs[id] for id in state.owned.get(job_owner(query.definition), ()))
    return state.jobs.values()
