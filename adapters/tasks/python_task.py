"""The program that calls a Python task's function in a process of its own."""

import inspect
import os
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module
from types import ModuleType

from msgspec import json, structs

from latchlog.adapters.tasks.functions import find_function, raised
from latchlog.adapters.tasks.task_channels import RESULT_REFUSED, RESULT_VARIABLE
from latchlog.adapters.tasks.task_program import TaskProgram
from latchlog.engine.model.launches import TaskContext
from latchlog.engine.model.records import TakenEvent

_decode_context = json.Decoder(TaskContext).decode
_decode_events = json.Decoder(tuple[TakenEvent, ...]).decode


async def _await(value: Awaitable[object]) -> object:
    return await value


def _importer(app_path: str | None = None) -> Callable[[str], ModuleType]:
    if app_path is None:
        return import_module
    from latchlog.adapters.apps.code import import_code

    return partial(import_code, app_path)


def main() -> None:
    program = TaskProgram()
    target, *app_path = program.arguments
    context = structs.replace(
        _decode_context(os.environb.pop(b"LATCHLOG_CONTEXT")),
        events=_decode_events(os.environb[b"LATCHLOG_EVENTS"]),
    )
    result_file = os.path.abspath(os.environb.get(RESULT_VARIABLE, os.fsencode(os.devnull)))
    sys.path.insert(0, os.getcwd())
    try:
        function = find_function(target, _importer(*app_path))
        value = function.call(context) if function.takes_context else function.call()
        if inspect.isawaitable(value):
            import asyncio

            value = asyncio.run(_await(value))
        result = function.returned(value)
    except BaseException as error:
        result = raised(error)
    if result.traceback:
        sys.stderr.write(result.traceback)
    if result.result and result_file == RESULT_REFUSED:
        cause = "with run_as, no result is kept until the keeper from before the upgrade is idle"
        if app_path:  # A caller waits for the value.
            program.exit(1, cause)
        print(f"latchlog: {cause}", file=sys.stderr)
    elif result.result:
        with open(result_file, "wb") as file:
            file.write(result.result)
    program.exit(result.exit_code, result.description)


if __name__ == "__main__":
    main()
