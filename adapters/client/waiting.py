"""Waits for any number of jobs with one long poll.

The poll names every job that is awaited, and is answered when any has finished. A job cannot be added to a poll that is
under way, so a new one is sent, under the same name. That makes the server answer the old one, whose connection is then
free for the next. So two connections take turns, and the server keeps nothing between polls.
"""

import asyncio
import secrets
from itertools import chain

import msgspec

from latchlog.adapters.client.calls import Call, SharedRetries, all_done, fail
from latchlog.adapters.client.transport import Transport
from latchlog.adapters.protocol.requests import LONG_POLL_S
from latchlog.adapters.protocol.waits import MOST_AWAITED, WaitOutcome, WaitRequest
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.model.views import JobView

# A poll that went to another node, or whose connection is dead, is never answered by being replaced.
REPLACED_WITHIN_S = 1.0


class JobWaits:
    """All the jobs that a client waits for."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._groups: list[_Group] = []

    async def wait(self, job: int) -> JobView:
        group = next((each for each in self._groups if len(each.calls) < MOST_AWAITED), None)
        if group is None:
            self._groups.append(group := _Group(self._transport))
        return await group.wait(job)

    async def aclose(self) -> None:
        for group in self._groups:
            await group.aclose()


class _Group:
    """As many jobs as one poll can name."""

    def __init__(self, transport: Transport) -> None:
        self.calls: dict[int, list[Call]] = {}
        self._transport = transport
        self._retries = SharedRetries(transport.retry_for_s)
        self._name = secrets.token_urlsafe(12)
        self._outdated = asyncio.Event()
        self._polling: asyncio.Task[None] | None = None
        self._newest: asyncio.Task[None] | None = None

    async def wait(self, job: int) -> JobView:
        call = Call(asyncio.get_running_loop().create_future())
        self.calls.setdefault(job, []).append(call)
        self._outdated.set()
        if self._polling is None:
            self._polling = asyncio.create_task(self._keep_polling(), name="latchlog waits")
        try:
            view: JobView = await call.future
            return view
        finally:
            self.calls[job].remove(call)
            if not self.calls[job]:
                del self.calls[job]

    async def aclose(self) -> None:
        fail(chain(*self.calls.values()), Unavailable("the client was closed"))
        if (polling := self._polling) is not None:
            self._polling = None
            polling.cancel()
            await asyncio.wait([polling])

    async def _keep_polling(self) -> None:
        """Runs until the client is closed."""
        async with asyncio.TaskGroup() as polls:
            older: asyncio.Task[None] | None = None
            while True:
                await self._outdated.wait()
                self._outdated.clear()
                awaited = {job: list(calls) for job, calls in self.calls.items() if not all_done(calls)}
                if not awaited:
                    continue
                self._newest = newest = polls.create_task(self._poll(awaited))
                newest.add_done_callback(self._poll_ended)
                if older is not None and not older.done():
                    await asyncio.wait([older, newest], timeout=REPLACED_WITHIN_S, return_when=asyncio.FIRST_COMPLETED)
                    if newest.done():  # They may have crossed on the way. The next poll replaces the older one.
                        continue
                    older.cancel()
                older = newest

    def _poll_ended(self, poll: asyncio.Task[None]) -> None:
        if poll is self._newest:
            self._outdated.set()

    async def _poll(self, awaited: dict[int, list[Call]]) -> None:
        calls = list(chain(*awaited.values()))
        body = msgspec.json.encode(WaitRequest(jobs=list(awaited), wait=LONG_POLL_S, name=self._name))
        try:
            outcomes = await self._transport.ask("POST", "/v1/waits", list[WaitOutcome], body=body)
        except Unavailable as error:
            await self._retries.failed(calls, error)
            return
        except Exception as error:
            fail(calls, error)
            return
        self._retries.succeeded()
        for call in calls:
            call.give_up_at_s = None
        for outcome in outcomes:
            for call in awaited.get(outcome.id, ()):
                if outcome.error is not None:
                    fail([call], outcome.error.as_error())
                elif not call.future.done():
                    call.future.set_result(outcome.job)
