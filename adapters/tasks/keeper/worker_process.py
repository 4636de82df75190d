"""One worker as its keeper sees it: the calls it was given, what they print, and how each ends."""

import os
import socket
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from latchlog.adapters.tasks.keeper.processes import look_up
from latchlog.adapters.tasks.keeper.spawner import Spawner
from latchlog.adapters.tasks.keeper.spawning import Child, Invocation, collect_files
from latchlog.adapters.tasks.keeper.supervision import ChildTask, ExitPoller
from latchlog.adapters.tasks.keeper_protocol import Call, Outcome, Settings
from latchlog.adapters.tasks.programs.worker_protocol import (
    BATCH_LENGTH,
    MARKER_BYTES,
    TICKET,
    Order,
    Reply,
    ReplyReader,
    encode,
)
from latchlog.adapters.tasks.results import read_result
from latchlog.adapters.tasks.spool.capture import Capture, describe
from latchlog.adapters.tasks.spool.journal import Record
from latchlog.adapters.tasks.spool.layout import output_path
from latchlog.adapters.tasks.task_channels import RAW_DESCRIPTION_BYTES
from latchlog.engine.model.records import Output

_DIED = "its worker process died"
_tickets = count()


@dataclass(slots=True, eq=False)
class OpenCall:
    """A claimed call that has not ended. Until it has a `worker`, it waits in its pool."""

    id: str
    call: Call
    secrets: Sequence[bytes]
    pool: "WorkerOwner"
    worker: "WorkerProcess | None" = None
    started_at: datetime | None = None
    capture: Capture | None = None

    def stop(self, grace_s: float) -> None:
        self.pool.stop(self, grace_s)


class WorkerOwner(Protocol):
    def stop(self, call: OpenCall, grace_s: float) -> None: ...

    def call_ended(self, call: OpenCall, outcome: Outcome) -> None: ...

    def worker_started(self, worker: "WorkerProcess") -> None: ...

    def worker_failed(self, reason: bytes) -> None:
        """Its process could not be started."""

    def worker_is_free(self, worker: "WorkerProcess") -> None: ...

    def worker_ended(self, worker: "WorkerProcess", outcome: Outcome) -> None: ...


class WorkerSockets(NamedTuple):
    """The keeper's ends. It shares `unread_tickets` with the worker, to take calls back."""

    orders: socket.socket
    tickets: socket.socket
    unread_tickets: socket.socket


def start_worker(
    invocation: Invocation, spool: Path, settings: Settings, spawner: Spawner, poller: ExitPoller, owner: WorkerOwner
) -> None:
    """Tells the `owner` later how it went, unless it raises `OSError`."""
    record = Record("", description_file=invocation.description_file)
    with ExitStack() as on_failure:
        on_failure.callback(collect_files, record)
        orders, their_orders = map(on_failure.enter_context, socket.socketpair())
        sockets = WorkerSockets(orders, *map(on_failure.enter_context, socket.socketpair()))
        resources = on_failure.pop_all()

    def started(child: Child, pid: int) -> WorkerProcess:
        their_orders.close()
        record.pid = pid
        record.birth = process.birth if (process := look_up(pid)) else None
        worker = WorkerProcess(record, child, sockets, spool, settings, poller, owner)
        owner.worker_started(worker)
        return worker

    def failed(reason: bytes) -> None:
        resources.close()
        owner.worker_failed(reason)

    passed = [their_orders.fileno(), sockets.unread_tickets.fileno()]
    spawner.start(invocation._replace(passed=passed), started, failed)


