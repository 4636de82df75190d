"""Reads CloudEvents 1.0 as raises, whether they come over HTTP or NATS."""

import base64
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import suppress
from email.message import Message
from hashlib import sha256
from typing import Annotated, Any, Literal
from urllib.parse import unquote

import msgspec
from msgspec import Meta, Raw, Struct

from latchlog.engine.model.commands import Command
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.runtime import admission

VERSION = "1.0"
STRUCTURED = "application/cloudevents+json"
# How the source and the type of an entry's own CloudEvent begin.
SOURCE_PREFIX = "urn:latchlog:"
ENTRY_TYPE_PREFIX = "latchlog."
NULL = Raw(b"null")
UNREADABLE = (msgspec.MsgspecError, ValueError, RecursionError)

NonEmpty = Annotated[str, Meta(min_length=1)]
# What a client sends when it is told no type.
_UNDECLARED = ("", "application/x-www-form-urlencoded")
_encode = msgspec.json.Encoder().encode


class CloudEvent(Struct, frozen=True):
    """Raises the event named by `type`. `subject` is the key of a keyed event, and `comment` is an extension."""

    specversion: Literal["1.0"]
    id: NonEmpty
    source: NonEmpty
    type: NonEmpty
    subject: str | None = None
    comment: str | None = None
    datacontenttype: str | None = None
    # A plain default would have to go into the JSON Schema, where raw text can't.
    data: Raw = msgspec.field(default_factory=lambda: NULL)
    data_base64: bytes | None = None


_decode = msgspec.json.Decoder(CloudEvent).decode


def is_binary(headers: Mapping[str, str]) -> bool:
    """Whether the attributes are in the headers, whose names are in lower case, and the body is the data alone."""
    is_structured = headers.get("content-type", "").lower().startswith("application/cloudevents")
    return not is_structured and any(name.startswith("ce-") for name in headers)


def read_binary(headers: Mapping[str, str], body: bytes) -> CloudEvent:
    try:
        names = ("specversion", "id", "source", "type", "subject", "comment")
        given = {name: _unescaped(headers[f"ce-{name}"]) for name in names if f"ce-{name}" in headers}
        content = {"datacontenttype": headers.get("content-type"), "data_base64": body or None}
        return msgspec.convert(given | content, CloudEvent)
    except UNREADABLE as error:
        raise Refused("invalid", f"the CloudEvent's ce- headers cannot be read: {str(error)[:512]}") from None


def read_structured(encoded: bytes | Raw) -> CloudEvent:
    try:
        return _decode(encoded)
    except UNREADABLE as error:
        raise Refused("invalid", f"the CloudEvent cannot be read: {str(error)[:512]}") from None


def raise_of(event: CloudEvent, definitions: Definitions, limits: Limits) -> Command:
    # Many producers give every event a subject.
    is_keyed = event.type in definitions.events and definitions.events[event.type].keyed
    key = event.subject if is_keyed else None
    request_id = request_id_of(limits, event.source, event.id)
    return checked_raise(event.type, key, _data_of(event), event.comment, request_id, limits)


def checked_raise(event: str, key: str | None, data: Any, comment: str | None, id: str, limits: Limits) -> Command:
    """A raise that is within the limits. Data that is still JSON text is measured before it is decoded."""
    fields = {"type": "event.raise", "event": event, "key": key, "data": data, "comment": comment, "request_id": id}
    return admission.copy_of(fields, limits)


def request_id_of(limits: Limits, *parts: str) -> str:
    """The parts with spaces between them or, if that is too long or could be read two ways, their hash."""
    joined = " ".join(parts)
    if len(joined) <= limits.name_characters and not any(" " in part for part in parts[:-1]):
        return joined
    return sha256(_encode(parts)).hexdigest()[: limits.name_characters]


def _unescaped(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] == '"'
    return unquote(value[1:-1].replace('\\"', '"').replace("\\\\", "\\") if is_quoted else value, errors="strict")


def _data_of(event: CloudEvent) -> Any:
    if (content := event.data_base64) is None:
        return event.data
    if event.data != NULL:
        raise Refused("invalid", "a CloudEvent has `data` or `data_base64`, not both")
    declared = Message()
    declared["content-type"] = event.datacontenttype or ""
    media = (event.datacontenttype or "").partition(";")[0].strip().lower()
    text = content.removeprefix(BOM_UTF8)
    try:
        if media.endswith(("/json", "+json")):
            return msgspec.json.decode(text, type=Raw)
        if media.startswith("text/") or media.endswith(("/xml", "+xml")):
            return text.decode(declared.get_content_charset("utf-8"))
    except (*UNREADABLE, LookupError):
        raise Refused("invalid", f"the data is not valid {(event.datacontenttype or '')[:100]!r}") from None
    if media in _UNDECLARED:
        with suppress(*UNREADABLE):
            return msgspec.json.decode(text, type=Raw)
        with suppress(UnicodeDecodeError):
            return text.decode()
    return {"content_type": event.datacontenttype, "base64": base64.b64encode(content).decode()}
