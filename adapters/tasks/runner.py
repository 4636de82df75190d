"""Runs tasks on this machine: inline ones in this process, all others under a keeper that outlives it."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

import anyio

from latchlog.adapters.tasks.command_lines import inheritable_environment
from latchlog.adapters.tasks.inline import InlineTasks
from latchlog.adapters.tasks.keeper_client import KeptTasks
from latchlog.adapters.tasks.keeper_protocol import Outcome, Settings
from latchlog.adapters.tasks.ledger import Ledger, Report
from latchlog.adapters.tasks.spool import create_spool, prune_output
from latchlog.engine.model.entries import TaskEnded, TaskStarted
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.launches import Launch
from latchlog.engine.model.limits import Limits
from latchlog.engine.ports import Vault

logger = logging.getLogger(__name__)

_RECOVERY_TIMEOUT_S = 30
_HANDOVER_TIMEOUT_S = 5
_INLINE_GRACE_S = 2
_PRUNE_INTERVAL_S = 3600


class LocalRunner:
    """The `Runner` port. Call `recover` before the first launch. Leaving the context leaves commands running."""

    def __init__(
        self,
        spool: Path,
        report: Report,
        vault: Vault,
        limits: Limits,
        *,
        kill_grace_s: float = 10,
        keep_output: timedelta = timedelta(days=30),
    ) -> None:
        self._spool = spool.absolute()
        self._vault = vault
        self._keep_output = keep_output
        self._settings = Settings(inheritable_environment(), limits.output_bytes, kill_grace_s)
        self._ledger = Ledger(report, lambda task_id: self._kept.forget(task_id))
        self._returned_ends: set[str] = set()
        self._first_recovery = True
        self._closed = False

    async def __aenter__(self) -> Self:
        try:
            create_spool(self._spool)
        except OSError as error:
            raise LatchlogError(f"cannot use {self._spool} for tasks' output: {error.strerror}") from None
        self._kept: KeptTasks = KeptTasks(self._spool, self._settings, self._ledger, self._vault)
        self._inline = InlineTasks(self._spool, self._settings, self._ledger, self._vault)
        self._pruning = asyncio.create_task(self._prune_now_and_then())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pruning.cancel()
        with anyio.CancelScope(shield=True):
            try:
                await self._inline.close(_INLINE_GRACE_S)
                self._closed = True
                await self._kept.sync(_HANDOVER_TIMEOUT_S)
            finally:
                self._closed = True
                await self._kept.close()

    async def recover(self, launches: Sequence[Launch], open_ids: Collection[str]) -> list[TaskStarted | TaskEnded]:
        ledger = self._ledger
        wanted = set(open_ids)
        ledger.settle(self._returned_ends - wanted)
        # If the log has lost the request for a task, another job may come to have its job's id.
        for unwanted in ledger.open.keys() - wanted:
            ledger.open[unwanted].withheld = True
        for launch in sorted(launches, key=lambda launch: launch.requested_at):
            self._take_up(launch, wanted)
        self._first_recovery = False
        self._kept.took_up_all()
        tasks = [task for task in ledger.open.values() if task.id in wanted]
        for task in tasks:
            task.withheld = True
        try:
            await self._kept.sync(_RECOVERY_TIMEOUT_S)
        finally:
            for task in tasks:
                task.withheld = False
        self._returned_ends = {task.id for task in tasks if task.ended}
        return [report for task in tasks for report in (task.started, task.ended) if report]

    def recovered(self) -> None:
        self._ledger.settle(self._returned_ends)
        self._returned_ends = set()

    def launch(self, launch: Launch) -> None:
        ledger = self._ledger
        if self._closed:
            return
        for task in launch.tasks:
            if ledger.knows(task.id):
                return
        if _is_inline(launch):
            self._inline.launch(ledger.add(launch, launch.tasks[0]))
        else:
            self._kept.launch(launch, [ledger.add(launch, task).id for task in launch.tasks])

    def stop(self, task_id: str) -> None:
        self._inline.stop(task_id)
        self._kept.stop(task_id)

    def _take_up(self, launch: Launch, wanted: set[str]) -> None:
        ledger = self._ledger
        tasks = [ledger.add(launch, task) for task in launch.tasks if task.id in wanted and not ledger.knows(task.id)]
        for task in tasks:
            task.withheld = True
        if not tasks:
            return
        if not _is_inline(launch):
            self._kept.launch(launch, [task.id for task in tasks], inherited=True)
        elif self._first_recovery:
            # Inline tasks leave no trace, so an earlier engine may have called it.
            ledger.end(tasks[0], Outcome(lost=True, error="the engine stopped while it ran"))
        else:
            self._inline.launch(tasks[0])

    async def _prune_now_and_then(self) -> None:
        while True:
            try:
                await asyncio.to_thread(prune_output, self._spool, datetime.now(UTC) - self._keep_output)
            except (OSError, OverflowError) as error:
                logger.warning("Cannot remove old output from %s: %s", self._spool, error)
            await asyncio.sleep(_PRUNE_INTERVAL_S)


def _is_inline(launch: Launch) -> bool:
    """A pipe or another user needs a process, whatever the task asks for."""
    spec = launch.tasks[0].spec
    return spec.inline and spec.python is not None and len(launch.tasks) == 1 and launch.run_as is None
