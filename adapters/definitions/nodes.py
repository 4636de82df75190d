"""Reads YAML or JSON into nodes that keep their line and their spelling. What a scalar means is decided later.

Only libyaml's parser is used, so none of YAML 1.1's guesses (`no` as false, `17:30` as a number) apply.

The parser gives a flat series of events, and `_Composer` keeps a stack of the collections that are open. An alias
shares its anchor's value, but is charged that value's full size and depth, since conversion will walk it each time.
That is how a small file that would expand without bound is refused at once.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml
from msgspec import Struct

from latchlog.engine.model.errors import InvalidDefinitions, Problem
from latchlog.engine.model.limits import DEFAULT_LIMITS, Limits

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_TEXT_TAG = "tag:yaml.org,2002:str"
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq", "merge")}
# What a node counts for against the size limit when an alias repeats it, besides its text.
_NODE_BYTES = 16
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_SURROGATE_PAIR = re.compile(rb"\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})")
# Likely causes of a syntax error: what the parser says, what its line holds, and the advice.
_HINTS = (
    ("alias", b"", 'a value that starts with * needs quotes, as in "*/5 * * * *"'),
    ("", rb"^ *\t", "indent with spaces, not tabs"),
    ("", rb"^\s*```", "remove the Markdown fence"),
    ("", rb"(?m)^\s*(//|/\*)", "a comment starts with #"),
    ("", rb"\xc2\xa0", "replace the no-break space here with an ordinary one"),
    ("unexpected ':'", b"", "put a space after the colon, as in {Feed: }"),
    (
        "scanning an anchor",
        b"",
        "an anchor's name takes letters, digits, - and _; text that starts with & needs quotes",
    ),
    ("mapping values", b"", "check the indentation, and put quotes around text that holds a colon and a space"),
    ("escape", b"", "put text with backslashes in single quotes"),
    ("", b"", "check the indentation and brackets, and put quotes around text with punctuation"),
)


class Node(Struct, frozen=True, gc=False):
    """A scalar's text, a list, a mapping, or None for null. A mapping's values have the line of their key.

    `blank` tells a null that was left empty from one that was spelt out."""

    value: "str | list[Node] | dict[str, Node] | None"
    line: int
    quoted: bool = False
    blank: bool = False


def read_documents(path: str | Path) -> list[Node]:
    """Returns a file's documents, without the empty ones. See `parse_documents`."""
    return parse_documents(read_source(path, DEFAULT_LIMITS), str(path))


def read_source(path: str | Path, limits: Limits) -> bytes:
    """Reads a file, but no further than it takes to show that it is over the limit."""
    try:
        with open(path, "rb") as file:
            return file.read(limits.definitions_bytes + 1)
    except OSError as error:
        raise InvalidDefinitions([Problem(f"can't be read: {error.strerror}", file=str(path))]) from None


def parse_documents(
    source: bytes, file: str | None = None, limits: Limits = DEFAULT_LIMITS, problems: list[Problem] | None = None
) -> list[Node]:
    """Parses documents, or raises `InvalidDefinitions`. Given `problems`, duplicate keys go there and it reads on."""
    if len(source) > limits.definitions_bytes:
        message = f"is larger than the limit of {limits.definitions_bytes:,} bytes"
        raise InvalidDefinitions([Problem(message, file=file)])
    if _JSON_START.match(source):
        source = _SURROGATE_PAIR.sub(_joined_escape, source)
    composer = _Composer(file, limits)
    try:
        composer.compose(iter(yaml.CBaseLoader(source).get_event, None))
    except yaml.reader.ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        composer.fail(f"{error.reason}; save the file as UTF-8 text", line)
    except yaml.MarkedYAMLError as error:
        composer.fail(*_describe_syntax_error(error, source))
    if problems is not None:
        problems += composer.duplicates
    elif composer.duplicates:
        raise InvalidDefinitions(composer.duplicates)
    return [document for document in composer.documents if document.value is not None]


def _joined_escape(found: re.Match[bytes]) -> bytes:
    """JSON escapes a character outside the basic plane as two halves, which libyaml wants as one."""
    return b"\\U%08x" % ord(json.loads(b'"%b"' % found[1])) if found[1] else found[0]


def _describe_syntax_error(error: Any, source: bytes) -> tuple[str, int]:
    index = error.problem_mark.line
    context = error.context or ""
    message = f"this is not valid YAML: {error.problem}"
    if context and error.context_mark and error.context_mark.line != index:
        message += f" ({context} from line {error.context_mark.line + 1})"
    lines = source.splitlines()
    nearby = b"\n".join(reversed(lines[max(index - 2, 0) : index + 1]))
    complaint = context + error.problem
    hint = next(hint for words, pattern, hint in _HINTS if words in complaint and re.search(pattern, nearby))
    return f"{message}; {hint}", min(index + 1, max(len(lines), 1))


