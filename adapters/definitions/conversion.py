"""Converts nodes to any msgspec type, led by the type, and collects every problem on the way.

The node and the type are walked together, so a scalar means whatever its place calls for: `010` is ten as a priority
and "010" as a name. A node that doesn't fit raises ValueError. `Converter.read` records that as a problem, with its
path and line, and returns a placeholder of the right type, so that the rest can still be converted and checked.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Any, NamedTuple, TypeVar

from msgspec import inspect

from latchlog.adapters.definitions import scalars
from latchlog.adapters.definitions.key_hints import hint_for_key
from latchlog.adapters.definitions.nodes import Node
from latchlog.adapters.definitions.scalars import excerpt, find_name, normalized
from latchlog.adapters.definitions.shorthands import BARE_KEYS, EXTRA_KEYS, expand
from latchlog.engine.model.commands import BaseCommand
from latchlog.engine.model.durations import parse_duration
from latchlog.engine.model.errors import InvalidDefinitions, Problem, Refused
from latchlog.engine.rules.checks.report import ProblemReport
from latchlog.engine.rules.text.commands import parse_text_command
from latchlog.engine.rules.text.walking import KeyPath

T = TypeVar("T")


class _ScalarKind(NamedTuple):
    noun: str
    read: Callable[[str], Any]
    placeholder: Any


_SCALARS: dict[type, _ScalarKind] = {
    inspect.StrType: _ScalarKind("text", str, ""),
    inspect.BoolType: _ScalarKind("true or false", scalars.read_boolean, False),
    inspect.IntType: _ScalarKind("a whole number", scalars.read_integer, 1),
    inspect.FloatType: _ScalarKind("a number", scalars.read_number, 1.0),
    inspect.TimeDeltaType: _ScalarKind("a duration", parse_duration, timedelta(hours=1)),
    inspect.DateType: _ScalarKind("a date", scalars.read_date, date(2000, 1, 1)),
    inspect.TimeType: _ScalarKind("a time of day", scalars.read_time, time(0)),
    inspect.DateTimeType: _ScalarKind("a date and time", scalars.read_moment, datetime(2000, 1, 1, tzinfo=UTC)),
}
_LISTS = (inspect.VarTupleType, inspect.ListType)
_MAPPINGS = (inspect.StructType, inspect.DictType)
type_info: Callable[[Any], Any] = cache(inspect.type_info)


def convert(node: Node, target: type[T], file: str | None = None) -> T:
    """Converts a node, or raises `InvalidDefinitions` with every problem. A field of type `Node` stays a node."""
    converter = Converter(file)
    value: T = converter.read(node, type_info(target), ())
    if converter.report.problems:
        raise InvalidDefinitions(converter.report.problems)
    return value


class _Layout(NamedTuple):
    """How a struct is written. `names` are its keys, and `keys` maps each accepted spelling to one of them."""

    fields: dict[str, inspect.Field]
    names: tuple[str, ...]
    keys: dict[str, str]
    required: tuple[inspect.Field, ...]


@cache
def layout_of(struct: type) -> _Layout:
    fields = {field.encode_name: field for field in type_info(struct).fields}
    names = (*fields, *EXTRA_KEYS.get(struct, ()))
    keys = {spelling: key for key in names for spelling in (normalized(key), key)}
    return _Layout(fields, names, keys, tuple(field for field in fields.values() if field.required))


def _placeholder(kind: Any) -> Any:
    if isinstance(kind, inspect.UnionType):
        return _placeholder(kind.types[0])
    if isinstance(kind, inspect.StructType):
        return kind.cls(**{field.name: _placeholder(field.type) for field in kind.fields if field.required})
    if isinstance(kind, inspect.LiteralType):
        return kind.values[0]
    if type(kind) in _SCALARS:
        return _SCALARS[type(kind)].placeholder
    return {} if isinstance(kind, inspect.DictType) else ()


def _mismatch(node: Node, wanted: str) -> ValueError:
    value = node.value
    if value is None:
        return ValueError(f"is empty, but must be {wanted}" + ('; write "" for no text' if wanted == "text" else ""))
    if isinstance(value, str):
        return ValueError(f"must be {wanted}, not {excerpt(value)}")
    if isinstance(value, list):
        hint = "; put quotes around text that starts with [ or a token" if wanted == "text" else ""
        return ValueError(f"must be {wanted}, not a list{hint}")
    hint = "; put quotes around text that starts with { or holds a colon and a space" if wanted == "text" else ""
    return ValueError(f"must be {wanted}, not a mapping{hint}")


def _untyped(node: Node) -> Any:
    value = node.value
    if isinstance(value, list):
        return [_untyped(item) for item in value]
    if isinstance(value, dict):
        return {key: _untyped(item) for key, item in value.items()}
    return value if value is None or node.quoted else scalars.read_untyped(value)


class Converter:
    """Converts the nodes of one file, and adds their problems to `report`."""

    def __init__(self, file: str | None, report: ProblemReport | None = None) -> None:
        self.file = file
        self.report = report or ProblemReport()

    def read(self, node: Node, kind: Any, path: KeyPath) -> Any:
        try:
            return self._read(node, kind, path)
        except (ValueError, Refused) as error:
            self._add_problem(node, path, str(error))
            return _placeholder(kind)

    def _add_problem(self, node: Node, path: KeyPath, message: str, key: str | None = None) -> None:
        text = self.report.sentence(path, message)
        place = path if key is None else (*path, key)
        self.report.problems.append(Problem(text, place, file=self.file, line=node.line))

    def _read(self, node: Node, kind: Any, path: KeyPath) -> Any:
        value = node.value
        if scalar := _SCALARS.get(type(kind)):
            if not isinstance(value, str):
                raise _mismatch(node, scalar.noun)
            return scalar.read(value)
        if isinstance(kind, inspect.StructType):
            return self._struct(node, kind, path)
        if isinstance(kind, inspect.UnionType):
            return self._union(node, kind, path)
        if isinstance(kind, _LISTS):
            nodes = value if isinstance(value, list) else [] if value is None else [node]
            items = [self.read(item, kind.item_type, (*path, index)) for index, item in enumerate(nodes)]
            return items if isinstance(kind, inspect.ListType) else tuple(items)
        if isinstance(kind, inspect.DictType):
            if not isinstance(value, dict | None):
                raise _mismatch(node, "a mapping of names, each followed by a colon")
            return {key: self.read(item, kind.value_type, (*path, key)) for key, item in (value or {}).items()}
        if isinstance(kind, inspect.LiteralType | inspect.EnumType):
            options: Any = kind.values if isinstance(kind, inspect.LiteralType) else kind.cls
            choices = {str(option): option for option in options}
            if not isinstance(value, str):
                raise _mismatch(node, f"one of {', '.join(choices)}")
            return choices[value if value in choices else scalars.read_choice(value, choices)]
        if isinstance(kind, inspect.AnyType):
            return _untyped(node)
        raise TypeError(f"{kind} can't be read from a file")

    def _union(self, node: Node, kind: inspect.UnionType, path: KeyPath) -> Any:
        value = node.value
        if value is None and kind.includes_none:
            return None
        options = [option for option in kind.types if not isinstance(option, inspect.NoneType)]
        if len(options) == 1:
            return self._read(node, options[0], path)
        tagged = {str(each.tag): each for each in options if isinstance(each, inspect.StructType) and each.tag}
        if tagged and (isinstance(value, dict) or len(tagged) == len(options)):
            return self._tagged(node, tagged, path)
        words = [str(word) for option in options if isinstance(option, inspect.LiteralType) for word in option.values]
        if words and isinstance(value, str):
            return find_name(value, words) or self._instead_of_words(node, options, words, path)
        texts = [option for option in options if isinstance(option, inspect.StrType)]
        if isinstance(value, str):
            if {type(option) for option in options} == {inspect.IntType, inspect.StrType} and not node.quoted:
                number = scalars.read_untyped(value)
                return number if type(number) is int else value
            return self._read(node, (texts or options)[0], path)
        shaped = [option for option in options if isinstance(option, _LISTS if isinstance(value, list) else _MAPPINGS)]
        return self._read(node, (shaped or texts or options)[0], path)

    def _instead_of_words(self, node: Node, options: list[Any], words: list[str], path: KeyPath) -> Any:
        """Reads the scalar that a key such as `keyed` takes besides its few words."""
        other = next(option for option in options if not isinstance(option, inspect.LiteralType))
        try:
            return self._read(node, other, path)
        except ValueError:
            noun = _SCALARS[type(other)].noun.replace(" or ", ", ")
            raise _mismatch(node, f"{noun} or {', '.join(words)}") from None

    def _tagged(self, node: Node, kinds: dict[str, inspect.StructType], path: KeyPath) -> Any:
        example = next(iter(kinds.values()))
        is_command = issubclass(example.cls, BaseCommand)
        if is_command and isinstance(node.value, str):
            return parse_text_command(node.value)
        if not isinstance(node.value, dict):
            raise _mismatch(node, "a command, as text or a mapping" if is_command else "a mapping")
        fields = dict(node.value)
        key = find_name(str(example.tag_field), fields)
        tag = fields.pop(key).value if key else None
        if not isinstance(tag, str):
            hint = "; put quotes around a text command that holds a colon and a space" if is_command else ""
            raise ValueError(f"needs a {example.tag_field}, such as {example.tag}{hint}")
        name = tag if tag in kinds else find_name(tag, kinds)
        if name is None:
            raise ValueError(f"there is no {example.tag_field} {excerpt(tag)}{self.report.suggestion(tag, kinds)}")
        return self._struct(Node(fields, node.line), kinds[name], path)

    def _struct(self, node: Node, kind: inspect.StructType, path: KeyPath) -> Any:
        struct: type = kind.cls
        if struct is Node:
            return node
        layout = layout_of(struct)
        fields = self._fields(node, struct, path)
        try:
            expand(struct, fields)
        except ValueError as error:
            self._add_problem(node, path, str(error))
        values = {}
        for key, item in fields.items():
            field = layout.fields[key]
            if item.value is not None:
                values[field.name] = self.read(item, field.type, (*path, key))
        for field in layout.required:
            if field.name not in values:
                self._add_problem(node, path, f"has no {field.encode_name}, which it needs", field.encode_name)
                values[field.name] = _placeholder(field.type)
        return struct(**values)

    def _fields(self, node: Node, struct: type, path: KeyPath) -> dict[str, Node]:
        """Returns the mapping under the struct's own spelling of each key."""
        layout = layout_of(struct)
        if isinstance(node.value, str) and struct in BARE_KEYS:
            return {BARE_KEYS[struct]: node}
        if not isinstance(node.value, dict | None):
            raise _mismatch(node, f"a mapping with keys such as {', '.join(layout.names[:4])}")
        fields: dict[str, Node] = {}
        for written, item in (node.value or {}).items():
            key = layout.keys.get(written) or layout.keys.get(normalized(written))
            if key is None:
                hint = hint_for_key(struct, written) or self.report.suggestion(written, layout.names)
                if not hint:
                    if item.value is None:
                        hint = "; text with a comma needs quotes inside { }, and a colon needs a space after it"
                    hint += f"; the keys here are {', '.join(layout.names)}"
                self._add_problem(item, path, f"unknown key {excerpt(written)}{hint}", written)
            elif key in fields:
                self._add_problem(item, path, f"duplicate key {key!r}, first written on line {fields[key].line}", key)
            else:
                fields[key] = item
        return fields
