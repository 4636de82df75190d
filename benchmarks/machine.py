"""Describes the machine and the software, without which a figure means little."""

import fcntl
import os
import platform
import sqlite3
import statistics
import sys
import time
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryFile

import psutil
from msgspec import Struct

PACKAGES = ("latchlog", "eventsourcing", "huey", "dbos", "dramatiq", "taskiq", "redis")
FSYNCS = 100


class Machine(Struct, frozen=True):
    """`load` is the load average as the run began."""

    system: str
    processor: str
    cores: int
    memory_bytes: int
    load: float
    file_system: str
    fsync_s: float
    versions: dict[str, str]


def describe_machine(directory: Path) -> Machine:
    installed = {each.name.lower(): each.version for each in distributions()}
    mounts = [each for each in psutil.disk_partitions(all=True) if directory.is_relative_to(each.mountpoint)]
    return Machine(
        system=f"{platform.system()} {platform.release()}",
        processor=_processor(),
        cores=os.cpu_count() or 1,
        memory_bytes=psutil.virtual_memory().total,
        load=os.getloadavg()[0],
        file_system=max(reversed(mounts), key=lambda each: len(each.mountpoint)).fstype if mounts else "unknown",
        fsync_s=time_fsync_s(directory),
        versions={"Python": platform.python_version(), "SQLite": sqlite3.sqlite_version}
        | {name: installed[name] for name in PACKAGES if name in installed},
    )


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())


def time_fsync_s(directory: Path) -> float:
    """The median time to append a page and make it durable."""
    times_s = []
    with TemporaryFile(dir=directory, buffering=0) as file:
        for _ in range(FSYNCS):
            began_s = time.perf_counter()
            file.write(bytes(4096))
            if sys.platform == "darwin":
                fcntl.fcntl(file, fcntl.F_FULLFSYNC)
            else:
                os.fsync(file.fileno())
            times_s.append(time.perf_counter() - began_s)
    return statistics.median(times_s)