@dataclass(slots=True)
class _OpenCollection:
    """A list or mapping still being read. `weight` and `depth` count what its aliases stand for."""

    items: Any
    line: int
    anchor: str | None
    weight: int = _NODE_BYTES
    depth: int = 0
    key: str | None = None
    key_line: int = 0
    merging: bool = False
    merged: Node | None = None


class _Composer:
    """Builds nodes from parser events without recursion, so that limits hold before anything deep or large exists."""

    def __init__(self, file: str | None, limits: Limits) -> None:
        self.file = file
        self.limits = limits
        self.documents: list[Node] = []
        self.duplicates: list[Problem] = []

    def fail(self, message: str, line: int) -> NoReturn:
        raise InvalidDefinitions([*self.duplicates, Problem(message, file=self.file, line=line)]) from None

    def compose(self, events: Iterator[Any]) -> None:
        top = _OpenCollection(self.documents, line=1, anchor=None)
        stack: list[_OpenCollection] = []
        anchors: dict[str, tuple[Any, bool, int, int]] = {}  # The value, whether it is quoted, its weight and depth.
        repeated_bytes = 0
        for event in events:
            kind = type(event).__name__
            line = event.start_mark.line + 1
            if kind == "ScalarEvent":
                value = event.value
                anchor = event.anchor
                depth = 0
                weight = _NODE_BYTES + len(value)
                quoted = bool(event.style) or (event.tag is not None and self._tag(event, line) == _TEXT_TAG)
            elif kind in ("MappingStartEvent", "SequenceStartEvent"):
                if event.tag is not None:
                    self._tag(event, line)
                stack.append(top)
                self._check_depth(len(stack), line)
                top = _OpenCollection({} if kind == "MappingStartEvent" else [], line, event.anchor)
                continue
            elif kind in ("MappingEndEvent", "SequenceEndEvent"):
                value = top.items if top.merged is None else self._merge(top.merged, top.items)
                line = top.line
                anchor = top.anchor
                weight = top.weight
                depth = top.depth + 1
                quoted = False
                top = stack.pop()
            elif kind == "AliasEvent":
                if event.anchor not in anchors:
                    message = f"*{event.anchor[:80]} names no earlier anchor; a value that starts with * needs quotes"
                    self.fail(message + ', as in "*/5 * * * *"', line)
                value, quoted, weight, depth = anchors[event.anchor]
                anchor = None
                self._check_depth(len(stack) + depth, line)
                repeated_bytes += weight
                if repeated_bytes > self.limits.definitions_bytes:
                    self.fail(f"aliases expand past the limit of {self.limits.definitions_bytes:,} bytes", line)
            else:
                continue
            if anchor is not None:
                anchors[anchor] = (value, quoted, weight, depth)
            top.weight += weight
            if depth > top.depth:
                top.depth = depth
            self._add(top, value, line, quoted)

    def _add(self, parent: _OpenCollection, value: Any, line: int, quoted: bool) -> None:
        items = parent.items
        key = parent.key
        if key is None and type(items) is dict:
            if type(value) is not str:
                self.fail("a key must be text; put quotes around a value that starts with { or [", line)
            parent.key = value
            parent.key_line = line
            parent.merging = value == "<<" and not quoted
            return
        blank = value == "" and not quoted
        if not quoted and type(value) is str and value in _NULLS:
            value = None
        if key is None:
            items.append(Node(value, line, quoted))
            return
        parent.key = None
        node = Node(value, parent.key_line, quoted, blank)
        first = parent.merged if parent.merging else items.get(key)
        if first is not None:
            message = f"duplicate key {key[:256]!r}, first written on line {first.line}; remove or rename one"
            self.duplicates.append(Problem(message, file=self.file, line=node.line))
        elif parent.merging:
            parent.merged = node
        else:
            items[key] = node

    def _merge(self, merged: Node, own: dict[str, Node]) -> dict[str, Node]:
        items: dict[str, Node] = {}
        for source in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(source.value, dict):
                self.fail("<< takes a mapping or a list of them, as in <<: *defaults", merged.line)
            for key, node in source.value.items():
                items.setdefault(key, node)
        return items | own

    def _tag(self, event: Any, line: int) -> str:
        tag = str(event.tag)
        if tag not in _TAGS:
            self.fail(f"the tag {tag[:80]!r} is not supported; a value that starts with ! needs quotes", line)
        return tag

    def _check_depth(self, depth: int, line: int) -> None:
        if depth > self.limits.nesting:
            self.fail(f"nesting is deeper than the limit of {self.limits.nesting} levels", line)
