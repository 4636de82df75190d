"""The engine's methods, over HTTP."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.access.roles import Caller
from latchlog.adapters.client.audit import RemoteAudits
from latchlog.adapters.client.batching import CommandSender
from latchlog.adapters.client.reading import RemoteReader
from latchlog.adapters.client.transport import Transport
from latchlog.adapters.client.waiting import JobWaits
from latchlog.adapters.protocol.arguments import NO_LIMIT, moment_of
from latchlog.adapters.protocol.commands import CommandLike, Commands
from latchlog.adapters.protocol.definitions import DefinitionsLike, Overlay, read_definitions
from latchlog.adapters.protocol.reads import Reads
from latchlog.adapters.protocol.requests import segment
from latchlog.engine.model.commands import BaseCommand, Receipt
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.loaded import Loaded
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.model.views import Changes, JobView, NodeView, StreamView
from latchlog.engine.runtime.admission import as_json


class Client(Reads, Commands, RemoteAudits):
    """A remote engine, as `latchlog.connect` gives it. Its commands are logged in the name of its token.

    async with latchlog.connect("https://scheduler:7420", token) as engine:
        await engine.raise_event("Bank.Statement")
    """

    def __init__(self, transport: Transport, commands: CommandSender, waits: JobWaits) -> None:
        super().__init__(RemoteReader(transport))
        self.transport = transport
        self._commands = commands
        self._waits = waits
        self._id_stem = secrets.token_urlsafe(12)
        self._numbers = count()

    async def execute(self, command: CommandLike) -> Receipt:
        body = as_json("the command", self._identified(command))
        if body.startswith(b"["):
            raise Refused("invalid", "the command is a list; give lists to execute_many")
        try:
            # A secret that cannot be stored fails its whole request.
            receipt: Receipt = await self._commands.send(body, goes_alone=b'"secret":true' in body)
        except asyncio.CancelledError:
            self._commands.caller_left()
            raise
        return receipt

    async def execute_many(self, commands: Sequence[CommandLike]) -> list[Receipt | Refused]:
        identified = [self._identified(command) for command in commands]
        unwritable: dict[int, Refused] = {}
        try:
            body = as_json("the commands", identified)
        except Refused:
            unwritable = {index: refusal for index, each in enumerate(identified) if (refusal := _unwritable(each))}
            body = as_json("the commands", [each for index, each in enumerate(identified) if index not in unwritable])
        try:
            results: list[Receipt | Refused] = await self._commands.send(body, goes_alone=True)
        except asyncio.CancelledError:
            self._commands.caller_left()
            raise
        for index, refusal in unwritable.items():
            results.insert(index, refusal)
        return results

    async def apply(
        self,
        definitions: DefinitionsLike | Loaded,
        *,
        project: str = DEFAULT_PROJECT,
        overlay: Overlay = None,
        dry_run: bool = False,
        comment: str | None = None,
        source: str | None = None,
    ) -> Changes:
        """Replaces a project's definitions. A path is read on this machine, and the paths in it are made absolute here.

        `source` names the path of definitions that are loaded already."""
        given = await to_thread.run_sync(read_definitions, definitions, Limits(), project, overlay)
        body = as_json("the definitions", given.definitions)
        params = {
            "project": None if project == DEFAULT_PROJECT else project,
            "dry_run": dry_run,
            "source": given.source or source,
            "overlay": given.overlay,
            "comment": comment,
        }
        with given.locating():
            changes = await self.transport.send(
                "PUT", "/v1/definitions", Changes, body=body, params=params, repeatable=dry_run
            )
        return given.with_warnings(changes)

    async def wait(self, job: int) -> JobView:
        """Returns the job once it has finished."""
        if type(job) is not int or not 0 <= job <= NO_LIMIT:  # It is refused alone, and spoils no shared request.
            job = (await self.job(job)).id
        return await self._waits.wait(job)

    async def nodes(self) -> list[NodeView]:
        """The engines that share the log, and which of them leads."""
        return await self.transport.get("/v1/nodes", list[NodeView])

    async def forget_node(self, id: str) -> NodeView:
        """Drops a node that is gone for good, and the admin token of its home."""
        return await self.transport.send("DELETE", f"/v1/nodes/{segment(id)}", NodeView, repeatable=False)

    async def streams(self) -> list[StreamView]:
        """Each webhook and NATS stream, with its `status`, `position`, `lag` and `error`."""
        return await self.transport.get("/v1/streams", list[StreamView])

    async def rewind_stream(self, name: str, after: int) -> StreamView:
        """Makes a stream go on after that position or, for raises coming in, that JetStream sequence."""
        path = f"/v1/streams/{segment(name)}/rewind"
        return await self.transport.send("POST", path, StreamView, params={"after": after}, repeatable=False)

    async def me(self) -> Caller:
        """The name, role and scope of the token in use."""
        return await self.transport.get("/v1/me", Caller)

    async def console_url(self) -> str:
        """A link that opens the console signed in with this token. It works once, within a minute."""
        code = (await self.transport.send("POST", "/v1/sign-in-codes", dict[str, Any]))["code"]
        return f"{self.transport.url.rstrip('/')}/#code={code}"

    async def tokens(self, *, at: Moment | None = None) -> list[Caller]:
        """The name, role and scope of each token."""
        return await self.transport.get("/v1/tokens", list[Caller], at=moment_of("at", at))

    async def create_token(
        self,
        name: str,
        role: str,
        scope: Sequence[str] = (),
        *,
        project: str | None = None,
        agents: Sequence[str] = (),
        uses: Sequence[str] = (),
    ) -> str:
        """Creates a token and returns its secret, which is kept nowhere."""
        scope, agents, uses = ([each] if isinstance(each, str) else each for each in (scope, agents, uses))
        grant = {"name": name, "role": role, "scope": scope, "project": project, "agents": agents, "uses": uses}
        body = as_json("the token", grant)
        return (await self.transport.send("POST", "/v1/tokens", dict[str, str], body=body, repeatable=False))["token"]

    async def revoke_token(self, name: str) -> None:
        """Revokes a token at once, and ends its open streams."""
        await self.transport.send("DELETE", f"/v1/tokens/{segment(name)}", dict[str, str], repeatable=False)

    async def _token_scope(self) -> Sequence[str]:
        return (await self.me()).scope

    def _identified(self, command: CommandLike) -> CommandLike:
        """Gives a command a request id if it has none, which makes it safe to send again."""
        if self.transport.retry_for_s > 0:
            if isinstance(command, BaseCommand) and command.request_id is None:
                return replace(command, request_id=f"{self._id_stem}{next(self._numbers)}")
            if isinstance(command, Mapping) and command.get("request_id") is None:
                return {**command, "request_id": f"{self._id_stem}{next(self._numbers)}"}
        return command


def _unwritable(command: CommandLike) -> Refused | None:
    try:
        as_json("the command", command)
    except Refused as refusal:
        return refusal
    return None
