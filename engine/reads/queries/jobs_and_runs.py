"""The reads about jobs and runs, which may be live or in the history index."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, TypeVar

import anyio
from msgspec.structs import replace

from latchlog.engine.explain.explanations import Why, within_scope
from latchlog.engine.explain.why import explain
from latchlog.engine.model.commands import BackfillSchedule, RestartJob
from latchlog.engine.model.errors import Refused, suggestion, unknown
from latchlog.engine.model.naming import is_id
from latchlog.engine.model.records import RecordQuery
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.summaries import (
    Total,
)
from latchlog.engine.model.views import (
    BackfillPreview,
    JobView,
    RestartPreview,
    RunTimeline,
    RunView,
)
from latchlog.engine.reads.queries.base import BaseQueries, check_bounds
from latchlog.engine.reads.timelines import timeline, with_outlook
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.actions import checked_target
from latchlog.engine.rules.jobs.restarts import preview_restart
from latchlog.engine.rules.scheduling.backfills import plan_backfill
from latchlog.projections.state import State
from latchlog.projections.views import run_view

T = TypeVar("T")

LONGEST_NAME_PART = 1_000


class JobAndRunQueries(BaseQueries):
    async def job(self, id: int, wait: float) -> JobView:
        await self._scope.require_id(self._source.log, id)
        if wait:
            with anyio.move_on_after(wait):
                await self._source.wait_for_job(id)
        return await self._source.job(id, self._job_view)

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

        check_bounds(id, id + 1, limit=1)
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

    async def restart_preview(self, job: int | str, **options: Any) -> RestartPreview:
        command = RestartJob(job, **options, token_scope=self._scope.globs)

        def preview(state: State) -> RestartPreview:
            d = Decision(state, self._source.history)
            d.now = self._source.now()
            if self._scope.globs:
                self._scope.require_restart(d, command)
            return preview_restart(d, checked_target(d, command), command)

        for name in (job, command.workflow):
            if isinstance(name, str) and not name.isdigit():
                self._check_name(name)
        if isinstance(job, str) and not job.isdigit() and (denial := self._scope.deny_restart_by_name(command)):
            raise denial
        return self._scope.narrow_preview(await self._source.read_records(preview))

    async def backfill_preview(self, schedule: str, first: str, last: str, force: bool) -> BackfillPreview:
        def preview(state: State) -> BackfillPreview:
            d = Decision(state, self._source.history)
            d.now = self._source.now()
            return plan_backfill(d, BackfillSchedule(schedule, first, last, force=force))

        self._check_name(schedule)
        return await self._source.read_records(preview)

    async def why(self, subject: int | str) -> Why:
        if isinstance(subject, int) or is_id(subject):
            id = int(subject)
            await self._scope.require_id(self._source.log, id)
        else:
            id = await self._newest_named(subject)
        why = await explain(self._source, id, await self._redactor())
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

    async def _with_labels(
        self, query: RecordQuery, owner: str | None, tags: Sequence[str], project: str | None
    ) -> RecordQuery:
        """Narrows a query to the definitions with those labels, since the index knows names and not labels."""
        if not (labels := await self._label_filter(owner, tags, project)):
            return query
        section = "workflows" if query.kind == "run" else "jobs"
        return replace(query, among=frozenset(await self._source.read(lambda state: labels.names(state, section))))

    async def _listed(self, query: RecordQuery, view: Callable[[Any], T]) -> list[T]:
        """The records that a user asks for. A name is refused if it is not defined and has no history either."""
        self._check_query(query)
        found = await self._records.matching(query, view)
        if not found and (name := query.definition) is not None:
            definitions = await self._applied_definitions()
            defined = definitions.workflows if query.kind == "run" else definitions.jobs
            any_of_them = RecordQuery(kind=query.kind, definition=name, limit=1)
            if name not in defined and not await self._records.matching(any_of_them, view):
                raise unknown("workflow" if query.kind == "run" else "job definition", name, defined)
        return found

    async def _count(self, query: RecordQuery) -> Total:
        self._check_query(query)
        return Total(await self._records.count(query))

    def _check_query(self, query: RecordQuery) -> None:
        check_bounds(query.after, query.before, query.run or 0, limit=query.limit)
        if not query.name_contains.isprintable() or len(query.name_contains) > LONGEST_NAME_PART:
            raise Refused("invalid", f"{query.name_contains!a:.256} is not part of a name")
        if query.definition is not None:
            self._check_name(query.definition)


def _status_named(name: str) -> str:
    by_folded = {status.casefold(): status.value for status in Status}
    if name.casefold() not in by_folded:
        raise Refused("invalid", f"there is no status {name[:256]!r}{suggestion(name, by_folded.values())}")
    return by_folded[name.casefold()]
