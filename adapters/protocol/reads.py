"""The table of reads, which Python, HTTP and the command line all offer.

A read is declared once, as a typed method of `Reads` marked with `@read`. It has no body: a call goes to a `Reader`,
which asks the read service in this process or sends a request. The route, its parameters, its OpenAPI description and
`latchlog get` are all made from the signature and the docstring. The answer is worked out by the method of the same
name in `engine/reads/queries/`.
"""

# mypy: disable-error-code="empty-body"

import inspect
import os
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import datetime
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, Protocol, TypeVar, Unpack, cast

from msgspec import Meta, Struct

from latchlog.adapters.protocol.arguments import NO_LIMIT, Position, converted, moment_of
from latchlog.adapters.protocol.filters import (
    EntryFilters,
    InterventionFilters,
    JobFilters,
    LabelFilters,
    ReportFilters,
    RunFilters,
    spelt_out,
)
from latchlog.adapters.user_projections.projection import P
from latchlog.engine.explain.explanations import Why
from latchlog.engine.log.feed import Batch, Filters, Selection
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import Entry
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.reports import DefinitionChange, Intervention, JobStatistics, MissedDeadline
from latchlog.engine.model.summaries import (
    MOST_IN_QUEUE,
    MOST_RECENT,
    DefinitionLabels,
    EventQueue,
    EventStanding,
    Recent,
    Summary,
    Total,
)
from latchlog.engine.model.views import (
    BackfillPreview,
    CalendarView,
    EventView,
    Forecast,
    JobView,
    ProjectView,
    ResourceView,
    RestartPreview,
    RunTimeline,
    RunView,
    StatusView,
)

if TYPE_CHECKING:
    from latchlog.adapters.user_projections.live import LiveProjection

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])

# A list is sent as a repeated parameter, whose name is in the singular.
SINGULAR = {"statuses": "status", "types": "type", "tags": "tag", "definitions": "definition"}


class Read(Struct, frozen=True, kw_only=True):
    """A row of the table.

    A token with a scope is denied unless the read `narrows` its answer. A `paged` one takes `after` and `limit`, and
    travels a page at a time. The client waits for a `slow` one however long it takes."""

    name: str
    signature: inspect.Signature
    description: str
    path: str
    narrows: bool = False
    paged: bool = False
    slow: bool = False

    @property
    def parameters(self) -> list[inspect.Parameter]:
        return list(self.signature.parameters.values())[1:]


READS: dict[str, Read] = {}


class Reader(Protocol):
    """Carries out reads, in this process or over HTTP."""

    def answer(self, read: Read, arguments: Mapping[str, Any]) -> Awaitable[Any]: ...

    def batches(self, selection: Selection, start: int | str, follow: bool) -> AsyncGenerator[Batch, None]:
        """The log's entries beyond `start`, a position or a cursor."""

    def lines(self, selection: Selection, after: int) -> AsyncGenerator[bytes, None]: ...

    def output(self, job: int, **options: Any) -> AsyncGenerator[bytes, None]: ...


def read(path: str, **options: Any) -> Callable[[F], F]:
    """Enters a method in the table. `options` are fields of `Read`."""

    def declare(method: F) -> F:
        row = READS[method.__name__] = Read(
            name=method.__name__,
            signature=spelt_out(inspect.signature(method)),
            description=inspect.getdoc(method) or "",
            path=path,
            **options,
        )
        defaults = {parameter.name: parameter.default for parameter in row.parameters}
        kinds = {parameter.name: parameter.annotation for parameter in row.parameters}

        @wraps(method)
        async def ask(self: "Reads", *args: Any, **kwargs: Any) -> Any:
            # Calling the empty method has Python check the arguments, far faster than `Signature.bind` would.
            await method(self, *args, **kwargs)
            arguments = dict(defaults)
            for name, value in (*zip(defaults, args, strict=False), *kwargs.items()):
                if name not in defaults:
                    raise TypeError(f"{method.__qualname__}() got an unexpected keyword argument {name!r}")
                if name == "at":
                    arguments[name] = moment_of(name, value)
                elif value is not None or defaults[name] is inspect.Parameter.empty:
                    arguments[name] = converted(name, value, kinds[name])
            return await self._reader.answer(row, arguments)

        ask.__signature__ = row.signature  # type: ignore[attr-defined]
        return cast(F, ask)

    return declare


