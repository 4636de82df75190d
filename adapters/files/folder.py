"""Watches one folder for all the rules that name it.

A listing is the only truth: the system's notifications just bring the next one forward. Each round goes:

1. Finish the moves that are under way, perhaps since before a crash.
2. List the folder, and tell the log to forget the files that have left (`index.py`).
3. Select the files that have settled (`selection.py`), and read them a batch at a time (`intake.py`).
4. Move those that are to be moved (`moves.py`), and report them all, oldest first.

Any round may be cut short and done again, since the log counts a source and signature once. Work on the disk runs in
threads. A round that fails raises an alert, and the next that succeeds ends it.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import anyio
from msgspec import Struct

from latchlog.adapters.files.alerts import FILE_UNUSABLE, FOLDER_OUTAGE, MOVE_UNFINISHED, Alerts, reason
from latchlog.adapters.files.index import FolderIndex, index_path
from latchlog.adapters.files.intake import Intake, marker_move, read_batch
from latchlog.adapters.files.monitor import ChangeMonitor
from latchlog.adapters.files.moves import Batch, Move, Mover
from latchlog.adapters.files.reading import Changed, Listing, Stamp, list_folder
from latchlog.adapters.files.reporting import report_all
from latchlog.adapters.files.rules import Rule, Unusable, quoted_name
from latchlog.adapters.files.selection import Selection, Selector
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.entries import UNSTAMPED, FileArrived, FilesForgotten
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.ports import SourceHost

T = TypeVar("T")

RESCAN_S = 5.0
LONGEST_RESCAN_S = 60.0
# For what no notification announces: a writer closing its file, or a folder coming back.
RECHECK_S = 0.5
HUNG_S = 60.0
# A large folder rests this many times as long as its scan took: when idle, and between changes.
IDLE_REST = 500
BUSY_REST = 4
# A flood of bad files raises this many alerts, and one for the rest.
NAMED_FAILURES = 20

logger = logging.getLogger("latchlog.files")


class Services(Struct):
    """What all folders share."""

    host: SourceHost
    journal: Path
    alerts: Alerts
    monitor: ChangeMonitor
    threads: anyio.CapacityLimiter


class Failure(Struct):
    stamp: Stamp
    reason: str
    retry_at: float


class Folder:
    def __init__(self, services: Services, real_path: str, rules: Sequence[Rule], movers: list[Mover]) -> None:
        """`movers` are what an earlier run left unfinished. With no rules, the folder only sees those through."""
        self._services = services
        self._real_path = real_path
        self._directory = rules[0].place.directory if rules else real_path
        self._rules = rules
        self._movers = movers
        self._index = FolderIndex(self._directory, index_path(services.journal, real_path))
        self._selector = Selector(rules, self._index)
        self._failures: dict[str, Failure] = {}
        self._changed = anyio.Event()
        self._scan_s = 0.0
        self._next_at = 0.0

    async def run(self) -> None:
        while self._rules or self._movers:
            self._changed = anyio.Event()
            try:
                await self._process_folder()
                await self._set_outage(None)
            except Exception as error:
                if not isinstance(error, OSError | LatchlogError):
                    logger.exception("watching %r failed", self._directory)
                self._services.monitor.drop(self._directory)
                self._next_at = time.monotonic() + 2 * RECHECK_S
                await self._set_outage(self._explain(error))
            await anyio.sleep(min(self._scan_s * BUSY_REST, RESCAN_S))
            with anyio.move_on_after(self._next_at - time.monotonic()):
                await self._changed.wait()

    def _explain(self, error: Exception) -> str:
        path = getattr(error, "filename", None)
        if isinstance(path, str) and path != self._directory:
            return f"{reason(error)}: {quoted_name(path)}"
        return reason(error)

    async def _set_outage(self, why: str | None) -> None:
        texts = {self._directory: f"can't watch {self._directory}: {why}"} if why else {}
        await self._services.alerts.update(self._real_path, FOLDER_OUTAGE, texts)

    async def _process_folder(self) -> None:
        self._next_at = time.monotonic() + min(max(RESCAN_S, self._scan_s * IDLE_REST), LONGEST_RESCAN_S)
        await self._deliver(Intake())
        if not self._rules:
            return
        for place in {rule.place for rule in self._rules} - self._index.known.keys():
            by_source = await self._services.host.signatures(place.event)
            self._index.known[place] = await self._read(lambda: place.signatures_by_name(by_source))  # noqa: B023
        listing, gone, selection = await self._scan_or_alert()
        self._services.monitor.follow(self._directory, (listing.device, listing.inode), lambda: self._changed.set())
        self._next_at = min(self._next_at, selection.next_at)
        await self._forget(gone)
        await self._take_in(listing, selection)
        await self._report_failures(selection)
        await self._write(self._index.save)

    async def _scan_or_alert(self) -> tuple[Listing, set[str], Selection]:
        """Scans, and raises an alert if that takes too long: a mount whose server is away doesn't fail, it hangs."""

        async def alert_later() -> None:
            await anyio.sleep(HUNG_S)
            await self._set_outage(f"it has not answered for {HUNG_S:.0f} seconds")

        async with running(alert_later):
            return await self._read(self._scan)

    def _scan(self) -> tuple[Listing, set[str], Selection]:
        began_s = time.thread_time()
        listing = list_folder(self._directory)
        gone = self._index.review(listing)
        selection = self._selector.select(listing.files, time.monotonic())
        self._scan_s = time.thread_time() - began_s
        return listing, gone, selection

    async def _forget(self, gone: set[str]) -> None:
        for place, signatures in self._index.known.items():
            if names := sorted(gone & signatures.keys()):
                sources = tuple(map(place.source, names))
                await report_all(self._services.host, [FilesForgotten(*UNSTAMPED, event=place.event, sources=sources)])
                for name in names:
                    del signatures[name]

    async def _take_in(self, listing: Listing, selection: Selection) -> None:
        now = time.monotonic()
        self._failures = {
            name: failure
            for name, failure in self._failures.items()
            if failure.stamp == listing.files.get(name) and now < failure.retry_at
        }
        postponed = set(self._failures)
        ready = deque(candidate for candidate in selection.ready if candidate.name not in postponed)
        while ready:
            await self._process_batch(
                await self._read(lambda: read_batch(self._directory, ready, self._index)), listing
            )
        awaited = self._selector.awaited_markers
        markers = [
            marker_move(name, spent.stamp, spent.move_to)
            for name, spent in self._index.saved.spent.items()
            if name not in postponed and awaited.get(name, set()) <= spent.released
        ]
        if markers:
            await self._process_batch(Intake(moves=markers), listing)

    async def _process_batch(self, intake: Intake, listing: Listing) -> None:
        began = time.monotonic()
        if intake.moves:
            record = self._services.journal / f"{time.time_ns()}-{intake.moves[0].id}.moves"
            mover = Mover(record, Batch(self._directory, intake.moves))
            self._movers.append(mover)
            intake.failures |= await self._write(mover.take)
        now = time.monotonic()
        for name, error in intake.failures.items():
            if isinstance(error, Changed):
                self._next_at = min(self._next_at, now + max(RECHECK_S, self._scan_s * IDLE_REST / 10))
            else:
                # A copy that fills the disk is not worth repeating at once.
                retry_at = now + max(RESCAN_S, (now - began) * 10)
                self._failures[name] = Failure(listing.files[name], self._explain(error), retry_at)
        await self._deliver(intake)

    async def _deliver(self, intake: Intake) -> None:
        """Finishes the moves under way, and reports them together with the files that stay, oldest first."""
        stuck = await self._write(self._place_all) if self._movers else {}
        placed = [mover for mover in self._movers if mover.batch.stage == "placed"]
        reports: list[tuple[tuple[int, str], FileArrived]] = [
            ((move.stamp.modified_ns, move.name), report)
            for mover in placed
            for move in mover.batch.moves
            for report in move.reports()
        ]
        reports += [(arrival.candidate.age_order, arrival.report) for arrival in intake.arrivals]
        await report_all(self._services.host, [report for _, report in sorted(reports, key=lambda pair: pair[0])])
        for arrival in intake.arrivals:
            self._index.known[arrival.place][arrival.candidate.name] = arrival.report.signature
            self._index.note_markers_used(arrival.place, arrival.candidate.name, arrival.candidate.markers)
        for mover in [mover for mover in self._movers if mover.batch.stage in ("placed", "reported")]:
            await self._close(mover)
        await self._services.alerts.update(self._real_path, MOVE_UNFINISHED, stuck)

    def _place_all(self) -> dict[str, str]:
        stuck = {}
        for mover in self._movers:
            try:
                if mover.batch.stage == "taking":
                    mover.confirm()
                    for move in mover.batch.moves:
                        self._note_taken(move)
                if any(move.markers for move in mover.batch.moves):
                    self._index.save()
                if mover.batch.stage == "placing":
                    mover.place()
            except (OSError, Unusable) as error:
                stuck[str(mover.record)] = (
                    f"can't finish moving files from {self._directory}: {self._explain(error)}. "
                    f"They are listed in {mover.record}"
                )
        return stuck

    def _note_taken(self, move: Move) -> None:
        self._selector.taken(move.name)
        for marker, stamp in move.markers.items():
            self._index.spend(marker, stamp, move.name, move.destinations[0].directory)

    async def _close(self, mover: Mover) -> None:
        if forget_reports := mover.batch.forget_reports():
            await self._write(lambda: mover.advance("reported"))
            await report_all(self._services.host, forget_reports)
        await self._write(mover.discard_record)
        self._movers.remove(mover)

    async def _report_failures(self, selection: Selection) -> None:
        reasons = {name: failure.reason for name, failure in self._failures.items()}
        failures = sorted((reasons | selection.stranded).items())
        texts = {
            f"{self._directory}/{name}": f"can't use {quoted_name(name)} in {self._directory}: {why}"
            for name, why in failures[:NAMED_FAILURES]
        }
        if len(failures) > NAMED_FAILURES:
            texts[self._directory] = f"more than {NAMED_FAILURES} files in {self._directory} can't be used"
        undecided = {f"{self._directory}/{name}" for name in selection.settling | selection.unmarked}
        if undecided:
            undecided.add(self._directory)
        await self._services.alerts.update(self._real_path, FILE_UNUSABLE, texts, undecided)

    async def _read(self, work: Callable[[], T]) -> T:
        """Runs work that changes nothing on disk. It is left behind on stopping, so a hung mount can't hold that up."""
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._services.threads)

    async def _write(self, work: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(work, limiter=self._services.threads)
