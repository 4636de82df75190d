"""A log and a history index in memory, which fail as the seed says."""

import asyncio
from bisect import bisect_right

import msgspec

from latchlog.engine.log.snapshots import decode_state, encode_state
from latchlog.engine.model.commits import PAGE_BYTES, Head
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.model.records import Job, Run
from latchlog.engine.simulation.simulator import Records

_decode_records = msgspec.json.Decoder(dict[int, Job | Run]).decode


class FaultyLog:
    def __init__(self, faults):
        self.commits = []
        self.on_append = lambda: None
        self._faults = faults
        self._back_at_s = 0.0

    @property
    def position(self):
        return self.commits[-1].last if self.commits else 0

    async def head(self):
        return self.commits[-1].head if self.commits else Head()

    async def read(self, after, most_bytes=PAGE_BYTES):
        self._faults.may_crash("reading the log")
        if self._is_away() and self._faults.random.random() < 0.5:
            raise Unavailable("the store is away")
        first = bisect_right(self.commits, after, key=lambda commit: commit.last)
        return self.commits[first : first + (40 if most_bytes else 1)]

    async def append(self, commit, check_fence=lambda: None):
        faults = self._faults
        await asyncio.sleep(faults.random.choice((0, 0.001, 0.3)))
        faults.may_crash("before a commit")
        if self._is_away():
            raise Unavailable("the store is away")
        check_fence()
        assert commit.first == self.position + 1, "a commit does not follow the last one"
        self._may_fail("a failed commit")
        self.commits.append(commit)
        self.on_append()
        faults.may_crash("after a commit")
        self._may_fail("an ambiguous commit")

    def _is_away(self):
        return asyncio.get_running_loop().time() < self._back_at_s

    def _may_fail(self, fault):
        if self._faults.strikes(fault):
            self._back_at_s = asyncio.get_running_loop().time() + self._faults.random.choice((0, 0, 0.5, 5))
            raise Unavailable(fault)


class FaultyHistory:
    """What was saved is kept as bytes, and the newest of it may be gone after a restart."""

    def __init__(self, faults):
        self._faults = faults
        self._writes = []
        self._records, self._unsaved = Records(), {}

    async def check(self, log):
        if self._writes and self._faults.strikes("a stale index", 4):
            del self._writes[self._faults.random.randrange(len(self._writes)) :]
        self._records, self._unsaved = Records(), {}
        for records, _ in self._writes:
            self._records.update(_decode_records(records))

    async def snapshot(self, position=None):
        snapshots = [snapshot for _, snapshot in self._writes if snapshot is not None]
        self._faults.seen["a start from a snapshot"] += bool(snapshots)
        return decode_state(snapshots[-1]) if snapshots else None

    def add(self, records):
        self._records.update(records)
        self._unsaved.update(records)

    async def save(self, head, state=None):
        self._faults.may_crash("saving the index")
        if state is not None or len(self._unsaved) > 2:
            self._writes.append((msgspec.json.encode(self._unsaved), state and encode_state(state)))
            self._unsaved = {}

    def job(self, id):
        if self._faults.strikes("an unreadable index", 4):
            raise Unavailable("the index is damaged")
        return self._records.job(id)

    def jobs(self, ids):
        return {id: job for id in ids if (job := self.job(id))}

    def run(self, id):
        return self._records.run(id)

    def newest(self, definition, statuses):
        return self._records.newest(definition, statuses)

    async def records(self, query):
        return query.select(self._records.values())

    async def spans(self, event):
        return [(0, None)]
