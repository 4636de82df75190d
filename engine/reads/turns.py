"""Working through a long list without keeping the engine from answering."""

from collections.abc import AsyncIterator, Sequence
from typing import TypeVar

from anyio.lowlevel import checkpoint as let_others_run

T = TypeVar("T")

ITEMS_PER_TURN = 200


async def in_turns(items: Sequence[T]) -> AsyncIterator[Sequence[T]]:
    """The items a few at a time, with a turn of the event loop between."""
    for start in range(0, len(items), ITEMS_PER_TURN):
        if start:
            await let_others_run()
        yield items[start : start + ITEMS_PER_TURN]
