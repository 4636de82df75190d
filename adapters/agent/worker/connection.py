"""An agent's requests. Each is tried once.

A partition can drop a connection without a word, so no request waits long. A poll is a third of the engine's agent
timeout, and an answer may be as late again. That leaves the last third for connecting anew.
"""

import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any, TypeVar

import anyio
import msgspec

from latchlog.adapters.agent.protocol import Hello, Orders, Piece, Reports, Sizes, Welcome
from latchlog.adapters.client.transport import Transport
from latchlog.adapters.protocol.requests import segment
from latchlog.engine.cluster.forwarding import RemoteReport
from latchlog.engine.model.errors import Unavailable

T = TypeVar("T")

# Bounds on how late an answer may be.
LEAST_SLACK_S = 1.0
MOST_SLACK_S = 10.0
# A request is given time to be sent at this rate.
SLOWEST_BYTES_PER_S = 20_000


class EngineConnection:
    def __init__(self, transport: Transport, name: str) -> None:
        self._transport = transport
        self._path = f"/v1/agents/{segment(name)}"
        self._session: str | None = None
        self._poll_s = 0.0
        self._slack_s = MOST_SLACK_S
        self._silence: Unavailable | None = None

    @property
    def url(self) -> str:
        return self._transport.url

    async def connect(self, hello: Hello, follow: Callable[[Welcome], None]) -> Welcome:
        """Opens a session. If `follow` raises `Unavailable`, the next try goes to another node."""
        if self._silence is not None:
            await self._transport.start_afresh(self._silence)
            self._silence = None
        async with self._answer("POST", "session", hello, params={}, patience_s=self._slack_s) as answer:
            welcome = _decoded(answer, Welcome)
            follow(welcome)
        self._session = welcome.session
        self._poll_s = welcome.poll_s
        self._slack_s = min(max(welcome.poll_s, LEAST_SLACK_S), MOST_SLACK_S)
        return welcome

    async def orders(self) -> Orders:
        return await self._ask("POST", "orders", Orders)

    async def send_output(self, pieces: Sequence[Piece]) -> Sizes:
        return await self._ask("POST", "output", Sizes, pieces)

    async def send_reports(self, reports: list[RemoteReport], *, caught_up: bool = False) -> None:
        await self._ask("POST", "reports", dict, Reports(datetime.now(UTC), reports, caught_up))

    async def signatures(self, event: str) -> dict[str, str]:
        return await self._ask("GET", "files", dict[str, str], event=event)

    async def _ask(self, method: str, part: str, kind: type[T], body: object = None, **params: Any) -> T:
        params["session"] = self._session
        async with self._answer(method, part, body, params=params, patience_s=self._poll_s + self._slack_s) as answer:
            return _decoded(answer, kind)

    @asynccontextmanager
    async def _answer(
        self, method: str, part: str, body: object, *, params: dict[str, Any], patience_s: float
    ) -> AsyncIterator[bytes]:
        """Gives the answer's body. Raises `Unavailable` once nothing has come for `patience_s`."""
        encoded = None if body is None else msgspec.json.encode(body)
        sending_s = len(encoded or b"") / SLOWEST_BYTES_PER_S
        with anyio.move_on_after(patience_s + sending_s) as scope:
            async with self._transport.opened(method, f"{self._path}/{part}", body=encoded, params=params) as response:
                chunks = []
                async for chunk in response.aiter_bytes():
                    chunks.append(chunk)
                    scope.deadline = anyio.current_time() + patience_s
                scope.deadline = math.inf
                yield b"".join(chunks)
                return
        self._silence = Unavailable(f"{self.url} does not answer")
        raise self._silence


def _decoded(encoded: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(encoded, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Unavailable(f"the engine's answer cannot be read ({error}); is the agent older than it?") from None
