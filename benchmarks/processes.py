"""Starts servers on loopback, and stops them however the trial ends."""

import asyncio
import ctypes
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from benchmarks.trial import Failed

LOOPBACK = "127.0.0.1"
START_PATIENCE_S = 120
STOP_GRACE_S = 20


def cpu_time_s(pid: int) -> float:
    """The CPU time that a process has used so far, in all its threads."""
    if sys.platform != "linux":
        return sum(psutil.Process(pid).cpu_times()[:2])
    # Linux gives psutil whole ticks of 10 ms, in which a short trial can cost nothing at all.
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise Failed(f"the CPU time of process {pid} can't be read: {os.strerror(error)}")
    return time.clock_gettime(clock.value)


@asynccontextmanager
async def started(
    command: Sequence[str], output: Path, is_ready: Callable[[], bool], variables: dict[str, str] | None = None
) -> AsyncIterator[subprocess.Popen[bytes]]:
    with output.open("wb") as sink:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, env=os.environ | (variables or {})
        )
    try:
        give_up_s = asyncio.get_running_loop().time() + START_PATIENCE_S
        while not is_ready():
            if process.poll() is not None or asyncio.get_running_loop().time() > give_up_s:
                raise Failed(f"a server did not start: {output.read_text(errors='replace')[-2000:]}")
            await asyncio.sleep(0.01)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(STOP_GRACE_S)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
