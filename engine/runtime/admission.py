"""Checking commands from outside against their types and the limits, before the rules see them."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import Any, TypeGuard

import msgspec

from latchlog.engine.model.command_checks import check, check_name
from latchlog.engine.model.commands import COMMAND_TYPES, BaseCommand, Command, RaiseEvent
from latchlog.engine.model.errors import Refused, suggestion
from latchlog.engine.model.limits import Limits

_encode = msgspec.json.Encoder().encode
_decode_one = msgspec.json.Decoder(Command).decode
_decode_many = msgspec.json.Decoder(list[Command]).decode
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode
_UNREADABLE = (msgspec.MsgspecError, ValueError, TypeError, RecursionError, OverflowError)
_MOST_FIELDS = max(len(kind.__struct_fields__) for kind in COMMAND_TYPES.values())


def copy_of(command: object, limits: Limits) -> Command:
    """A checked copy of a command, or of a mapping that spells one.

    Going through JSON proves that the log can hold it, and cuts it loose from objects the caller may change."""
    if _is_plain_raise(command):
        check(command, limits)
        return command
    try:
        encoded = _encode(command)
    except _UNREADABLE as error:
        raise _unwritable("the command", error) from None
    return parse(encoded, limits)


def as_json(what: str, value: object) -> bytes:
    try:
        return _encode(value)
    except _UNREADABLE as error:
        raise _unwritable(what, error) from None


def check_comment(comment: object, limits: Limits) -> None:
    """Checks a comment that comes without a command."""
    if comment is not None:
        check(BaseCommand(comment=checked_text("comment", comment)), limits)


def check_actor(actor: object, limits: Limits) -> None:
    check_name("actor", checked_text("actor", actor), limits)


def checked_text(field: str, value: object) -> str:
    """Checks text that goes into an entry by itself. Any other value could be written there, but never read back."""
    if not isinstance(value, str):
        raise Refused("invalid", f"the {field} must be text")
    as_json(f"the {field}", value)
    return value


def copies_of(given: Iterable[object], limits: Limits) -> list[Command | Refused]:
    commands: list[Any] = list(given)
    _check_count(len(commands), limits)
    with suppress(Refused):  # Then the long way says which.
        for command in commands:
            if not _is_plain_raise(command):
                break
            check(command, limits)
        else:
            return commands
    try:
        return parse_many(_encode(commands), limits)
    except (*_UNREADABLE, Refused):
        return [_caught(copy_of, command, limits) for command in commands]


def parse(encoded: bytes | msgspec.Raw, limits: Limits) -> Command:
    if len(encoded) > limits.data_bytes and _is_crowded(bytes(encoded), limits):
        raise Refused("too_large", f"a field of the command is over the limit of {limits.data_bytes:,} bytes")
    try:
        command: Command = _decode_one(encoded)
    except _UNREADABLE as error:
        raise Refused("invalid", _explained(encoded, error)) from None
    check(command, limits)
    return command


def parse_many(encoded: bytes, limits: Limits) -> list[Command | Refused]:
    """Reads a JSON array. A bad command becomes its refusal, and the others stand."""
    if _is_crowded(encoded, limits):
        return [_caught(parse, item, limits) for item in split_counted(encoded, limits)]
    try:
        # Every command has at least its braces, so a body with few of them needs no count beforehand.
        if encoded.count(b"{") > limits.batch_commands:
            _check_count(len(_split(encoded)), limits)
        commands: list[Any] = _decode_many(encoded)
    except _UNREADABLE:
        try:
            items = _split(encoded)
        except _UNREADABLE as error:
            raise Refused("invalid", f"the commands cannot be read: {error}") from None
        _check_count(len(items), limits)
        return [_caught(parse, item, limits) for item in items]
    for index, command in enumerate(commands):
        try:
            check(command, limits)
        except Refused as refusal:
            commands[index] = refusal
    return commands


def _is_plain_raise(command: object) -> TypeGuard[RaiseEvent]:
    """Whether it holds only ASCII text. Nobody can change that, and JSON would give it back as it is."""
    if type(command) is not RaiseEvent:
        return False
    if command.data is not None and not (type(command.data) is str and command.data.isascii()):
        return False
    if command.key is not None and not (type(command.key) is str and command.key.isascii()):
        return False
    if command.comment is not None and not (type(command.comment) is str and command.comment.isascii()):
        return False
    if command.request_id is not None and not (type(command.request_id) is str and command.request_id.isascii()):
        return False
    return type(command.event) is str and command.event.isascii()


def _is_crowded(encoded: bytes, limits: Limits) -> bool:
    """Whether it has more values than one command can. Decoded, small values take thirty times their size."""
    most = _MOST_FIELDS * limits.data_bytes + limits.comment_bytes
    return len(encoded) > most and sum(map(encoded.count, (b",", b"[", b"{"))) > most


def split_counted(encoded: bytes, limits: Limits) -> list[msgspec.Raw]:
    """Splits a JSON array of objects, giving up as soon as it has more than a batch may hold."""
    counter = count(1)

    class Counted(msgspec.Struct):
        def __post_init__(self) -> None:
            _check_count(next(counter), limits)

    try:
        msgspec.json.decode(encoded, type=list[Counted])
    except _UNREADABLE as error:
        raise Refused("invalid", f"the commands cannot be read: {error}") from None
    return _split(encoded)


def _check_count(commands: int, limits: Limits) -> None:
    if commands > limits.batch_commands:
        raise Refused("too_large", f"a batch holds at most {limits.batch_commands:,} commands")


def _unwritable(what: str, error: Exception) -> Refused:
    return Refused("invalid", f"{what} cannot be written as JSON: {error}")


def _caught(read: Any, item: object, limits: Limits) -> Command | Refused:
    try:
        command: Command = read(item, limits)
    except Refused as refusal:
        return refusal
    return command


def _explained(encoded: bytes | msgspec.Raw, error: Exception) -> str:
    if bytes(encoded).lstrip().startswith((b'"', b"$")):
        return (
            'a command is an object with a type, like {"type": "job.kill", "job": "Load"}; '
            "the text form, like $JOB:KILL,,,Load, is for definitions and `latchlog send`"
        )
    try:
        fields = msgspec.json.decode(encoded, type=dict[str, msgspec.Raw])
        name = msgspec.json.decode(fields.get("type", b'""'), type=str)
    except _UNREADABLE:
        return f"the command cannot be read: {error}"
    if name not in COMMAND_TYPES:
        return (
            f"there is no command type {name[:256]!r}{suggestion(name, COMMAND_TYPES)}"
            if name
            else "the command has no type"
        )
    known = ("type", *COMMAND_TYPES[name].__struct_fields__)
    for field in fields:
        if field not in known:
            return f"{name} has no field {field[:256]!r}{suggestion(field, known)}"
    if str(error).endswith("`$.at`"):
        return f"{name}: at must be a date and time with seconds, like 2027-03-01T09:00:00Z"
    if str(error).endswith("`$.level`"):
        return f"{name}: level must be info, warning or error"
    return f"{name}: {error}"
