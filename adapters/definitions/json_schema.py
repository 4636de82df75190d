"""The JSON Schema of definitions as people write them, for editors. Keywords appear in their usual letter case."""

from typing import Any

from msgspec import inspect

from latchlog.adapters.definitions.conversion import layout_of, type_info
from latchlog.adapters.definitions.shorthands import BARE_KEYS, TASK_KEYS
from latchlog.engine.model.definitions import Definitions, JobDefinition, Raise, Task, Trigger, Wait, WorkflowDefinition
from latchlog.engine.model.statuses import EXCEEDED_MAX_RUNTIME, Status

Schema = dict[str, Any]

_NULL: Schema = {"type": "null"}
_STRING: Schema = {"type": "string"}
_SCALARS: dict[type, Schema] = {
    # Text keeps its spelling, whatever else YAML would take it for.
    inspect.StrType: {"type": ["string", "number", "boolean"]},
    inspect.BoolType: {"type": "boolean"},
    inspect.IntType: {"type": "integer"},
    inspect.FloatType: {"type": "number"},
    inspect.NoneType: _NULL,
    inspect.AnyType: {},
    inspect.TimeDeltaType: {"anyOf": [_STRING, {"const": 0}], "examples": ["90s", "10m", "1h30m", "2d"]},
    inspect.DateType: {**_STRING, "examples": ["2027-12-31"]},
    inspect.TimeType: {**_STRING, "examples": ["17:30"]},
    inspect.DateTimeType: {**_STRING, "examples": ["2027-03-01T09:00:00Z"]},
}
_STATUSES = [str(status) for status in Status]


def _one_or_many(item: Schema) -> Schema:
    return {"anyOf": [{"type": "array", "items": item}, item]}


def schema() -> Schema:
    structs: dict[str, Schema] = {}
    _schema_of(type_info(Definitions), structs)
    root = structs.pop(Definitions.__name__)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Latchlog definitions",
        **root,
        "patternProperties": {r"^(x-|\$schema)": {}},
        "$defs": structs,
    }


def _schema_of(kind: Any, structs: dict[str, Schema]) -> Schema:
    if isinstance(kind, inspect.StructType):
        name = kind.cls.__name__
        if name not in structs:
            structs[name] = _struct_schema(kind, structs)
        return {"$ref": f"#/$defs/{name}"}
    if isinstance(kind, inspect.UnionType):
        options = [_schema_of(option, structs) for option in kind.types]
        if not any(getattr(option, "tag", None) for option in kind.types):
            return {"anyOf": options}
        structs["Command"] = {"anyOf": [{**_STRING, "pattern": r"^\s*\$\w+:\w+"}, *options]}
        return {"$ref": "#/$defs/Command"}
    if isinstance(kind, inspect.VarTupleType):
        return _one_or_many(_schema_of(kind.item_type, structs))
    if isinstance(kind, inspect.DictType):
        return {"type": ["object", "null"], "additionalProperties": _schema_of(kind.value_type, structs)}
    if isinstance(kind, inspect.LiteralType):
        return {"enum": list(kind.values)}
    if isinstance(kind, inspect.EnumType):
        return {"enum": [member.value for member in kind.cls]}
    return _SCALARS[type(kind)]


def _struct_schema(kind: inspect.StructType, structs: dict[str, Schema]) -> Schema:
    struct = kind.cls
    layout = layout_of(struct)
    properties = {key: _schema_of(field.type, structs) for key, field in layout.fields.items()}
    required = [field.encode_name for field in layout.required]
    if kind.tag_field:
        properties[kind.tag_field] = {"const": kind.tag}
        required.append(kind.tag_field)
    _add_shorthands(struct, properties, structs)
    for key, field in layout.fields.items():
        if isinstance(field.default, str | int):
            properties[key] = {**properties[key], "default": field.default}
    properties.pop("token_scope", None)  # Only the engine sets it.
    mapping: Schema = {
        "type": "object" if required else ["object", "null"],
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
    if struct is Wait:
        mapping |= {"required": [], "oneOf": [{"required": ["event"]}, {"required": ["any"]}]}
    return {"anyOf": [mapping, properties[BARE_KEYS[struct]]]} if struct in BARE_KEYS else mapping


def _add_shorthands(struct: type, properties: Schema, structs: dict[str, Schema]) -> None:
    # Names in full, ranges such as mon-fri, and months by name.
    for key in properties.keys() & {"days", "weekend", "months"}:
        properties[key] = {"anyOf": [properties[key], _one_or_many({"type": ["string", "integer"]})]}
    for key in properties.keys() & {"min_size", "max_size"}:
        properties[key] = {"type": ["integer", "string"], "examples": [1024, "10MB"]}
    if struct is Wait:
        properties["any"] = _one_or_many({"$ref": "#/$defs/Wait"})
    if struct is JobDefinition:
        properties |= {key: _schema_of(layout_of(Task).fields[key].type, structs) for key in TASK_KEYS}
    elif struct is WorkflowDefinition:
        properties["jobs"] = {"anyOf": [properties["jobs"], _one_or_many(_STRING)]}
    elif struct is Trigger:
        properties["status"] = {"enum": [*_STATUSES, EXCEEDED_MAX_RUNTIME]}
    elif struct is Raise:
        properties["status"] = {"enum": [*_STATUSES, "Completed"]}
