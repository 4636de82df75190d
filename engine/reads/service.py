"""The one read service, under Python, HTTP and the command line.

`Queries` has a method for each read. It is written once, against a `ReadSource` and a `TokenScope`, and knows neither
who asks nor what moment it looks at. `ReadService` picks the source: the present, or the past that `at` names. Each
read's signature, defaults and route are in the table of reads, `adapters/protocol/reads.py`.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from copy import copy
from datetime import datetime
from functools import partial
from typing import Any, TypeVar, Unpack

import anyio
from msgspec.structs import replace

from latchlog.engine.explain.explanations import Why, within_scope
from latchlog.engine.explain.why import explain
from latchlog.engine.log.feed import Filters, Selection
from latchlog.engine.log.following import Page, follow_log
from latchlog.engine.log.redaction import Redactor
from latchlog.engine.log.search import search
from latchlog.engine.log.snapshots import encode_state
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.commands import BackfillSchedule, RestartJob
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused, suggestion, unknown
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.naming import is_id
from latchlog.engine.model.records import Job, RecordQuery
from latchlog.engine.model.reports import DefinitionChange, Intervention, JobStatistics, MissedDeadline
from latchlog.engine.model.statuses import Status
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
from latchlog.engine.reads.known_counts import KnownCounts
from latchlog.engine.reads.labelled import LabelFilter, labelled_status, project_views, require_project, section_of
from latchlog.engine.reads.name_parts import NameParts
from latchlog.engine.reads.past import Past
from latchlog.engine.reads.recent import count_entries, recent
from latchlog.engine.reads.records import Records
from latchlog.engine.reads.reports.deadlines import missed_deadlines
from latchlog.engine.reads.reports.definitions import definition_history
from latchlog.engine.reads.reports.interventions import interventions
from latchlog.engine.reads.reports.jobs import job_statistics
from latchlog.engine.reads.scope import UNSCOPED, TokenScope
from latchlog.engine.reads.timelines import timeline, with_outlook
from latchlog.engine.reads.turns import in_turns
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.actions import checked_target
from latchlog.engine.rules.jobs.approvals import objection_to
from latchlog.engine.rules.jobs.restarts import preview_restart
from latchlog.engine.rules.scheduling.backfills import plan_backfill
from latchlog.engine.rules.time.date_keys import stored_key
from latchlog.projections.approvals import awaits_approval
from latchlog.projections.calendars import as_applied, calendar_view
from latchlog.projections.event_history import EventHistory
from latchlog.projections.projects import definitions_of
from latchlog.projections.state import State
from latchlog.projections.summary import Labelled, event_queue, event_standings, is_labelled, summary
from latchlog.projections.views import detached, job_view, resource_view, run_view, status_view

T = TypeVar("T")

LONGEST_NAME_PART = 1_000


class ReadService:
    def __init__(self, present: ReadSource) -> None:
        self.present = present
        # Each forecast holds a copy of the state, so they take turns.
        self.forecasting = anyio.Lock()
        self.known_counts = KnownCounts(present.log)
        self._past = Past(present)

    async def source_at(self, at: Moment | None) -> ReadSource:
        return self.present if at is None else await self._past.at(at)

    async def answer(self, read: str, scope: TokenScope = UNSCOPED, /, *, at: Moment | None, **arguments: Any) -> Any:
        """Answers the read of that name, which must be given all its arguments."""
        queries = Queries(self, await self.source_at(at), scope)
        answer = await getattr(queries, read)(**arguments)
        if scope.globs or (self.present.keys is not None and self.present.keys.in_use):
            return await self._for_reader(answer, await self.present.redactor(scope.globs) if scope.globs else None)
        return answer

    async def _for_reader(self, answer: Any, redactor: Redactor | None) -> Any:
        """The answer with its private events decrypted, and the names outside the reader's scope hidden."""

        async def shown(part: Any) -> Any:
            part = await self.present.revealed(part)
            return part if redactor is None else redactor.value(part)

        if isinstance(answer, list):
            # In place, since a second list of them would make every full collection twice as long.
            async for some in in_turns(range(len(answer))):
                answer[some[0] : some[-1] + 1] = await shown(answer[some[0] : some[-1] + 1])
            return answer
        if isinstance(answer, StatusView):
            return replace(await shown(replace(answer, jobs=[])), jobs=await self._for_reader(answer.jobs, redactor))
        return await shown(answer)

    async def follow(
        self, selection: Selection, start: int | str, scope: TokenScope = UNSCOPED, *, follow: bool
    ) -> AsyncGenerator[Page, None]:
        """The log's pages, beyond a position or a cursor."""
        return follow_log(self.present, await scope.narrow_selection(self.present.log, selection), start, follow=follow)


