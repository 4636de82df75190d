"""Starts the keeper's children in threads, so that a start which hangs holds up nothing else.

`Popen` returns only once the child has entered its directory and loaded its program, and either may be on a mount that
hangs. A child that waits for its directory still has copies of all the keeper's descriptors, and would keep other
tasks' pipes open. So the thread tries the directory itself before there is a child. One that waits for its program has
closed them, and can be killed.
"""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Protocol

from latchlog.adapters.tasks.keeper.processes import child_writing_to
from latchlog.adapters.tasks.keeper.spawning import Child, Invocation, explain, may_hang
from latchlog.adapters.tasks.keeper_protocol import STOPPED_EARLY

# A child that has not loaded its program by then has nothing to clean up, and is owed no grace.
_KILL_AFTER_S = 0.5
# Fewer would leave a core idle while children load their programs, and more are no quicker.
_USUAL_THREADS = 8
_STALL_S = 0.05
_EXEC_FAILED = 255

if sys.version_info < (3, 11, 6):
    # Such as Debian 12's 3.11.2. They hold the GIL while a child of `vfork` waits, and document this switch.
    subprocess._USE_VFORK = False  # type: ignore[misc]


class Supervisor(Protocol):
    def exited(self, returncode: int) -> None: ...


# Is given the child and its PID, and gives what follows it.
Started = Callable[[Child, int], Supervisor]
# Is given the reason. Nothing has run.
Failed = Callable[[bytes], None]


class Spawn:
    """A start that is under way. It ends in one call of `started` or `failed`, on the loop."""

    def __init__(self, invocation: Invocation, started: Started, failed: Failed) -> None:
        self._invocation = invocation
        self.started = started
        self.failed = failed
        # The thread holds it while there may be a child. Otherwise `stop` can take it, and so withdraw the start.
        self._ticket = threading.Lock()
        self._is_stopping = False
        self._was_killed = False
        self.is_withdrawn = False
        self._output_inode: int | None = None
        self._process: subprocess.Popen[bytes] | None = None
        # The child, or why there is none.
        self.result: Child | bytes | None = None

    @property
    def pid(self) -> int | None:
        """Known once the thread is done, or sooner where `Popen` uses `fork`."""
        return getattr(self._process, "pid", None)

    def run(self, child_failed: Callable[[int], None]) -> None:
        """Makes the start, in a thread. `child_failed` is given the PID of a child that could not load its program."""
        invocation = self._invocation
        with suppress(ValueError):
            may_hang(os.access, invocation.directory, os.X_OK)
        if self._ticket.acquire(blocking=False):
            try:
                self.result = invocation.spawn(self._popen)
            except (OSError, ValueError) as error:
                if pid := self.pid:
                    # It has been reaped, so its PID may be another's by the time this start is over.
                    self.exited(_EXEC_FAILED)
                    self._process = None
                    child_failed(pid)
                # To explain is to look at the program's file, which can hang too.
                self._ticket.release()
                self.result = may_hang(explain, error, invocation.command, invocation.directory)

    def stop(self) -> None:
        """Withdraws the start, or kills a child that is stuck. One that gets going is left to its supervisor."""
        if not self._is_stopping:
            self._is_stopping = True
            self._stop(may_kill=False)

    def exited(self, returncode: int) -> None:
        """Stands in as the supervisor of a child that has none. Or `Popen` would go on to reap whatever has its PID."""
        assert self._process
        self._process.returncode = returncode

    def _stop(self, *, may_kill: bool) -> None:
        if self.result is not None:
            return
        # A mount can hold even a killed child, but that will never run anything.
        if self._was_killed or self._ticket.acquire(blocking=False):
            self.is_withdrawn = True
            self.failed(STOPPED_EARLY.encode())
            return
        if may_kill and (pid := self._find_child()):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                self._was_killed = True
        asyncio.get_running_loop().call_later(_KILL_AFTER_S, partial(self._stop, may_kill=True))

    def _find_child(self) -> int | None:
        return self.pid or (child_writing_to(self._output_inode) if self._output_inode else None)

    def _popen(self, env: dict[bytes, bytes], descriptors: Sequence[int]) -> subprocess.Popen[bytes]:
        invocation = self._invocation
        stdin, stdout, stderr, *passed = descriptors
        self._output_inode = os.fstat(stderr).st_ino
        # In two steps, to have its `pid` even if it hangs or fails.
        self._process = process = subprocess.Popen.__new__(subprocess.Popen)
        subprocess.Popen.__init__(
            process,
            invocation.command.argv + [b"%d" % descriptor for descriptor in passed],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=passed,
            cwd=invocation.directory,
            env=invocation.account.environment | env,
            start_new_session=True,
            **invocation.account.switch,
        )
        return process


