"""Removes tasks' output from the spool: when it is old, and sooner, oldest first, when there is too much of it."""

import logging
import math
import os
import socket
import time
from collections.abc import Callable, Container
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import anyio
from anyio import to_thread

from latchlog.adapters.tasks.spool.disk_space import disk_of
from latchlog.adapters.tasks.spool.journal import JournalReader
from latchlog.adapters.tasks.spool.layout import OUTPUT, output_path
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported

logger = logging.getLogger(__name__)

OUTPUT_SPACE = "output_space"
LOOK_EVERY_S = 1.0
_LONGEST_PAUSE_S = 3600
# Listing a large spool is slow. The pause after it is this many times as long, or the second while the disk is low.
_PAUSE_FACTOR = 200
_URGENT_PAUSE_FACTOR = 5
# A spool that stays at its cap makes one alert, and not one for each file.
_CALM_AFTER_S = 24 * 3600


def prune_output(
    spool: Path, older_than: datetime, most_bytes: float = math.inf, running: Container[str] = ()
) -> str | None:
    """Deletes the output of tasks that ended before `older_than`, and then the oldest until the rest fits.

    It spares tasks that are `running`, or whose end is yet to be recorded. Returns the trouble, if space was short.
    """
    files = []
    folder = spool / OUTPUT
    try:
        disk = disk_of(folder)
    except FileNotFoundError:
        return None
    with suppress(FileNotFoundError), os.scandir(folder) as listing:
        for file in listing:
            with suppress(FileNotFoundError):
                if file.is_file():  # A disk that is mounted here has a `lost+found`.
                    status = file.stat()
                    files.append((status.st_mtime, status.st_size, file.name))
    over_cap = sum(size for _, size, _ in files) - most_bytes
    over_disk = disk.reserve_bytes - disk.free_bytes
    cutoff = older_than.timestamp()
    if max(over_cap, over_disk) <= 0 and all(ended >= cutoff for ended, _, _ in files):
        return None
    # Read after the listing, so that it covers every task listed.
    unrecorded = JournalReader(spool).records
    freed = 0
    removed_early = False
    for ended, size, task_id in sorted(files):
        if ended >= cutoff and freed >= max(over_cap, over_disk):
            break
        if task_id not in unrecorded and task_id not in running:
            output_path(spool, task_id).unlink(missing_ok=True)
            freed += size
            removed_early = removed_early or ended >= cutoff
    if over_disk > 0 and (removed_early or freed < over_disk):
        return (
            f"the disk of {folder} has less than {disk.reserve_bytes // 2**20:,} MB free, so tasks' output is removed"
            " early, oldest first, and new output may be cut short; free some space"
        )
    if removed_early:
        return (
            f"tasks' output in {spool} has reached its cap of {most_bytes:,} bytes, so the oldest is removed early;"
            " raise --max-total-output-bytes, or shorten --keep-output"
        )
    return None


class Pruner:
    """Prunes a spool whenever its files or the free space have changed, and keeps an alert open while it is short."""

    def __init__(
        self,
        spool: Path,
        report: Callable[[TroubleReported], object],
        *,
        keep_for: timedelta,
        most_bytes: int,
        running: Container[str],
    ) -> None:
        self._spool = spool
        self._report = report
        self._keep_for = keep_for
        self._most_bytes = most_bytes
        self._running = running
        self._trouble: str | None = None
        # An alert from before this start is closed too, once there has been no trouble for long enough.
        self._calm_at_s = time.monotonic() + _CALM_AFTER_S
        self._pruned_at_s = -math.inf
        self._took_s = 0.0
        self._signs: tuple[int, int] | None = None

    async def run(self) -> None:
        while True:
            try:
                if self._is_due():
                    await self._prune()
            except (OSError, OverflowError) as error:
                logger.warning("Cannot remove old output from %s: %s", self._spool, error)
                await anyio.sleep(_LONGEST_PAUSE_S)
            await anyio.sleep(LOOK_EVERY_S)

    def _is_due(self) -> bool:
        try:
            disk = disk_of(self._spool / OUTPUT)
            signs = (disk.free_bytes, (self._spool / OUTPUT).stat().st_mtime_ns)
        except FileNotFoundError:  # The next launch makes the spool again.
            return False
        paused_s = time.monotonic() - self._pruned_at_s
        factor = _URGENT_PAUSE_FACTOR if disk.free_bytes < disk.reserve_bytes else _PAUSE_FACTOR
        may_have_changed = signs != self._signs
        if paused_s < _LONGEST_PAUSE_S and not (may_have_changed and paused_s >= factor * self._took_s):
            return False
        # A task that is running now may end without a sign.
        self._signs = None if self._running else signs
        return True

    async def _prune(self) -> None:
        older_than = datetime.now(UTC) - self._keep_for
        prune = partial(prune_output, self._spool, older_than, self._most_bytes, self._running)
        trouble, self._took_s = await to_thread.run_sync(_timed, prune, abandon_on_cancel=True)
        self._pruned_at_s = time.monotonic()
        if trouble is not None:
            self._calm_at_s = self._pruned_at_s + _CALM_AFTER_S
            if trouble != self._trouble:
                self._tell(trouble)
        elif self._pruned_at_s >= self._calm_at_s:
            self._calm_at_s = math.inf
            self._tell(None)

    def _tell(self, trouble: str | None) -> None:
        self._trouble = trouble
        machine = socket.gethostname()
        text = trouble and f"on {machine}, {trouble}"
        self._report(TroubleReported(*UNSTAMPED, kind=OUTPUT_SPACE, subject=f"spool:{machine}", text=text))


def _timed(prune: Callable[[], str | None]) -> tuple[str | None, float]:
    began_s = time.thread_time()
    return prune(), time.thread_time() - began_s
