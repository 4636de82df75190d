"""huey on SQLite: one worker thread in the same process, polling every millisecond, and no stored results."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial

from huey import SqliteHuey  # type: ignore[import-untyped]
from huey.consumer import Worker  # type: ignore[import-untyped]

from benchmarks.load import drive, drive_idle
from benchmarks.peers.entering import Entrances
from benchmarks.trial import Trial, check_count

POLL_S = 0.001


async def trigger(trial: Trial, callers: int) -> None:
    with _working(trial) as (call, entrances):
        sent = await drive(trial, call, trial.callers(callers))
    check_count("tasks", found=len(entrances.times_s), expected=sent)


async def trigger_in_one_thread(trial: Trial) -> None:
    """No deployment runs like this, with the caller doing the worker's job. It is huey's ceiling."""
    huey, done = _huey(trial), list[str]()
    task = huey.task(name="work")(lambda data: done.append(data))
    worker = _worker(huey, threading.Event())

    async def call(caller: int) -> None:
        task(trial.payload)
        worker.loop()

    sent = await drive(trial, call)
    check_count("tasks", found=len(done), expected=sent)


async def latency(trial: Trial) -> None:
    with _working(trial) as (call, entrances):
        sent = await drive_idle(trial, call)
    check_count("tasks", found=len(entrances.times_s), expected=sent)


def _huey(trial: Trial) -> SqliteHuey:
    return SqliteHuey(filename=str(trial.folder / "huey.db"), fsync=True, results=False)


def _worker(huey: SqliteHuey, stopping: threading.Event) -> Worker:
    return Worker(huey, stopping, default_delay=POLL_S, max_delay=POLL_S, backoff=1)


@contextmanager
def _working(trial: Trial) -> Iterator[tuple[Callable[[int], Awaitable[float]], Entrances]]:
    huey, entrances, stopping = _huey(trial), Entrances(), threading.Event()
    task = huey.task(name="work")(lambda caller, data: entrances.note(caller))
    worker = _worker(huey, stopping)

    def work() -> None:
        while not stopping.is_set():
            worker.loop()

    (thread := threading.Thread(target=work)).start()
    try:
        yield partial(entrances.after, partial(task, data=trial.payload)), entrances
    finally:
        stopping.set()
        thread.join()
    check_count("tasks left in the queue", found=huey.pending_count(), expected=0)
