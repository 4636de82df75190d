"""How a Python task's function is found and its result read, in the engine's process or its own."""

import inspect
import json
import traceback
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from latchlog.adapters.apps import JOB_ATTRIBUTE
from latchlog.adapters.apps.custom_types import as_builtins
from latchlog.adapters.tasks.task_channels import JSON_MARK
from latchlog.engine.model.errors import LatchlogError


class CallResult(NamedTuple):
    """How a call went. `traceback` is added to its output, and `result` is what it returned, as JSON."""

    exit_code: int
    description: str | None = None
    traceback: str | None = None
    result: bytes = b""


class Function(NamedTuple):
    """`returned` reads what `call` returns."""

    call: Callable[..., Any]
    takes_context: bool
    is_async: bool
    returned: Callable[[object], CallResult]


_PLAIN_SUCCESS = CallResult(0)
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def find_function(target: str, import_module: Callable[[str], ModuleType]) -> Function:
    module, _, attributes = target.partition(":")
    call: Any = import_module(module)
    for attribute in attributes.split("."):
        call = getattr(call, attribute, None)
    if not callable(call):
        raise LatchlogError(f"the module {module!r} has no function named {attributes!r}")
    if job := getattr(call, JOB_ATTRIBUTE, None):
        return Function(job.call, takes_context=True, is_async=job.is_async, returned=_returned_by_job)
    return Function(call, _has_positional_parameter(call), inspect.iscoroutinefunction(call), _returned)


def _has_positional_parameter(call: Callable[..., Any]) -> bool:
    # A signature takes a tenth of a short task's time to build, and an undecorated function needs none.
    if type(call) is FunctionType and not vars(call):
        return bool(call.__code__.co_argcount or call.__code__.co_flags & inspect.CO_VARARGS)
    try:
        parameters = inspect.signature(call).parameters.values()
    except ValueError:
        return False
    return any(parameter.kind < inspect.Parameter.KEYWORD_ONLY for parameter in parameters)


def _returned_by_job(value: object) -> CallResult:
    """A caller waits for the value of an App's function, so one that can't be kept fails the job."""
    if value is None:
        return _PLAIN_SUCCESS
    try:
        # msgspec would write NaN as null.
        return CallResult(0, result=JSON_MARK + _to_json(as_builtins(value)).encode())
    except (TypeError, ValueError, RecursionError) as error:
        return _unwritable(error)


def _returned(value: object) -> CallResult:
    if not isinstance(value, dict):
        return CallResult(0, value) if isinstance(value, str) else _PLAIN_SUCCESS
    try:
        return CallResult(0, result=json.dumps(as_builtins(value)).encode())
    except (TypeError, ValueError, RecursionError) as error:
        return _unwritable(error)


def _unwritable(error: Exception) -> CallResult:
    """The call's work is done, so it fails for an unreadable result, which unlike a bad exit is never retried."""
    cause = f"what it returned can't be written as JSON: {error}"
    return CallResult(0, cause, traceback=f"latchlog: {cause}\n", result=JSON_MARK)


def raised(error: BaseException) -> CallResult:
    if isinstance(error, SystemExit):
        if error.code is None or error.code == 0:
            return _PLAIN_SUCCESS
        if isinstance(error.code, int):
            # An exit code is one byte, and 256 must not read as success.
            return CallResult(error.code % 256 or 1)
        return CallResult(1, _message(error))
    return CallResult(1, _message(error), "".join(traceback.format_exception(error)))


def _message(error: BaseException) -> str:
    kind = type(error).__name__
    try:
        message = str(error)
    except Exception:
        return kind
    # The message of a `KeyError` is just the key, which says nothing of what went wrong.
    return f"{kind}: {message}" if message and isinstance(error, KeyError) else message or kind
