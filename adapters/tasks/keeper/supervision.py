"""Follows a task in the keeper, from its spawn until it is over.

A `ChildTask` is normally over once its process has exited and its output pipe has closed, or has had a moment to.
Two kinds of task are over only when all their processes are gone: one that is being stopped, and an `OrphanTask`.
Only a parent is told of an exit, so each of those has an `ExitWait`, which the one `ExitPoller` checks against the
machine's process table. Stopping sends TERM to all of a task's processes, and KILL once the grace has passed.
"""

import asyncio
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from latchlog.adapters.tasks.keeper.processes import ProcessTable, ProcessTree
from latchlog.adapters.tasks.keeper.spawner import Spawn
from latchlog.adapters.tasks.keeper.spawning import Account, Child, ForkedProcess, collect_files
from latchlog.adapters.tasks.keeper_protocol import Outcome, ProcessSpec, Start
from latchlog.adapters.tasks.results import not_stored, read_result
from latchlog.adapters.tasks.spool.capture import Capture, describe, measure_output
from latchlog.adapters.tasks.spool.journal import Record
from latchlog.adapters.tasks.spool.layout import output_path
from latchlog.adapters.tasks.task_channels import NOT_BEGUN, RAW_DESCRIPTION_BYTES
from latchlog.engine.model.backoff import Backoff

# How long output may still come from a task's children after it has exited, as from `tee` in a process substitution.
_LINGER_S = 0.5
_READ_BYTES = 2**16
_LARGEST_PIPE_BYTES = 2**20
_FIRST_PAUSE_S = 0.005
# A fork server that owes an answer for this long is taken to hang.
PARENT_SILENCE_S = 5

Ended = Callable[[Record, Outcome], None]


class ExitWait:
    """Waits until all of a task's processes are gone. With `kill_at` set it sends them TERM, and KILL from then on."""

    def __init__(self, tree: ProcessTree, gone: Callable[[], None]) -> None:
        self.tree = tree
        self.gone = gone
        self.kill_at: float | None = None
        self._warned = False
        self._seemed_gone = False

    def is_over(self, table: ProcessTable, now: float) -> bool:
        tree = self.tree
        tree.update(table)
        if not tree.living:
            # A table can miss a process that is forked while it is read, so it takes two.
            over = self._seemed_gone
            self._seemed_gone = True
            return over
        self._seemed_gone = False
        if self.kill_at is not None:
            if not self._warned:
                self._warned = True
                tree.send(signal.SIGTERM)
                tree.send(signal.SIGCONT)
            elif now >= self.kill_at:
                tree.send(signal.SIGKILL)
        return False


