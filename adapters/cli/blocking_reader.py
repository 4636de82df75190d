"""Reads as blocking requests, made with the standard library's HTTP client."""

from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.parse import urlencode

from latchlog.adapters.cli.address import home
from latchlog.adapters.cli.options import given_home
from latchlog.adapters.cli.sending import ANSWER_TIMEOUT_S, exchange
from latchlog.adapters.home.discovery import locate
from latchlog.adapters.protocol.problems import answer_in, error_in
from latchlog.adapters.protocol.reads import Read
from latchlog.adapters.protocol.requests import ask, query_of
from latchlog.engine.model.errors import Refused, Unavailable


class BlockingReader:
    """Implements `Reader.answer`. A standby answers reads too, so it never has to find the leader."""

    async def answer(self, read: Read, arguments: Mapping[str, Any]) -> Any:
        return await ask(self._get, read, arguments)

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
        raise error_in(url, response.status, content)
