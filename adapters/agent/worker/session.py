"""An agent's work during one session.

A session is to an agent what a start is to an engine: it gets a runner of its own, which takes up what the log shows as
open. Between sessions the keeper holds the tasks, and their outcomes on disk.
"""

import asyncio
from collections.abc import AsyncIterator, Collection
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NoReturn, cast

from latchlog.adapters.agent.protocol import Orders, Welcome
from latchlog.adapters.agent.worker.connection import Link
from latchlog.adapters.agent.worker.output_upload import OutputSender
from latchlog.adapters.files.watcher import watch_files
from latchlog.adapters.tasks.runner import LocalRunner
from latchlog.engine.cluster.forwarding import Outbox, RemoteReport
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.definitions import Definitions, EventDefinition
from latchlog.engine.model.entries import Report, TaskEnded, TaskStarted
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.records import Resolved, Secret

# The engine has its own copy by the time a task's end is logged.
KEEP_OUTPUT = timedelta(days=1)


class LentSecrets:
    """The `Vault` of an agent: the secrets that came with the latest orders, in memory alone."""

    def __init__(self) -> None:
        self.orders = Orders()

    async def store(self, name: str, value: str) -> str:
        raise LatchlogError("an agent keeps no secrets")

    def reveal(self, text: Resolved) -> str:
        return text if isinstance(text, str) else "".join(map(self._revealed, text))

    def values(self) -> Collection[str]:
        return self.orders.secrets.values()

    def _revealed(self, piece: str | Secret) -> str:
        if isinstance(piece, str):
            return piece
        if piece.version not in self.orders.secrets:
            raise LatchlogError(self.orders.unreadable.get(piece.version, f"the secret {piece.name!r} was not sent"))
        return self.orders.secrets[piece.version]


class Shift:
    """Implements `SourceHost`."""

    def __init__(self, link: Link, name: str, folder: Path, welcome: Welcome) -> None:
        self._link, self._name, self._folder, self._welcome = link, name, folder, welcome
        self._outbox, self._secrets = Outbox(), LentSecrets()
        self._output = OutputSender(link, folder / "spool")
        self._task_ids: dict[tuple[int, int, str, str], str] = {}
        self._definitions, self._redefined = Definitions(), asyncio.Event()
        self._failure: asyncio.Future[LatchlogError] = asyncio.get_running_loop().create_future()

    async def work(self) -> NoReturn:
        """Raises the `LatchlogError` that ends the session."""
        welcome, limits = self._welcome, Limits(output_bytes=self._welcome.output_bytes)
        spool, grace_s = self._folder / "spool", welcome.kill_grace_s
        async with LocalRunner(
            spool, self.report, self._secrets, limits, kill_grace_s=grace_s, keep_output=KEEP_OUTPUT
        ) as runner:
            self._note(welcome.orders)
            happened = await runner.recover(welcome.orders.launches, welcome.orders.open_ids)
            receipts = [self.report(report) for report in sorted(happened, key=_when)]
            for task_id in welcome.orders.stops:
                runner.stop(task_id)
            async with running(partial(watch_files, self, journal=self._folder / "files", agent=self._name)):
                try:
                    async with asyncio.TaskGroup() as group:
                        group.create_task(self._obey(runner))
                        group.create_task(self._catch_up(runner, receipts))
                        group.create_task(self._output.send_forever())
                        group.create_task(self._outbox.send_forever(self._deliver))
                        raise await asyncio.shield(self._failure)
                except ExceptionGroup as errors:
                    raise errors.exceptions[0] from None

    def report(self, report: Report) -> asyncio.Future[None]:
        return self._outbox.report(cast(RemoteReport, report))

    async def watch_definitions(self) -> AsyncIterator[Definitions]:
        while await self._redefined.wait():
            self._redefined.clear()
            yield self._definitions

    async def signatures(self, event: str) -> dict[str, str]:
        try:
            return await self._link.signatures(event)
        except LatchlogError as error:
            await self._give_up(error)

    async def _obey(self, runner: LocalRunner) -> None:
        while True:
            orders = await self._link.orders()
            self._note(orders)
            for launch in orders.launches:
                runner.launch(launch)
            for task_id in orders.stops:
                runner.stop(task_id)

    def _note(self, orders: Orders) -> None:
        self._secrets.orders = orders
        open_ids = set(orders.open_ids)
        for launch in orders.launches:
            for task in launch.tasks:
                if task.id in open_ids:
                    self._task_ids[launch.job, launch.attempt, launch.phase, task.name] = task.id
                    self._output.follow(task.id)
        if orders.file_rules is not None:
            events = {event: EventDefinition(files=rules) for event, rules in orders.file_rules.items()}
            self._definitions = Definitions(events=events)
            self._redefined.set()

    async def _catch_up(self, runner: LocalRunner, receipts: list[asyncio.Future[None]]) -> None:
        if receipts:
            await asyncio.wait(receipts)
        runner.recovered()
        await self._link.send_reports([], caught_up=True)

    async def _deliver(self, reports: list[RemoteReport]) -> None:
        ends = {
            (report.job, report.attempt, report.phase, report.task): report
            for report in reports
            if isinstance(report, TaskEnded)
        }
        try:
            if written := [self._task_ids[key] for key, report in ends.items() if report.output]:
                await self._output.finish(written)
            await self._link.send_reports(reports)
        except LatchlogError as error:
            await self._give_up(error)
        for key in ends:
            self._output.forget(self._task_ids.pop(key))

    async def _give_up(self, error: LatchlogError) -> NoReturn:
        """For callers that would try again. It ends the session, and waits to be cancelled with it."""
        if not self._failure.done():
            self._failure.set_result(error)
        while True:
            await asyncio.Event().wait()


def _when(report: TaskStarted | TaskEnded) -> tuple[object, bool]:
    return report.at, isinstance(report, TaskEnded)
