"""What a reader of entries asks for and is given. It imports little, since clients use it too."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from fnmatch import translate
from functools import lru_cache
from typing import TypedDict

from msgspec import Struct

from latchlog.engine.model.entries import Entry


class Filters(TypedDict, total=False):
    types: Sequence[str]
    job: int | None
    event: str | None
    actor: str | None
    since: datetime | None
    until: datetime | None


class Selection(Struct, frozen=True, kw_only=True):
    """An entry must pass every filter given. `types` and `scope` are globs. `since` is included and `until` is not."""

    types: Sequence[str] = ()
    job: int | None = None
    event: str | None = None
    actor: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    scope: tuple[str, ...] = ()


class Batch(Struct, frozen=True):
    """Entries with the cursor of each. `cursor` resumes after them all, and after what the filters passed over.

    `caught_up` is true from the first time the end of the log is reached."""

    entries: list[Entry]
    cursors: list[str]
    cursor: str
    caught_up: bool


@lru_cache(maxsize=1024)
def matcher(globs: tuple[str, ...]) -> Callable[[str], object]:
    """Tells whether a name matches any of the globs, in the same letter case."""
    return re.compile("|".join(map(translate, globs))).match
