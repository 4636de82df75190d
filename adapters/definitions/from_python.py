"""Turns an App or a mapping into the nodes that a file would give, so that both get a file's conversion and checks."""

import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from functools import cache
from importlib import import_module, invalidate_caches
from typing import Any

import msgspec

from latchlog.adapters.apps import JOB_ATTRIBUTE
from latchlog.adapters.apps.app import App, Declaration
from latchlog.adapters.apps.code import locate
from latchlog.adapters.apps.custom_types import as_builtins
from latchlog.adapters.apps.functions import JobFunction
from latchlog.adapters.apps.schemas import schema_of
from latchlog.adapters.definitions.nodes import Node
from latchlog.adapters.tasks.programs.bytecode import cache_only_settled_modules
from latchlog.engine.model.definitions import MAIN, AppCode
from latchlog.engine.model.durations import format_duration
from latchlog.engine.model.errors import InvalidDefinitions, Problem, suggestion
from latchlog.engine.model.parameter_types import is_text

_REFERENCE = re.compile(r"(?:\./)?(?P<module>\w+(?:[./]\w+)*?)(?:\.py)?:(?P<name>\w+)")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"|\[(?=\[)')
_OWN_KEYS = ("run", "python", "phases", "parameter_types")


def names_an_app(path: str | os.PathLike[str]) -> bool:
    """Whether it is `module:app`. A file of that name comes first."""
    return _REFERENCE.fullmatch(os.fspath(path)) is not None and not os.path.exists(path)


def import_app(reference: str) -> tuple[App, str]:
    """Imports `module:app`, from the working directory first. Gives the App and its module's file."""
    parts = _REFERENCE.fullmatch(reference)
    assert parts
    folder = os.getcwd()
    sys.path.insert(0, folder)
    invalidate_caches()
    cache_only_settled_modules()
    try:
        module = import_module(parts["module"].replace("/", "."))
    except (Exception, SystemExit) as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.name == "<module>"]
        file, line = (frames[0].filename, frames[0].lineno) if frames else (reference, None)
        message = f"can't be imported: {type(error).__name__}: {error}"
        raise InvalidDefinitions([Problem(message, file=file, line=line)]) from None
    finally:
        sys.path.remove(folder)
    app = getattr(module, parts["name"], None)
    if not isinstance(app, App) or module.__file__ is None:
        hint = suggestion(parts["name"], [name for name, value in vars(module).items() if isinstance(value, App)])
        raise InvalidDefinitions(
            [Problem(f"the module has no latchlog.App named {parts['name']!r}{hint}", file=reference)]
        )
    return app, module.__file__


def documents_of(app: App, on_problem: Callable[[Problem], None]) -> Iterator[tuple[Node, str]]:
    """Each declaration as a document of its own, with its file."""
    locate_once = cache(locate)
    for declaration in app.declarations:
        section, name, keys, file, line, function = declaration
        # `raise` can't be the name of an argument.
        keys = {"raise" if key == "raises" else key: value for key, value in keys.items()}
        try:
            if function is not None:
                keys = _job_keys(function, keys, locate_once)
            yield node_of({section: {name: keys}} if section else keys, line), file
        except (TypeError, ValueError, NameError, RecursionError) as error:
            on_problem(Problem(f"{_label(declaration)}: {error}", file=file, line=line))


def node_of(value: Any, line: int = 0, path: tuple[str, ...] = ()) -> Node:
    """Raises `TypeError` for what a file could not hold."""
    if isinstance(value, Mapping):
        if _holds_parameters(path):
            value = {name: _as_parameter(item) for name, item in value.items()}
        return Node({_name(key): node_of(item, line, (*path, _name(key))) for key, item in value.items()}, line)
    if isinstance(value, list | tuple):
        return Node([node_of(item, line, path) for item in value], line)
    if value is None:
        return Node(None, line)
    if type(value) in (bool, int, float):
        return Node(str(value).lower(), line)
    if type(value) is str:
        return Node(value.encode().decode(), line, quoted=True)
    if isinstance(value, timedelta):
        return Node(format_duration(value), line)
    if isinstance(value, os.PathLike) or callable(value):
        return node_of(os.fspath(value) if isinstance(value, os.PathLike) else _name(value), line)
    return node_of(msgspec.to_builtins(value, order="deterministic"), line)


def _label(declaration: Declaration) -> str:
    return f"{declaration.section.removesuffix('s')} {declaration.name!r}" if declaration.section else "the App"


def _name(key: Any) -> str:
    if not callable(key):
        return str(key)
    if not hasattr(key, JOB_ATTRIBUTE):
        raise TypeError(f"{getattr(key, '__name__', key)} is not a job; decorate it with @app.job")
    return str(getattr(key, JOB_ATTRIBUTE).name)


def _holds_parameters(path: tuple[str, ...]) -> bool:
    """A definition, an argument or a field of an event's data may be named `parameters` too."""
    return len(path) > 2 and path[-1] == "parameters" and not {"parameter_types", "data"} & set(path[2:])


def _as_parameter(value: Any) -> Any:
    """Parameters are text, so a list, a mapping or a record among them is written as JSON."""
    if callable(value):
        return value
    plain = as_builtins(value)
    return _without_tokens(msgspec.json.encode(plain).decode()) if isinstance(plain, list | tuple | dict) else plain


def _without_tokens(json: str) -> str:
    """The same JSON with no `[[`, which would open a token."""
    return _STRING_OR_BRACKET.sub(lambda found: "[ " if found[0] == "[" else found[0].replace("[[", r"[\u005b"), json)


def _job_keys(job: JobFunction, keys: dict[str, Any], locate: Callable[[str], tuple[str, AppCode]]) -> dict[str, Any]:
    function = job.function
    if taken := [key for key in _OWN_KEYS if key in keys]:
        raise TypeError(f"{taken[0]} comes from the function; remove it")
    if not function.__qualname__.isidentifier():
        raise TypeError("a worker could not import it; define it at the top level of its module")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("a generator has no result to keep; return a list")
    try:
        schema_of(job.result_type)
    except TypeError as error:
        raise TypeError(f"its result: {error}") from None
    defaults = {
        name: text if (text := argument.default) is None or is_text(argument.schema) else _without_tokens(text)
        for name, argument in job.arguments.items()
    }
    if unknown := keys.get("parameters", {}).keys() - defaults.keys():
        raise TypeError(f"the function has no argument {min(unknown)!r}{suggestion(min(unknown), defaults)}")
    module, code = locate(function.__module__)
    task = {"python": f"{module}:{function.__qualname__}", "app": code, "inline": keys.pop("inline", False)}
    return {
        "description": (inspect.getdoc(function) or "").partition("\n")[0] or None,
        **keys,
        "phases": [{"name": MAIN, "tasks": {MAIN: task}}],
        "parameters": defaults | keys.get("parameters", {}),
        "parameter_types": {name: argument.schema for name, argument in job.arguments.items()},
    }
