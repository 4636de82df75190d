"""An agent's work during one session.

A session is to an agent what a start is to an engine: it gets a runner of its own, which takes up what the log shows as
open. Between sessions the keeper holds the tasks, and their outcomes on disk.

Three loops run side by side: one follows orders, one uploads output, and one sends reports in order. A task's end is
sent only after all its output. No request is retried: the first failure ends the session, and the next one reports
again whatever the log still lacks.
"""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NoReturn, cast

import anyio
from anyio import to_thread

from latchlog.adapters.agent.protocol import Orders, Welcome
from latchlog.adapters.agent.worker.connection import EngineConnection
from latchlog.adapters.agent.worker.output_upload import OutputUploader
from latchlog.adapters.files.watcher import watch_files
from latchlog.adapters.tasks.runner import LocalRunner
from latchlog.adapters.tasks.spool import private_output
from latchlog.engine.cluster.forwarding import Outbox, RemoteReport
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.definitions import Definitions, EventDefinition
from latchlog.engine.model.entries import Report, TaskEnded, TaskStarted
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.records import Resolved, Secret

# The engine has its own copy by the time a task's end is logged.
KEEP_OUTPUT = timedelta(days=1)


class SessionSecrets:
    """The `Vault` of an agent: the secrets of the launches that may be yet to start, in memory alone.

    The last value of each earlier secret is still masked, since its task may have left it in a file.
    """

    def __init__(self) -> None:
        self._latest = Orders()
        self._last_by_name: dict[str, str] = {}
        # A launch whose files must be checked starts later, when other orders may have come. By its first task's id.
        self._delayed: dict[str, Orders] = {}

    def remember(self, orders: Orders) -> None:
        self._latest = orders
        if orders.secrets or orders.unreadable:
            for secret in orders.secrets_used():
                if secret.version in orders.secrets:
                    self._last_by_name[secret.name] = orders.secrets[secret.version]
            self._delayed |= {launch.tasks[0].id: orders for launch in orders.launches if launch.unmoved_files}

    def forget(self, task_id: str) -> None:
        self._delayed.pop(task_id, None)

    async def store(self, name: str, value: str) -> str:
        raise LatchlogError("an agent keeps no secrets")

    def reveal(self, text: Resolved) -> str:
        return text if isinstance(text, str) else "".join(map(self._revealed, text))

    def values(self) -> Collection[str]:
        in_use = {value for orders in self._all_orders() for value in orders.secrets.values()}
        return in_use.union(self._last_by_name.values())

    def _revealed(self, piece: str | Secret) -> str:
        if isinstance(piece, str):
            return piece
        for orders in self._all_orders():
            if piece.version in orders.secrets:
                return orders.secrets[piece.version]
            if piece.version in orders.unreadable:
                raise LatchlogError(orders.unreadable[piece.version])
        raise LatchlogError(f"the secret {piece.name!r} was not sent")

    def _all_orders(self) -> list[Orders]:
        return [self._latest, *self._delayed.values()]


