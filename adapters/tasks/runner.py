"""Runs tasks on this machine: inline ones in this process, all others under a keeper that outlives it."""

from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack
from datetime import timedelta
from pathlib import Path
from typing import Self

import anyio

from latchlog.adapters.tasks.client.keeper_client import KeeperClient
from latchlog.adapters.tasks.command_lines import inheritable_environment
from latchlog.adapters.tasks.file_checks import FileChecks
from latchlog.adapters.tasks.inline.calls import InlineTasks
from latchlog.adapters.tasks.keeper.processes import boot_id
from latchlog.adapters.tasks.keeper_protocol import Outcome, Settings
from latchlog.adapters.tasks.spool.held_back import HeldBack
from latchlog.adapters.tasks.spool.layout import create_spool
from latchlog.adapters.tasks.spool.pruning import Pruner
from latchlog.adapters.tasks.tracker import SendReport, TaskTracker
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.entries import TaskEnded, TaskStarted
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.launches import Launch
from latchlog.engine.model.limits import Limits
from latchlog.engine.ports import Vault

_RECOVERY_TIMEOUT_S = 30
_HANDOVER_TIMEOUT_S = 5
_INLINE_GRACE_S = 2
_FILE_CHECK_TIMEOUT_S = 5


class LocalRunner:
    """The `Runner` port. Call `recover` before the first launch. Leaving the context leaves commands running."""

    def __init__(
        self,
        spool: Path,
        report: SendReport,
        vault: Vault,
        limits: Limits,
        *,
        kill_grace_s: float = 10,
        keep_output: timedelta = timedelta(days=30),
    ) -> None:
        self._spool = spool.absolute()
        settings = Settings(inheritable_environment(), output_bytes=limits.output_bytes, kill_grace_s=kill_grace_s)
        self._tracker: TaskTracker = TaskTracker(
            self._spool,
            report,
            on_settled=lambda task_id: self._keeper.forget(task_id),
            recheck=lambda task, outcome: self._file_checks.recheck(task, outcome),
        )
        self._keeper: KeeperClient = KeeperClient(self._spool, settings, self._tracker, vault)
        self._inline = InlineTasks(self._spool, settings, self._tracker, vault)
        self._held_back = HeldBack(self._spool, boot_id())
        self._file_checks: FileChecks = FileChecks(self._start_checked, self._tracker, self._held_back)
        self._pruner = Pruner(
            self._spool, report, keep_for=keep_output, most_bytes=limits.total_output_bytes, running=self._tracker.open
        )
        self._background = AsyncExitStack()
        self._returned_ends: set[str] = set()
        self._first_recovery = True
        self._closed = False

    async def __aenter__(self) -> Self:
        try:
            create_spool(self._spool)
        except OSError as error:
            raise LatchlogError(f"cannot use {self._spool} for tasks' output: {error.strerror}") from None
        await self._background.enter_async_context(running(self._keeper.run))
        await self._background.enter_async_context(running(self._pruner.run))
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self._file_checks.close(_FILE_CHECK_TIMEOUT_S)
                await self._inline.close(_INLINE_GRACE_S)
                self._closed = True
                await self._keeper.sync(_HANDOVER_TIMEOUT_S)
                await self._file_checks.close(_FILE_CHECK_TIMEOUT_S)
            finally:
                self._closed = True
                await self._background.aclose()

    async def recover(self, launches: Sequence[Launch], open_ids: Collection[str]) -> list[TaskStarted | TaskEnded]:
        launches = list(launches)
        # One of them may never have started. To those that have, an error makes no difference.
        with anyio.move_on_after(_FILE_CHECK_TIMEOUT_S):
            for index, launch in enumerate(launches):
                first_id = launch.tasks[0].id
                if launch.unmoved_files and not (self._tracker.knows(first_id) or self._held_back.is_marked(first_id)):
                    launches[index] = await self._file_checks.checked(launch)
        tracker = self._tracker
        wanted = set(open_ids)
        self._held_back.keep_only(wanted)
        tracker.settle(self._returned_ends - wanted)
        # If the log has lost the request for a task, another job may come to have its job's id.
        for unwanted in tracker.open.keys() - wanted:
            tracker.open[unwanted].withheld = True
        for launch in sorted(launches, key=lambda launch: launch.requested_at):
            self._adopt(launch, wanted)
        self._first_recovery = False
        self._keeper.adopted_all()
        tasks = [task for task in tracker.open.values() if task.id in wanted]
        for task in tasks:
            task.withheld = True
        try:
            await self._keeper.sync(_RECOVERY_TIMEOUT_S)
            await self._file_checks.wait_for_rechecks(_FILE_CHECK_TIMEOUT_S)
        finally:
            for task in tasks:
                task.withheld = False
        self._returned_ends = {task.id for task in tasks if task.ended}
        return [report for task in tasks for report in (task.started, task.ended) if report]

    def recovered(self) -> None:
        self._tracker.settle(self._returned_ends)
        self._returned_ends = set()

    def launch(self, launch: Launch) -> None:
        tracker = self._tracker
        if self._closed:
            return
        for task in launch.tasks:
            if tracker.knows(task.id):
                return
        if launch.unmoved_files:
            for task in launch.tasks:
                tracker.add(launch, task)
            self._file_checks.begin(launch)
        elif _is_inline(launch):
            self._inline.launch(tracker.add(launch, launch.tasks[0]))
        else:
            self._keeper.launch(launch, [tracker.add(launch, task).id for task in launch.tasks])

    def stop(self, task_id: str) -> None:
        self._file_checks.stop(task_id)
        self._inline.stop(task_id)
        self._keeper.stop(task_id)

    def _start_checked(self, launch: Launch) -> None:
        if _is_inline(launch):
            task = self._tracker.open[launch.tasks[0].id]
            task.launch = launch
            self._inline.launch(task)
        else:
            self._keeper.launch(launch, [task.id for task in launch.tasks])

    def _adopt(self, launch: Launch, wanted: set[str]) -> None:
        tracker = self._tracker
        tasks = [tracker.add(launch, task) for task in launch.tasks if task.id in wanted and not tracker.knows(task.id)]
        for task in tasks:
            task.withheld = True
        if not tasks:
            return
        if launch.unmoved_files and self._held_back.is_marked(tasks[0].id):
            self._file_checks.begin(launch)
        elif not _is_inline(launch):
            self._keeper.launch(launch, [task.id for task in tasks], inherited=True)
        elif self._first_recovery:
            # Inline tasks leave no trace, so an earlier engine may have called it.
            tracker.end(tasks[0], Outcome(lost=True, error="the engine stopped while it ran"))
        else:
            self._inline.launch(tasks[0])


def _is_inline(launch: Launch) -> bool:
    """Whether it runs in this process. A pipe or another user needs a process, whatever the task asks for."""
    spec = launch.tasks[0].spec
    return spec.inline and spec.python is not None and len(launch.tasks) == 1 and launch.run_as is None
