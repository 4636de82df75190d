"""Taking the names outside a token's scope out of what it is shown.

Reads first leave out what is about such a name. What is left may still mention one: a job's queue, the event that it
lacks, a sentence in an alert. So every answer, entry and refusal then passes through a `Redactor`, which knows each
name that was ever defined. A new read or field is therefore covered without knowing of scopes.
"""

import re
from functools import cache, lru_cache
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec import Struct
from msgspec.structs import fields, replace

from latchlog.engine.log.feed import matcher
from latchlog.engine.model.commits import decode, encode_lines
from latchlog.engine.model.definitions import DEFAULT_QUEUE
from latchlog.engine.model.views import PhaseView, TaskView
from latchlog.projections.definitions import names_in
from latchlog.projections.state import State

T = TypeVar("T")

HIDDEN = "(hidden)"
# What users gave to the thing in scope, and its own parts. Programs act on these, so they stay exact.
_VERBATIM = frozenset({"data", "result", "key", "parameters", "request_id", "phase", "task", "succeeded", "tags"})
_TOKEN = re.compile(r"\w+|\S")
_WORD_CHARACTER = re.compile(r"\w")
# It would tell that some name is near the one that was given.
_HIDDEN_SUGGESTION = re.compile(rf"""; did you mean ['"]{re.escape(HIDDEN)}['"]\?""")


class Redactor:
    def __init__(self, names: frozenset[str], globs: tuple[str, ...]) -> None:
        # A message quotes a name with `repr`, which doubles a backslash.
        self._names = {spelling: name for name in names for spelling in (repr(name)[1:-1], name)}
        self._allows = matcher(globs)
        lengths: dict[str, set[int]] = {}
        for name in self._names:
            if first := _TOKEN.match(name):
                lengths.setdefault(first[0], set()).add(len(name))
        # The longest name is tried first, so that a hidden `Pay` leaves a visible `Pay.Run` whole.
        self._lengths = {first: sorted(each, reverse=True) for first, each in lengths.items()}

    def text(self, text: str) -> str:
        pieces = []
        copied = passed = 0
        for token in _TOKEN.finditer(text):
            start = token.start()
            if start >= passed and (name := self._name_at(text, start, token[0])):
                passed = start + len(name)
                if not self._allows(self._names[name]):
                    pieces += [text[copied:start], HIDDEN]
                    copied = passed
        if not pieces:
            return text
        return _HIDDEN_SUGGESTION.sub("", "".join([*pieces, text[copied:]]))

    def value(self, value: T) -> T:
        """A copy of an answer or an entry. A mapping loses the items whose keys hold a hidden name."""
        copy: Any = value
        if type(value) is str:
            copy = self.text(copy)
        elif isinstance(value, Struct):
            copy = replace(value, **{name: self.value(getattr(value, name)) for name in _fields_of(type(value))})
        elif isinstance(value, list | tuple):
            copy = type(value)(map(self.value, value))
        elif isinstance(value, dict):
            copy = {key: self.value(item) for key, item in value.items() if self.value(key) == key}
        return copy  # type: ignore[no-any-return]

    def lines(self, data: bytes) -> bytes:
        """Stored lines. One that mentions no hidden name keeps its bytes."""
        lines = data.splitlines(keepends=True)
        for index, entry in enumerate(decode(data)):
            if (shown := self.value(entry)) != entry:
                lines[index] = encode_lines([shown])
        return b"".join(lines)

    def _name_at(self, text: str, start: int, first: str) -> str | None:
        for length in self._lengths.get(first, ()):
            name = text[start : start + length]
            if name in self._names and not _WORD_CHARACTER.match(text, start + length):
                return name
        return None


def redactor_for(state: State, globs: tuple[str, ...], more_names: tuple[str, ...] = ()) -> Redactor:
    """The redactor for a scope. `state` must be the present one, which knows every name but the `more_names`."""
    others = (*state.former_names, *state.properties, *state.agents, *more_names)
    return _redactor(_DefinedNames(state), others, globs)


class _DefinedNames:
    """Stands for the definitions in the cache's key, by their digest, so that they are read only when they change."""

    def __init__(self, state: State) -> None:
        self.definitions = state.definitions
        self._digest = state.definitions_digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _DefinedNames) and self._digest == other._digest


@lru_cache(maxsize=8)
def _redactor(defined: _DefinedNames, others: tuple[str, ...], globs: tuple[str, ...]) -> Redactor:
    return Redactor(frozenset({*names_in(defined.definitions), *others} - {DEFAULT_QUEUE}), globs)


@cache
def _fields_of(kind: type[Struct]) -> list[str]:
    """The fields that may mention a name."""
    verbatim = _VERBATIM | {"name", "id"} if kind in (PhaseView, TaskView) else _VERBATIM
    return [field.name for field in fields(kind) if field.name not in verbatim and not _is_fixed_word(field.type)]


def _is_fixed_word(hint: object) -> bool:
    return any(get_origin(each) is Literal for each in (hint, *get_args(hint)))
