"""Races between the keeper's loop and the threads that start its children.

Each runs in a process of its own, since a spawner reaps every child.
"""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from latchlog.adapters.tasks.keeper import spawner as spawner_module
from latchlog.adapters.tasks.keeper.spawner import Spawner
from latchlog.adapters.tasks.keeper.spawning import Account, Invocation
from latchlog.adapters.tasks.keeper_protocol import ProcessSpec

TIMEOUT_S = 20


def invocation(*argv):
    return Invocation(ProcessSpec("", list(argv)), b"/", Account(None, dict(os.environb)), b"/unused", stdin=0)


def block_until(condition):
    """Keeps the loop busy, as a large batch of launches does."""
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


async def an_exit_is_noticed_though_many_starts_ended_while_the_loop_was_busy():
    loop, spawner = asyncio.get_running_loop(), Spawner()
    loop.add_signal_handler(signal.SIGCHLD, spawner.reap)
    started, exited = loop.create_future(), loop.create_future()

    def supervise(child, pid):
        started.set_result(child.process)
        return SimpleNamespace(exited=exited.set_result)

    spawner.start(invocation(b"sleep", b"30"), supervise, failed=print)
    process = await started
    # These fail with no child, and so with no signal.
    spawns = [spawner.start(invocation(b"\0"), supervise, failed=len) for _ in range(1000)]
    block_until(lambda: all(spawn.result for spawn in spawns))
    os.kill(process.pid, signal.SIGKILL)
    time.sleep(0.1)
    assert await asyncio.wait_for(exited, TIMEOUT_S) == -signal.SIGKILL


async def a_failed_childs_exit_is_not_kept_for_the_next_with_its_pid():
    spawner, is_explaining, real_waitpid = Spawner(), threading.Event(), os.waitpid

    def waitpid(pid, options):
        """Has the spawner be the first to reap."""
        if pid > 0:
            block_until(lambda: spawner.reap() or pid in spawner._early_exits)
        return real_waitpid(pid, options)

    def explain_on_a_hung_mount(*_):
        is_explaining.set()
        time.sleep(TIMEOUT_S)

    os.waitpid, spawner_module.explain = waitpid, explain_on_a_hung_mount
    spawn = spawner.start(invocation(b"/no/such/program"), print, failed=print)
    block_until(is_explaining.is_set)
    await asyncio.sleep(0.01)
    assert not spawner._early_exits and spawn.pid is None


RACES = [
    an_exit_is_noticed_though_many_starts_ended_while_the_loop_was_busy,
    a_failed_childs_exit_is_not_kept_for_the_next_with_its_pid,
]


@pytest.mark.parametrize("race", [race.__name__ for race in RACES])
def test_race(race):
    done = subprocess.run([sys.executable, __file__, race], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    asyncio.run(globals()[sys.argv[1]]())