class ExitPoller:
    """Polls for all waits at once, and not at all while there are none."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waits: set[ExitWait] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._pauses = Backoff.doubling(first_s=2 * _FIRST_PAUSE_S, longest_s=0.25)

    def add(self, wait: ExitWait) -> None:
        self._waits.add(wait)
        self.poll_soon()

    def poll_soon(self) -> None:
        self._pauses.reset()
        if self._timer and self._timer.when() > self._loop.time() + _FIRST_PAUSE_S:
            self._timer.cancel()
            self._timer = None
        self._timer = self._timer or self._loop.call_later(0, self._poll)

    def kill(self, wait: ExitWait, grace_s: float) -> None:
        if wait.kill_at is None:
            wait.kill_at = self._loop.time() + grace_s
            self.add(wait)

    def end_those_gone(self) -> None:
        """Ends at once the waits whose processes have gone, which takes two looks."""
        for _ in range(2):
            self._look(self._loop.time())

    def _look(self, now: float) -> None:
        due = [wait for wait in self._waits if wait.kill_at is not None or not wait.tree.has_survivor()]
        if due:
            table = ProcessTable()
            for wait in due:
                if wait.is_over(table, now):
                    self._waits.remove(wait)
                    wait.gone()

    def _poll(self) -> None:
        began = self._loop.time()
        self._look(began)
        # On a crowded machine, leave most of the time for the other tasks.
        pause_s = max(self._pauses.next_delay_s(), 3 * (self._loop.time() - began))
        self._timer = self._loop.call_later(pause_s, self._poll) if self._waits else None


class OrphanTask:
    """A task that an earlier keeper claimed. Its exit code went with that keeper, but its processes may live on."""

    def __init__(self, record: Record, spool: Path, poller: ExitPoller, ended: Ended) -> None:
        self._record = record
        self._spool = spool
        self._poller = poller
        self._ended = ended
        self._wait = ExitWait(
            ProcessTree(record.pid, record.birth, record.description_file, just_seen=False), self._end
        )
        poller.add(self._wait)

    def stop(self, grace_s: float) -> None:
        self._poller.kill(self._wait, grace_s)

    def _end(self) -> None:
        collect_files(self._record)
        output = measure_output(output_path(self._spool, self._record.id))
        error = "its keeper process died or the machine restarted while it ran"
        self._ended(self._record, Outcome(lost=True, error=error, output=output))


@dataclass(slots=True)
class StartingTask:
    """A claimed task that has no process yet. In a pipe, it reads `input`, and `consumer` reads its output."""

    start: Start
    command: ProcessSpec
    record: Record
    account: Account
    consumer: "StartingTask | None"
    input: int | None = None
    spawned_at: datetime | None = None
    spawn: Spawn | None = None
    # Set if it is to be stopped as soon as it has a process.
    stop_grace_s: float | None = None

    def stop(self, grace_s: float) -> None:
        self.stop_grace_s = grace_s
        if self.spawn:
            self.spawn.stop()

    def close_input(self) -> None:
        if self.input is not None:
            os.close(self.input)

    def later_records(self) -> list[Record]:
        records = []
        task = self
        while task.consumer:
            task = task.consumer
            records.append(task.record)
        return records


class ChildTask:
    """A task that this keeper spawned, itself or through a fork server."""

    def __init__(
        self,
        record: Record,
        child: Child,
        spool: Path,
        output_bytes: int,
        secrets: Sequence[bytes],
        poller: ExitPoller,
        ended: Ended,
    ) -> None:
        self._record = record
        self._child = child
        self._poller = poller
        self._ended = ended
        self._spool = spool
        self._output_bytes = output_bytes
        self._secrets = secrets
        self._loop = asyncio.get_running_loop()
        self._capture: Capture | None = None
        self._exited_at: datetime | None = None
        self._linger: asyncio.TimerHandle | None = None
        self._pipe_open = True
        self._stopping = False
        self._over = False
        os.set_blocking(child.output, False)
        self._loop.add_reader(child.output, self._read)

    def exited(self, returncode: int) -> None:
        if self._over:  # Its parent told too late.
            return
        self._child.process.returncode = returncode
        self._exited_at = datetime.now(UTC)
        self._drain()
        if self._stopping:
            self._poller.poll_soon()
        elif self._pipe_open:
            self._linger = self._loop.call_later(_LINGER_S, self._end)
        else:
            self._end()

    def stop(self, grace_s: float) -> None:
        if not self._stopping:
            self._stopping = True
            if self._linger:
                self._linger.cancel()
            self._poller.kill(ExitWait(self._tree(), self._all_gone), grace_s)

    def lose_parent(self) -> None:
        """Its exit code went with the process that forked it. It is lost once all its processes are gone."""
        self._poller.add(ExitWait(self._tree(), self._end_lost))

    def _tree(self) -> ProcessTree:
        return ProcessTree(self._record.pid, self._record.birth, self._record.description_file, just_seen=True)

    def _end_lost(self) -> None:
        if self._over or self._exited_at:
            return
        self._drain()
        self._over = True
        collect_files(self._record)
        if self._child.description is not None:
            os.close(self._child.description)
        output = self._capture.close() if self._capture else None
        error = "its parent process died or hung while it ran"
        self._ended(self._record, Outcome(lost=True, error=error, output=output))

    def _all_gone(self) -> None:
        if self._exited_at:
            self._exited_at = datetime.now(UTC)
            self._end()
            return
        self._stopping = False
        if isinstance(self._child.process, ForkedProcess):
            self._loop.call_later(PARENT_SILENCE_S, self._end_lost)

    def _read(self) -> bool:
        try:
            chunk = os.read(self._child.output, _READ_BYTES)
        except BlockingIOError:
            return False
        if not chunk:
            self._pipe_open = False
            self._loop.remove_reader(self._child.output)
            os.close(self._child.output)
            if self._linger and not self._stopping:
                self._end()
        elif not self._over:
            # What a background process writes after the end is read and dropped, so that it gets no SIGPIPE.
            self._keep(chunk)
        return bool(chunk)

    def _keep(self, chunk: bytes) -> None:
        if self._capture is None:
            self._capture = Capture(output_path(self._spool, self._record.id), self._output_bytes, self._secrets)
        self._capture.write(chunk)

    def _drain(self) -> None:
        for _ in range(_LARGEST_PIPE_BYTES // _READ_BYTES + 1):
            if not (self._pipe_open and self._read()):
                return

    def _read_description_pipe(self) -> bytes:
        told = b""
        if (pipe := self._child.description) is not None:
            os.set_blocking(pipe, False)
            with suppress(BlockingIOError):
                told = os.read(pipe, RAW_DESCRIPTION_BYTES)
            os.close(pipe)
        return told

    def _end(self) -> None:
        if self._linger:
            self._linger.cancel()
            self._linger = None
        self._drain()
        self._over = True
        returncode = self._child.process.returncode
        assert returncode is not None and self._exited_at is not None
        exit_code = returncode if returncode >= 0 else 128 - returncode
        written, result_file = collect_files(self._record)
        told = self._read_description_pipe()
        if told.startswith(NOT_BEGUN):
            self._ended(self._record, Outcome(error=describe(told.removeprefix(NOT_BEGUN), self._secrets)))
            return
        written = told or written
        if self._record.partial_file and returncode < 0:
            exit_code = 1
            written = b"the download was killed"
        description = describe(written, self._secrets) if written else None
        output = self._capture.close() if self._capture else None
        self._capture = None
        result, error = not_stored(description) or read_result(result_file, self._secrets)
        self._ended(
            self._record,
            Outcome(
                at=self._exited_at,
                exit_code=exit_code,
                description=description,
                error=error,
                output=output,
                result=result,
            ),
        )
