"""The one read service, under Python, HTTP and the command line.

`Queries` has a method for each read. It is written once, against a `ReadSource` and a `TokenScope`, and knows neither
who asks nor what moment it looks at. `ReadService` picks the source: the present, or the past that `at` names. Each
read's signature, defaults and route are in the table of reads, `adapters/protocol/reads.py`.
"""

from collections.abc import AsyncGenerator
from typing import Any

from msgspec.structs import replace

from latchlog.engine.log.feed import Selection
from latchlog.engine.log.following import Page, follow_log
from latchlog.engine.log.redaction import Redactor
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.views import (
    StatusView,
)
from latchlog.engine.reads.past import Past
from latchlog.engine.reads.queries.base import Shared
from latchlog.engine.reads.queries.jobs_and_runs import JobAndRunQueries
from latchlog.engine.reads.queries.log import LogQueries
from latchlog.engine.reads.queries.state import StateQueries
from latchlog.engine.reads.scope import UNSCOPED, TokenScope
from latchlog.engine.reads.turns import in_turns


class Queries(StateQueries, JobAndRunQueries, LogQueries):
    """Every read."""


class ReadService:
    def __init__(self, present: ReadSource) -> None:
        self.present = present
        self._shared = Shared(present)
        self._past = Past(present)

    async def source_at(self, at: Moment | None) -> ReadSource:
        return self.present if at is None else await self._past.at(at)

    async def answer(self, read: str, scope: TokenScope = UNSCOPED, /, *, at: Moment | None, **arguments: Any) -> Any:
        """Answers the read of that name, which must be given all its arguments."""
        queries = Queries(self._shared, await self.source_at(at), scope)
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
