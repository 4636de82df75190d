"""Reading entries, as every kind of reader offers it: a filter, and three ways to take what passes."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from datetime import datetime
from fnmatch import translate
from functools import lru_cache
from typing import TypedDict, Unpack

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


class Feed(ABC):
    @abstractmethod
    def _batches(self, selection: Selection, start: int | str, follow: bool) -> AsyncGenerator[Batch, None]:
        """`start` is a position or a cursor."""

    def batches(
        self, cursor: str | None = None, *, after: int = 0, follow: bool = True, **filters: Unpack[Filters]
    ) -> AsyncGenerator[Batch, None]:
        """Resumes from `cursor` or, without one, begins beyond the position `after`. A batch may be empty."""
        return self._batches(Selection(**filters), cursor or after, follow)

    async def stream(
        self, cursor: str | None = None, *, after: int = 0, follow: bool = True, **filters: Unpack[Filters]
    ) -> AsyncGenerator[tuple[Entry, str], None]:
        """Each entry, with the cursor that resumes after it."""
        async with aclosing(self.batches(cursor, after=after, follow=follow, **filters)) as batches:
            async for batch in batches:
                for pair in zip(batch.entries, batch.cursors, strict=True):
                    yield pair

    async def entries(
        self, after: int = 0, follow: bool = False, **filters: Unpack[Filters]
    ) -> AsyncGenerator[Entry, None]:
        async with aclosing(self.batches(after=after, follow=follow, **filters)) as batches:
            async for batch in batches:
                for entry in batch.entries:
                    yield entry


@lru_cache(maxsize=1024)
def matcher(globs: tuple[str, ...]) -> Callable[[str], object]:
    """Tells whether a name matches any of the globs, in the same letter case."""
    return re.compile("|".join(map(translate, globs))).match
