"""Finding and counting jobs and runs, which are in the state while they are live and then in the history index."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from latchlog.engine.log.feed import matcher
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.owners import job_owner
from latchlog.engine.model.records import Job, RecordQuery, Run, glob_for_part
from latchlog.engine.reads.paging import pages
from latchlog.engine.reads.scope import TokenScope
from latchlog.engine.reads.turns import in_turns
from latchlog.projections.definitions import names_in
from latchlog.projections.state import State
from latchlog.projections.views import detached

T = TypeVar("T")


class Records:
    """The jobs and runs of a source that are within a scope."""

    def __init__(self, source: ReadSource, scope: TokenScope) -> None:
        self._source = source
        self._scope = scope

    async def matching(self, query: RecordQuery, view: Callable[[Any], T]) -> list[T]:
        """Merges the records in memory with those in the index, which may hold the earlier end of a restarted job."""

        def in_memory(state: State) -> tuple[int, list[Job], dict[int, T], set[int]]:
            live = [*_candidates(state, query), *state.retired.values()]
            visible = [each for each in live if self._scope.allows(each.definition)] if self._scope.globs else live
            selected = query.select(visible)
            # Jobs may be too many to view in one turn.
            jobs = [detached(each) for each in selected if isinstance(each, Job)]
            runs = {each.id: view(each) for each in selected if isinstance(each, Run)}
            return state.position, jobs, runs, {each.id for each in live}

        async def add(records: Sequence[Job | Run]) -> None:
            async for some in in_turns(records):
                views.update({each.id: view(each) for each in some})

        query = await self._by_whole_names(query)
        position, jobs, views, in_state = await self._source.read_records(in_memory)
        await add(jobs)
        async for page in pages(
            lambda **bounds: self._source.history.records(replace(query, **bounds)),
            limit=query.limit,
            size=query.limit,
            keep=lambda each: each.id not in in_state and self._scope.allows(each.definition),
            before=min(query.before, position + 1),
            newest=query.newest,
        ):
            await add(page)
        ids = sorted(views)
        return [views[id] for id in (ids[-query.limit :] if query.newest else ids[: query.limit])]

    async def count(self, query: RecordQuery) -> int:
        """Counts what `matching` would merge, without reading the records that are in the index."""

        def in_memory(state: State) -> tuple[int, Counter[str], set[int]]:
            live = [*_candidates(state, query), *state.retired.values()]
            return state.position, query.count(live), {each.id for each in live}

        query = await self._by_whole_names(query)
        position, counts, in_state = await self._source.read_records(in_memory)
        counts += await self._source.history.count(replace(query, before=position + 1), without=in_state)
        return sum(count for name, count in counts.items() if self._scope.allows(name))

    async def _by_whole_names(self, query: RecordQuery) -> RecordQuery:
        """Lists the names that a part of one and the scope leave, or every record would be read to find a few."""
        is_narrow = query.definition is not None or query.run is not None
        if is_narrow or not (query.name_contains or self._scope.globs):
            return query
        names = query.among
        if names is None:
            names = await self._source.read(
                lambda state: frozenset({*names_in(state.definitions), *state.former_names})
            )
        has_part = matcher((glob_for_part(query.name_contains),))
        among = frozenset(name for name in names if has_part(name) and self._scope.allows(name))
        return replace(query, among=among, name_contains="")


def _candidates(state: State, query: RecordQuery) -> Iterable[Job | Run]:
    if query.kind == "run":
        return state.runs.values()
    if query.run in state.runs:
        return (state.jobs[id] for id in state.runs[query.run].jobs)
    if query.definition is not None:
        return (state.jobs[id] for id in state.owned.get(job_owner(query.definition), ()))
    return state.jobs.values()
