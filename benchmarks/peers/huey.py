"""huey on SQLite, polling every millisecond.

`call` has two worker processes and stores results. The others have one worker thread beside the caller, and store none.
"""

import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from huey import SqliteHuey  # type: ignore[import-untyped]
from huey.consumer import Worker  # type: ignore[import-untyped]

from benchmarks.load import drive, drive_idle
from benchmarks.peers.entering import Entrances
from benchmarks.peers.polling import WORKERS, check_results, drive_polling
from benchmarks.processes import started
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


async def call(trial: Trial, callers: int) -> None:
    file, output = str(trial.folder / "huey.db"), trial.folder / "huey.txt"
    huey, task = _storing_results(file)

    async def send(data: str) -> str:
        return str(task(data).id)

    async def finished(ids: list[str]) -> list[bool]:
        rows = huey.storage.sql(
            f"select key from kv where queue = ? and key in ({','.join('?' * len(ids))})",
            (huey.name, *ids),
            results=True,
        )
        stored = {key for (key,) in rows}
        return [id in stored for id in ids]

    async with started([sys.executable, "-m", __name__, file], output, lambda: b"ready" in output.read_bytes()):
        sent = await drive_polling(trial, send, finished, trial.callers(callers))
    check_results(trial, [huey.serializer.deserialize(result) for result in huey.all_results().values()], sent)


def _storing_results(file: str) -> tuple[SqliteHuey, Any]:
    huey = SqliteHuey(filename=file, fsync=True, timeout=60)

    def size_of(data: str) -> int:
        return len(data)

    size_of.__module__ = "calls"
    return huey, huey.task()(size_of)


def _consume(file: str) -> None:
    huey, _ = _storing_results(file)
    huey.storage.close()
    polling = {"initial_delay": POLL_S, "max_delay": POLL_S, "backoff": 1}
    consumer = huey.create_consumer(workers=WORKERS, worker_type="process", periodic=False, **polling)
    print("ready", flush=True)
    consumer.run()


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


if __name__ == "__main__":
    _consume(sys.argv[1])
