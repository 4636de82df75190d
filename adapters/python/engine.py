"""The engine as a Python object, in the caller's own process."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.access import tokens
from latchlog.adapters.access.roles import Caller
from latchlog.adapters.agent.server.dispatcher import Dispatcher
from latchlog.adapters.audit.running import EngineAudits
from latchlog.adapters.deliveries.streams import Streams
from latchlog.adapters.home.layout import Home
from latchlog.adapters.notifications.targets import target_warnings
from latchlog.adapters.python.commands import CommandLike, Commands
from latchlog.adapters.tasks.output import HomeQueries
from latchlog.engine.model.commands import Command, Receipt, SetProperty, as_text
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied, DefinitionsConfirmed
from latchlog.engine.model.errors import InvalidDefinitions, Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.statuses import FINISHED
from latchlog.engine.model.views import Changes, JobView, NodeView, StreamView
from latchlog.engine.ports import SharedValues, Vault
from latchlog.engine.rules.applying import changes_for
from latchlog.engine.rules.decide import decide_report
from latchlog.engine.rules.decision import Decision
from latchlog.engine.runtime import admission
from latchlog.engine.runtime.commit_loop import Runtime

DefinitionsLike = Definitions | str | os.PathLike[str]


class Engine(HomeQueries, Commands, EngineAudits):
    """What `latchlog.open` gives. Its commands are logged in the name of `actor`."""

    def __init__(
        self,
        runtime: Runtime,
        home: Home,
        vault: Vault,
        actor: str,
        shared: SharedValues,
        dispatcher: Dispatcher | None = None,
    ) -> None:
        super().__init__(runtime.log, runtime.history, runtime.read, home.spool)
        self.runtime, self.home, self.vault, self.actor = runtime, home, vault, actor
        self.shared, self.dispatcher = shared, dispatcher
        self.deliveries = Streams(self)

    def now(self) -> datetime:
        return self.runtime.clock.now()

    async def nodes(self) -> list[NodeView]:
        """The engines that share the log, as this one last saw them."""
        return self.runtime.nodes

    def other_nodes(self) -> list[NodeView]:
        return [node for node in self.runtime.nodes if node.id != self.runtime.node]

    async def execute(self, command: CommandLike) -> Receipt:
        checked = admission.copy_of(command, self.runtime.limits)
        if type(checked) is SetProperty:
            checked = await self.sealed(checked)
        receipt: Receipt = await self.runtime.submit(checked, self.actor)
        return receipt

    async def execute_many(self, commands: Sequence[CommandLike]) -> list[Receipt | Refused]:
        return await self.execute_admitted(admission.copies_of(list(commands), self.runtime.limits), self.actor)

    async def execute_admitted(self, commands: list[Command | Refused], actor: str) -> list[Receipt | Refused]:
        if SetProperty in set(map(type, commands)):
            commands = [await self.sealed(each) if isinstance(each, SetProperty) else each for each in commands]
        results: list[Receipt | Refused] = await self.runtime.submit(commands, actor)
        return results

    async def sealed(self, command: SetProperty) -> SetProperty:
        """Moves a secret's value to the vault, so that the rules and the log see only its version."""
        if not command.secret:
            return command
        return replace(command, value=await self.vault.store(command.name, as_text(command.value)))

    async def apply(
        self,
        definitions: DefinitionsLike,
        *,
        dry_run: bool = False,
        comment: str | None = None,
        source: str | None = None,
    ) -> Changes:
        """`source` names the path of definitions that are loaded already."""
        checked, path = await to_thread.run_sync(checked_definitions, definitions, self.runtime.limits)
        return await self.apply_checked(checked, path or source, self.actor, dry_run=dry_run, comment=comment)

    async def apply_checked(
        self, definitions: Definitions, source: str | None, actor: str, *, dry_run: bool, comment: str | None
    ) -> Changes:
        admission.check_comment(comment, self.runtime.limits)
        if source is not None:
            admission.checked_text("source", source)
        warnings = await target_warnings(definitions)

        def work(d: Decision, now: datetime) -> Changes:
            changes, before = changes_for(d.state, definitions), d.state.position
            changes.notes.extend(warnings)
            if not dry_run:
                decide_report(d, DefinitionsApplied(0, now, actor, None, definitions, source, comment), now)
            if d.state.position > before:
                return replace(changes, position=before + 1)
            # A path edited to match what is in force must not look changed at the next start, and undo a later apply.
            if not dry_run and source is not None and source in d.state.sources:
                decide_report(d, DefinitionsConfirmed(*UNSTAMPED, source), now)
            return changes

        return await self.runtime.call(work)

    async def wait(self, job: int) -> JobView:
        """Returns the job once it has finished."""
        while True:
            while (live := self.runtime.state.jobs.get(job)) is not None and live.status not in FINISHED:
                await self.runtime.changed()
            if (view := await self.job(job)).status in FINISHED:
                return view

    async def beyond(self, position: int) -> None:
        while self.runtime.head.position <= position or not self._is_readable():
            await self.runtime.changed()

    def _is_readable(self) -> bool:
        return self.runtime.failure is None or self.runtime.stands_by

    async def streams(self) -> list[StreamView]:
        return await self.deliveries.views()

    async def rewind_stream(self, name: str, after: int) -> StreamView:
        """Makes it go on after that position or, for raises coming in, that JetStream sequence."""
        return await self.deliveries.rewind(name, after, self.actor)

    async def tokens(self) -> list[Caller]:
        return await self.read(tokens.listed)

    async def create_token(self, name: str, role: str, scope: Sequence[str] = ()) -> str:
        """Returns the token's secret, which is kept nowhere."""
        return await tokens.create(self.runtime, self.shared, self.actor, name, role, scope)

    async def revoke_token(self, name: str) -> None:
        await tokens.revoke(self.runtime, self.shared, self.actor, name)

    async def forget_node(self, id: str) -> NodeView:
        return await tokens.forget_node(self.runtime, self.shared, self.actor, id)


def checked_definitions(definitions: DefinitionsLike, limits: Limits) -> tuple[Definitions, str | None]:
    """Loads and checks a path, or checks a copy of an object. Gives them with the path they came from."""
    if isinstance(definitions, str | os.PathLike):
        from latchlog.adapters.definitions import load, source_of

        return load(Path(definitions), limits).definitions, source_of(definitions)
    return parse_definitions(admission.as_json("the definitions", definitions), limits), None


def parse_definitions(encoded: bytes, limits: Limits) -> Definitions:
    """Reads and checks definitions in their stored form."""
    from latchlog.engine.rules.checks import check

    if len(encoded) > limits.definitions_bytes:
        raise Refused("too_large", f"the definitions are over the limit of {limits.definitions_bytes:,} bytes")
    try:
        definitions = msgspec.json.decode(encoded, type=Definitions)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise Refused("invalid", f"the definitions cannot be read: {error}") from None
    if errors := [problem for problem in check(definitions, limits) if not problem.warning]:
        raise InvalidDefinitions(errors)
    return definitions
