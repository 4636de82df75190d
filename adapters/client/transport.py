"""Requests to the engine: errors become ours, and what is safe to repeat is repeated for a bounded time."""

import random
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypeVar

import anyio
import httpx2

from latchlog.adapters.client.direct import Answer
from latchlog.adapters.client.failover import Nodes
from latchlog.adapters.protocol.problems import answer_in, error_in
from latchlog.adapters.protocol.requests import query_of
from latchlog.engine.model.backoff import Backoff
from latchlog.engine.model.errors import LatchlogError, NotLeader, Refused, Unavailable

T = TypeVar("T")

FIRST_DELAY_S = 0.05
LONGEST_DELAY_S = 1.0
_JSON_HEADERS = {"content-type": "application/json"}


class Unsent(Unavailable):
    """The engine never saw the request."""


class RetryBudget:
    """Spaces out the tries of one call, and gives up once they have failed for long enough."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._backoff = Backoff.doubling(first_s=FIRST_DELAY_S, longest_s=LONGEST_DELAY_S)
        self.renew()

    def renew(self) -> None:
        self._deadline_s: float | None = None
        self._backoff.reset()

    async def wait(self, error: Unavailable) -> None:
        if self._deadline_s is None:
            self._deadline_s = time.monotonic() + self._seconds
        if (left_s := self._deadline_s - time.monotonic()) <= 0:
            raise error
        await anyio.sleep(min(left_s, self._backoff.next_delay_s() * random.uniform(0.5, 1)))


class Transport:
    """Makes each request to whichever node answers."""

    def __init__(self, nodes: Nodes, retry_for_s: float) -> None:
        self._nodes = nodes
        self.retry_for_s = retry_for_s

    @property
    def url(self) -> str:
        """The URL of the node that answered last."""
        return self._nodes.current

    async def start_afresh(self, silence: Unavailable) -> None:
        """Turns to the next node and drops all connections: when one goes silent, the idle ones may be dead too."""
        self._nodes.failed(self.url, silence)
        await self._nodes.aclose()

    async def get(self, path: str, kind: type[T], **params: Any) -> T:
        return await self.send("GET", path, kind, params=params)

    async def send(
        self,
        method: str,
        path: str,
        kind: type[T],
        *,
        body: bytes | None = None,
        params: Mapping[str, Any] | None = None,
        repeatable: bool = True,
        no_timeout: bool = False,
    ) -> T:
        """Makes a request and decodes its answer. One that is not `repeatable` is tried again only if never sent."""
        retries = RetryBudget(self.retry_for_s)
        while True:
            try:
                return await self.ask(method, path, kind, body=body, params=params, no_timeout=no_timeout)
            except Unavailable as error:
                if not repeatable and not isinstance(error, Unsent | NotLeader):
                    raise
                await retries.wait(error)

    async def ask(self, method: str, path: str, kind: type[T], **options: Any) -> T:
        """One try, with the options of `opened`, whose answer is decoded."""
        async with self.opened(method, path, **options) as response:
            return answer_in(self._nodes.current, await response.aread(), kind)

    async def post(self, path: str, body: bytes) -> bytes:
        """One try, by the quickest way. Gives the body of a successful answer."""

        async def post_to(url: str) -> bytes:
            direct = self._nodes.direct(url)
            with _OurErrors(url, "POST"):
                answer: Answer | httpx2.Response
                if direct is None:
                    request = self._nodes.client(url).post(path, content=body, headers=_JSON_HEADERS)
                    answer = await self._unless_replaced(url, request)
                else:
                    answer = await self._unless_replaced(url, direct.post(path, body))
            if answer.status_code != 200:
                raise error_in(url, answer.status_code, answer.content)
            return answer.content

        return await self._at_first_node_to_answer(post_to)

    @asynccontextmanager
    async def opened(
        self,
        method: str,
        path: str,
        *,
        body: bytes | None = None,
        params: Mapping[str, Any] | None = None,
        no_timeout: bool = False,
    ) -> AsyncIterator[httpx2.Response]:
        """One try, whose successful answer is yet to be read. `no_timeout` allows any silence."""

        async def open_at(url: str) -> tuple[str, httpx2.Response]:
            http = self._nodes.client(url)
            headers = {} if body is None else _JSON_HEADERS
            timeout = httpx2.Timeout(None, connect=http.timeout.connect) if no_timeout else http.timeout
            with _OurErrors(url, method):
                request = http.build_request(
                    method, path, content=body, params=query_of(params or {}), headers=headers, timeout=timeout
                )
                response = await self._unless_replaced(url, http.send(request, stream=True))
                if response.status_code != 200:
                    async with aclosing(response):
                        raise error_in(url, response.status_code, await response.aread())
                return url, response

        url, response = await self._at_first_node_to_answer(open_at)
        try:
            with _OurErrors(url, method):
                async with aclosing(response):
                    yield response
        except Unavailable as error:
            self._nodes.failed(url, error)
            raise

    async def _at_first_node_to_answer(self, attempt: Callable[[str], Awaitable[T]]) -> T:
        """A node that is down, or is a standby when the leader is needed, is passed over for the next."""
        passed_over: dict[str, Unavailable] = {}
        while (url := self._nodes.current) not in passed_over:
            try:
                return await attempt(url)
            except Unavailable as error:
                self._nodes.failed(url, error)
                if not isinstance(error, Unsent | NotLeader):
                    raise
                passed_over[url] = error
        # What a standby said tells more than that another node is down.
        raise max(passed_over.values(), key=lambda error: isinstance(error, NotLeader))

    async def _unless_replaced(self, url: str, answer: Awaitable[T]) -> T:
        if len(self._nodes.urls) == 1:
            return await answer

        async def give_up_once_replaced() -> None:
            await self._nodes.until_replaced(url)
            tasks.cancel_scope.cancel()

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(give_up_once_replaced)
                response = await answer
                tasks.cancel_scope.cancel()
                return response
        except ExceptionGroup as group:
            raise group.exceptions[0]  # noqa: B904 (it keeps its own cause, which tells a distrusted certificate)
        raise httpx2.ReadTimeout("another node leads")


class _OurErrors:
    """Turns the HTTP library's errors into ours."""

    def __init__(self, url: str, method: str) -> None:
        self._url = url
        self._method = method

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            return
        url = self._url
        if isinstance(error, httpx2.InvalidURL | UnicodeEncodeError):
            raise Refused("invalid", f"the request cannot be sent: {error}") from None
        # Under uvloop, a connection that is reset as soon as it is made has no socket left for anyio to ask.
        was_reset = isinstance(error, AttributeError) and error.name == "getpeername"
        if was_reset or isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            if _is_distrust(error):
                raise LatchlogError(f"{url} is not trusted ({error}); name its CA with LATCHLOG_CA_FILE") from None
            raise Unsent(f"no engine answers at {url}; check the URL, or start one with `latchlog serve`") from error
        if isinstance(error, httpx2.RequestError | ssl.SSLError):
            doubt = "" if self._method == "GET" else "; the request may or may not have been carried out"
            raise Unavailable(f"the connection to {url} was lost{doubt}") from error


def _is_distrust(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
