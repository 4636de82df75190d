"""Reads as HTTP requests, for any HTTP library to send."""

from collections.abc import Awaitable, Mapping
from datetime import datetime
from typing import Any, Protocol
from urllib.parse import quote

from latchlog.adapters.protocol.reads import SINGULAR, Read
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.moments import zoned
from latchlog.engine.reads.paging import collect, pages

LONG_POLL_S = 30
PAGE_ITEMS = 5_000


class Get(Protocol):
    def __call__(self, path: str, kind: Any, *, params: Mapping[str, Any], no_timeout: bool) -> Awaitable[Any]:
        """Makes a GET request, and decodes its answer as `kind`."""


async def ask(get: Get, read: Read, arguments: Mapping[str, Any]) -> Any:
    """The answer to a read, from as many requests as it takes."""

    async def request(**arguments: Any) -> Any:
        in_path = {name: segment(str(value)) for name, value in arguments.items() if f"{{{name}}}" in read.path}
        query = {SINGULAR.get(name, name): value for name, value in arguments.items() if name not in in_path}
        query["at"] = zoned(query["at"])
        return await get(
            read.path.format_map(in_path),
            read.signature.return_annotation,
            params=query,
            # The usual timeout allows for a wait as long as the one that `Client.wait` asks for.
            no_timeout=read.slow or query.get("wait", 0) > LONG_POLL_S,
        )

    if read.paged:
        return await collect(pages(request, size=PAGE_ITEMS, **arguments))
    return await request(**arguments)


def segment(name: str) -> str:
    """A name as one piece of a path, even if it is `..` or holds slashes."""
    if not name:  # The path would be another route's.
        raise Refused("not_found", "the name is empty")
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def query_of(params: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that have a value, with times and booleans as the API spells them."""
    return {name: _spelt(value) for name, value in params.items() if value is not None}


def _spelt(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.isoformat() if isinstance(value, datetime) else value
