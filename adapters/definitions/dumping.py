"""Writes definitions as YAML that a person would write, and that loads back to the same definitions."""

import re
from datetime import datetime, time, timedelta
from itertools import groupby
from typing import Any

import yaml
from msgspec import Struct
from msgspec.structs import replace

from latchlog.adapters.definitions.conversion import layout_of
from latchlog.adapters.definitions.scalars import JSON_NUMBER
from latchlog.adapters.definitions.shorthands import BARE_KEYS, TASK_KEYS
from latchlog.engine.model.commands import BaseCommand
from latchlog.engine.model.definitions import MAIN, Definitions, JobDefinition, Phase, Trigger, Wait, WorkflowDefinition
from latchlog.engine.model.durations import format_duration


class BlockDumper(yaml.CSafeDumper):
    """Writes text of several lines as a block, and a repeated value in full."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


class _Dumper(BlockDumper):
    def represent_items(self, items: list[Any]) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, dict | list) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)
# Text that would read back as a number, such as 1e3, must be quoted.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(JSON_NUMBER.pattern + "$"), list("-0123456789"))


def dump(definitions: Definitions) -> str:
    return yaml.dump(_to_plain(definitions), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def _to_plain(value: Any) -> Any:
    if isinstance(value, Struct):
        return _struct_to_plain(value)
    if isinstance(value, dict):
        return {key: _to_plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_to_plain(item) for item in value]
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, time):
        return value.isoformat("auto" if value.second or value.microsecond else "minutes")
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value) if isinstance(value, str) else value


def _struct_to_plain(struct: Struct) -> Any:
    fields: dict[str, Any] = {"type": struct.type} if isinstance(struct, BaseCommand) else {}
    for key, field in layout_of(type(struct)).fields.items():
        value = getattr(struct, field.name)
        default = field.default_factory() if callable(field.default_factory) else field.default
        if field.required or value != default:
            fields["planned_end" if key == "planned_end_at" else key] = _to_plain(value)
    if isinstance(struct, JobDefinition | WorkflowDefinition) and struct.wait:
        fields["wait"] = _waits_to_plain(struct.wait)
    if isinstance(struct, Trigger):
        fields["command"] = fields.pop("command")  # It reads better after its condition.
    if list(fields) == [BARE_KEYS.get(type(struct))]:
        return next(iter(fields.values()))
    if isinstance(struct, JobDefinition) and (task := _only_task(struct.phases)):
        return task | {key: value for key, value in fields.items() if key != "phases"}
    return fields


def _waits_to_plain(waits: tuple[Wait, ...]) -> list[Any]:
    """Writes a group as an `any`, where that reads back with the same number."""
    written: list[Any] = []
    for group, members in groupby(waits, lambda wait: wait.group):
        if group == len(written) + 1:
            written.append({"any": [_to_plain(replace(wait, group=None)) for wait in members]})
        else:
            written += map(_to_plain, members)
    return written


def _only_task(phases: tuple[Phase, ...]) -> dict[str, Any] | None:
    """The job's `run` or `python`, if its phases say no more than that."""
    task = phases[0].tasks.get(MAIN) if phases else None
    if task is None or phases != (Phase(MAIN, {MAIN: task}),):
        return None
    fields: dict[str, Any] = _struct_to_plain(task)
    return fields if fields.keys() <= set(TASK_KEYS) else None