class Spawner:
    """Starts children, and tells each one's supervisor of its exit.

    The threads are doubled whenever none has taken up a start for `_STALL_S`. None ever ends, since a program can ask
    Linux to kill it when the thread that started it does.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: SimpleQueue[Spawn] = SimpleQueue()
        self._threads = 0
        self._has_moved = False
        self._stall_watch: asyncio.TimerHandle | None = None
        self.supervisors: dict[int, Supervisor] = {}
        self._under_way = 0
        # The return codes of children that exited before their threads had told of them.
        self._early_exits: dict[int, int] = {}
        # What the threads have left for the loop to do.
        self._news: deque[Callable[[], object]] = deque()
        self._is_woken = False

    @property
    def count(self) -> int:
        """How many children there are, with those on their way."""
        return len(self.supervisors) + self._under_way

    def start(self, invocation: Invocation, started: Started, failed: Failed) -> Spawn:
        self._under_way += 1
        spawn = Spawn(invocation, started, failed)
        self._waiting.put(spawn)
        if self._threads < min(self._under_way, _USUAL_THREADS):
            self._add_threads(1)
        self._stall_watch = self._stall_watch or self._loop.call_later(_STALL_S, self._watch_for_stall)
        return spawn

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, returncode = ended[0], os.waitstatus_to_exitcode(ended[1])
                if supervisor := self.supervisors.pop(pid, None):
                    supervisor.exited(returncode)
                else:
                    self._early_exits[pid] = returncode

    def _watch_for_stall(self) -> None:
        waiting = self._waiting.qsize()
        if not self._has_moved:
            self._add_threads(min(waiting, self._threads or 1))
        self._has_moved = False
        self._stall_watch = self._loop.call_later(_STALL_S, self._watch_for_stall) if waiting else None

    def _add_threads(self, more: int) -> None:
        # If the system has none to spare, the next stall tries again.
        with suppress(RuntimeError):
            for _ in range(more):
                threading.Thread(target=self._serve, daemon=True).start()
                self._threads += 1

    def _serve(self) -> None:
        while True:
            spawn = self._waiting.get()
            self._has_moved = True
            try:
                spawn.run(child_failed=lambda pid: self._tell(partial(self._early_exits.pop, pid, None)))
            finally:
                self._tell(partial(self._finish, spawn))

    def _tell(self, news: Callable[[], object]) -> None:
        """Wakes the loop once for all news. Wake-ups share a pipe with signals, and a full one would lose a SIGCHLD."""
        self._news.append(news)
        if not self._is_woken:
            self._is_woken = True
            self._loop.call_soon_threadsafe(self._take_news)

    def _take_news(self) -> None:
        self._is_woken = False
        for _ in range(len(self._news)):
            self._news.popleft()()

    def _finish(self, spawn: Spawn) -> None:
        self._under_way -= 1
        pid = spawn.pid
        if spawn.is_withdrawn:
            if isinstance(spawn.result, Child):
                spawn.result.close()
                assert pid
                self._follow(spawn, pid)
        elif isinstance(spawn.result, bytes):
            spawn.failed(spawn.result)
        else:
            assert spawn.result and pid
            self._follow(spawn.started(spawn.result, pid), pid)

    def _follow(self, supervisor: Supervisor, pid: int) -> None:
        if pid in self._early_exits:
            supervisor.exited(self._early_exits.pop(pid))
        else:
            self.supervisors[pid] = supervisor
