"""The program that calls a Python task's function in a process of its own."""

import inspect
import os
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module
from types import ModuleType

from msgspec import json, structs

from latchlog.adapters.tasks.programs.bytecode import cache_only_settled_modules
from latchlog.adapters.tasks.programs.functions import find_function, raised
from latchlog.adapters.tasks.programs.task_program import TaskProgram
from latchlog.adapters.tasks.task_channels import RESULT_NOT_STORED, RESULT_REFUSED, RESULT_VARIABLE
from latchlog.engine.model.launches import TaskContext
from latchlog.engine.model.records import TakenEvent

CONTEXT_VARIABLE = b"LATCHLOG_CONTEXT"
EVENTS_VARIABLE = b"LATCHLOG_EVENTS"

Importer = Callable[[str], ModuleType]

_decode_context = json.Decoder(TaskContext).decode
_decode_events = json.Decoder(tuple[TakenEvent, ...]).decode


async def _await(value: Awaitable[object]) -> object:
    return await value


def _app_importer(app_path: str) -> Importer:
    from latchlog.adapters.apps.code import import_code

    return partial(import_code, app_path)


def _context(context: bytes, events: bytes) -> TaskContext:
    return structs.replace(_decode_context(context), events=_decode_events(events))


def main(importer: Importer = import_module) -> None:
    program = TaskProgram()
    target, *app_path = program.arguments
    # Read before the task's own code can change them.
    context = os.environb.pop(CONTEXT_VARIABLE)
    events = os.environb[EVENTS_VARIABLE]
    result_file = os.environb.get(RESULT_VARIABLE)
    directory = os.getcwd()
    sys.path.insert(0, directory)
    try:
        function = find_function(target, _app_importer(*app_path) if app_path else importer)
        value = function.call(_context(context, events)) if function.takes_context else function.call()
        if value is not None and inspect.isawaitable(value):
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
            program.exit(0, RESULT_NOT_STORED + cause)
        print(f"latchlog: {cause}", file=sys.stderr)
    elif result.result and result_file:
        try:
            with open(os.path.join(os.fsencode(directory), result_file), "wb") as file:
                file.write(result.result)
        except OSError as error:
            # Its work is done, and a bad exit could have it retried.
            program.exit(0, f"{RESULT_NOT_STORED}{error.strerror}")
    program.exit(result.exit_code, result.description)


if __name__ == "__main__":
    cache_only_settled_modules()
    main()
