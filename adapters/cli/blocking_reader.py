"""Reads as blocking requests, made with the standard library's HTTP client."""

from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.parse import urlencode

import anyio

from latchlog.adapters.cli.address import home
from latchlog.adapters.cli.engines import connected
from latchlog.adapters.cli.options import given_home
from latchlog.adapters.cli.sending import ANSWER_TIMEOUT_S, exchange
from latchlog.adapters.home.discovery import locate
from latchlog.adapters.protocol.problems import answer_in, error_in
from latchlog.adapters.protocol.reads import Read
from latchlog.adapters.protocol.requests import ask, query_of
from latchlog.engine.model.errors import NotLeader, Refused, Unavailable

PAGE_ITEMS = 5_000


class BlockingReader:
    """Implements `Reader.answer`."""

    async def answer(self, read: Read, arguments: Mapping[str, Any]) -> Any:
        return await ask(self._get, read, arguments, page_items=PAGE_ITEMS)

    async def _get(self, path: str, kind: Any, *, params: Mapping[str, Any], no_timeout: bool) -> Any:
        url, token = locate(None, None, home(), given_home() is not None)
        try:
            target = f"{path}?{urlencode(query_of(params), doseq=True)}"
        except UnicodeEncodeError as error:
            raise Refused("invalid", f"the request cannot be sent: {error}") from None
        try:
            response, content = exchange(url, token, "GET", target, timeout_s=None if no_timeout else ANSWER_TIMEOUT_S)
        except (OSError, HTTPException):
            raise Unavailable(f"the connection to {url} was lost") from None
        if response.status == 200:
            return answer_in(url, content, kind)
        refusal = error_in(url, response.status, content)
        if not isinstance(refusal, NotLeader):
            raise refusal
        return _get_from_leader(path, kind, params=params, no_timeout=no_timeout)


def _get_from_leader(path: str, kind: Any, **options: Any) -> Any:
    """Asks through the full client, which can find the leader of a cluster."""

    async def get() -> Any:
        async with connected() as engine:
            return await engine.transport.send("GET", path, kind, **options)

    return anyio.run(get)
