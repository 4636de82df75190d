"""Run as a program: for each line read, forks a watcher that dies just before its nth step that changes anything."""

import asyncio
import json
import os
import signal
import sys
from datetime import timedelta
from itertools import count
from pathlib import Path

import watchfiles  # noqa: F401 (loaded once here, not in every fork)

import latchlog.adapters.files.folders  # noqa: F401
from tests.files.host import Host, rule, watcher
from tests.waiting import until


def two_destinations(root, work):
    options = {"pattern": "*.csv", "marker": "{name}.ok", "settle": timedelta(0)}
    return {"A": rule(root / "inbox", work, **options), "B": rule(root / "inbox", root / "second", **options)}


async def watch(root, work, fatal_step):
    host = Host(root / "log", **two_destinations(root, work))
    steps = count(1)

    def mortal(function):
        def step(*arguments):
            if next(steps) == fatal_step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments)

        return step

    for name in ("rename", "replace", "unlink", "fchmod"):
        setattr(os, name, mortal(getattr(os, name)))
    host.report = mortal(host.report)
    async with watcher(host, root / "journal"):
        await until(lambda: (work / "a.csv.ok").exists() and not list(root.glob("journal/*.moves")))


if __name__ == "__main__":
    for line in sys.stdin:
        root, work, fatal_step = json.loads(line)
        if not (child := os.fork()):
            asyncio.run(watch(Path(root), Path(work), fatal_step))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
