"""What a file rule makes of a file's name, and the report that a file becomes."""

import fnmatch
import os
import re
import unicodedata
from typing import Any
from urllib.parse import quote, quote_from_bytes, unquote_to_bytes

from msgspec import Struct

from latchlog.engine.model.definitions import FileRule
from latchlog.engine.model.entries import UNSTAMPED, FileArrived
from latchlog.engine.model.errors import LatchlogError, Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.quoting import quoted
from latchlog.engine.rules.time.date_keys import date_key

# Temporary, lock and housekeeping files, in lower case. Each is a start of a name, an ending, or a whole name.
_TEMPORARY_STARTS = (".", ".~lock.", "~$", "~wrl", "~syncthing~")
_TEMPORARY_ENDINGS = (
    *(".part", ".partial", ".tmp", ".temp", "~", ".lock", ".lck", ".swp"),
    # Upload and download tools.
    *(".filepart", ".uploading", ".inprogress", ".in-progress", ".incomplete", "._copying_", ".aspera-ckpt", ".aria2"),
    # Browsers.
    *(".crdownload", ".crswap", ".download", ".opdownload"),
    # Access's locks, and the mark that Windows puts beside a download on another system's disk.
    *(".laccdb", ".ldb", ":zone.identifier"),
)
_HOUSEKEEPING_NAMES = ("thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r")
# Starts the `source` by which the log knows a file that was moved.
MOVED_PREFIX = "move/"
KEY_CHARACTERS = Limits().name_characters


class Unusable(LatchlogError):
    """A file can't raise its event until someone steps in."""


def folded(name: str) -> str:
    """Evens out letter case, and accents that one system composes and another doesn't."""
    return unicodedata.normalize("NFC", name).lower()


def readable(text: str) -> str:
    """Replaces the bytes of a file name that are not UTF-8."""
    return os.fsencode(text).decode(errors="replace")


def quoted_name(name: str) -> str:
    """A file's name or path for an alert, with control characters escaped, in the quotes that a scope leaves alone."""
    return quoted(repr(readable(name))[1:-1])


def source_prefix(agent: str | None) -> str:
    """Starts the `source` by which the log knows a file that stays where it arrived."""
    return f"{quote(agent or '')}:"


class EventToRaise(Struct, frozen=True, array_like=True):
    event: str
    key: str | None
    comment: str | None

    def report(self, source: str, signature: str, path: str, size: int, digest: str) -> FileArrived:
        data: dict[str, Any] = {"path": readable(path), "size": size, "digest": digest}
        if data["path"] != path:
            data["raw_path"] = quote_from_bytes(os.fsencode(path))
        return FileArrived(
            *UNSTAMPED, event=self.event, source=source, signature=signature, data=data, key=self.key,
            comment=self.comment,
        )  # fmt: skip


class Place(Struct, frozen=True):
    """A folder as one event sees it. The log knows each file that stays there by a source made of these."""

    event: str
    agent: str | None
    directory: str

    def source(self, name: str) -> str:
        return source_prefix(self.agent) + quote_from_bytes(os.fsencode(os.path.join(self.directory, name)))

    def signatures_by_name(self, by_source: dict[str, str]) -> dict[str, str]:
        prefix = self.source("")
        names = ((source[len(prefix) :], value) for source, value in by_source.items() if source.startswith(prefix))
        return {os.fsdecode(unquote_to_bytes(name)): value for name, value in names if "/" not in name}


class Rule:
    def __init__(self, event: str, spec: FileRule, *, is_dated: bool = False) -> None:
        self.spec = spec
        self._is_dated = is_dated
        self.place = Place(event, spec.agent, os.path.abspath(spec.directory))
        self.move_to = os.path.abspath(spec.move_to) if spec.move_to else None
        self.settle_s = spec.settle.total_seconds()
        pattern = folded(spec.pattern)
        self._glob = re.compile(fnmatch.translate(pattern))
        # A pattern that spells one of them out asks for it.
        self._ignored_starts = tuple(start for start in _TEMPORARY_STARTS if not pattern.startswith(start))
        self._ignored_endings = tuple(end for end in _TEMPORARY_ENDINGS if not pattern.endswith(end))
        self._ignored_names = {name for name in _HOUSEKEEPING_NAMES if name != pattern}

    def matches(self, name: str) -> bool:
        name = folded(name)
        if name.startswith(self._ignored_starts) or name.endswith(self._ignored_endings) or name in self._ignored_names:
            return False
        return self._glob.match(name) is not None

    def marker_for(self, name: str) -> str | None:
        if self.spec.marker is None:
            return None
        values = {"{name}": name, "{stem}": os.path.splitext(name)[0]}
        return re.sub(r"\{name\}|\{stem\}", lambda found: values[found[0]], self.spec.marker)

    @property
    def has_shared_marker(self) -> bool:
        """Whether one marker releases all its files."""
        return self.spec.marker is not None and self.marker_for("") == self.spec.marker

    def looks_like_marker(self, name: str) -> bool:
        """Whether it could be another file's marker, which a wide pattern matches too."""
        parts = re.split(r"\{name\}|\{stem\}", folded(self.spec.marker or ""))
        return re.fullmatch(".+".join(map(re.escape, parts)), folded(name)) is not None

    def event_for(self, name: str) -> EventToRaise:
        return EventToRaise(self.place.event, self._key(name), self.spec.comment)

    def _key(self, name: str) -> str | None:
        """Turns down a key that the engine would by default, since by then the file may have been moved."""
        if self.spec.key is None:
            return None
        found = re.search(self.spec.key, name)
        key = found and found[1 if found.re.groups else 0]
        if not key:
            raise Unusable(f"the key pattern '{self.spec.key}' of {self.place.event} finds no key in its name")
        if len(key) > KEY_CHARACTERS:
            raise Unusable(f"its key is longer than {KEY_CHARACTERS} characters")
        if readable(key) != key:
            raise Unusable("its key is not valid UTF-8")
        if "," in key or any(unicodedata.category(character) == "Cc" for character in key):
            raise Unusable(f"its key {key!r} holds a comma or a control character")
        if key != key.strip():
            raise Unusable(f"its key {key!r} is blank, or begins or ends with white space")
        if self._is_dated:
            try:
                date_key(self.place.event, key)
            except Refused as refusal:
                raise Unusable(str(refusal)) from None
        return key
