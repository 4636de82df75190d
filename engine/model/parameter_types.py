"""The types of a job's parameters, which are JSON Schemas, and whether a value fits.

A parameter's value is text. Where its type allows only strings, the text is the value. Otherwise it is read as JSON,
and as a string if that doesn't fit, so `note=hello` suits a string that may be null.
"""

from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any, Literal, Union

import msgspec

from latchlog.engine.model.commands import Scalar, as_text
from latchlog.engine.model.definitions import JobDefinition
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.quoting import quoted

Schema = dict[str, Any]

# Each keyword's name in `msgspec.Meta`.
CONSTRAINTS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "multipleOf": "multiple_of",
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "pattern": "pattern",
}
_STRUCTURE = ("type", "format", "enum", "anyOf", "items", "prefixItems", "properties", "required")
_KEYWORDS = {*CONSTRAINTS, *_STRUCTURE, "additionalProperties", "propertyNames"}
_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": None}
_FORMATS = {
    "date": date,
    "date-time": datetime,
    "time": time,
    "duration": timedelta,
    "decimal": Decimal,
    "base64": bytes,
    # The pure core has no `uuid` module.
    "uuid": Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}\Z")],
}
_encode = msgspec.json.Encoder().encode


def is_text(schema: Schema) -> bool:
    return schema.get("type") == "string"


def reader_of(kind: Any, *, is_text: bool, dec_hook: Callable[[Any, Any], Any] | None = None) -> Callable[[str], Any]:
    """What turns a parameter's text into that type, or raises `msgspec.DecodeError`."""
    decode = msgspec.json.Decoder(kind, dec_hook=dec_hook).decode

    def read_text(text: str) -> Any:
        return decode(_encode(text))

    def read_json(text: str) -> Any:
        try:
            return decode(text)
        except msgspec.DecodeError as error:
            try:
                return read_text(text)
            except msgspec.ValidationError as as_string:
                is_json = isinstance(error, msgspec.ValidationError) or text.lstrip().startswith(("[", "{"))
                raise (error if is_json else as_string) from None

    return read_text if is_text else read_json


def check_values(name: str, spec: JobDefinition, given: Mapping[str, Scalar]) -> None:
    for parameter, value in given.items():
        schema = spec.parameter_types.get(parameter)
        if schema is not None and (problem := value_problem(schema, as_text(value))):
            raise Refused("invalid", f"the parameter {parameter} of {name} {problem}")


def value_problem(schema: Schema, text: str) -> str | None:
    try:
        _reader(_encode(schema))(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        return f"does not fit its type: {quoted(str(error)[:256])}"
    return None


def schema_problem(schema: Schema) -> str | None:
    try:
        _reader(_encode(schema))
    except Exception as error:  # Anything may stand in a schema, and each keyword has its own way to fail.
        return f"is not a JSON Schema that can be checked: {error}"
    return None


@lru_cache(maxsize=4096)
def _reader(encoded: bytes) -> Callable[[str], Any]:
    schema = msgspec.json.decode(encoded)
    return reader_of(_type_of(schema), is_text=is_text(schema))


def _type_of(schema: Schema) -> Any:
    if unknown := sorted(schema.keys() - _KEYWORDS):
        raise ValueError(f"the keyword {unknown[0]!r} is not supported")
    constraints = {name: schema[keyword] for keyword, name in CONSTRAINTS.items() if keyword in schema}
    kind = _unconstrained(schema)
    return Annotated[kind, msgspec.Meta(**constraints)] if constraints else kind


def _unconstrained(schema: Schema) -> Any:
    match schema:
        case {"enum": values}:
            return Literal[tuple(values)]
        case {"anyOf": options}:
            return Union[tuple(map(_type_of, options))]  # noqa: UP007
        case {"type": "array", "prefixItems": items}:
            return tuple.__class_getitem__(tuple(map(_type_of, items)))
        case {"type": "array"}:
            return list.__class_getitem__(_type_of(schema.get("items", {})))
        case {"type": "object", "properties": _}:
            return _struct_of(schema)
        case {"type": "object"}:
            names = _type_of(schema.get("propertyNames", {"type": "string"}))
            return dict.__class_getitem__((names, _type_of(schema.get("additionalProperties", {}))))
        case {"type": "string", "format": name} if name in _FORMATS:
            return _FORMATS[name]
        case {"type": name} if name in _SCALARS and "format" not in schema:
            return _SCALARS[name]
    if schema:
        raise ValueError("its type or format is missing or unknown")
    return Any


def _struct_of(schema: Schema) -> type:
    required = schema.get("required", ())
    fields = [
        (
            f"field{index}",
            _type_of(kind),
            msgspec.field(name=name, default=msgspec.NODEFAULT if name in required else None),
        )
        for index, (name, kind) in enumerate(schema["properties"].items())
    ]
    is_closed = schema.get("additionalProperties") is False
    return msgspec.defstruct("Object", fields, kw_only=True, forbid_unknown_fields=is_closed)
