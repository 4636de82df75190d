"""The engine's methods, over HTTP."""

import os
import secrets
from collections.abc import AsyncGenerator, Mapping, Sequence
from datetime import datetime
from itertools import count
from typing import Any, TypeVar

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.access.roles import Caller
from latchlog.adapters.client.audit import RemoteAudits
from latchlog.adapters.client.streams import read_batches, read_output
from latchlog.adapters.client.transport import Transport, segment
from latchlog.adapters.protocol.problems import ProblemDocument
from latchlog.adapters.python.commands import CommandLike, Commands
from latchlog.engine.log.feed import Batch, Feed, Selection
from latchlog.engine.model.commands import BaseCommand, Receipt
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.moments import Moment, zoned
from latchlog.engine.model.statuses import FINISHED
from latchlog.engine.model.views import Changes, EventView, Forecast, JobView, NodeView, RunView, StatusView, StreamView
from latchlog.engine.runtime.admission import as_json

V = TypeVar("V", JobView, RunView, EventView)

NO_LIMIT = 2**62
PAGE_ITEMS = 5_000
LONG_POLL_S = 30


class Client(Feed, Commands, RemoteAudits):
    """What `latchlog.connect` gives. Its commands are logged in the name of its token."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._id_stem, self._numbers = secrets.token_urlsafe(12), count()

    async def execute(self, command: CommandLike) -> Receipt:
        body = as_json("the command", self._identified(command))
        if body.startswith(b"["):
            raise Refused("invalid", "the command is a list; give lists to execute_many")
        return await self.transport.send("POST", "/v1/commands", Receipt, body=body)

    async def execute_many(self, commands: Sequence[CommandLike]) -> list[Receipt | Refused]:
        identified = [self._identified(command) for command in commands]
        unwritable: dict[int, Refused] = {}
        try:
            body = as_json("the commands", identified)
        except Refused:
            unwritable = {index: refusal for index, each in enumerate(identified) if (refusal := _unwritable(each))}
            body = as_json("the commands", [each for index, each in enumerate(identified) if index not in unwritable])
        results = _results_in(await self.transport.send("POST", "/v1/commands", msgspec.Raw, body=body))
        for index, refusal in unwritable.items():
            results.insert(index, refusal)
        return results

    async def apply(
        self,
        definitions: Definitions | str | os.PathLike[str],
        *,
        dry_run: bool = False,
        comment: str | None = None,
        source: str | None = None,
    ) -> Changes:
        """A path is read on this machine, and the paths in it are made absolute here.

        `source` names the path of definitions that are loaded already."""
        if isinstance(definitions, str | os.PathLike):
            from latchlog.adapters.python.engine import checked_definitions

            definitions, source = await to_thread.run_sync(checked_definitions, definitions, Limits())
        body, params = as_json("the definitions", definitions), {"dry_run": dry_run, "source": source}
        return await self.transport.send(
            "PUT", "/v1/definitions", Changes, body=body, params=params | {"comment": comment}, repeatable=dry_run
        )

    async def wait(self, job: int) -> JobView:
        """Returns the job once it has finished."""
        while True:
            if (view := await self.transport.get(f"/v1/jobs/{job}", JobView, wait=LONG_POLL_S)).status in FINISHED:
                return view

    async def status(self, most_jobs: int | None = None, *, at: Moment | None = None) -> StatusView:
        return await self.transport.get("/v1/status", StatusView, most_jobs=most_jobs, at=zoned(at))

    async def definitions(self, *, at: Moment | None = None) -> Definitions:
        return await self.transport.get("/v1/definitions", Definitions, at=zoned(at))

    async def forecast(self, until: datetime) -> Forecast:
        async with self.transport.opened("GET", "/v1/forecast", params={"until": until}, patient=True) as response:
            return msgspec.json.decode(await response.aread(), type=Forecast)

    async def job(self, id: int) -> JobView:
        return await self.transport.get(f"/v1/jobs/{id}", JobView)

    async def jobs(
        self,
        definition: str | None = None,
        *,
        statuses: Sequence[str] = (),
        run: int | None = None,
        after: int = 0,
        before: int = NO_LIMIT,
        limit: int = NO_LIMIT,
        newest: bool = False,
    ) -> list[JobView]:
        """With `newest`, the limit keeps the newest jobs and not the oldest."""
        filters = {"definition": definition, "status": list(statuses), "run": run}
        return await self._listed(
            "/v1/jobs", list[JobView], limit, after=after, before=before, newest=newest, **filters
        )

    async def runs(
        self,
        workflow: str | None = None,
        *,
        after: int = 0,
        before: int = NO_LIMIT,
        limit: int = NO_LIMIT,
        newest: bool = False,
    ) -> list[RunView]:
        paging = {"after": after, "before": before, "newest": newest}
        return await self._listed("/v1/runs", list[RunView], limit, workflow=workflow, **paging)

    async def events(
        self, name: str, *, key: str | None = None, after: int = 0, limit: int = NO_LIMIT
    ) -> list[EventView]:
        return await self._listed(f"/v1/events/{segment(name)}", list[EventView], limit, key=key, after=after)

    def output(
        self, job: int, task: str | None = None, attempt: int | None = None, follow: bool = False
    ) -> AsyncGenerator[bytes, None]:
        """`task` is a name, or `phase/name`. Without it, a job of several tasks gets a heading for each."""
        return read_output(self.transport, job, {"task": task, "attempt": attempt, "follow": follow})

    async def nodes(self) -> list[NodeView]:
        return await self.transport.get("/v1/nodes", list[NodeView])

    async def forget_node(self, id: str) -> NodeView:
        return await self.transport.send("DELETE", f"/v1/nodes/{segment(id)}", NodeView, repeatable=False)

    async def streams(self) -> list[StreamView]:
        return await self.transport.get("/v1/streams", list[StreamView])

    async def rewind_stream(self, name: str, after: int) -> StreamView:
        """Makes it go on after that position or, for raises coming in, that JetStream sequence."""
        path = f"/v1/streams/{segment(name)}/rewind"
        return await self.transport.send("POST", path, StreamView, params={"after": after}, repeatable=False)

    async def me(self) -> Caller:
        return await self.transport.get("/v1/me", Caller)

    async def console_url(self) -> str:
        """A link that opens the console signed in with this token. It works once, within a minute."""
        code = (await self.transport.send("POST", "/v1/sign-in-codes", dict[str, Any]))["code"]
        return f"{self.transport.url.rstrip('/')}/#code={code}"

    async def tokens(self) -> list[Caller]:
        return await self.transport.get("/v1/tokens", list[Caller])

    async def create_token(self, name: str, role: str, scope: Sequence[str] = ()) -> str:
        """Returns the token's secret, which is kept nowhere."""
        body = as_json("the token", {"name": name, "role": role, "scope": [scope] if isinstance(scope, str) else scope})
        return (await self.transport.send("POST", "/v1/tokens", dict[str, str], body=body, repeatable=False))["token"]

    async def revoke_token(self, name: str) -> None:
        await self.transport.send("DELETE", f"/v1/tokens/{segment(name)}", dict[str, str], repeatable=False)

    def _batches(self, selection: Selection, start: int | str, follow: bool) -> AsyncGenerator[Batch, None]:
        return read_batches(self.transport, selection, start, follow)

    def _identified(self, command: CommandLike) -> CommandLike:
        """A request id is what makes a command safe to send again."""
        if self.transport.retry_for_s > 0:
            if isinstance(command, BaseCommand) and command.request_id is None:
                return replace(command, request_id=f"{self._id_stem}{next(self._numbers)}")
            if isinstance(command, Mapping) and command.get("request_id") is None:
                return {**command, "request_id": f"{self._id_stem}{next(self._numbers)}"}
        return command

    async def _listed(self, path: str, kind: type[list[V]], limit: int, **params: Any) -> list[V]:
        found: list[V] = []
        while True:
            wanted = min(limit - len(found), PAGE_ITEMS)
            page = await self.transport.get(path, kind, limit=wanted, **params)
            found = page + found if params.get("newest") else found + page
            if len(page) < wanted or len(found) == limit:
                return found
            params |= {"before": page[0].id} if params.get("newest") else {"after": page[-1].id}


def _unwritable(command: CommandLike) -> Refused | None:
    try:
        as_json("the command", command)
    except Refused as refusal:
        return refusal
    return None


def _results_in(answer: msgspec.Raw) -> list[Any]:
    try:
        return msgspec.json.decode(answer, type=list[Receipt])
    except msgspec.ValidationError:
        return [
            msgspec.convert(each, Receipt) if "position" in each else msgspec.convert(each, ProblemDocument).as_error()
            for each in msgspec.json.decode(answer)
        ]