class WorkerProcess(ChildTask):
    """`calls` are in the order that it takes them, so the first is the one that may be running."""

    def __init__(
        self,
        record: Record,
        child: Child,
        sockets: WorkerSockets,
        spool: Path,
        settings: Settings,
        poller: ExitPoller,
        owner: WorkerOwner,
    ) -> None:
        super().__init__(record, child, spool, settings.output_bytes, (), poller, self._gone)
        self.record = record
        self._orders, self._tickets, self._unread_tickets = sockets
        self._owner = owner
        self.calls: deque[OpenCall] = deque()
        self.is_ready = False
        self.is_dismissed = False
        self.is_unwanted = False
        self.free_since_s = self._loop.time()
        # About when its present call began, by the wall clock.
        self.began_s = 0.0
        # The first call at the pool's last look.
        self.seen: OpenCall | None = None
        self._printed_at_start = b""
        self._last_reply: Reply | None = None
        self._unsent = bytearray()
        self._orders.setblocking(False)
        # No text holds its first byte, so output is seldom held back as the possible start of one.
        marker = b"\xff" + os.urandom(MARKER_BYTES // 2).hex().encode()[1:]
        self._replies = ReplyReader(marker)
        self._send(marker)

    def give(self, calls: list[OpenCall]) -> None:
        orders = [Order(next(_tickets), each.call.function, each.call.context) for each in calls]
        for call in calls:
            call.worker = self
        self.calls += calls
        self.seen = None
        self.began_s = time.time()
        self._send(encode(orders))
        self._tickets.sendall(b"".join([TICKET.pack(order.ticket) for order in orders]))

    def take_back(self) -> list[OpenCall]:
        """The calls that it has not begun, and now never will."""
        unread = b""
        if self.calls:
            with suppress(BlockingIOError):
                unread = self._unread_tickets.recv(len(self.calls) * TICKET.size, socket.MSG_DONTWAIT)
        calls = [self.calls.pop() for _ in range(len(unread) // TICKET.size)]
        for call in calls:
            call.worker = None
        return calls[::-1]

    def catch_up(self) -> None:
        """Takes in the replies that it has written."""
        self._drain()

    def dismiss(self) -> None:
        """Has it exit once it has no call."""
        self.is_dismissed = True
        self._tickets.close()

    def stop(self, grace_s: float) -> None:
        self.dismiss()
        super().stop(grace_s)

    def exited(self, returncode: int) -> None:
        self.is_dismissed = True
        super().exited(returncode)

    def _send(self, frame: bytes) -> None:
        self._unsent += BATCH_LENGTH.pack(len(frame)) + frame
        self._flush()
        if self._unsent:
            self._loop.add_writer(self._orders, self._flush_rest)

    def _flush(self) -> None:
        try:
            del self._unsent[: self._orders.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # It has died, which its exit will tell.
            self._unsent.clear()

    def _flush_rest(self) -> None:
        self._flush()
        if not self._unsent:
            self._loop.remove_writer(self._orders)

    def _keep(self, chunk: bytes) -> None:
        for item in self._replies.feed(chunk):
            if isinstance(item, bytes):
                self._print(item)
            elif self._stopping:
                # A stopped call is over only when all its processes are.
                self._last_reply = item
            else:
                self._answer(item)

    def _print(self, data: bytes) -> None:
        if self.calls:
            call = self.calls[0]
            if call.capture is None:
                call.capture = Capture(output_path(self._spool, call.id), self._output_bytes, call.secrets)
            call.capture.write(data)
        elif not self.is_ready:
            self._printed_at_start += data[: RAW_DESCRIPTION_BYTES - len(self._printed_at_start)]

    def _answer(self, reply: Reply) -> None:
        if self.is_ready:
            call = self.calls.popleft()
            self.began_s = reply.ended_s
            call.started_at = call.started_at or datetime.fromtimestamp(reply.started_s, UTC)
            self._owner.call_ended(call, _outcome_of(call, reply))
        self.is_ready = True
        if not self.calls:
            self._owner.worker_is_free(self)

    def failure_to_start(self, outcome: Outcome, call: OpenCall) -> Outcome:
        """The end of a call that waited for this worker, which died before it was ready."""
        capture = Capture(output_path(self._spool, call.id), self._output_bytes, call.secrets)
        capture.write(self._printed_at_start)
        error = f"its worker process exited with {outcome.exit_code} as it started or imported the App"
        return Outcome(error=error, output=capture.close() if self._printed_at_start else None)

    def _gone(self, record: Record, outcome: Outcome) -> None:
        if self._replies.held:
            self._print(self._replies.held)
        self._owner.worker_ended(self, outcome)
        if self.calls:
            call = self.calls.popleft()
            call.started_at = call.started_at or outcome.at
            if self._last_reply:
                outcome = _outcome_of(call, self._last_reply)
            else:
                description = None if self._stopping else _DIED
                # Its function never returned, so even an exit with 0 is no success.
                outcome = replace(
                    outcome, exit_code=outcome.exit_code or 1, description=description, output=_closed_output(call)
                )
            self._owner.call_ended(call, outcome)
        self._loop.remove_writer(self._orders)
        for each in self._orders, self._tickets, self._unread_tickets:
            each.close()


def _outcome_of(call: OpenCall, reply: Reply) -> Outcome:
    result, error = read_result(reply.result, call.secrets)
    return Outcome(
        at=datetime.fromtimestamp(reply.ended_s, UTC),
        exit_code=reply.exit_code,
        description=describe(reply.description, call.secrets) if reply.description else None,
        error=error,
        output=_closed_output(call),
        result=result,
    )


def _closed_output(call: OpenCall) -> Output | None:
    return call.capture.close() if call.capture else None
