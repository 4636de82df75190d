"""What all reads have in common: their source and scope, filters by label, and checks of their arguments."""

from collections.abc import Sequence

import anyio

from latchlog.engine.log.redaction import Redactor
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.records import Job
from latchlog.engine.model.views import (
    JobView,
)
from latchlog.engine.reads.known_counts import KnownCounts
from latchlog.engine.reads.labelled import LabelFilter, require_project
from latchlog.engine.reads.records import Records
from latchlog.engine.reads.scope import TokenScope
from latchlog.projections.calendars import as_applied
from latchlog.projections.summary import Labelled
from latchlog.projections.views import job_view


class Shared:
    """What lasts from one read to the next."""

    def __init__(self, present: ReadSource) -> None:
        self.present = present
        # Each forecast holds a copy of the state, so they take turns.
        self.forecasting = anyio.Lock()
        self.known_counts = KnownCounts(present.log)


class BaseQueries:
    def __init__(self, shared: Shared, source: ReadSource, scope: TokenScope) -> None:
        self._shared = shared
        self._source = source
        self._scope = scope
        self._records = Records(source, scope)
        self._allows = scope.allows if scope.globs else None

    async def _applied_definitions(self) -> Definitions:
        return await self._source.read(as_applied)

    async def _redactor(self) -> Redactor | None:
        return await self._source.redactor(self._scope.globs) if self._scope.globs else None

    def _job_view(self, job: Job) -> JobView:
        return self._scope.narrow_job(job_view(job))

    async def _label_filter(self, owner: str | None, tags: Sequence[str], project: str | None) -> LabelFilter:
        # A token with a scope is not told which projects there are.
        if project is not None and not self._scope.globs:
            await self._source.read(lambda state: require_project(state, project))
        return LabelFilter(owner=owner, tags=_as_list(tags), project=project)

    async def _labelled_definitions(self, owner: str | None, tags: Sequence[str], project: str | None) -> Labelled:
        labels = await self._label_filter(owner, tags, project)
        return await self._source.read(labels.full_names) if labels else None

    def _check_name(self, name: str) -> None:
        # A command line that is not UTF-8 gives surrogates, which no index or log can be searched for.
        if not isinstance(name, str) or name != name.encode(errors="replace").decode():
            raise Refused("invalid", f"{name!a:.256} is not a name")
        self._scope.require_name(name)


def _as_list(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def check_bounds(*ids: int, limit: int, most: int | None = None) -> None:
    if not all(isinstance(id, int) and 0 <= id < 2**63 for id in ids):
        raise Refused("invalid", "an id is a whole number, from 0 to 2^63 - 1")
    if not (isinstance(limit, int) and 0 < limit <= (most or 2**63 - 1)):
        raise Refused("invalid", f"a limit is a whole number, from 1 to {most or '2^63 - 1'}")
