"""The tasks a runner has taken on, each kept until the report of its end is durable."""

import asyncio
from collections import deque
from collections.abc import Callable, Collection
from datetime import datetime
from pathlib import Path

from latchlog.adapters.tasks.keeper_protocol import Outcome
from latchlog.adapters.tasks.spool import private_output
from latchlog.engine.model.entries import UNSTAMPED, TaskEnded, TaskStarted, TroubleReported
from latchlog.engine.model.launches import Launch, TaskLaunch

# Queues a report at once. The result is ready when it is durable.
SendReport = Callable[[TaskStarted | TaskEnded | TroubleReported], asyncio.Future[None]]

# Settled ids are kept in two sets. The older is dropped once the newer has this many, or up to one commit's more.
REMEMBERED_IDS = 10_000


class OpenTask:
    """A task whose end is not yet durable. While it is `withheld`, a recovery returns its news instead."""

    __slots__ = ("ended", "id", "launch", "name", "started", "withheld")

    def __init__(self, launch: Launch, task: TaskLaunch) -> None:
        self.id = task.id
        self.name = task.name
        self.launch = launch
        self.started: TaskStarted | None = None
        self.ended: TaskEnded | None = None
        self.withheld = False


class TaskTracker:
    """Reports each start and end once, and calls `on_settled` with a task's id when its end is durable.

    The outcome of a task that was given unmoved files goes to `recheck` first, which gives it back as `checked`.
    """

    def __init__(
        self,
        spool: Path,
        report: SendReport,
        on_settled: Callable[[str], None],
        recheck: Callable[[OpenTask, Outcome], None],
    ) -> None:
        self._recheck = recheck
        self._spool = spool
        self._report = report
        self._on_settled = on_settled
        self.open: dict[str, OpenTask] = {}
        # A launch that is repeated just after its end must still be recognized.
        self._settled: set[str] = set()
        self._settled_earlier: set[str] = set()
        # For each end that was reported, oldest first: the future that says it is durable, and the task's id.
        self._receipts: deque[tuple[asyncio.Future[None], str]] = deque()

    def knows(self, task_id: str) -> bool:
        return task_id in self.open or task_id in self._settled or task_id in self._settled_earlier

    def add(self, launch: Launch, task: TaskLaunch) -> OpenTask:
        added = self.open[task.id] = OpenTask(launch, task)
        return added

    def start(self, task: OpenTask, at: datetime) -> None:
        if task.started is None:
            launch = task.launch
            task.started = TaskStarted(*UNSTAMPED, launch.job, launch.attempt, launch.phase, task.name, at)
            if not task.withheld:
                self._report(task.started)

    def end(self, task: OpenTask, outcome: Outcome, *, checked: bool = False) -> None:
        if task.ended is not None:
            return
        launch = task.launch
        if launch.unmoved_files and not checked:
            self._recheck(task, outcome)
            return
        if launch.key_ids:
            outcome = private_output.fit_to_log(self._spool, task.id, outcome)
        task.ended = TaskEnded(
            *UNSTAMPED,
            launch.job,
            launch.attempt,
            launch.phase,
            task.name,
            outcome.at,
            outcome.exit_code,
            outcome.description,
            outcome.error,
            outcome.lost,
            outcome.output,
            outcome.result,
        )
        if task.withheld:
            return
        receipt = self._report(task.ended)
        if not self._receipts:
            receipt.add_done_callback(self._on_receipt)
        self._receipts.append((receipt, task.id))

    def settle(self, task_ids: Collection[str]) -> None:
        if len(self._settled) >= REMEMBERED_IDS:
            self._settled_earlier = self._settled
            self._settled = set()
        for task_id in task_ids:
            if self.open.pop(task_id, None):
                self._settled.add(task_id)
                self._on_settled(task_id)

    def _on_receipt(self, _: object) -> None:
        """Only the oldest receipt has this callback, since all those of a commit are ready together."""
        receipts = self._receipts
        durable = []
        while receipts and receipts[0][0].done():
            receipt, task_id = receipts.popleft()
            if not receipt.cancelled() and receipt.exception() is None:
                durable.append(task_id)
        if receipts:
            receipts[0][0].add_done_callback(self._on_receipt)
        self.settle(durable)
