"""Runs the sides of a workload in turn, again and again, so that a change in the machine's mood hits them all."""

import io
import os
import pstats
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchmarks.results import SideResult
from benchmarks.trial import Settings
from benchmarks.worker import ANSWER_FILE, Answer, Order
from benchmarks.workload import workload_named

CHECKOUT = Path(__file__).resolve().parent.parent
PATIENCE_S = 900
STOP_GRACE_S = 30
PROFILE_LINES = 25


class Runner:
    def __init__(self, settings: Settings, directory: Path, repeats: int, *, peers: bool) -> None:
        self.settings, self.directory, self.repeats, self.peers = settings, directory, repeats, peers

    def sides(self, workload: str) -> list[str]:
        return [name for name, side in workload_named(workload).sides.items() if self.peers or not side.is_peer]

    def measure(self, workload: str, progress: Callable[[str, int], None]) -> dict[str, SideResult]:
        """`progress` is told what is starting, and how many measurements have ended since it was last told."""
        results = {side: SideResult() for side in self.sides(workload)}
        for side, result in results.items():
            if workload_named(workload).sides[side].prepare:
                progress(f"{workload}: preparing {side}", 0)
                answer = self._ask(workload, side, preparing=True)
                result.failed, result.skipped = answer.failed, answer.skipped
        for repeat in range(self.repeats):
            for side in reversed(results) if repeat % 2 else results:
                progress(f"{workload}: {side}", 0)
                result = results[side]
                if not (result.failed or result.skipped):
                    answer = self._ask(workload, side)
                    result.failed, result.skipped = answer.failed, answer.skipped
                    result.samples = [] if answer.failed or answer.skipped else [*result.samples, answer.figures]
                progress(f"{workload}: {side}", 1)
        return results

    def profile(self, workload: str, side: str) -> str:
        """Runs it once more, since the profiler's own cost would spoil a figure."""
        text = io.StringIO()
        with TemporaryDirectory(dir=self.directory) as profiles:
            if failure := self._ask(workload, side, profiles=profiles).failed:
                return f"{workload}, {side}: no profile: {failure}"
            for file in sorted(Path(profiles).iterdir()):
                print(f"Profile of {workload}, {side}, in the {file.name}", file=text)
                stats = pstats.Stats(str(file), stream=text)
                stats.strip_dirs().sort_stats("tottime").print_stats(PROFILE_LINES)
        return text.getvalue()

    def _ask(self, workload: str, side: str, *, preparing: bool = False, profiles: str | None = None) -> Answer:
        patience_s = PATIENCE_S * max(1, self.settings.scale) + 10 * self.settings.duration_s
        with TemporaryDirectory(prefix="trial-", dir=self.directory, ignore_cleanup_errors=True) as folder:
            order = Order(workload, side, self.settings, folder, str(self.directory), preparing, profiles)
            output, answer = Path(folder, "output"), Path(folder, ANSWER_FILE)
            with output.open("wb") as sink:
                worker = subprocess.Popen(
                    [sys.executable, "-m", "benchmarks.worker"],
                    stdin=subprocess.PIPE,
                    stdout=sink,
                    stderr=sink,
                    cwd=CHECKOUT,
                    env=_environment(self.settings),
                    process_group=0,
                )
            try:
                worker.communicate(msgspec.json.encode(order), timeout=patience_s)
            except subprocess.TimeoutExpired:
                return Answer(failed=f"it had not finished after {patience_s:,.0f} s")
            finally:
                _stop(worker)
            if worker.returncode == 0:
                return msgspec.json.decode(answer.read_bytes(), type=Answer)
            last_lines = output.read_text(errors="replace").splitlines()[-30:]
            return Answer(failed="\n".join([f"its process ended with status {worker.returncode}", *last_lines]))


def _environment(settings: Settings) -> dict[str, str]:
    """Without the variables that would point a trial at a real log or engine, or have DBOS report to its makers."""
    kept = ("LATCHLOG_TOKEN", "LATCHLOG_CA_FILE") if settings.url else ()
    return {
        name: value for name, value in os.environ.items() if name in kept or not name.startswith(("LATCHLOG_", "DBOS"))
    }


def _stop(worker: subprocess.Popen[bytes]) -> None:
    """An interrupt lets it stop the servers that it started."""
    worker.send_signal(signal.SIGINT)
    try:
        worker.wait(STOP_GRACE_S)
    except subprocess.TimeoutExpired:
        os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
