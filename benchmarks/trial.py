"""One measurement of one side: its settings, its folders and the figures it records."""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from cProfile import Profile
from pathlib import Path

import psutil
from msgspec import Struct

from latchlog import LatchlogError


class Failed(LatchlogError):
    """The measurement can't be trusted, so it gives no figure."""


class Skipped(LatchlogError):
    """The side can't be measured on this machine, or with these options."""


class Settings(Struct, frozen=True, kw_only=True):
    callers: int | None = None
    payload_bytes: int = 32
    duration_s: float = 1.0
    rate: float | None = None
    scale: float = 1.0
    commit_delay_s: float = 0.0
    store: str | None = None
    url: str | None = None
    event: str = "Benchmark"


class Trial:
    """`folder` is new and its own. `kept` is shared, and outlasts the run if `--directory` was given."""

    def __init__(self, settings: Settings, folder: Path, kept: Path, profiles: Path | None = None) -> None:
        self.settings, self.folder, self.kept, self.profiles = settings, folder, kept, profiles
        self.home = folder / "home"
        # Random, so that a count can tell this trial's events from others on a shared server.
        self.payload = secrets.token_hex(settings.payload_bytes)[: settings.payload_bytes]
        self.figures: dict[str, float] = {}
        self.profiler = Profile() if profiles else None

    def callers(self, usual: int) -> int:
        return self.settings.callers or usual

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.settings.scale))

    def record(self, **figures: float) -> None:
        self.figures |= figures

    def record_memory(self, pid: int | None = None) -> None:
        self.record(memory_bytes=psutil.Process(pid).memory_info().rss)

    def record_size(self, files: Iterable[Path], entries: int) -> None:
        self.record(per_entry_bytes=sum(file.stat().st_size for file in files) / entries)

    @contextmanager
    def timed(self, measure: str = "elapsed_s", times: int = 1) -> Iterator[None]:
        """Records the time for one, of a block that does the same thing several `times`."""
        if self.profiler:
            self.profiler.enable()
        began_s = time.perf_counter()
        yield
        self.figures[measure] = (time.perf_counter() - began_s) / times
        if self.profiler:
            self.profiler.disable()

    def record_rate(self, count: int) -> None:
        """Turns the time just taken into a rate."""
        self.record(rate=count / self.figures.pop("elapsed_s"))


def check_count(noun: str, *, found: int, expected: int) -> None:
    if found != expected:
        raise Failed(f"the count is wrong: {expected:,} {noun} were expected, and {found:,} were found")
