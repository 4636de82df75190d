"""A function that is a job: its arguments as the job's parameters, and its return value as the job's result."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple, get_type_hints

import msgspec

from latchlog.adapters.apps import JOB_ATTRIBUTE
from latchlog.adapters.apps.schemas import schema_of
from latchlog.engine.model.commands import Scalar
from latchlog.engine.model.errors import LatchlogError, Refused
from latchlog.engine.model.launches import TaskContext
from latchlog.engine.model.parameter_types import Schema, is_text, reader_of

_running: ContextVar[TaskContext] = ContextVar("latchlog_task")
_encode = msgspec.json.Encoder().encode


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
    decode: Callable[[str], Any]
    # The default as a parameter's text, or None if there is none.
    default: str | None


class JobFunction:
    """Its annotations are read on first use, since they may name classes that are defined further down."""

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
                # The engine sees only text, and would take the number 5 for the string "5".
                if argument and "anyOf" in argument.schema:
                    argument.decode(text)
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
            return msgspec.convert(result, self.result_type, str_keys=True)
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
    schema = schema_of(annotation)
    default = None if parameter.default is parameter.empty else _as_text(parameter.default, schema)
    return Argument(
        schema, reader_of(annotation, is_text=is_text(schema)), msgspec.json.Decoder(annotation).decode, default
    )


def _as_text(value: Any, schema: Schema) -> str:
    if not is_text(schema):
        return _encode(value).decode()
    if not isinstance(text := msgspec.to_builtins(value), str):
        raise TypeError(f"Expected `{schema.get('format', 'str')}`, got `{type(value).__name__}`")
    return text
