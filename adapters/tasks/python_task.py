"""The program that calls a Python task's function in a process of its own."""

import inspect
import os
import sys
from collections.abc import Awaitable
from importlib import import_module

from msgspec import json, structs

from latchlog.adapters.tasks.functions import find_function, raised, returned
from latchlog.adapters.tasks.task_program import Worker
from latchlog.engine.model.launches import TaskContext
from latchlog.engine.model.records import TakenEvent


async def _await(result: Awaitable[object]) -> object:
    return await result


def main() -> None:
    worker = Worker()
    (target,) = worker.arguments
    context = structs.replace(
        json.decode(os.environb.pop(b"LATCHLOG_CONTEXT"), type=TaskContext),
        events=json.decode(os.environb[b"LATCHLOG_EVENTS"], type=tuple[TakenEvent, ...]),
    )
    sys.path.insert(0, os.getcwd())
    try:
        function = find_function(target, import_module)
        result = function.call(context) if function.takes_context else function.call()
        if inspect.isawaitable(result):
            import asyncio

            result = asyncio.run(_await(result))
        ending = returned(result)
    except BaseException as error:
        ending = raised(error)
    if ending.traceback:
        sys.stderr.write(ending.traceback)
    worker.exit(ending.exit_code, ending.description)


if __name__ == "__main__":
    main()
