"""The short ways to write things. Each rewrites nodes to the stored form, before they are converted."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import get_args

from latchlog.adapters.definitions.nodes import Node
from latchlog.adapters.definitions.scalars import DAY_NAMES, MONTH_NAMES, find_name, index_of_name, normalized
from latchlog.engine.model.definitions import (
    MAIN,
    After,
    Calendar,
    DayRule,
    FileRule,
    JobDefinition,
    Opening,
    Raise,
    Resource,
    Retries,
    Task,
    Trigger,
    Wait,
    Weekday,
    WindowCondition,
    WorkflowDefinition,
)
from latchlog.engine.model.sizes import parse_size
from latchlog.engine.model.statuses import EXCEEDED_MAX_RUNTIME, Status

# The key that a bare scalar stands for.
BARE_KEYS: dict[type, str] = {
    Wait: "event",
    Raise: "event",
    After: "job",
    WindowCondition: "name",
    Retries: "count",
    Resource: "capacity",
}
# Keys that a struct takes on top of its fields.
TASK_KEYS = ("run", "python", "inline")
EXTRA_KEYS: dict[type, tuple[str, ...]] = {JobDefinition: TASK_KEYS}

_WEEKDAYS: tuple[str, ...] = get_args(Weekday)
_STATUSES = {normalized(status): str(status) for status in (*Status, EXCEEDED_MAX_RUNTIME, "Completed")}


def expand(struct: type, fields: dict[str, Node]) -> None:
    """Rewrites the fields of one `struct` in place. Raises ValueError for what is ambiguous."""
    if struct is JobDefinition:
        _expand_job(fields)
    for base in struct.__mro__:
        for key, rewrite in _REWRITES.get(base, {}).items():
            if key in fields:
                fields[key] = rewrite(fields[key])
    if issubclass(struct, DayRule):
        for key in "days", "month_days", "months", "dates":
            if key in fields and not fields[key].value:
                raise ValueError(f"{key} is empty, which could mean no day or any day; list some, or remove the key")


def _expand_job(fields: dict[str, Node]) -> None:
    end = fields.get("planned_end")
    is_clock_time = end and isinstance(end.value, str) and re.search(r":|[ap]m\s*$", end.value, re.IGNORECASE)
    if is_clock_time and "planned_end_at" not in fields:
        fields["planned_end_at"] = fields.pop("planned_end")
    task = {key: fields.pop(key) for key in TASK_KEYS if key in fields}
    if task:
        key, first = next(iter(task.items()))
        if "phases" in fields:
            raise ValueError(f"has both {key} and phases; move {key} into a task of a phase")
        if all(node.value is None for node in task.values()):
            raise ValueError(f"{key} is empty; fill it in, or remove it for a job with no work")
        line = first.line
        phase = {"name": Node(MAIN, line), "tasks": Node({MAIN: Node(task, line)}, line)}
        fields["phases"] = Node([Node(phase, line)], line)


def _expand_names(node: Node, names: tuple[str, ...], stored: Callable[[int], str]) -> Node:
    """Reads names in full or cut short, ranges such as `mon-fri`, and lists without their brackets."""
    if node.value is None:
        return node
    items = []
    for item in node.value if isinstance(node.value, list) else [node]:
        if not isinstance(item.value, str):
            items.append(item)
            continue
        for word in item.value.split(","):
            start, dash, end = word.partition("-")
            first = index_of_name(start, names)
            last = index_of_name(end, names) if dash else first
            if first is None or last is None:
                items.append(Node(word, item.line))
            else:
                span = range(first, first + (last - first) % len(names) + 1)
                items += (Node(stored(index % len(names)), item.line) for index in span)
    return Node(items, node.line)


def _weekdays(node: Node) -> Node:
    return _expand_names(node, DAY_NAMES, _WEEKDAYS.__getitem__)


def _months(node: Node) -> Node:
    return _expand_names(node, MONTH_NAMES, lambda index: str(index + 1))


def _end_of_day(node: Node) -> Node:
    return Node("00:00", node.line) if node.value in ("24:00", "24:00:00") else node


def _size(node: Node) -> Node:
    if isinstance(node.value, str):
        with suppress(ValueError):
            return Node(str(parse_size(node.value, kilo=1000)), node.line)
    return node


def _status(node: Node) -> Node:
    return Node(_STATUSES.get(normalized(node.value), node.value), node.line) if isinstance(node.value, str) else node


def jobs_by_name(node: Node) -> Node:
    """A workflow's jobs as a mapping, if they are written as a list of names."""
    items = node.value if isinstance(node.value, list) else [node]
    jobs = {item.value: Node(None, item.line) for item in items if isinstance(item.value, str)}
    return Node(jobs, node.line) if len(jobs) == len(items) else node


def flatten_waits(node: Node) -> Node:
    """Puts the waits of each `any` among the others, with a `group` that they share."""
    waits: list[Node] = []
    for number, item in enumerate(_items(node), 1):
        key = find_name("any", item.value) if isinstance(item.value, dict) else None
        if key is None or not isinstance(item.value, dict):
            waits.append(item)
            continue
        choices = _items(item.value[key])
        if not choices:
            raise ValueError(f"the any on line {item.line} is empty, so it could never be met; list its events")
        # Keys beside `any` hold for each of its events.
        shared = {name: value for name, value in item.value.items() if name != key}
        for choice in choices:
            own = choice.value if isinstance(choice.value, dict) else {"event": choice}
            if find_name("any", own):
                raise ValueError(f"the any on line {choice.line} is inside another; list all the events in one")
            waits.append(Node(shared | own | {"group": Node(str(number), choice.line)}, choice.line))
    return Node(waits, node.line)


def _items(node: Node) -> list[Node]:
    return node.value if isinstance(node.value, list) else [] if node.value is None else [node]


_REWRITES: dict[type, dict[str, Callable[[Node], Node]]] = {
    Calendar: {"weekend": _weekdays},
    DayRule: {"days": _weekdays, "months": _months},
    FileRule: {"min_size": _size},
    Task: {"max_size": _size},
    Opening: {"until": _end_of_day},
    Raise: {"status": _status},
    Trigger: {"status": _status},
    JobDefinition: {"wait": flatten_waits},
    WorkflowDefinition: {"jobs": jobs_by_name, "wait": flatten_waits},
}