class AgentSession:
    """Runs an agent's tasks, and is the `SourceHost` of its file watcher."""

    def __init__(self, engine: EngineConnection, name: str, folder: Path, welcome: Welcome) -> None:
        self._engine = engine
        self._name = name
        self._folder = folder
        self._welcome = welcome
        self._outbox = Outbox()
        self._secrets = SessionSecrets()
        self._output = OutputUploader(engine, folder / "spool")
        # By job, attempt, phase and task, which is how a report names it.
        self._task_ids: dict[tuple[int, int, str, str], str] = {}
        self._definitions = Definitions()
        self._definitions_changed = asyncio.Event()
        self._failures: asyncio.Queue[LatchlogError] = asyncio.Queue()

    async def work(self) -> None:
        """Works until the session is over, and raises the `LatchlogError` that ended it."""
        welcome = self._welcome
        runner = LocalRunner(
            self._folder / "spool",
            self.report,
            self._secrets,
            Limits(output_bytes=welcome.output_bytes, total_output_bytes=welcome.total_output_bytes),
            kill_grace_s=welcome.kill_grace_s,
            keep_output=KEEP_OUTPUT,
        )
        async with runner:
            self._remember(welcome.orders)
            happened = await runner.recover(welcome.orders.launches, welcome.orders.open_ids)
            receipts = [self.report(report) for report in sorted(happened, key=_in_order)]
            for task_id in welcome.orders.stops:
                runner.stop(task_id)
            try:
                async with (
                    running(partial(watch_files, self, journal=self._folder / "files", agent=self._name)),
                    anyio.create_task_group() as group,
                ):
                    group.start_soon(self._follow_orders, runner)
                    group.start_soon(self._catch_up, runner, receipts)
                    group.start_soon(self._output.send_forever)
                    group.start_soon(self._outbox.send_forever, self._deliver)
                    raise await self._failures.get()
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

    def report(self, report: Report) -> asyncio.Future[None]:
        return self._outbox.report(cast(RemoteReport, report))

    async def watch_definitions(self) -> AsyncIterator[Definitions]:
        while await self._definitions_changed.wait():
            self._definitions_changed.clear()
            yield self._definitions

    async def signatures(self, event: str) -> dict[str, str]:
        try:
            return await self._engine.signatures(event)
        except LatchlogError as error:
            await self._end_session(error)

    async def _follow_orders(self, runner: LocalRunner) -> None:
        while True:
            orders = await self._engine.orders()
            self._remember(orders)
            for launch in orders.launches:
                runner.launch(launch)
            for task_id in orders.stops:
                runner.stop(task_id)

    def _remember(self, orders: Orders) -> None:
        self._secrets.remember(orders)
        open_ids = set(orders.open_ids)
        for launch in orders.launches:
            for task in launch.tasks:
                if task.id in open_ids:
                    self._task_ids[launch.job, launch.attempt, launch.phase, task.name] = task.id
                    self._output.follow(task.id)
                    if launch.key_ids:
                        self._mark_private(task.id, launch.key_ids)
        if orders.file_rules is not None:
            events = {
                event: EventDefinition(keyed="date" if event in orders.dated_events else False, files=rules)
                for event, rules in orders.file_rules.items()
            }
            self._definitions = Definitions(events=events)
            self._definitions_changed.set()

    def _mark_private(self, task_id: str, key_ids: Collection[str]) -> None:
        try:
            private_output.mark(self._folder / "spool", task_id, key_ids)
        except OSError as error:
            raise LatchlogError(f"cannot write to the spool in {self._folder}: {error.strerror}") from None

    async def _destroy_private_output(self) -> None:
        """An agent keeps none once the engine has its copy, so an erasure need not reach it."""
        spool = self._folder / "spool"
        with suppress(OSError):  # The marks stay, for the next try.
            marks = await to_thread.run_sync(private_output.read_marks, spool)
            open_ids = set(self._task_ids.values())
            ended = {id: key_ids for id, key_ids in marks.items() if id not in open_ids}
            await to_thread.run_sync(private_output.sweep, spool, ended, (), lambda key_id: True)

    async def _catch_up(self, runner: LocalRunner, receipts: list[asyncio.Future[None]]) -> None:
        if receipts:
            await asyncio.wait(receipts)
        runner.recovered()
        await self._destroy_private_output()
        await self._engine.send_reports([], caught_up=True)

    async def _deliver(self, reports: list[RemoteReport]) -> None:
        ends = {
            (report.job, report.attempt, report.phase, report.task): report
            for report in reports
            if isinstance(report, TaskEnded)
        }
        try:
            if written := [self._task_ids[key] for key, report in ends.items() if report.output]:
                await self._output.finish(written)
            await self._engine.send_reports(reports)
        except LatchlogError as error:
            await self._end_session(error)
        ended = [self._task_ids.pop(key) for key in ends]
        for task_id in ended:
            self._output.forget(task_id)
            self._secrets.forget(task_id)
        if any(private_output.is_marked(self._folder / "spool", task_id) for task_id in ended):
            await self._destroy_private_output()

    async def _end_session(self, error: LatchlogError) -> NoReturn:
        """Ends the session for a caller that would retry an error, and waits to be cancelled with it."""
        self._failures.put_nowait(error)
        while True:
            await anyio.sleep_forever()


def _in_order(report: TaskStarted | TaskEnded) -> tuple[object, bool]:
    return report.at, isinstance(report, TaskEnded)
