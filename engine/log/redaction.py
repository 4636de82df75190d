"""Taking the names outside a token's scope out of what it is shown.

Reads first leave out what is about such a name. What is left may still mention one: a job's queue, the event that it
lacks, a sentence in an alert. So every answer, entry and refusal then passes through a `Redactor`, which knows each
name that was ever defined. A new read or field is therefore covered without knowing of scopes.

It must not look for those names in text that the token could have written, or a guess would come back hidden exactly
when it was right. So people's own words are passed on, a field that holds one name is judged by the scope alone, and
only the engine's words are searched. `engine/model/quoting.py` tells the two apart within a sentence.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import filterfalse
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec import Struct
from msgspec.structs import fields, replace

from latchlog.engine.log.feed import matcher
from latchlog.engine.model.commands import BaseCommand
from latchlog.engine.model.commits import decode, encode_lines
from latchlog.engine.model.definitions import DEFAULT_QUEUE
from latchlog.engine.model.naming import is_id
from latchlog.engine.model.quoting import KEY, LITERAL, OWN_WORDS
from latchlog.projections.definitions import names_in
from latchlog.projections.state import State

T = TypeVar("T")
Hide = Callable[[str], str]

HIDDEN = "(hidden)"
_TOKEN = re.compile(r"\w+|\S")
_WORD_CHARACTER = re.compile(r"\w")
# It would tell that some name is near the one that was given.
_HIDDEN_SUGGESTION = re.compile(rf"""; did you mean ['"]{re.escape(HIDDEN)}['"]\?""")
# Even one that is in the scope would tell that no other name is nearer.
_SUGGESTION = re.compile(rf"; did you mean {LITERAL.pattern}\??")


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
        """What the engine or the definitions say."""
        return _HIDDEN_SUGGESTION.sub("", self._searched(text, literal=None))

    def refusal(self, text: str) -> str:
        """The answer to a request, whose literals repeat that request."""
        return _SUGGESTION.sub("", self._searched(text, literal=str))

    def relayed(self, text: str) -> str:
        """An alert or an error. Its literals may be anybody's, so each is taken for a name."""
        return _SUGGESTION.sub("", self._searched(text, literal=self.name))

    def name(self, name: str) -> str:
        """One name, which is hidden whether it exists or not."""
        return name if name in ("", DEFAULT_QUEUE) or self._allows(name) else HIDDEN

    def name_or_id(self, text: str) -> str:
        return text if is_id(text) else self.name(text)

    def subject(self, text: str) -> str:
        """That of an alert or a timer. What follows a comma may be a key or a name."""
        first, comma, _ = text.partition(",")
        return self.text(first) + (comma and comma + HIDDEN)

    def value(self, value: T, hide: Hide | None = None) -> T:
        """A copy of an answer or an entry. A mapping loses the items whose keys hold a hidden name."""
        copy: Any = value
        if type(value) is str:
            copy = (hide or self.text)(copy)
        elif isinstance(value, Struct):
            shown = {name: self._field(getattr(value, name), how, value) for name, how in _treatments(type(value))}
            copy = replace(value, **shown)
        elif isinstance(value, list | tuple):
            copy = type(value)(self.value(item, hide) for item in value)
        elif isinstance(value, dict):
            copy = {key: self.value(item, hide) for key, item in value.items() if self._shows_key(key)}
        return copy  # type: ignore[no-any-return]

    def lines(self, data: bytes) -> bytes:
        """Stored lines. One that mentions no hidden name keeps its bytes."""
        lines = data.splitlines(keepends=True)
        for index, entry in enumerate(decode(data)):
            if (shown := self.value(entry)) != entry:
                lines[index] = encode_lines([shown])
        return b"".join(lines)

    def _field(self, value: Any, how: "Treatment", holder: Struct) -> Any:
        match how:
            case "kept":
                return value
            case "resolved":
                return self.value(value, str)
            case "description":  # A task that exited wrote its own. The engine says why one didn't.
                return value if getattr(holder, "exit_code", None) is not None else self.value(value, self.relayed)
            case "command_fields":
                return {name: self._field(item, _IN_COMMANDS.get(name, "text"), holder) for name, item in value.items()}
            case "values_read":
                return self._values_read(value)
        return self.value(value, getattr(self, how))

    def _values_read(self, values: dict[str, Any]) -> dict[str, Any]:
        """What a condition read, by labels like `job.queue` or `Event.pendingCount('Ledger', 'eu')`."""
        shown = {}
        for label, value in values.items():
            field = label.removeprefix("job.")
            without_key = label.partition(",")[0]
            if field == "description":  # Nothing here says whether a task wrote it.
                shown[label] = HIDDEN
            elif self.text(without_key) == without_key:
                shown[label] = self.value(value, self.name) if field in _NAMES else value
        return shown

    def _shows_key(self, key: object) -> bool:
        return type(key) is not str or bool(self._allows(key)) or self.text(key) == key

    def _searched(self, text: str, literal: Hide | None) -> str:
        """Hides the names in a sentence. If there is a `literal`, that alone decides on what stands in quotes."""
        pieces = []
        copied = passed = 0
        for token in _TOKEN.finditer(text):
            start = token.start()
            if start < passed:
                continue
            if name := self._name_at(text, start, token[0]):
                passed = start + len(name)
                if text.startswith("/", passed) and (key := KEY.match(text, passed + 1)):
                    passed = key.end()
                if not self._allows(self._names[name]):
                    pieces += [text[copied:start], HIDDEN]
                    copied = passed
            elif found := OWN_WORDS.match(text, start):
                passed = found.end()
            elif literal and (found := LITERAL.match(text, start)):
                pieces += [text[copied : found.start("text")], literal(found["text"])]
                copied, passed = found.end("text"), found.end()
        return "".join([*pieces, text[copied:]])

    def _name_at(self, text: str, start: int, first: str) -> str | None:
        for length in self._lengths.get(first, ()):
            name = text[start : start + length]
            if name in self._names and not _WORD_CHARACTER.match(text, start + length):
                return name
        return None


