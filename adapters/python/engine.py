"""The engine as a Python object, in the caller's own process."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing
from datetime import datetime

from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.access import tokens
from latchlog.adapters.access.nodes import forget_node
from latchlog.adapters.access.roles import Caller
from latchlog.adapters.audit.auditing import Audits, BackupPlan
from latchlog.adapters.protocol.arguments import Position, converted, moment_of
from latchlog.adapters.protocol.commands import CommandLike, Commands
from latchlog.adapters.protocol.definitions import DefinitionsLike, Overlay, read_definitions
from latchlog.adapters.protocol.reads import Reads
from latchlog.adapters.python.node import Node
from latchlog.adapters.python.reading import LocalReader
from latchlog.engine.audit.results import Archived
from latchlog.engine.model.commands import Receipt, SetProperty
from latchlog.engine.model.commits import Commit, Head
from latchlog.engine.model.entries import CopyKind
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.private import Erased
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.model.statuses import FINISHED
from latchlog.engine.model.views import Changes, JobView, NodeView, StreamView
from latchlog.engine.runtime import admission


class Engine(Reads, Commands, Audits):
    """An engine that runs in this event loop, as `latchlog.open` gives it.

    async with latchlog.open(".latchlog", definitions="latchlog.yaml") as engine:
        await engine.raise_event("Bank.Statement", comment="resent")
        job = await engine.wait(await engine.submit("Report"))
        print(job.status, job.exit_code)
    """

    def __init__(self, node: Node, actor: str) -> None:
        super().__init__(LocalReader(node.reads, node.outputs))
        self._node = node
        self._runtime = node.runtime
        self._actor = actor

    async def execute(self, command: CommandLike) -> Receipt:
        return await self._begin(command)

    def _begin(self, command: CommandLike) -> Awaitable[Receipt]:
        checked = admission.copy_of(command, self._runtime.limits)
        if type(checked) is SetProperty:
            return self._set_property(checked)
        return self._runtime.submit(checked, self._actor)

    async def _set_property(self, command: SetProperty) -> Receipt:
        receipt: Receipt = await self._runtime.submit(await self._node.sealed(command), self._actor)
        return receipt

    async def execute_many(self, commands: Sequence[CommandLike]) -> list[Receipt | Refused]:
        return await self._node.execute_admitted(admission.copies_of(commands, self._runtime.limits), self._actor)

    async def apply(
        self,
        definitions: DefinitionsLike,
        *,
        project: str = DEFAULT_PROJECT,
        overlay: Overlay = None,
        dry_run: bool = False,
        comment: str | None = None,
        source: str | None = None,
    ) -> Changes:
        """Replaces a project's definitions. `source` names the path of definitions that are loaded already.

        changes = await engine.apply("latchlog.yaml", dry_run=True)
        print(changes.added, changes.changed, changes.removed)
        """
        given = await to_thread.run_sync(read_definitions, definitions, self._runtime.limits, project, overlay)
        given = replace(given, source=given.source or source)
        return await self._node.apply(given, self._actor, project=project, dry_run=dry_run, comment=comment)

    async def wait(self, job: int) -> JobView:
        """Returns the job once it has finished."""
        if type(job) is not int:
            job = converted("job", job, Position)
        while True:
            if finished := await self._node.wait_for_any((job,)):
                return finished[0]
            if (view := await self.job(job)).status in FINISHED:
                return view

    async def streams(self) -> list[StreamView]:
        """The webhook and NATS streams, with how far behind each is and why it is failing."""
        return await self._node.deliveries.views()

    async def rewind_stream(self, name: str, after: int) -> StreamView:
        """Makes a stream go on after that position or, for raises coming in, that JetStream sequence."""
        return await self._node.deliveries.rewind(name, after, self._actor)

    async def tokens(self, *, at: Moment | None = None) -> list[Caller]:
        """The tokens that were created and not revoked, without their secrets."""
        return await self._node.tokens(moment_of("at", at))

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
        return await tokens.create(
            self._runtime, self._node.shared, self._actor, name, role, scope, project=project, agents=agents, uses=uses
        )

    async def revoke_token(self, name: str) -> None:
        """Revokes a token at once, and ends its open streams."""
        await tokens.revoke(self._runtime, self._node.shared, self._actor, name)

    async def nodes(self) -> list[NodeView]:
        """The engines that share the log, as this one last saw them."""
        return self._runtime.nodes

    async def forget_node(self, id: str) -> NodeView:
        """Takes a node that is gone for good off the list."""
        return await forget_node(self._runtime, self._node.shared, self._actor, id)

    async def checkpoint(self) -> Head:
        return await self._node.audits.checkpoint()

    def commits(self, after: int = 0, until: int | None = None) -> AsyncIterator[list[Commit]]:
        return self._node.audits.commits(after, until)

    async def record_copy(self, kind: CopyKind) -> None:
        await self._node.audits.record_copy_by(self._actor, kind)

    async def backup_plan(self) -> BackupPlan:
        """The files to keep with a backup, and where the archived commits are."""
        return await self._node.audits.backup_plan()

    async def public_key(self) -> str:
        """The key that checks this log's proofs. It is no secret."""
        return await self._node.prover.public_key()

    async def signed_checkpoint(self, position: int | None = None) -> str:
        """The hash of the log up to a position, or all of it, signed with the log's key."""
        return await self._node.prover.signed_checkpoint(position)

    async def prove(self, position: int, checkpoint: str | None = None) -> str:
        """A proof that holds one entry and reveals no other, against a signed checkpoint or a new one.

        check = latchlog.verify_proof(await engine.prove(39), await engine.public_key())
        """
        return await self._node.prover.prove(position, checkpoint)

    async def prove_extension(self, earlier: str, checkpoint: str | None = None) -> str:
        """A proof that a signed checkpoint, or a new one, covers all that an `earlier` one did, unchanged."""
        return await self._node.prover.prove_extension(earlier, checkpoint)

    async def erase(self, event: str, *, key: str | None = None, comment: str | None = None) -> Erased:
        """Destroys a private event's data and comments, under one key or all, and the output of jobs that took it."""
        return await self._node.eraser.erase(event, key, self._actor, comment)

    async def archive(self, before: datetime, *, progress: Callable[[float], None] | None = None) -> Archived:
        """Moves the commits before a time to a compressed file in the home. `progress` is told the share done."""
        async with aclosing(self._node.audits.archive_steps(before, self._actor)) as steps:
            while not isinstance(step := await anext(steps), Archived):
                if progress is not None:
                    progress(step)
        return step


def node_of(engine: Engine) -> Node:
    """An engine's parts, for what serves it over HTTP. They are no part of the public API."""
    return engine._node
