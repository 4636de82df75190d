"""Writes an annotation as the JSON Schema that the engine checks arguments against.

msgspec's own schemas leave out the format of a datetime, and hold docstrings, whose edits would change a definition.
"""

from typing import Any

from msgspec import inspect, json

from latchlog.adapters.apps.custom_types import is_model, is_path
from latchlog.engine.model.parameter_types import CONSTRAINTS, Schema

_TYPES = {
    inspect.StrType: "string",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
    inspect.NoneType: "null",
}
_FORMATS = {
    inspect.DateType: "date",
    inspect.DateTimeType: "date-time",
    inspect.TimeType: "time",
    inspect.TimeDeltaType: "duration",
    inspect.DecimalType: "decimal",
    inspect.UUIDType: "uuid",
    inspect.BytesType: "base64",
    inspect.ByteArrayType: "base64",
}
_RECORDS = (inspect.StructType, inspect.DataclassType, inspect.TypedDictType, inspect.NamedTupleType)


def schema_of(annotation: Any) -> Schema:
    """Raises `TypeError` for a type that JSON can't carry."""
    return _schema(inspect.type_info(annotation), around=())


def has_custom_types(annotation: Any) -> bool:
    """Whether it holds a path or a model, of which its schema says too little to check a value."""
    try:
        json.schema(annotation)
    except TypeError:
        return True
    return False


def _schema(kind: inspect.Type, around: tuple[type, ...]) -> Schema:
    """`around` holds the classes that this lies within. Where one contains itself, only the worker checks."""
    if type(kind) in _TYPES:
        return {"type": _TYPES[type(kind)], **_constraints(kind, but="Items")}
    if type(kind) in _FORMATS:
        return {"type": "string", "format": _FORMATS[type(kind)]}
    match kind:
        case inspect.Metadata():
            return _schema(kind.type, around)
        case inspect.LiteralType():
            return _choice(list(kind.values))
        case inspect.EnumType():
            return _choice([member.value for member in kind.cls])
        case inspect.UnionType():
            options = [_schema(option, around) for option in kind.types]
            return _union(options)
        case inspect.CollectionType():
            return {"type": "array", "items": _schema(kind.item_type, around), **_constraints(kind, but="Length")}
        case inspect.TupleType():
            return {"type": "array", "prefixItems": [_schema(item, around) for item in kind.item_types]}
        case inspect.DictType():
            names = _schema(kind.key_type, around) or {"type": "string"}
            return {"type": "object", "propertyNames": names, "additionalProperties": _schema(kind.value_type, around)}
        case inspect.CustomType():
            return _custom(kind.cls)
    if isinstance(kind, _RECORDS) and kind.cls not in around:
        return _record(kind, (*around, kind.cls))
    return {}


def _custom(kind: Any) -> Schema:
    if is_path(kind):
        return {"type": "string"}
    if not is_model(kind):
        raise TypeError(f"JSON can't carry {kind.__name__}; use plain types, a dataclass or a Pydantic model")
    try:
        own = kind.model_json_schema()
    except Exception as error:
        raise TypeError(f"JSON can't carry {kind.__name__}: {error}") from None
    # Pydantic writes a secret as asterisks, which the function would be given in its place.
    if b'"writeOnly":true' in json.encode(own):
        raise TypeError(f"{kind.__name__} holds a secret, and arguments and results are in the log; use `env`")
    # Its validators may accept more than its schema says, so only the model itself can check the rest.
    return {"type": "object"} if own.get("type") == "object" else {}


def _constraints(kind: inspect.Type, but: str) -> Schema:
    values = {keyword: getattr(kind, name, None) for keyword, name in CONSTRAINTS.items() if not keyword.endswith(but)}
    return {keyword: value for keyword, value in values.items() if value is not None}


def _choice(values: list[Any]) -> Schema:
    return {"type": "string", "enum": values} if all(isinstance(each, str) for each in values) else {"enum": values}


def _union(options: list[Schema]) -> Schema:
    """Several kinds of object are told apart by a tag, which only the worker reads."""
    if {} in options:
        return {}
    for shape in "object", "array":
        if sum(option.get("type") == shape for option in options) > 1:
            options = [*(option for option in options if option.get("type") != shape), {"type": shape}]
    return {"anyOf": options}


def _record(kind: Any, around: tuple[type, ...]) -> Schema:
    fields = {field.encode_name: _schema(field.type, around) for field in kind.fields}
    required = [field.encode_name for field in kind.fields if field.required]
    if isinstance(kind, inspect.NamedTupleType) or getattr(kind, "array_like", False):
        is_fixed = len(required) == len(fields) and getattr(kind, "tag", None) is None
        return {"type": "array", "prefixItems": list(fields.values())} if is_fixed else {"type": "array"}
    if getattr(kind, "tag", None) is not None:
        fields[kind.tag_field] = _choice([kind.tag])
    # A misspelt field would otherwise be dropped, and its default used.
    return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}
