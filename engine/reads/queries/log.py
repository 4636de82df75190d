"""The reads that search the log: entries, their counts, and the reports."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Unpack

from latchlog.engine.log.feed import Filters, Selection
from latchlog.engine.log.search import search
from latchlog.engine.model.errors import unknown
from latchlog.engine.model.reports import DefinitionChange, Intervention, JobStatistics, MissedDeadline
from latchlog.engine.model.summaries import (
    MOST_RECENT,
    Recent,
    Total,
)
from latchlog.engine.model.views import (
    EventView,
)
from latchlog.engine.reads.name_parts import NameParts
from latchlog.engine.reads.queries.base import BaseQueries, check_bounds
from latchlog.engine.reads.recent import count_entries, recent
from latchlog.engine.reads.reports.deadlines import missed_deadlines
from latchlog.engine.reads.reports.definitions import definition_history
from latchlog.engine.reads.reports.interventions import Wanted, count_interventions, interventions
from latchlog.engine.reads.reports.jobs import job_statistics
from latchlog.engine.rules.time.date_keys import stored_key
from latchlog.projections.event_history import EventHistory
from latchlog.projections.summary import Labelled, is_labelled


class LogQueries(BaseQueries):
    async def events(self, name: str, key: str | None, after: int, limit: int) -> list[EventView]:
        check_bounds(after, limit=limit)
        self._check_name(name)
        history = EventHistory(limit, key and stored_key(await self._applied_definitions(), name, key))
        end = await self._source.read(lambda state: state.position)
        for start, until in await self._source.ranges_naming(name, (after, end)):
            async for entries in search(self._source.log, start, until, event=name):
                for entry in entries:
                    if getattr(entry, "event", None) == name:
                        history.add(entry)
                if history.is_full and await self._source.read(history.is_current):
                    return list(history.events.values())
        if not history.events and name not in (defined := (await self._applied_definitions()).events):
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
        check_bounds(after, before, limit=limit, most=MOST_RECENT)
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
        check_bounds(after, before, limit=1)
        labelled = await self._labelled_definitions(owner, tags, project)
        last = min(max(before - 1, 0), await self._source.read(lambda state: state.position))
        question = (what, self._scope.globs, filters, labelled and sorted(labelled))
        count_between = partial(count, labelled, **filters)
        return Total(await self._shared.known_counts.count(question, count_between, after=min(after, last), last=last))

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
        check_bounds(after, before, limit=limit)
        wanted = await self._wanted(await self._labelled_definitions(owner, tags, project), **filters)
        found = []
        async with aclosing(interventions(self._source, wanted, after, before, decrypt=True)) as rows:
            async for row in rows:
                found.append(row)
                if len(found) == limit:
                    break
        return found

    async def count_interventions(self, **arguments: Any) -> Total:
        async def count(labelled: Labelled, after: int, last: int, **filters: Any) -> int:
            return await count_interventions(self._source, await self._wanted(labelled, **filters), after, last)

        return await self._count_in_log("interventions", count, **arguments)

    async def _wanted(self, labelled: Labelled, actor_contains: str, **filters: Unpack[Filters]) -> Wanted:
        return Wanted(
            Selection(**filters),
            actor_contains=actor_contains,
            labelled=labelled,
            scope=self._scope,
            redactor=await self._redactor(),
        )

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
