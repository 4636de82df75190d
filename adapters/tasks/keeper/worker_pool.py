"""The warm workers of one version of an App's module, and the calls that wait for them.

A worker runs one call at a time, so killing it ends one job. Quick calls are given out in batches, so that a few
workers serve thousands a second. While there are calls, the pool looks at its workers every `_LOOK_S`:

- One that is still on the same call is slow. That call is reported as started, and the rest of its batch is taken back.
- If calls wait that the other workers would not soon get through, more workers start.

So each job that the engine starts soon runs, and queues' limits alone bound the workers. One left idle exits.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Protocol

from latchlog.adapters.tasks.keeper.worker_process import OpenCall, WorkerOwner, WorkerProcess
from latchlog.adapters.tasks.keeper_protocol import STOPPED_EARLY, Outcome
from latchlog.adapters.tasks.spool.capture import describe
from latchlog.adapters.tasks.spool.journal import Record

_LOOK_S = 0.02
_IDLE_S = 60
_BATCH_S = 0.002
# Their tickets fit in the smallest socket buffer.
_MOST_IN_BATCH = 128
_LEAST_GROWTH = 3
# The weight of the latest call in the mean.
_SMOOTHING = 0.1


class PoolHost(Protocol):
    """The keeper. It writes each record to its journal."""

    def note_given(self, records: list[Record]) -> str | None:
        """Records the process that a later keeper must wait for. If it gives an error, the calls must not begin."""

    def note_started(self, record: Record) -> None: ...

    def note_ended(self, record: Record, outcome: Outcome) -> None: ...


class WorkerPool:
    """`spawn` ends in `worker_started` or `worker_failed`. `on_empty` is called when there is no worker or call."""

    def __init__(self, host: PoolHost, spawn: Callable[[WorkerOwner], None], on_empty: Callable[[], object]) -> None:
        self._host = host
        self._spawn = spawn
        self._on_empty = on_empty
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[OpenCall] = deque()
        self._workers: set[WorkerProcess] = set()
        self._spawning = 0
        # The one that was used last is used next, so that those not needed stay idle.
        self._free: list[WorkerProcess] = []
        self._mean_call_s = _BATCH_S
        self._will_dispatch = False
        self._look_timer: asyncio.TimerHandle | None = None
        self._idle_timer: asyncio.TimerHandle | None = None

    def add(self, call: OpenCall) -> None:
        self._waiting.append(call)
        self._dispatch_soon()

    def stop(self, call: OpenCall, grace_s: float) -> None:
        if worker := call.worker:
            self._take_back(worker)
            worker.catch_up()
        if call in self._waiting:
            self._waiting.remove(call)
            self._fail(call, Outcome(error=STOPPED_EARLY))
        elif worker and call in worker.calls:
            worker.stop(grace_s)

    def call_ended(self, call: OpenCall, outcome: Outcome) -> None:
        assert call.started_at
        took_s = min((outcome.at - call.started_at).total_seconds(), _LOOK_S)
        self._mean_call_s += _SMOOTHING * (took_s - self._mean_call_s)
        self._host.note_ended(Record(call.id, started_at=call.started_at), outcome)

    def worker_started(self, worker: WorkerProcess) -> None:
        self._spawning -= 1
        self._workers.add(worker)
        self._dispatch_soon()

    def worker_failed(self, reason: bytes) -> None:
        self._spawning -= 1
        # With a worker left, the calls can wait for it.
        if not self._expects_worker():
            while self._waiting:
                call = self._waiting.popleft()
                self._fail(call, Outcome(error=describe(reason, call.secrets)))
            self._dispatch_soon()

    def worker_is_free(self, worker: WorkerProcess) -> None:
        worker.free_since_s = self._loop.time()
        self._free.append(worker)
        self._dispatch_soon()
        self._idle_timer = self._idle_timer or self._loop.call_later(_IDLE_S, self._dismiss_idle)

    def worker_ended(self, worker: WorkerProcess, outcome: Outcome) -> None:
        self._workers.remove(worker)
        self._take_back(worker)
        # Each such death costs one call, so a module that always kills its worker can't be tried for ever.
        if not worker.is_ready and self._waiting and not worker.is_unwanted:
            call = self._waiting.popleft()
            self._fail(call, worker.failure_to_start(outcome, call))
        self._dispatch_soon()

    def _expects_worker(self) -> bool:
        return self._spawning > 0 or not all(worker.is_dismissed for worker in self._workers)

    def _fail(self, call: OpenCall, outcome: Outcome) -> None:
        self._host.note_ended(Record(call.id), outcome)

    def _take_back(self, worker: WorkerProcess) -> None:
        if calls := worker.take_back():
            self._waiting.extendleft(reversed(calls))
            self._dispatch_soon()
            if not worker.calls:
                self.worker_is_free(worker)

    def _dispatch_soon(self) -> None:
        if not self._will_dispatch:
            self._will_dispatch = True
            self._loop.call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._will_dispatch = False
        waiting = self._waiting
        batch_size = max(1, int(_BATCH_S / max(self._mean_call_s, _BATCH_S / _MOST_IN_BATCH)))
        while waiting and self._free:
            if not (worker := self._free.pop()).is_dismissed:
                calls = [waiting.popleft() for _ in range(min(batch_size, len(waiting)))]
                if error := self._host.note_given([_record_of(call, worker) for call in calls]):
                    self._free.append(worker)
                    for call in calls:
                        self._fail(call, Outcome(error=error))
                else:
                    worker.give(calls)
        if waiting and not self._expects_worker():
            self._grow(1)
        if self._workers:
            self._look_timer = self._look_timer or self._loop.call_later(_LOOK_S, self._look)
        elif not self._spawning:
            self._on_empty()

    def _look(self) -> None:
        self._look_timer = None
        workers = [worker for worker in self._workers if not worker.is_dismissed]
        quick = 0
        for worker in workers:
            if worker.calls and worker.calls[0] is worker.seen:
                self._note_slow(worker)
            else:
                quick += 1
            worker.seen = worker.calls[0] if worker.calls else None
        if starting := [worker for worker in workers if not worker.is_ready]:
            # An import that never ends is given up once no call waits for it.
            if not self._waiting:
                for worker in starting:
                    if self._loop.time() - worker.free_since_s > _IDLE_S:
                        worker.is_unwanted = True
                        worker.stop(grace_s=0)
        elif not self._spawning and len(self._waiting) * max(self._mean_call_s, 1e-6) > quick * _LOOK_S:
            self._grow(min(len(self._waiting) - len(self._free), max(_LEAST_GROWTH, len(workers))))
        if starting or self._waiting or any(worker.calls and not worker.calls[0].started_at for worker in workers):
            self._dispatch_soon()

    def _note_slow(self, worker: WorkerProcess) -> None:
        call = worker.calls[0]
        if call.started_at is None:
            self._take_back(worker)
            if worker.calls:
                call.started_at = datetime.fromtimestamp(worker.began_s, UTC)
                self._host.note_started(_record_of(call, worker))

    def _grow(self, more: int) -> None:
        for _ in range(more):
            self._spawning += 1
            self._spawn(self)

    def _dismiss_idle(self) -> None:
        now_s = self._loop.time()
        for worker in self._free:
            if now_s - worker.free_since_s >= _IDLE_S:
                worker.dismiss()
        self._free = [worker for worker in self._free if not worker.is_dismissed]
        self._idle_timer = self._loop.call_later(_IDLE_S / 4, self._dismiss_idle) if self._free else None


def _record_of(call: OpenCall, worker: WorkerProcess) -> Record:
    process = worker.record
    return Record(call.id, process.description_file, pid=process.pid, birth=process.birth, started_at=call.started_at)
