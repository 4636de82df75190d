"""Starts servers on loopback, and stops them however the trial ends."""

import asyncio
import os
import socket
import subprocess
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.trial import Failed

LOOPBACK = "127.0.0.1"
START_PATIENCE_S = 120
STOP_GRACE_S = 20


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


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
