"""An overlay: a file that is merged over definitions as they were written, by the rules of JSON Merge Patch (RFC 7396).

Mappings are merged key by key, `null` removes a key, and anything else takes the place of what was there. Each named
definition is patched in the document that holds it. What no document holds makes up one more.
"""

import os
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import inspect
from msgspec.structs import replace

from latchlog.adapters.definitions.conversion import layout_of, type_info
from latchlog.adapters.definitions.holiday_files import names_a_holiday_file
from latchlog.adapters.definitions.nodes import Node
from latchlog.adapters.definitions.scalars import normalized
from latchlog.adapters.definitions.shorthands import BARE_KEYS, jobs_by_name
from latchlog.engine.model.definitions import Calendar, Definitions, FileRule, JobDefinition, WorkflowDefinition
from latchlog.engine.model.errors import InvalidDefinitions, Problem
from latchlog.engine.model.projects import SECTIONS
from latchlog.engine.rules.checks.report import ProblemReport
from latchlog.engine.rules.text.walking import KeyPath

_PATH_KEYS: dict[object, tuple[str, ...]] = {JobDefinition: ("directory",), FileRule: ("directory", "move_to")}
_HOLIDAYS: Any = layout_of(Calendar).fields["holidays"].type
_WORKFLOW_JOBS: Any = layout_of(WorkflowDefinition).fields["jobs"].type


class _OverlayLine(int):
    """A line of the overlay. Being a number, it passes unchanged through everything that handles lines."""


class Overlay:
    """A patch to merge over documents. `absolute` completes a path that was written in the overlay's folder."""

    def __init__(self, file: str, documents: list[Node], absolute: Callable[[str], str], report: ProblemReport) -> None:
        # An empty file may be a failed copy, which would give a test environment the live one's settings.
        if not documents:
            raise InvalidDefinitions([Problem("is empty; to change nothing on purpose, write {}", file=file)])
        if len(documents) > 1 or not all(isinstance(each.value, dict) for each in documents):
            message = "an overlay is one mapping, laid out like the definitions that it changes"
            raise InvalidDefinitions([Problem(message, file=file, line=documents[-1].line)])
        self.file = file
        self.path = os.path.realpath(file)
        self._absolute = absolute
        self._report = report
        self._root = self._marked(documents[0], type_info(Definitions))
        self._patch = _by_key(self._root, type_info(Definitions))
        self._used: set[KeyPath] = set()

    def over(self, document: Node) -> Node:
        """The document, with the part of the overlay that names what it holds."""
        if not isinstance(document.value, dict):
            return document
        patch = {}
        for key, node in _by_key(document, type_info(Definitions)).items():
            change = self._patch.get(key)
            if change is not None and key in SECTIONS and isinstance(change.value, dict):
                held = node.value if isinstance(node.value, dict) else {}
                patch[key] = replace(change, value={name: each for name, each in change.value.items() if name in held})
                self._used.update((key, name) for name in held)
            elif change is not None:
                patch[key] = change
                self._used.add((key,))
        return self._merged(document, Node(patch, document.line), type_info(Definitions), ())

    def rest(self) -> Node:
        """What the overlay adds, once it has been over every document."""
        return self._merged(None, replace(self._root, value=dict(self._unused())), type_info(Definitions), ())

    def located(self, problem: Problem) -> Problem:
        """Names the overlay as the file of a problem whose line lies in it."""
        if isinstance(problem.line, _OverlayLine):
            return replace(problem, file=self.file, line=int(problem.line))
        return problem

    def _unused(self) -> Iterator[tuple[str, Node]]:
        for key, node in self._patch.items():
            if key in SECTIONS and isinstance(node.value, dict):
                new = {name: each for name, each in node.value.items() if (key, name) not in self._used}
                yield key, replace(node, value=new)
            elif (key,) not in self._used and not key.startswith(("x-", "$schema")):
                yield key, node

    def _merged(self, target: Node | None, patch: Node, kind: Any, path: KeyPath) -> Node:
        if not isinstance(patch.value, dict):
            return patch
        base = (target and _as_mapping(target, kind)) or Node({}, patch.line)
        items = _by_key(base, kind)
        for key, change in _by_key(patch, kind).items():
            place = (*path, key)
            if change.value is not None:
                items[key] = self._merged(items.get(key), change, _kind_under(kind, key), place)
            elif change.blank:
                self._note(place, change, "is blank; write null to remove it, or {} to leave it as it is")
            elif items.pop(key, None) is None:
                self._note(place, change, "is not there to be removed; check how it is spelt", warning=True)
        return replace(base, value=items)

    def _note(self, path: KeyPath, node: Node, message: str, *, warning: bool = False) -> None:
        problem = Problem(ProblemReport.sentence(path, message), path, warning, self.file, int(node.line))
        if problem not in self._report.problems:
            self._report.problems.append(problem)

    def _marked(self, node: Node, kind: Any) -> Node:
        """A copy that will still know, once merged, where it was written: in its lines and its paths."""
        value = node.value
        if kind == _HOLIDAYS and names_a_holiday_file(node):
            value = self._absolute(str(value))
        elif isinstance(value, list):
            value = [self._marked(item, kind) for item in value]
        elif isinstance(value, dict):
            value = {key: self._marked(item, _kind_under(kind, key)) for key, item in _by_key(node, kind).items()}
            for key in _PATH_KEYS.get(getattr(_mapping_in(kind), "cls", None), ()):
                if key in value and isinstance(path := value[key].value, str):
                    value[key] = replace(value[key], value=self._absolute(path))
        return replace(node, value=value, line=_OverlayLine(node.line))


def _as_mapping(node: Node, kind: Any) -> Node | None:
    """The mapping that a node is or is short for, so that a patch of one key does not drop the rest."""
    mapping = _mapping_in(kind)
    if kind == _WORKFLOW_JOBS:
        node = jobs_by_name(node)
    elif isinstance(node.value, str) and isinstance(mapping, inspect.StructType) and mapping.cls in BARE_KEYS:
        node = Node({BARE_KEYS[mapping.cls]: node}, node.line)
    return node if isinstance(node.value, dict) else None


def _mapping_in(kind: Any) -> Any:
    """The one struct or dict type that a mapping would be read as, where a value of this kind belongs."""
    if isinstance(kind, inspect.UnionType):
        mappings = [found for option in kind.types if (found := _mapping_in(option))]
        return mappings[0] if len(mappings) == 1 else None
    if isinstance(kind, inspect.VarTupleType):
        return _mapping_in(kind.item_type)
    return kind if isinstance(kind, inspect.StructType | inspect.DictType) else None


def _kind_under(kind: Any, key: str) -> Any:
    mapping = _mapping_in(kind)
    if isinstance(mapping, inspect.StructType):
        field = layout_of(mapping.cls).fields.get(key)
        return field and field.type
    return mapping and mapping.value_type


def _by_key(node: Node, kind: Any) -> dict[str, Node]:
    """A mapping's items, with each key of ours in its one spelling. Names stay as written."""
    assert isinstance(node.value, dict)
    mapping = _mapping_in(kind)
    if not isinstance(mapping, inspect.StructType):
        return dict(node.value)
    keys = layout_of(mapping.cls).keys
    items = {keys.get(normalized(key), key): item for key, item in node.value.items()}
    # A key that is spelt in two ways is left for the conversion to refuse.
    return items if len(items) == len(node.value) else dict(node.value)
