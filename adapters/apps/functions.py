"""A function that is a job: its arguments as the job's parameters, and its return value as the job's result."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple, Optional, get_type_hints

import msgspec

from latchlog.adapters.apps import JOB_ATTRIBUTE
from latchlog.adapters.apps.custom_types import as_builtins, decode_custom, encode_custom
from latchlog.adapters.apps.schemas import has_custom_types, schema_of
from latchlog.engine.model.commands import Scalar
from latchlog.engine.model.errors import LatchlogError, Refused
from latchlog.engine.model.launches import TaskContext
from latchlog.engine.model.parameter_types import Schema, is_text, reader_of

_BYTES = (bytes, bytearray, memoryview)

_running: ContextVar[TaskContext] = ContextVar("latchlog_task")
_encode = msgspec.json.Encoder(enc_hook=encode_custom).encode


def current_task() -> TaskContext:
    """Tells an App's function about the job that it is running as.

    print(latchlog.current_task().job_id)
    """
    try:
        return _running.get()
    except LookupError:
        raise LatchlogError("current_task() has an answer only in a function that is running as an App's job") from None


class Argument(NamedTuple):
    schema: Schema
    read: Callable[[str], Any]
    # Raises for a caller's value that the engine, which has only its text and the schema, would let through.
    check: Callable[[str], Any] | None
    # The default as a parameter's text, or None if there is none.
    default: str | None


class JobFunction:
    """A function of an App. Its annotations are read on first use, since they may name classes further down."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.function = function
        self.name = name
        self.is_async = inspect.iscoroutinefunction(function)

    @cached_property
    def arguments(self) -> dict[str, Argument]:
        """Raises `TypeError` or `NameError` for a signature that a job can't have."""
        arguments = {}
        for name, parameter in inspect.signature(self.function).parameters.items():
            try:
                arguments[name] = _argument(parameter, self._annotations.get(name, Any))
            except TypeError as error:
                raise TypeError(f"the argument {name}: {error}") from None
        return arguments

    @cached_property
    def _annotations(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @property
    def result_type(self) -> Any:
        return self._annotations.get("return", Any)

    def parameters(self, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Scalar]:
        """A call's arguments as text. The engine checks that they are all there, and fit."""
        arguments = self.arguments
        if positional:
            leading = dict(zip(arguments, positional, strict=False))
            if len(leading) < len(positional):
                raise Refused("invalid", f"{self.name} takes {len(arguments)} arguments, not {len(positional)}")
            if twice := leading.keys() & named.keys():
                raise Refused("invalid", f"{self.name} was given its argument {min(twice)} twice")
            named = {**leading, **named}
        parameters: dict[str, Scalar] = {}
        for name, value in named.items():
            try:
                argument = arguments.get(name)
                parameters[name] = text = _as_text(value, argument.schema if argument else {})
                if argument and argument.check:
                    argument.check(text)
            except (TypeError, ValueError, RecursionError, msgspec.DecodeError) as error:
                raise Refused(
                    "invalid", f"the parameter {name} of {self.name} does not fit its type: {error}"
                ) from None
        return parameters

    def call(self, task: TaskContext) -> Any:
        values = {}
        for name, text in task.parameters.items():
            if name not in self.arguments:
                raise LatchlogError(f"{self.name} no longer has the argument {name}, which this job was given")
            try:
                values[name] = self.arguments[name].read(text)
            except msgspec.DecodeError as error:
                raise LatchlogError(f"the parameter {name} does not fit its type: {error}") from None
        _running.set(task)
        return self.function(**values)

    def typed_result(self, job: int, result: Any) -> Any:
        try:
            return msgspec.convert(result, self.result_type, str_keys=True, dec_hook=decode_custom)
        except msgspec.ValidationError as error:
            raise LatchlogError(
                f"job {job} succeeded, but {self.name} did not return what it declares: {error}"
            ) from None


def job_function(function: object) -> JobFunction:
    job: JobFunction | None = getattr(function, JOB_ATTRIBUTE, None)
    if job is None:
        name = getattr(function, "__name__", repr(function))
        raise Refused("invalid", f"{name} is not an App's job; give a function that is decorated with @app.job")
    return job


def _argument(parameter: inspect.Parameter, annotation: Any) -> Argument:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise TypeError("each of a job's arguments is given by name, so it can't have *args, **kwargs or /")
    if annotation is TaskContext:
        raise TypeError("call latchlog.current_task() for the TaskContext")
    if parameter.default is None:  # As in `note: str = None`.
        annotation = Optional[annotation]  # noqa: UP045
    schema = schema_of(annotation)
    read = reader_of(annotation, is_text=is_text(schema), dec_hook=decode_custom)
    # In a union, the engine would take the number 5 for the string "5".
    needs_check = not is_text(schema) and ("anyOf" in schema or has_custom_types(annotation))
    return Argument(
        schema,
        read,
        check=msgspec.json.Decoder(annotation, dec_hook=decode_custom).decode if needs_check else None,
        default=None if parameter.default is parameter.empty else _as_text(parameter.default, schema),
    )


def _as_text(value: Any, schema: Schema) -> str:
    if not is_text(schema):
        encoded = _encode(value)
        if b"null" in encoded:  # That may be how msgspec wrote NaN or an infinity.
            json.dumps(as_builtins(value), allow_nan=False)
        return encoded.decode()
    text = as_builtins(value)
    # Bytes are written as Base64, which must not be taken for a text, nor a text for it.
    if not isinstance(text, str) or isinstance(value, _BYTES) != (schema.get("format") == "base64"):
        expected = schema.get("format", "str").replace("base64", "bytes")
        raise TypeError(f"Expected `{expected}`, got `{type(value).__name__}`")
    return text