def _selection(filters: Filters) -> Selection:
    kinds = Selection.__annotations__
    given = {name: value for name, value in filters.items() if value is not None}
    return Selection(**{name: converted(name, value, kinds.get(name, Any)) for name, value in given.items()})


class Reads:
    """What can be asked of an engine, a client, or a home that was opened read-only.

    Lists are oldest first. `after` and `before` are ids. With `at`, a position or a time, the answer is as it was then:

        failed = await engine.jobs("Load", statuses=["Failed"], limit=10, newest=True)
        before_it_failed = await engine.status(at=failed[-1].started_at)
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    @read("/v1/status", narrows=True)
    async def status(
        self, most_jobs: Position | None = None, *, at: Moment | None = None, **filters: Unpack[LabelFilters]
    ) -> StatusView:
        """Events, unfinished jobs and runs, queues, schedules, alerts and properties.

        `owner`, `tags` and `project` keep what belongs to the definitions that have all of them."""

    @read("/v1/summary", narrows=True)
    async def summary(
        self, *, limit: Annotated[int, Meta(ge=1)] = 50, at: Moment | None = None, **filters: Unpack[LabelFilters]
    ) -> Summary:
        """Counts, and the first `limit` of each thing that may need attention."""

    @read("/v1/backfill-preview", narrows=True)
    async def backfill_preview(
        self, schedule: str, first: str, last: str, *, force: bool = False, at: Moment | None = None
    ) -> BackfillPreview:
        """The dates that this `schedule.backfill` would run, and those that it would leave out."""

    @read("/v1/resources", narrows=True)
    async def resources(
        self, *, limit: Annotated[int, Meta(ge=1, le=NO_LIMIT)] = 100, at: Moment | None = None
    ) -> dict[str, ResourceView]:
        """Each resource, with the first `limit` jobs that hold it and that wait for it."""

    @read("/v1/calendars", narrows=True)
    async def calendars(self, *, at: Moment | None = None) -> dict[str, CalendarView]:
        """Each calendar, with the holidays that commands have added to it and removed from it."""

    @read("/v1/definitions")
    async def definitions(self, *, project: str | None = None, at: Moment | None = None) -> Definitions:
        """The definitions in force, in their stored form: those of one `project`, or of all together."""

    @read("/v1/projects")
    async def projects(self, *, at: Moment | None = None) -> list[ProjectView]:
        """The project `default`, and the others that define anything."""

    @read("/v1/labels")
    async def labels(self, *, at: Moment | None = None, **filters: Unpack[LabelFilters]) -> list[DefinitionLabels]:
        """The project, owner and tags of each event, job, workflow and schedule that has those given."""

    @read("/v1/forecast", slow=True)
    async def forecast(self, until: datetime, *, at: Moment | None = None) -> Forecast:
        """What will start from now to `until`, and what will be left waiting.

        No event comes from outside, and every job succeeds, in its recent duration or else a minute for each phase."""

    @read("/v1/jobs/{id}", narrows=True)
    async def job(
        self, id: Position, *, wait: Annotated[float, Meta(ge=0, le=300)] = 0, at: Moment | None = None
    ) -> JobView:
        """One job.

        With `wait`, the answer comes when the job has finished or after that many seconds, whichever is first."""

    @read("/v1/jobs/{job}/restart-preview", narrows=True)
    async def restart_preview(
        self,
        job: int | str,
        *,
        downstream: bool = False,
        as_built: bool = False,
        new_events: bool = False,
        workflow: str | None = None,
        date: str | None = None,
        at: Moment | None = None,
    ) -> RestartPreview:
        """The jobs that this `job.restart` would run, and the events they would raise again.

        It changes nothing, and is refused if the restart would be."""

    @read("/v1/jobs", narrows=True, paged=True)
    async def jobs(
        self,
        definition: str | None = None,
        *,
        after: Position = 0,
        before: Position = NO_LIMIT,
        limit: int = NO_LIMIT,
        newest: bool = False,
        at: Moment | None = None,
        **filters: Unpack[JobFilters],
    ) -> list[JobView]:
        """Jobs with ids between `after` and `before`, oldest first.

        With `newest`, the limit keeps the newest and not the oldest. `name_contains` is part of the definition's name,
        in any case. `from_date` and `to_date` are business dates, and both are included."""

    @read("/v1/counts/jobs", narrows=True, slow=True)
    async def count_jobs(
        self, definition: str | None = None, *, at: Moment | None = None, **filters: Unpack[JobFilters]
    ) -> Total:
        """How many `jobs` there are with those filters."""

    @read("/v1/latest-jobs", narrows=True)
    async def latest_jobs(
        self, definitions: Sequence[str] = (), *, statuses: Sequence[str] = (), at: Moment | None = None
    ) -> list[JobView]:
        """The newest job of each of those definitions that has had one, or that has one in one of `statuses`."""

    @read("/v1/runs", narrows=True, paged=True)
    async def runs(
        self,
        workflow: str | None = None,
        *,
        after: Position = 0,
        before: Position = NO_LIMIT,
        limit: int = NO_LIMIT,
        newest: bool = False,
        at: Moment | None = None,
        **filters: Unpack[RunFilters],
    ) -> list[RunView]:
        """Workflow runs, filtered and paged as jobs are."""

    @read("/v1/counts/runs", narrows=True, slow=True)
    async def count_runs(
        self, workflow: str | None = None, *, at: Moment | None = None, **filters: Unpack[RunFilters]
    ) -> Total:
        """How many `runs` there are with those filters."""

    @read("/v1/runs/{id}/timeline", narrows=True)
    async def run_timeline(self, id: Position, *, at: Moment | None = None) -> RunTimeline:
        """One run, with when each of its jobs started and ended or is expected to, and its critical path."""

    @read("/v1/approvals", narrows=True)
    async def approvals(
        self, *, everyone: bool = False, at: Moment | None = None, **filters: Unpack[LabelFilters]
    ) -> list[JobView]:
        """The jobs that wait for an approval which the caller's token may give.

        With `everyone`, or with no token, all the jobs that wait for one."""

    @read("/v1/events/{name}", narrows=True, paged=True)
    async def events(
        self, name: str, *, key: str | None = None, after: Position = 0, limit: int = NO_LIMIT, at: Moment | None = None
    ) -> list[EventView]:
        """The events of one definition, oldest first."""

    @read("/v1/events", narrows=True)
    async def event_definitions(self, *, at: Moment | None = None) -> list[EventStanding]:
        """Each event definition's status, and whether it needs a key or a comment."""

    @read("/v1/event-queue", narrows=True)
    async def event_queue(
        self,
        event: str,
        *,
        key: str | None = None,
        key_contains: str = "",
        offset: Position = 0,
        limit: Annotated[int, Meta(ge=1, le=MOST_IN_QUEUE)] = 100,
        at: Moment | None = None,
    ) -> EventQueue:
        """The oldest Raised and Pending events of one definition, after the first `offset` of each."""

    @read("/v1/why/{subject}", narrows=True)
    async def why(self, subject: int | str, *, at: Moment | None = None) -> Why:
        """Why a job, run or event came to be, what became of it, and what it waits for.

        `subject` is its id, or the name of a job definition or workflow, for its newest job or run."""

    @read("/v1/history/{name}", slow=True)
    async def history(self, name: str, *, at: Moment | None = None) -> list[DefinitionChange]:
        """Every change to a definition, with who made it, when, their comment and the difference.

        `name` is that of any definition, even a removed one; or one like `jobs.Load`; or a setting like `timezone`."""

    @read("/v1/reports/interventions", narrows=True, paged=True, slow=True)
    async def report_interventions(
        self,
        *,
        after: Position = 0,
        before: Position = NO_LIMIT,
        limit: int = NO_LIMIT,
        at: Moment | None = None,
        **filters: Unpack[InterventionFilters],
    ) -> list[Intervention]:
        """All that was done from outside in a period, raises too. `after` and `before` are positions."""

    @read("/v1/counts/interventions", narrows=True, slow=True)
    async def count_interventions(
        self,
        *,
        after: Position = 0,
        before: Position = NO_LIMIT,
        at: Moment | None = None,
        **filters: Unpack[InterventionFilters],
    ) -> Total:
        """How many rows `report_interventions` has with those filters."""

    @read("/v1/reports/jobs", narrows=True, slow=True)
    async def report_jobs(self, *, at: Moment | None = None, **filters: Unpack[ReportFilters]) -> list[JobStatistics]:
        """The success rate and durations of each definition's attempts that ended in a period."""

    @read("/v1/reports/deadlines", narrows=True, slow=True)
    async def report_deadlines(
        self, *, at: Moment | None = None, **filters: Unpack[ReportFilters]
    ) -> list[MissedDeadline]:
        """The deadlines that jobs, runs and expected events missed in a period, or were at risk of missing."""

    @read("/v1/log/recent", narrows=True)
    async def recent(
        self,
        *,
        after: Position = 0,
        before: Position = NO_LIMIT,
        limit: Annotated[int, Meta(ge=1, le=MOST_RECENT)] = 100,
        at: Moment | None = None,
        **filters: Unpack[EntryFilters],
    ) -> Recent:
        """The newest entries between `after` and `before`, each also in words.

        One call searches at most 250,000 positions, and says how far it came. Each `_contains` is part of a name, in
        any case. `owner`, `tags` and `project` keep the entries about the definitions that have them."""

    @read("/v1/counts/entries", narrows=True, slow=True)
    async def count_entries(
        self,
        *,
        after: Position = 0,
        before: Position = NO_LIMIT,
        at: Moment | None = None,
        **filters: Unpack[EntryFilters],
    ) -> Total:
        """How many entries between `after` and `before` pass the filters of `recent`. It searches them all."""

    def output(
        self,
        job: int,
        task: str | None = None,
        attempt: int | None = None,
        follow: bool = False,
        *,
        tail: int | None = None,
    ) -> AsyncGenerator[bytes, None]:
        """What a job's tasks printed, in its latest attempt unless another is named.

        `task` is a name, or `phase/name`. Without it, a job of several tasks gets a heading for each. `tail` starts
        each task's output at most that many bytes from its present end."""
        return self._reader.output(
            converted("job", job, Position),
            task=converted("task", task, str | None),
            attempt=converted("attempt", attempt, int | None),
            follow=follow,
            tail=converted("tail", tail, int | None),
        )

    def batches(
        self, cursor: str | None = None, *, after: int = 0, follow: bool = True, **filters: Unpack[Filters]
    ) -> AsyncGenerator[Batch, None]:
        """The log in batches, from `cursor` or, without one, beyond the position `after`. A batch may be empty."""
        return self._reader.batches(_selection(filters), cursor or converted("after", after, int), follow)

    def lines(self, after: int = 0, **filters: Unpack[Filters]) -> AsyncGenerator[bytes, None]:
        """The entries beyond a position as they are stored, many whole lines at a time. It is the quickest way."""
        return self._reader.lines(_selection(filters), converted("after", after, int))

    async def stream(
        self, cursor: str | None = None, *, after: int = 0, follow: bool = True, **filters: Unpack[Filters]
    ) -> AsyncGenerator[tuple[Entry, str], None]:
        """Each entry, with the cursor that resumes after it.

        async for entry, cursor in engine.stream(saved_cursor, types=["job.*"]):
            save(entry, cursor)
        """
        async with aclosing(self.batches(cursor, after=after, follow=follow, **filters)) as batches:
            async for batch in batches:
                for pair in zip(batch.entries, batch.cursors, strict=True):
                    yield pair

    async def entries(
        self, after: int = 0, follow: bool = False, **filters: Unpack[Filters]
    ) -> AsyncGenerator[Entry, None]:
        """The entries beyond a position."""
        async with aclosing(self.batches(after=after, follow=follow, **filters)) as batches:
            async for batch in batches:
                for entry in batch.entries:
                    yield entry

    async def project(
        self, projection: type[P], *, checkpoint: str | os.PathLike[str] | None = None, at: Moment | None = None
    ) -> P:
        """Folds the log into a `Projection` of your own. With a `checkpoint` file, only what is new is folded.

        failures = await engine.project(Failures, checkpoint="failures.json")
        """
        return await (await self._live(projection, checkpoint)).read_once(moment_of("at", at))

    @asynccontextmanager
    async def keep_projected(
        self, projection: type[P], *, checkpoint: str | os.PathLike[str] | None = None
    ) -> AsyncIterator["LiveProjection[P]"]:
        """Keeps a `Projection` up to date in the background, for as long as the block lasts.

        async with engine.keep_projected(Failures, checkpoint="failures.json") as failures:
            print((await failures.read()).by_job)
        """
        async with (await self._live(projection, checkpoint)).following() as live:
            yield live

    async def _live(self, projection: type[P], checkpoint: str | os.PathLike[str] | None) -> "LiveProjection[P]":
        # It needs asyncio, which the command line's reads do without.
        from latchlog.adapters.user_projections.live import LiveProjection

        return LiveProjection(self, projection, checkpoint, await self._token_scope())

    async def _token_scope(self) -> Sequence[str]:
        """The globs that narrow what this reader sees of the log."""
        return ()