def redactor_for(state: State, globs: tuple[str, ...], more_names: tuple[str, ...] = ()) -> Redactor:
    """The redactor for a scope. `state` must be the present one, which knows every name but the `more_names`."""
    # The token can set a property in its scope, whose name could then shield a guess in a sentence from being hidden.
    properties = filterfalse(matcher(globs), state.properties)
    others = (*state.former_names, *properties, *state.agents, *more_names)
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


# How a field is treated: the `Redactor`'s method for its text, or one of the cases in `_field`.
Treatment = Literal[
    "kept", "text", "relayed", "name", "name_or_id", "subject",
    "resolved", "description", "command_fields", "values_read",
]  # fmt: skip

_NAMES = ("event", "job", "workflow", "schedule", "profile", "queue", "resource", "calendar", "agent", "name", "to")
# What people and their programs wrote, and a job's own parts.
_KEPT = (
    *("comment", "clear_comment", "data", "key", "parameters", "value", "result", "request_id"),
    *("signature", "phase", "task", "succeeded", "tags"),
)
_BY_FIELD: dict[str, Treatment] = {
    **dict.fromkeys(_KEPT, "kept"),
    **dict.fromkeys(_NAMES, "name"),
    **dict.fromkeys(("text", "error"), "relayed"),
    # A file's source holds both its agent and its name.
    **dict.fromkeys(("source", "sources"), "name"),
    # These keep their text, but not the names of the secrets and properties in them.
    **dict.fromkeys(("arguments", "env", "properties"), "resolved"),
    "job": "name_or_id",
    "subject": "subject",
    "description": "description",
}
# The rest of a command's text. A fired one is logged before it is checked, so even its date may hold anything.
_SENT = ("date", "dates", "first", "last", "frequency", "enable", "disable", "properties", "by")
_MESSAGE = ("text", "code", "subject", "cc", "bcc")
_IN_COMMANDS: dict[str, Treatment] = {**_BY_FIELD, **dict.fromkeys((*_SENT, *_MESSAGE), "kept"), "token_scope": "name"}
# By the name of the type, since some lie in a later layer.
_EXCEPTIONS: dict[str, dict[str, Treatment]] = {
    "PhaseView": {"name": "kept"},
    "TaskView": {"name": "kept", "id": "kept"},
    "JobView": {"item": "kept"},
    "JobSubmitted": {"item": "kept"},
    "ItemAssigned": {"item": "kept"},
    "RunBuilt": {"properties": "kept"},
    "ConditionEvaluated": {"values": "values_read"},
    "Intervention": {"subject": "name", "details": "command_fields"},
    # Its literals are those of the definitions.
    "Obstacle": {"text": "text"},
    # These put an entry into words once it has been redacted.
    "Reason": {"text": "kept", "names": "name"},
    "WordedEntry": {"text": "kept"},
}


@cache
def _treatments(kind: type[Struct]) -> list[tuple[str, Treatment]]:
    """The fields that may mention a name. One that is listed nowhere is searched as the engine's text."""
    listed = _IN_COMMANDS if issubclass(kind, BaseCommand) else _BY_FIELD | _EXCEPTIONS.get(kind.__name__, {})
    found = [(field.name, listed.get(field.name, "text")) for field in fields(kind) if not _is_fixed_word(field.type)]
    return [(name, how) for name, how in found if how != "kept"]


def _is_fixed_word(hint: object) -> bool:
    return any(get_origin(each) is Literal for each in (hint, *get_args(hint)))
