"""Finds a task's first process by its output pipe, if its keeper died before it could record the PID.

The mark in a task's environment is not enough, since `env -i` drops it. So the pipe is stamped before the spawn: its
access time is set to a digest of the mark. Reading a pipe can change that, but by then the journal has the PID.

Only Linux shows other processes' pipes. A process that has redirected both its outputs is found only by its mark.
"""

import hashlib
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

from latchlog.adapters.tasks.keeper.processes import Process, all_processes
from latchlog.adapters.tasks.spool.journal import Record

_STAMP_BYTES = 7
_TICK_NS = 10**9 // os.sysconf("SC_CLK_TCK")


def ticks_since_boot() -> int | None:
    """The time, by the clock that Linux gives the starts of processes in."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // _TICK_NS
    return None


def stamp_output(pipe: int, mark: bytes) -> None:
    with suppress(OSError):
        os.utime(pipe, ns=(_stamp_for(mark), time.time_ns()))


def fill_in_pids(records: Iterable[Record]) -> None:
    """Gives each record that has no PID its task's first process, if that is found."""
    wanted = {
        _stamp_for(record.description_file): (record, record.claimed_ticks)
        for record in records
        if record.pid is None and record.description_file and record.claimed_ticks is not None
    }
    if not wanted:
        return
    # A task's first process leads a session, and is older than any that inherited the pipe from it.
    leaders = [process for process in all_processes() if process.session == process.pid]
    for process in sorted(leaders, key=_start_ticks):
        for stamp in wanted.keys() & _stamps_on_outputs(process.pid):
            record, claimed_ticks = wanted[stamp]
            # One that is older than the claim is a server to which the task handed its output.
            if _start_ticks(process) >= claimed_ticks:
                record.pid = process.pid
                record.birth = process.birth
                # A job's time limits count only once its start is reported.
                record.started_at = record.started_at or datetime.now(UTC)
                del wanted[stamp]


def _stamp_for(mark: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(mark, digest_size=_STAMP_BYTES).digest())


def _start_ticks(process: Process) -> int:
    return int(process.birth.rpartition("/")[2])


def _stamps_on_outputs(pid: int) -> Iterator[int]:
    for output in f"/proc/{pid}/fd/1", f"/proc/{pid}/fd/2":
        with suppress(OSError):
            # Anything else may be on a mount that hangs.
            if os.readlink(output).startswith("pipe:"):
                yield os.stat(output).st_atime_ns
