"""Snapshots in the history index: taking one without stopping the engine, and keeping only so many."""

import gc
import os
import signal
import sqlite3
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

import msgspec

from latchlog.engine.log.snapshots import encode_state
from latchlog.projections.state import State

# SQLite refuses a value of a gigabyte.
PART_BYTES = 2**26
# A state with fewer live things than this is encoded sooner than a process is forked.
FORK_FROM = 2_000
LONGEST_ENCODING_S = 600
# The older snapshots together may take this much room, or twice the newest's if that is more.
OLDER_BYTES = 16 * 2**20

LAST_SNAPSHOT = "SELECT coalesce(max(position), 0) FROM snapshots WHERE position <= ?"
LATEST = 2**63 - 1

_ADD_SPANS = "INSERT OR REPLACE INTO spans SELECT value, ?, ? FROM json_each(CAST(? AS TEXT))"
_SIZES = "SELECT position, sum(length(state)) FROM snapshots GROUP BY position ORDER BY position"
_WHOLE = b"end of snapshot"


def freeze(state: State) -> Callable[[], bytes]:
    """Captures the state as it is now. The result gives it compressed, and must be called once, in a thread.

    A large state is encoded by a forked child, whose memory stands still while the engine goes on changing its own.
    """
    live = state.live_events + state.request_count + len(state.jobs) + len(state.runs) + len(state.definitions.jobs)
    if live >= FORK_FROM:
        with suppress(OSError):  # With no process to be had, a pause is better than no snapshot.
            return _encode_in_child(state)
    encoded = encode_state(state)
    return lambda: zlib.compress(encoded, 1)


def write_snapshot(connection: sqlite3.Connection, position: int, packed: bytes, touched: dict[str, int]) -> None:
    """Stores a snapshot, with the events that were `touched` since the last one."""
    (previous,) = connection.execute(LAST_SNAPSHOT, (LATEST,)).fetchone()
    if position <= previous:
        return
    names = [name for name, last in touched.items() if last > previous]
    connection.execute(_ADD_SPANS, (previous, position, msgspec.json.encode(names)))
    for start in range(0, len(packed), PART_BYTES):
        part = memoryview(packed)[start : start + PART_BYTES]
        connection.execute("INSERT INTO snapshots VALUES (?, ?, ?)", (position, start, part))
    sizes = {position: size or 0 for position, size in connection.execute(_SIZES)}
    connection.executemany("DELETE FROM snapshots WHERE position = ?", [(each,) for each in surplus(sizes)])


def surplus(sizes: dict[int, int]) -> list[int]:
    """The positions of the snapshots to drop, given the size of each, oldest first.

    The next to go is the one that leaves the smallest gap for its age, so the recent past stays quick to read.
    """
    kept = dict(sizes)
    newest = max(kept)
    room = kept[newest] + max(OLDER_BYTES, 2 * kept[newest])
    while sum(kept.values()) > room:
        gaps = {
            position: (later - earlier) / (newest - position)
            for (earlier, position), (_, later) in pairwise(pairwise([0, *kept]))
        }
        del kept[min(gaps, key=gaps.__getitem__)]
    return [position for position in sizes if position not in kept]


def _encode_in_child(state: State) -> Callable[[], bytes]:
    reading, writing = os.pipe()
    try:
        # Python warns of locks that other threads hold at a fork. The child takes none.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            _be_child(state, writing)
    except OSError:
        os.close(reading)
        raise
    finally:
        os.close(writing)

    def collect() -> bytes:
        with open(reading, "rb") as pipe:
            sent = pipe.read()
        with suppress(ChildProcessError):  # A program that embeds the engine may reap children itself.
            os.waitpid(child, 0)
        if not sent.endswith(_WHOLE):
            raise ChildProcessError("the process that encodes a snapshot ended early; is memory short?")
        return sent.removesuffix(_WHOLE)

    return collect


def _be_child(state: State, writing: int) -> NoReturn:
    try:
        # A collection would touch, and so copy, all of the engine's memory.
        gc.disable()
        # If the engine is killed meanwhile, its home's lock and its ports must be free at once.
        os.closerange(0, writing)
        os.closerange(writing + 1, max(map(int, os.listdir("/dev/fd"))) + 1)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(LONGEST_ENCODING_S)
        with open(writing, "wb") as pipe:
            pipe.write(zlib.compress(encode_state(state), 1))
            pipe.write(_WHOLE)
    finally:
        os._exit(0)
