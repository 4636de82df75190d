"""An embedded engine in a process of its own, to be killed. It starts several times quicker than a server.

`HOME load NAME` raises events without end, and prints each request id and its event's id once acknowledged.
`HOME recover N` kills itself at the Nth step of its start, or exits if there are fewer.
"""

import asyncio
import os
import signal
import sys
from itertools import count

import latchlog
from latchlog.adapters.stores.sqlite import history
from latchlog.adapters.stores.sqlite.log import SqliteStore
from latchlog.adapters.tasks.runner import LocalRunner
from latchlog.engine.log import snapshots
from latchlog.engine.runtime import commit_loop


async def load(home, name):
    async def call(event, caller, pause_s):
        for number in count():
            receipt = await engine.raise_event(event, request_id=(id := f"{name}-{caller}-{number}"))
            os.write(1, f"{id} {receipt.id}\n".encode())
            await asyncio.sleep(pause_s)

    snapshots.LEAST_ENTRIES_APART, history.RECORDS_PER_WRITE = 200, 5
    async with latchlog.open(home) as engine:
        await asyncio.gather(call("Work", "w", 0.004), *(call("Noise", f"n{n}", 0) for n in range(8)))


async def recover(home, fatal_step):
    steps = count(1)

    def step():
        if next(steps) == int(fatal_step):
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(method):
        async def call(*arguments):
            step()
            result = await method(*arguments)
            step()
            return result

        return call

    commit_loop.ENTRIES_PER_COMMIT = 3
    SqliteStore.append, LocalRunner.recover = watched(SqliteStore.append), watched(LocalRunner.recover)
    async with latchlog.open(home):
        os._exit(0)


if __name__ == "__main__":
    home, mode, argument = sys.argv[1:]
    asyncio.run({"load": load, "recover": recover}[mode](home, argument))