class Queries:
    def __init__(self, service: ReadService, source: ReadSource, scope: TokenScope) -> None:
        self._service = service
        self._source = source
        self._scope = scope
        self._records = Records(source, scope)
        self._allows = scope.allows if scope.globs else None

    async def status(
        self, most_jobs: int | None, owner: str | None, tags: Sequence[str], project: str | None
    ) -> StatusView:
        labels = await self._label_filter(owner, tags, project)

        def view(state: State) -> tuple[StatusView, list[Job]]:
            status = status_view(state, most_jobs=0)
            jobs = self._jobs_to_show(state, labels)
            if labels:
                status = labelled_status(status, state, labels)
            if self._scope.globs:
                status = self._scope.narrow_status(status, jobs)
            runs = [with_outlook(state, run, self._source.now()) for run in status.runs]
            return replace(status, runs=runs), [detached(job) for job in jobs[:most_jobs]]

        status, jobs = await self._source.read(view)
        views = [self._job_view(job) async for some in in_turns(jobs) for job in some]
        return replace(status, jobs=views)

    def _job_view(self, job: Job) -> JobView:
        return self._scope.narrow_job(job_view(job))

    def _jobs_to_show(self, state: State, labels: LabelFilter) -> list[Job]:
        jobs = [state.jobs[id] for id in sorted(state.jobs)]
        if not (labels or self._allows):
            return jobs
        names = labels.names(state, "jobs") if labels else {job.definition for job in jobs}
        shown = set(filter(self._scope.allows, names))
        return [job for job in jobs if job.definition in shown]

    async def summary(self, limit: int, owner: str | None, tags: Sequence[str], project: str | None) -> Summary:
        _check_bounds(limit=limit)
        labelled = await self._labelled_definitions(owner, tags, project)
        found = await self._source.read(lambda state: summary(state, self._allows, self._source.now(), limit, labelled))
        present = self._service.present
        end = found.position if self._source is present else await present.read(lambda state: state.position)
        return replace(found, end=end)

    async def definitions(self, project: str | None = None) -> Definitions:
        def view(state: State) -> Definitions:
            require_project(state, project)
            return as_applied(state) if project is None else definitions_of(state, project)

        return await self._source.read(view)

    async def projects(self) -> list[ProjectView]:
        return await self._source.read(project_views)

    async def labels(self, owner: str | None, tags: Sequence[str], project: str | None) -> list[DefinitionLabels]:
        return await self._source.read((await self._label_filter(owner, tags, project)).definitions)

    async def forecast(self, until: datetime) -> Forecast:
        from latchlog.engine.simulation.forecast import forecast_aside

        async with self._service.forecasting:
            return await forecast_aside(await self._source.read(encode_state), self._source.now(), until)

    async def job(self, id: int, wait: float) -> JobView:
        await self._scope.require_id(self._source.log, id)
        if wait:
            with anyio.move_on_after(wait):
                await self._source.wait_for_job(id)
        return await self._source.job(id, self._job_view)

    async def restart_preview(self, job: int | str, **options: Any) -> RestartPreview:
        command = RestartJob(job, **options)

        def preview(state: State) -> RestartPreview:
            d = Decision(state, self._source.history)
            d.now = self._source.now()
            if self._scope.globs:
                d.actor = self._scope.token
                self._scope.require_restart(d, command)
            return preview_restart(d, checked_target(d, command), command)

        for name in (job, command.workflow):
            if isinstance(name, str) and not name.isdigit():
                self._check_name(name)
        return self._scope.narrow_preview(await self._source.read_records(preview))

    async def jobs(
        self,
        definition: str | None,
        statuses: Sequence[str] = (),
        owner: str | None = None,
        tags: Sequence[str] = (),
        project: str | None = None,
        **bounds: Any,
    ) -> list[JobView]:
        query = RecordQuery(definition=definition, statuses=tuple(map(_status_named, statuses)), **bounds)
        return await self._listed(await self._with_labels(query, owner, tags, project), self._job_view)

    async def count_jobs(
        self,
        definition: str | None,
        statuses: Sequence[str],
        owner: str | None,
        tags: Sequence[str],
        project: str | None,
        **filters: Any,
    ) -> Total:
        query = RecordQuery(definition=definition, statuses=tuple(map(_status_named, statuses)), **filters)
        return await self._count(await self._with_labels(query, owner, tags, project))

    async def latest_jobs(self, definitions: Sequence[str], statuses: Sequence[str] = ()) -> list[JobView]:
        names = [definitions] if isinstance(definitions, str) else dict.fromkeys(definitions)
        return [job for name in names for job in await self.jobs(name, statuses, limit=1, newest=True)]

    async def runs(
        self, workflow: str | None, owner: str | None, tags: Sequence[str], project: str | None, **bounds: Any
    ) -> list[RunView]:
        query = RecordQuery(kind="run", definition=workflow, **bounds)
        runs = await self._listed(await self._with_labels(query, owner, tags, project), run_view)
        return await self._source.read(lambda state: [with_outlook(state, run, self._source.now()) for run in runs])

    async def count_runs(
        self, workflow: str | None, owner: str | None, tags: Sequence[str], project: str | None, **filters: Any
    ) -> Total:
        query = RecordQuery(kind="run", definition=workflow, **filters)
        return await self._count(await self._with_labels(query, owner, tags, project))

    async def run_timeline(self, id: int) -> RunTimeline:
        def if_open(state: State) -> RunTimeline | None:
            run = state.runs.get(id)
            if run is None:
                return None
            return timeline(state, run, [state.jobs[each] for each in run.jobs], self._source.now())

        _check_bounds(id, id + 1, limit=1)
        await self._scope.require_id(self._source.log, id)
        found = await self._source.read(if_open)
        if found is None:
            # Shallow copies will do, since a record that is finished and has left the state never changes.
            closed = await self._records.matching(RecordQuery(kind="run", after=id - 1, before=id + 1), copy)
            if not closed:
                raise Refused("not_found", f"there is no run {id}")
            jobs = await self._records.matching(RecordQuery(run=id, limit=len(closed[0].jobs)), copy)
            found = await self._source.read(lambda state: timeline(state, closed[0], jobs, self._source.now()))
        shown = {job.id: job for job in found.jobs if self._scope.allows(job.definition)}
        path = [each for each in found.critical_path if each in shown]
        return replace(found, jobs=list(shown.values()), critical_path=path)

    async def approvals(
        self, everyone: bool, owner: str | None, tags: Sequence[str], project: str | None
    ) -> list[JobView]:
        labelled = await self._labelled_definitions(owner, tags, project)
        caller = None if everyone else self._scope.token

        def view(state: State) -> list[JobView]:
            waiting = (
                job
                for job in state.jobs.values()
                if awaits_approval(job) and is_labelled(labelled, "jobs", job.definition)
            )
            return [
                self._job_view(job)
                for job in sorted(waiting, key=lambda job: job.id)
                if self._scope.allows(job.definition) and not (caller and objection_to(job, caller))
            ]

        return await self._source.read(view)

    async def backfill_preview(self, schedule: str, first: str, last: str, force: bool) -> BackfillPreview:
        def preview(state: State) -> BackfillPreview:
            d = Decision(state, self._source.history)
            d.now = self._source.now()
            return plan_backfill(d, BackfillSchedule(schedule, first, last, force=force))

        self._check_name(schedule)
        return await self._source.read_records(preview)

    async def resources(self, limit: int) -> dict[str, ResourceView]:
        def views(state: State) -> dict[str, ResourceView]:
            return {name: resource_view(state, name, limit) for name in state.definitions.resources}

        _check_bounds(0, limit=limit)
        return self._scope.narrow_resources(await self._source.read(views))

    async def calendars(self) -> dict[str, CalendarView]:
        def views(state: State) -> dict[str, CalendarView]:
            return {
                name: calendar_view(state, name) for name in filter(self._scope.allows, state.definitions.calendars)
            }

        return await self._source.read(views)

    async def event_definitions(self) -> list[EventStanding]:
        return await self._source.read(lambda state: event_standings(state, self._allows))

    async def event_queue(self, event: str, offset: int, limit: int, **keys: Any) -> EventQueue:
        def view(state: State) -> EventQueue:
            if event not in state.events:
                raise unknown("event", event, state.events)
            return event_queue(event, state.events[event], offset=offset, limit=limit, **keys)

        _check_bounds(offset, limit=limit, most=MOST_IN_QUEUE)
        self._check_name(event)
        return await self._source.read(view)

    async def events(self, name: str, key: str | None, after: int, limit: int) -> list[EventView]:
        _check_bounds(after, limit=limit)
        self._check_name(name)
        history = EventHistory(limit, key and stored_key(await self.definitions(), name, key))
        end = await self._source.read(lambda state: state.position)
        for start, until in await self._source.ranges_naming(name, (after, end)):
            async for entries in search(self._source.log, start, until, event=name):
                for entry in entries:
                    if getattr(entry, "event", None) == name:
                        history.add(entry)
                if history.is_full and await self._source.read(history.is_current):
                    return list(history.events.values())
        if not history.events and name not in (defined := (await self.definitions()).events):
            raise unknown("event", name, defined)
        return list(history.events.values())

    async def recent(
        self,
        after: int,
        before: int,
        limit: int,
        owner: str | None,
        tags: Sequence[str],
        project: str | None,
        **filters: Any,
    ) -> Recent:
        _check_bounds(after, before, limit=limit, most=MOST_RECENT)
        labelled = await self._labelled_definitions(owner, tags, project)
        return await recent(self._source, *await self._entry_filters(labelled, **filters), after, before, limit)

    async def count_entries(self, **arguments: Any) -> Total:
        async def count(labelled: Labelled, after: int, last: int, **filters: Any) -> int:
            return await count_entries(self._source, *await self._entry_filters(labelled, **filters), after, last)

        return await self._count_in_log("entries", count, **arguments)

    async def _count_in_log(
        self,
        what: str,
        count: Callable[..., Awaitable[int]],
        *,
        after: int,
        before: int,
        owner: str | None,
        tags: Sequence[str],
        project: str | None,
        **filters: Any,
    ) -> Total:
        """Calls `count` for the positions that were not counted before with the same filters."""
        _check_bounds(after, before, limit=1)
        labelled = await self._labelled_definitions(owner, tags, project)
        last = min(max(before - 1, 0), await self._source.read(lambda state: state.position))
        question = (what, self._scope.globs, filters, labelled and sorted(labelled))
        count_between = partial(count, labelled, **filters)
        return Total(await self._service.known_counts.count(question, count_between, after=min(after, last), last=last))

    async def _entry_filters(
        self,
        labelled: Labelled,
        job_contains: str,
        event_contains: str,
        actor_contains: str,
        **filters: Unpack[Filters],
    ) -> tuple[Selection, NameParts]:
        selection = await self._scope.narrow_selection(self._source.log, Selection(**filters))
        parts = NameParts(
            self._source.log,
            self._scope,
            job=job_contains,
            event=event_contains,
            actor=actor_contains,
            labelled=labelled,
        )
        return selection, parts

    async def why(self, subject: int | str) -> Why:
        if isinstance(subject, int) or is_id(subject):
            id = int(subject)
            await self._scope.require_id(self._source.log, id)
        else:
            id = await self._newest_named(subject)
        why = await explain(self._source, id)
        return within_scope(why, self._scope.allows) if self._scope.globs else why

    async def _newest_named(self, name: str) -> int:
        """The id of a definition's newest job or, failing that, of a workflow's newest run."""
        self._check_name(name)
        for kind in ("job", "run"):
            query = RecordQuery(kind=kind, definition=name, limit=1, newest=True)
            if newest := await self._records.matching(query, lambda record: int(record.id)):
                return newest[0]
        definitions = await self._source.read(lambda state: state.definitions)
        if name in definitions.jobs or name in definitions.workflows:
            made = "job" if name in definitions.jobs else "run"
            raise Refused("not_found", f"{name} has no {made} yet; ask about the event that should have made one")
        if name in definitions.events:
            raise Refused("not_found", f"{name} is an event; ask about one of its ids, which `latchlog events` lists")
        known = filter(self._scope.allows, [*definitions.jobs, *definitions.workflows])
        raise unknown("job definition or workflow", name, list(known))

    async def _label_filter(self, owner: str | None, tags: Sequence[str], project: str | None) -> LabelFilter:
        # A token with a scope is not told which projects there are.
        if project is not None and not self._scope.globs:
            await self._source.read(lambda state: require_project(state, project))
        return LabelFilter(owner=owner, tags=_as_list(tags), project=project)

    async def _labelled_definitions(self, owner: str | None, tags: Sequence[str], project: str | None) -> Labelled:
        labels = await self._label_filter(owner, tags, project)
        return await self._source.read(labels.full_names) if labels else None

    async def _with_labels(
        self, query: RecordQuery, owner: str | None, tags: Sequence[str], project: str | None
    ) -> RecordQuery:
        """Narrows a query to the definitions with those labels, since the index knows names and not labels."""
        if not (labels := await self._label_filter(owner, tags, project)):
            return query
        section = "workflows" if query.kind == "run" else "jobs"
        return replace(query, among=frozenset(await self._source.read(lambda state: labels.names(state, section))))

    async def history(self, name: str) -> list[DefinitionChange]:
        self._check_name(name)
        return await definition_history(self._source, name)

    async def report_interventions(
        self,
        after: int,
        before: int,
        limit: int,
        owner: str | None,
        tags: Sequence[str],
        project: str | None,
        **filters: Any,
    ) -> list[Intervention]:
        _check_bounds(after, before, limit=limit)
        labelled = await self._labelled_definitions(owner, tags, project)
        found = []
        async with aclosing(self._interventions(labelled, after, before, decrypt=True, **filters)) as rows:
            async for row in rows:
                found.append(row)
                if len(found) == limit:
                    break
        return found

    async def count_interventions(self, **arguments: Any) -> Total:
        async def count(labelled: Labelled, after: int, last: int, **filters: Any) -> int:
            total = 0
            async for _ in self._interventions(labelled, after, last + 1, decrypt=False, **filters):
                total += 1
            return total

        return await self._count_in_log("interventions", count, **arguments)

    async def _interventions(
        self,
        labelled: Labelled,
        after: int,
        before: int,
        actor_contains: str,
        decrypt: bool,
        **filters: Unpack[Filters],
    ) -> AsyncGenerator[Intervention, None]:
        part = actor_contains.casefold()
        async with aclosing(interventions(self._source, Selection(**filters), after, before, decrypt=decrypt)) as rows:
            async for row in rows:
                in_scope = self._allows is None or (row.subject is not None and self._allows(row.subject))
                if (
                    in_scope
                    and part in row.actor.casefold()
                    and is_labelled(labelled, section_of(row.action), row.subject)
                ):
                    yield row

    async def report_jobs(
        self, owner: str | None, tags: Sequence[str], project: str | None, **period: Unpack[Filters]
    ) -> list[JobStatistics]:
        labelled = await self._labelled_definitions(owner, tags, project)
        rows = await job_statistics(self._source, Selection(**period))
        return [
            row for row in rows if self._scope.allows(row.definition) and is_labelled(labelled, "jobs", row.definition)
        ]

    async def report_deadlines(
        self, owner: str | None, tags: Sequence[str], project: str | None, **period: Unpack[Filters]
    ) -> list[MissedDeadline]:
        labelled = await self._labelled_definitions(owner, tags, project)
        rows = await missed_deadlines(self._source, Selection(**period), labelled)
        return [row for row in rows if self._scope.allows(row.subject)]

    async def _listed(self, query: RecordQuery, view: Callable[[Any], T]) -> list[T]:
        """The records that a user asks for. A name is refused if it is not defined and has no history either."""
        self._check_query(query)
        found = await self._records.matching(query, view)
        if not found and (name := query.definition) is not None:
            definitions = await self.definitions()
            defined = definitions.workflows if query.kind == "run" else definitions.jobs
            any_of_them = RecordQuery(kind=query.kind, definition=name, limit=1)
            if name not in defined and not await self._records.matching(any_of_them, view):
                raise unknown("workflow" if query.kind == "run" else "job definition", name, defined)
        return found

    async def _count(self, query: RecordQuery) -> Total:
        self._check_query(query)
        return Total(await self._records.count(query))

    def _check_query(self, query: RecordQuery) -> None:
        _check_bounds(query.after, query.before, query.run or 0, limit=query.limit)
        if not query.name_contains.isprintable() or len(query.name_contains) > LONGEST_NAME_PART:
            raise Refused("invalid", f"{query.name_contains!a:.256} is not part of a name")
        if query.definition is not None:
            self._check_name(query.definition)

    def _check_name(self, name: str) -> None:
        # A command line that is not UTF-8 gives surrogates, which no index or log can be searched for.
        if not isinstance(name, str) or name != name.encode(errors="replace").decode():
            raise Refused("invalid", f"{name!a:.256} is not a name")
        self._scope.require_name(name)


def _as_list(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _status_named(name: str) -> str:
    by_folded = {status.casefold(): status.value for status in Status}
    if name.casefold() not in by_folded:
        raise Refused("invalid", f"there is no status {name[:256]!r}{suggestion(name, by_folded.values())}")
    return by_folded[name.casefold()]


def _check_bounds(*ids: int, limit: int, most: int | None = None) -> None:
    if not all(isinstance(id, int) and 0 <= id < 2**63 for id in ids):
        raise Refused("invalid", "an id is a whole number, from 0 to 2^63 - 1")
    if not (isinstance(limit, int) and 0 < limit <= (most or 2**63 - 1)):
        raise Refused("invalid", f"a limit is a whole number, from 1 to {most or '2^63 - 1'}")
