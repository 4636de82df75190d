"""Work on a SQLite connection stays in one thread, so that the allocator keeps memory for only one."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import anyio

from latchlog.adapters.stores.sqlite.connections import Reader
from latchlog.adapters.stores.sqlite.own_thread import OwnThread
from tests.waiting import until


async def test_a_readers_queries_share_one_thread_which_ends_with_it(tmp_path):
    sqlite3.connect(tmp_path / "empty.db").close()
    with closing(Reader(tmp_path / "empty.db")) as reader:
        (thread,) = set(await asyncio.gather(*(reader.run(lambda _: threading.current_thread()) for _ in range(20))))
    await until(lambda: not thread.is_alive())


async def test_a_cancelled_scope_waits_for_the_work_in_hand_and_begins_no_more():
    loop, thread, cancelled, done = asyncio.get_running_loop(), OwnThread(), threading.Event(), []

    def work():
        loop.call_soon_threadsafe(scope.cancel)
        loop.call_soon_threadsafe(cancelled.set)
        return cancelled.wait()

    with anyio.CancelScope() as scope:
        done.append(await thread.run(work))
        done.append(await thread.run(work))
    thread.stop()
    assert done == [True]
