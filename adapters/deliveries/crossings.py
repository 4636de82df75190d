"""Recognizes another log's event that has crossed the bridge before, after its request id has been forgotten.

That happens when the stream that publishes it is rewound. An event can only have crossed after it was raised, so a
recent one is still remembered. For an older one, this log is read back to then.
"""

from contextlib import aclosing
from datetime import UTC, datetime, timedelta

from latchlog.adapters.deliveries.cloudevents import SOURCE_PREFIX
from latchlog.adapters.deliveries.messages import ENTERING_TYPES, entered
from latchlog.adapters.deliveries.stream_worker import StreamWorker
from latchlog.engine.log.feed import Selection
from latchlog.engine.log.following import follow_log
from latchlog.engine.model.commits import decode_with
from latchlog.projections.requests import REMEMBERED_FOR

# How far the other log's clock may be ahead of this one's.
CLOCK_SLACK = timedelta(hours=6)
# What is raised after the log was read is missing from the answer, so that is not kept for long.
KEPT_FOR = timedelta(minutes=10)
_EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)


class Crossings:
    def __init__(self, worker: StreamWorker) -> None:
        self._worker = worker
        self._runtime = worker.engine.runtime
        self._request_ids: set[str] = set()
        self._read_since: datetime | None = None
        self._read_at = self._runtime.clock.now()

    async def has_crossed(self, request_id: str, raised_at: datetime) -> bool:
        """False is also the answer for a recent event, whose repeat the engine recognizes by itself."""
        if raised_at > self._remembered_since() + CLOCK_SLACK:
            return False
        self.forget_if_stale()
        if self._read_since is None or raised_at < self._read_since + CLOCK_SLACK:
            await self._read_back(max(raised_at, _EARLIEST) - 2 * CLOCK_SLACK)
        return request_id in self._request_ids

    def forget_if_stale(self) -> None:
        if self._runtime.clock.now() - self._read_at > KEPT_FOR:
            self._request_ids = set()
            self._read_since = None

    def _remembered_since(self) -> datetime:
        since = self._runtime.clock.now() - REMEMBERED_FOR
        return max(since, self._runtime.state.requests_crowded_out_at or since)

    async def _read_back(self, since: datetime) -> None:
        selection = Selection(types=ENTERING_TYPES, actor=self._worker.stream.actor, since=since)
        async with aclosing(follow_log(self._worker.engine, selection)) as pages:
            async for page in pages:
                ids = (each.request_id or "" for each in decode_with(entered, page.data))
                self._request_ids.update(id for id in ids if id.startswith(SOURCE_PREFIX))
        self._read_since = since
        self._read_at = self._runtime.clock.now()
