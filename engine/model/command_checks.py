"""What every command's fields must satisfy, whether it comes from outside or the engine fires it."""

import re
from typing import Any

import msgspec

from latchlog.engine.model.commands import BaseCommand, ClearEvent, DeleteProperty, RaiseEvent, WithdrawEvent
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.limits import Limits

_encode = msgspec.json.Encoder().encode
_FORBIDDEN_IN_NAMES = re.compile(r"[,\x00-\x1f\x7f-\x9f]")
# In JSON, as in `\u0000`.
_MOST_BYTES_PER_CHARACTER = 6
# Whatever is stored can be removed, even under a key or name that would be refused today.
_REMOVALS = (ClearEvent, WithdrawEvent, DeleteProperty)


def check(command: BaseCommand, limits: Limits) -> None:
    comment = command.comment
    if comment is not None and 4 * len(comment) > limits.comment_bytes < len(comment.encode()):
        raise Refused("too_large", f"the comment is over the limit of {limits.comment_bytes:,} bytes")
    if command.request_id is not None:
        request_id = command.request_id
        if not request_id or len(request_id) > limits.name_characters:
            raise Refused("invalid", f"a request id has 1 to {limits.name_characters} characters")
        if request_id != request_id.strip():
            raise _padded("request id", request_id)
    if type(command) is RaiseEvent:
        if command.key is not None:
            check_key(command.key, limits)
        data = command.data
        # Text that is short however it is escaped need not be encoded to be measured.
        if type(data) is str and _MOST_BYTES_PER_CHARACTER * len(data) + 2 <= limits.data_bytes:
            return
        if data is not None:
            _check_size("data", data, limits)
        return
    for field in command.__struct_fields__:
        value = getattr(command, field)
        if value is None or field == "comment":
            continue
        if field in ("key", "name") and not (value and isinstance(command, _REMOVALS)):
            (check_key if field == "key" else _check_property_name)(value, limits)
        elif field == "date":
            _check_unpadded(field, value)
        elif field == "token_scope" and value:
            raise Refused("invalid", "only the engine sets token_scope; leave it out")
        if value and field != "key":
            _check_size(field, value, limits)


def check_key(key: str, limits: Limits) -> None:
    check_name("key", key, limits)
    _check_unpadded("key", key)


def check_name(field: str, name: str, limits: Limits) -> None:
    if len(name) > limits.name_characters:
        raise Refused("too_large", f"the {field} is over the limit of {limits.name_characters} characters")
    if not name or _FORBIDDEN_IN_NAMES.search(name):
        raise Refused("invalid", f"the {field} {name!r} is empty, or holds a comma or a control character")


def _check_property_name(name: str, limits: Limits) -> None:
    check_name("name", name, limits)


def _check_unpadded(field: str, text: str) -> None:
    if not text or text != text.strip():
        raise _padded(field, text)


def _padded(field: str, text: str) -> Refused:
    """Such text mostly comes from a variable that was not set, or a line that was not trimmed."""
    return Refused("invalid", f"the {field} {text[:80]!r} is blank, or begins or ends with white space")


def _check_size(field: str, value: object, limits: Limits) -> None:
    encoded = _encode(value)
    if len(encoded) > limits.data_bytes:
        raise Refused("too_large", f"the {field} is over the limit of {limits.data_bytes:,} bytes")
    if len(encoded) > 2 * limits.nesting and encoded.count(b"[") + encoded.count(b"{") > limits.nesting:
        level = [value]
        for _ in range(limits.nesting):
            level = [item for each in level for item in _children(each)]
        if any(isinstance(item, list | dict) for item in level):
            raise Refused("too_large", f"the {field} is nested over {limits.nesting} deep")


def _children(value: object) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
