"""Pins what a stored log means. `python -m tests.audit.golden` adds the lines that golden.txt lacks.

A field that has its default is left out of the log, and folds use constants. So an old log keeps its meaning only
while every name, default and constant stays as it was. Each is a line, and lines are only ever added.
"""

import ast
import enum
import inspect
import sys
from datetime import timedelta
from pathlib import Path

import msgspec
from msgspec import inspect as types

from latchlog.engine.model.entries import Entry
from latchlog.engine.model.records import Job, PhaseRun, TaskRun
from latchlog.engine.model.statuses import Status
from latchlog.projections import evolve
from latchlog.projections.state import State

GOLDEN = Path(__file__).with_name("golden.txt")
REQUIRED = " (required)"


def pinned_lines():
    return set(GOLDEN.read_text().splitlines())


def present_lines():
    stored = structs_in(Entry)
    # A job's defaults are those of its stored form, as another test shows.
    working = structs_in(State).keys() - stored.keys() - {Job, PhaseRun, TaskRun}
    return {
        *(line for struct in stored.values() for line in struct_lines(struct)),
        *(f"Status {as_json(status)}" for status in Status),
        *(line for module in fold_modules() for line in constant_lines(module)),
        *(line for kind in working for line in working_default_lines(kind)),
    }


def broken_promises(pinned, present):
    """The differences that would change how an old log reads, and that no added line can mend."""
    gone = [f"changed or removed: {line}" for line in pinned - present]
    fields = {line.partition(":")[0] for line in pinned}
    newly_required = [
        f"needs a default, since old logs lack it: {line}"
        for line in present - pinned
        if line.endswith(REQUIRED) and line.partition("/")[0] in fields and line.partition(":")[0] not in fields
    ]
    return sorted(gone + newly_required)


def structs_in(root):
    """Every struct that a value of this type can hold, by its class."""
    found = {}

    def visit(node):
        if isinstance(node, types.StructType):
            if node.cls in found:
                return
            found[node.cls] = node
        if isinstance(node, types.CustomType):
            node = tuple(map(types.type_info, getattr(node.cls, "__args__", ())))
        if isinstance(node, types.Type | types.Field):
            node = msgspec.structs.astuple(node)
        for part in node if isinstance(node, tuple) else ():
            visit(part)

    visit(types.type_info(root))
    return found


def struct_lines(struct):
    """A line for each kind of value that a field can hold, so that a wider type only adds lines."""
    name = struct.cls.__name__
    if struct.tag is not None:
        name = f"{family_of(struct)} {struct.tag_field}={struct.tag}"
    if struct.array_like:
        name += " as an array"
    yield name
    for field in struct.fields:
        default = REQUIRED if field.required else f" = {as_json(default_of(field))}"
        for kind in kinds_of(field.type):
            if (kind, default) != ("none", " = null"):
                yield f"{name}/{field.encode_name}: {kind}{default}"


def family_of(struct):
    subject = struct.cls.__module__.removeprefix("latchlog.engine.model.").partition(".")[0]
    return {"entries": "Entry", "commands": "Command"}.get(subject, struct.cls.__name__)


def kinds_of(node):
    match node:
        case types.UnionType():
            return {kind for member in node.types for kind in kinds_of(member)}
        case types.Metadata():
            return kinds_of(node.type)
        case types.LiteralType():
            return set(map(as_json, node.values))
        case types.StructType():
            return {family_of(node)}
        case types.EnumType():
            return {node.cls.__name__} if node.cls is Status else set(map(as_json, node.cls))
        case types.DictType():
            return {f"map of {kind}" for kind in kinds_of(node.value_type)}
        case types.CollectionType():
            return {f"list of {kind}" for kind in kinds_of(node.item_type)}
        case types.TupleType():
            return {"list of " + ", ".join("|".join(sorted(kinds_of(item))) for item in node.item_types)}
    return {type(node).__name__.removesuffix("Type").lower()}


def default_of(field):
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def fold_modules():
    """The modules of `projections` that `evolve` uses, directly or not."""
    modules = [evolve]
    for module in modules:
        for value in vars(module).values():
            used = inspect.getmodule(value)
            if used and used.__name__.startswith("latchlog.projections.") and used not in modules:
                modules.append(used)
    return modules


def constant_lines(module):
    for name, value in vars(module).items():
        name = name.lstrip("_")
        if not name.isupper() or isinstance(value, enum.Enum):
            continue
        if isinstance(value, frozenset) and value <= set(Status):
            yield from (f"fold {name} has {status} = {as_json(status in value)}" for status in Status)
        elif isinstance(value, str | int | float | timedelta | tuple | frozenset):
            yield f"fold {name} = {as_json(value)}"


def working_default_lines(kind):
    """A fold that makes a record relies on its defaults. The empty ones say only that nothing has happened yet."""
    for field in msgspec.structs.fields(kind):
        if field.default is not msgspec.NODEFAULT and field.default:
            yield f"fold {kind.__name__}.{field.name} = {as_json(field.default)}"


def unnamed_quantities(source):
    """The lines of functions that hold a number or a duration of their own, which no line here would pin."""
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    return sorted({node.lineno for function in functions for node in ast.walk(function) if is_quantity(node)})


def is_quantity(node):
    if isinstance(node, ast.Call):
        return ast.unparse(node.func) == "timedelta"
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float) and node.value not in (0, 1)


def as_json(value):
    return msgspec.json.encode(value, order="deterministic").decode()


def main():
    pinned, present = pinned_lines(), present_lines()
    if broken := broken_promises(pinned, present):
        sys.exit("\n".join(["Nothing was added. Undo these first:", *broken]))
    GOLDEN.write_text("".join(f"{line}\n" for line in sorted(present)))
    print(f"Added {len(present - pinned)} lines.")


if __name__ == "__main__":
    main()
