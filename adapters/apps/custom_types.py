"""Paths and Pydantic's models to and from JSON, as hooks for msgspec, which knows the other types.

A model is known by its methods, so Latchlog neither needs nor imports Pydantic.
"""

import os
from typing import Any

import msgspec


def is_path(kind: type) -> bool:
    # Here, since a `python:` task imports this module and seldom needs `pathlib`.
    from pathlib import PurePath

    return issubclass(kind, PurePath)


def is_model(kind: type) -> bool:
    return hasattr(kind, "model_validate_json")


def encode_custom(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if is_model(type(value)):
        return msgspec.json.decode(value.model_dump_json(by_alias=True, round_trip=True))
    raise TypeError(f"JSON can't carry {type(value).__name__}")


def decode_custom(kind: Any, value: Any) -> Any:
    if is_model(kind):
        return kind.model_validate_json(msgspec.json.encode(value))
    if not isinstance(value, str):
        raise TypeError(f"Expected a path, got `{type(value).__name__}`")
    return kind(value)


def as_builtins(value: Any) -> Any:
    """The value in JSON's own types. Raises `TypeError` if it has none."""
    return msgspec.to_builtins(value, str_keys=True, enc_hook=encode_custom)
