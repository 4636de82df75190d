"""The parts of a running engine, for the two fronts on it: `Engine` and the HTTP routes."""

from msgspec.structs import replace

from latchlog.adapters.access import tokens
from latchlog.adapters.access.roles import Caller
from latchlog.adapters.agent.server.dispatcher import Dispatcher
from latchlog.adapters.audit.proving import Prover
from latchlog.adapters.audit.running import EngineAudits
from latchlog.adapters.deliveries.host import StreamHost
from latchlog.adapters.deliveries.streams import Streams
from latchlog.adapters.home.layout import Home
from latchlog.adapters.notifications.targets import target_warnings
from latchlog.adapters.stores.sqlite.log_index import SqliteLogIndex
from latchlog.adapters.tasks.output import Outputs
from latchlog.engine.model.commands import Command, Receipt, SetProperty, as_text
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied, DefinitionsConfirmed
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.views import Changes, NodeView
from latchlog.engine.ports import SharedValues, Vault
from latchlog.engine.reads.live import LiveSource
from latchlog.engine.reads.service import ReadService
from latchlog.engine.rules.applying import changes_for
from latchlog.engine.rules.transaction import Transaction
from latchlog.engine.runtime import admission
from latchlog.engine.runtime.host import Runtime


class Node(LiveSource):
    """It acts for any actor, and trusts its callers to have checked what they give it."""

    def __init__(
        self, runtime: Runtime, home: Home, vault: Vault, shared: SharedValues, dispatcher: Dispatcher | None = None
    ) -> None:
        super().__init__(runtime)
        self.home = home
        self.index: SqliteLogIndex = SqliteLogIndex(home.index, runtime.log, writable=True)
        self.spool = home.spool
        self.vault = vault
        self.shared = shared
        self.dispatcher = dispatcher
        self.reads = ReadService(self)
        self.outputs = Outputs(self, home.spool, self._other_nodes)
        self.audits = EngineAudits(runtime, home)
        self.prover = Prover(runtime.log, shared, home.tree)
        self.deliveries = Streams(StreamHost(runtime, shared, vault))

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

    async def apply_checked(
        self, definitions: Definitions, source: str | None, actor: str, *, dry_run: bool, comment: str | None
    ) -> Changes:
        admission.check_comment(comment, self.runtime.limits)
        if source is not None:
            admission.checked_text("source", source)
        warnings = await target_warnings(definitions)

        def work(transaction: Transaction) -> Changes:
            state = transaction.state
            changes = changes_for(state, definitions)
            changes.notes.extend(warnings)
            if dry_run:
                return changes
            before = state.position
            transaction.record(DefinitionsApplied(0, transaction.now, actor, None, definitions, source, comment))
            if state.position > before:
                return replace(changes, position=before + 1)
            # A path edited to match what is in force must not look changed at the next start, and undo a later apply.
            if source is not None and source in state.sources:
                transaction.record(DefinitionsConfirmed(*UNSTAMPED, source))
            return changes

        return await self.runtime.transact(work)

    async def tokens(self, at: Moment | None) -> list[Caller]:
        return await (await self.reads.source_at(at)).read(tokens.listed)

    def _other_nodes(self) -> list[NodeView]:
        return [node for node in self.runtime.nodes if node.id != self.runtime.node]
