"""The one pager: a long list, fetched a bounded piece at a time."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Protocol, TypeVar


class Identified(Protocol):
    @property
    def id(self) -> int: ...


T = TypeVar("T", bound=Identified)


async def pages(
    fetch: Callable[..., Awaitable[list[T]]],
    *,
    limit: int,
    size: int,
    keep: Callable[[T], bool] | None = None,
    **arguments: Any,
) -> AsyncIterator[list[T]]:
    """Yields up to `limit` items, asking `fetch` for at most `size` at a time. Only those that `keep` passes count.

    `fetch` takes `limit`, `after` and the other `arguments`, and gives items oldest first. If `newest` is among the
    arguments and true, it takes `before` too, and the pages go backwards from the newest."""
    backwards = arguments.get("newest", False)
    while True:
        wanted = min(limit, size) if keep is None else size
        page = await fetch(limit=wanted, **arguments)
        kept = page if keep is None else list(filter(keep, page))
        yield kept[-limit:] if backwards else kept[:limit]
        limit -= len(kept)
        if len(page) < wanted or limit <= 0:
            return
        arguments |= {"before": page[0].id} if backwards else {"after": page[-1].id}


async def collect(paged: AsyncIterator[list[T]]) -> list[T]:
    """The pages as one list, oldest first."""
    return sorted([item async for page in paged for item in page], key=lambda item: item.id)
