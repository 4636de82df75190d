"""The parts of a running engine, for the two fronts on it: `Engine` and the HTTP routes."""

from functools import partial

from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.access import tokens
from latchlog.adapters.access.deploying import confined, redactor_of_apply
from latchlog.adapters.access.roles import Caller
from latchlog.adapters.access.visibility import visible_problems
from latchlog.adapters.agent.server.dispatcher import Dispatcher
from latchlog.adapters.audit.proving import Prover
from latchlog.adapters.audit.running import EngineAudits
from latchlog.adapters.deliveries.host import StreamHost
from latchlog.adapters.deliveries.streams import Streams
from latchlog.adapters.erasure.eraser import Eraser
from latchlog.adapters.home.layout import Home
from latchlog.adapters.notifications.targets import target_warnings
from latchlog.adapters.stores.sqlite.log_index import SqliteLogIndex
from latchlog.adapters.tasks.spool.reading import Outputs
from latchlog.engine.model.commands import Command, Receipt, SetProperty, as_text
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied, DefinitionsConfirmed
from latchlog.engine.model.errors import InvalidDefinitions, Refused
from latchlog.engine.model.loaded import Loaded
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.model.views import Changes, NodeView
from latchlog.engine.ports import SharedValues, Vault
from latchlog.engine.reads.live import LiveSource
from latchlog.engine.reads.service import ReadService
from latchlog.engine.rules.checks.projects import check_project, definitions_only
from latchlog.engine.rules.definitions.applying import changes_for
from latchlog.engine.rules.transaction import Transaction
from latchlog.engine.runtime import admission
from latchlog.engine.runtime.host import Runtime
from latchlog.projections.projects import source_key
from latchlog.projections.state import State


class Node(LiveSource):
    """A running engine's parts. It acts for any actor, and trusts its callers to have checked what they give it."""

    def __init__(
        self, runtime: Runtime, home: Home, vault: Vault, shared: SharedValues, dispatcher: Dispatcher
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
        self.eraser = Eraser(runtime, home)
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

    async def apply(
        self,
        given: Loaded,
        actor: str,
        *,
        project: str = DEFAULT_PROJECT,
        dry_run: bool = False,
        comment: str | None = None,
        deployer: Caller | None = None,
    ) -> Changes:
        """Checks a project's definitions beside the others', and against what a `deployer` may do. Applies them."""
        limits = self.runtime.limits
        admission.check_comment(comment, limits)
        for name, path in ("source", given.source), ("overlay", given.overlay):
            if path is not None:
                admission.checked_text(name, path)
        report = DefinitionsApplied(
            *UNSTAMPED, given.definitions, given.source, comment, project=project, overlay=given.overlay
        )
        report = replace(report, actor=actor)
        # The checks take too long for a turn of the commit loop, so they are made again if another apply got in first.
        with given.locating():
            while True:
                checked_against = await self.runtime.transact(lambda transaction: definitions_only(transaction.state))
                if deployer is None:
                    changes = await self._check_and_apply(report, checked_against, dry_run=dry_run)
                else:
                    changes = await self._deploy(report, checked_against, deployer, dry_run=dry_run)
                if changes is not None:
                    return given.with_warnings(changes)

    async def _check_and_apply(
        self, report: DefinitionsApplied, checked_against: State, *, dry_run: bool, may_read_others: bool = True
    ) -> Changes | None:
        check = partial(check_project, may_read_others=may_read_others)
        limits = self.runtime.limits
        warnings = await to_thread.run_sync(check, checked_against, report.project, report.definitions, limits)
        notes = await target_warnings(report.definitions)
        changes = await self.runtime.transact(partial(_apply, report, checked_against.definitions_position, dry_run))
        return None if changes is None else replace(changes, notes=changes.notes + notes, warnings=warnings)

    async def _deploy(
        self, report: DefinitionsApplied, checked_against: State, deployer: Caller, *, dry_run: bool
    ) -> Changes | None:
        """What is found beside the definitions that it may see is told as it is, and the rest is redacted.

        To hide a name that it wrote itself would tell it that the name exists."""
        own = await to_thread.run_sync(confined, report.definitions, deployer, checked_against)
        visible = await to_thread.run_sync(visible_problems, own, deployer, checked_against, self.runtime.limits)
        if errors := [problem for problem in visible if not problem.warning]:
            raise InvalidDefinitions(errors)
        redacted = redactor_of_apply(own, deployer, self.runtime.state).value
        report = replace(report, definitions=own)
        try:
            changes = await self._check_and_apply(report, checked_against, dry_run=dry_run, may_read_others=False)
        except InvalidDefinitions as error:
            raise InvalidDefinitions(redacted(error.problems)) from None
        if changes is None:
            return None
        told = set(visible)
        warnings = [warning if warning in told else redacted(warning) for warning in changes.warnings]
        return replace(changes, notes=redacted(changes.notes), warnings=warnings)

    async def tokens(self, at: Moment | None) -> list[Caller]:
        return await (await self.reads.source_at(at)).read(tokens.listed)

    def _other_nodes(self) -> list[NodeView]:
        return [node for node in self.runtime.nodes if node.id != self.runtime.node]


def _apply(report: DefinitionsApplied, checked_at: int, dry_run: bool, transaction: Transaction) -> Changes | None:
    """Does nothing, and returns None, if the definitions in force are no longer those of the position `checked_at`."""
    state = transaction.state
    if state.definitions_position != checked_at:
        return None
    transaction.finish_rerun()
    changes = changes_for(state, report.definitions, report.project)
    if dry_run:
        return changes
    before = state.position
    transaction.record(replace(report, time=transaction.now))
    if state.position > before:
        return replace(changes, position=before + 1)
    # A path edited to match what is in force must not look changed at the next start, and undo a later apply.
    if report.source is not None and source_key(report.project, report.source) in state.sources:
        transaction.record(
            DefinitionsConfirmed(*UNSTAMPED, report.source, project=report.project, overlay=report.overlay)
        )
    return changes
