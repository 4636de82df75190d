"""An agent's requests. Each is tried once."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import anyio
import msgspec

from latchlog.adapters.agent.protocol import Hello, Orders, Piece, Reports, Sizes, Welcome
from latchlog.adapters.client.transport import Transport, segment
from latchlog.engine.cluster.forwarding import RemoteReport
from latchlog.engine.model.errors import Unavailable

T = TypeVar("T")

# How much longer than promised an answer to a poll may take.
POLL_SLACK_S = 10


class EngineConnection:
    def __init__(self, transport: Transport, name: str) -> None:
        self._transport = transport
        self._path = f"/v1/agents/{segment(name)}"
        self._session: str | None = None
        self._poll_s = 0.0

    @property
    def url(self) -> str:
        return self._transport.url

    async def connect(self, hello: Hello, follow: Callable[[Welcome], None]) -> Welcome:
        """Opens a session. If `follow` raises `Unavailable`, the next try goes to another node."""
        async with self._transport.opened("POST", f"{self._path}/session", body=msgspec.json.encode(hello)) as answer:
            welcome = _decoded(await answer.aread(), Welcome)
            follow(welcome)
        self._session = welcome.session
        self._poll_s = welcome.poll_s
        return welcome

    async def orders(self) -> Orders:
        try:
            with anyio.fail_after(self._poll_s + POLL_SLACK_S):
                return await self._ask("POST", "orders", Orders)
        except TimeoutError:
            raise Unavailable(f"{self.url} does not answer") from None

    async def send_output(self, pieces: Sequence[Piece]) -> Sizes:
        return await self._ask("POST", "output", Sizes, pieces)

    async def send_reports(self, reports: list[RemoteReport], *, caught_up: bool = False) -> None:
        await self._ask("POST", "reports", dict, Reports(datetime.now(UTC), reports, caught_up))

    async def signatures(self, event: str) -> dict[str, str]:
        return await self._ask("GET", "files", dict[str, str], event=event)

    async def _ask(self, method: str, part: str, kind: type[T], body: object = None, **params: Any) -> T:
        encoded = None if body is None else msgspec.json.encode(body)
        params["session"] = self._session
        async with self._transport.opened(method, f"{self._path}/{part}", body=encoded, params=params) as answer:
            return _decoded(await answer.aread(), kind)


def _decoded(encoded: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(encoded, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Unavailable(f"the engine's answer cannot be read ({error}); is the agent older than it?") from None
