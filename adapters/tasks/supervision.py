"""Follows a task in the keeper, from its spawn until it is over."""

import asyncio
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from latchlog.adapters.tasks.capture import RAW_DESCRIPTION_BYTES, Capture, describe, measure_output
from latchlog.adapters.tasks.journal import Record
from latchlog.adapters.tasks.keeper_protocol import Outcome
from latchlog.adapters.tasks.processes import Census, Family
from latchlog.adapters.tasks.spawning import Child, collect_files
from latchlog.adapters.tasks.spool import output_path

# How long output may still come from a task's children after it has exited, as from `tee` in a process substitution.
_LINGER_S = 0.5
_READ_BYTES = 2**16
_LARGEST_PIPE_BYTES = 2**20
_FIRST_PAUSE_S = 0.005
_LONGEST_PAUSE_S = 0.25

Ended = Callable[[Record, Outcome], None]


class Vigil:
    """Waits until all of a task's processes are gone. With `kill_at` set it sends them TERM, and KILL from then on."""

    def __init__(self, family: Family, gone: Callable[[], None]) -> None:
        self.family = family
        self.gone = gone
        self.kill_at: float | None = None
        self._warned = False
        self._seemed_gone = False

    def is_over(self, census: Census, now: float) -> bool:
        family = self.family
        family.update(census)
        if not family.living:
            # A census can miss a process that is forked while it is taken, so it takes two.
            over, self._seemed_gone = self._seemed_gone, True
            return over
        self._seemed_gone = False
        if self.kill_at is not None:
            if not self._warned:
                self._warned = True
                family.send(signal.SIGTERM)
                family.send(signal.SIGCONT)
            elif now >= self.kill_at:
                family.send(signal.SIGKILL)
        return False


class Watch:
    """Polls for all vigils at once, and not at all while there are none: only a parent is told of an exit."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._vigils: set[Vigil] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._pause_s = _FIRST_PAUSE_S

    def keep(self, vigil: Vigil) -> None:
        self._vigils.add(vigil)
        self.look_soon()

    def look_soon(self) -> None:
        self._pause_s = _FIRST_PAUSE_S
        if self._timer and self._timer.when() > self._loop.time() + _FIRST_PAUSE_S:
            self._timer.cancel()
            self._timer = None
        self._timer = self._timer or self._loop.call_later(0, self._look)

    def kill(self, vigil: Vigil, grace_s: float) -> None:
        if vigil.kill_at is None:
            vigil.kill_at = self._loop.time() + grace_s
            self.keep(vigil)

    def _look(self) -> None:
        began = self._loop.time()
        due = [vigil for vigil in self._vigils if vigil.kill_at is not None or not vigil.family.has_survivor()]
        if due:
            census = Census()
            for vigil in due:
                if vigil.is_over(census, began):
                    self._vigils.remove(vigil)
                    vigil.gone()
        self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)
        # On a crowded machine, leave most of the time for the other tasks.
        pause_s = max(self._pause_s, 3 * (self._loop.time() - began))
        self._timer = self._loop.call_later(pause_s, self._look) if self._vigils else None


class Orphan:
    """A task that an earlier keeper claimed. Its exit code went with that keeper, but its processes may live on."""

    def __init__(self, record: Record, spool: Path, watch: Watch, ended: Ended) -> None:
        self._record, self._spool, self._watch, self._ended = record, spool, watch, ended
        self._vigil = Vigil(Family(record.pid, record.birth, record.description_file, just_seen=False), self._end)
        watch.keep(self._vigil)

    def stop(self, grace_s: float) -> None:
        self._watch.kill(self._vigil, grace_s)

    def _end(self) -> None:
        collect_files(self._record)
        output = measure_output(output_path(self._spool, self._record.id))
        error = "its keeper process died or the machine restarted while it ran"
        self._ended(self._record, Outcome(lost=True, error=error, output=output))


class Running:
    """A task that this keeper spawned."""

    def __init__(
        self,
        record: Record,
        child: Child,
        spool: Path,
        output_bytes: int,
        secrets: Sequence[bytes],
        watch: Watch,
        ended: Ended,
    ) -> None:
        self._record, self._child, self._watch, self._ended = record, child, watch, ended
        self._spool, self._output_bytes, self._secrets = spool, output_bytes, secrets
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
        self._child.process.returncode = returncode
        self._exited_at = datetime.now(UTC)
        self._drain()
        if self._stopping:
            self._watch.look_soon()
        elif self._pipe_open:
            self._linger = self._loop.call_later(_LINGER_S, self._end)
        else:
            self._end()

    def stop(self, grace_s: float) -> None:
        if not self._stopping:
            self._stopping = True
            if self._linger:
                self._linger.cancel()
            record = self._record
            family = Family(record.pid, record.birth, record.description_file, just_seen=True)
            self._watch.kill(Vigil(family, self._all_gone), grace_s)

    def _all_gone(self) -> None:
        if self._exited_at:
            self._exited_at = datetime.now(UTC)
            self._end()
        else:
            self._stopping = False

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
            if self._capture is None:
                self._capture = Capture(output_path(self._spool, self._record.id), self._output_bytes, self._secrets)
            self._capture.write(chunk)
        return bool(chunk)

    def _drain(self) -> None:
        for _ in range(_LARGEST_PIPE_BYTES // _READ_BYTES + 1):
            if not (self._pipe_open and self._read()):
                return

    def _end(self) -> None:
        if self._linger:
            self._linger.cancel()
            self._linger = None
        self._drain()
        self._over = True
        returncode = self._child.process.returncode
        assert returncode is not None and self._exited_at is not None
        exit_code = returncode if returncode >= 0 else 128 - returncode
        written = collect_files(self._record)
        if (pipe := self._child.description) is not None:
            os.set_blocking(pipe, False)
            with suppress(BlockingIOError):
                written = os.read(pipe, RAW_DESCRIPTION_BYTES) or written
            os.close(pipe)
        if self._record.partial_file and returncode < 0:
            exit_code, written = 1, b"the download was killed"
        description = describe(written, self._secrets) if written else None
        output = self._capture.close() if self._capture else None
        self._capture = None
        self._ended(self._record, Outcome(self._exited_at, exit_code, description, output=output))
