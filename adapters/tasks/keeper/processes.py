"""Finds all of a task's processes, and tells them from strangers that were given the same PIDs."""

import os
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from latchlog.adapters.tasks.task_channels import DESCRIPTION_VARIABLE


class Process(NamedTuple):
    pid: int
    birth: str
    parent: int
    group: int
    session: int
    zombie: bool


if sys.platform == "linux":

    @cache
    def boot_id() -> str:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()

    def _pids() -> list[int]:
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]

    def look_up(pid: int) -> Process | None:
        # Not psutil's creation time, which moves when the clock is set.
        try:
            file = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
            try:
                fields = os.read(file, 4096).rpartition(b")")[2].split(maxsplit=20)
            finally:
                os.close(file)
            state, threads, start_ticks = fields[0], int(fields[17]), int(fields[19])
        except (OSError, IndexError):
            return None
        parent, group, session = map(int, fields[1:4])
        return Process(pid, f"{boot_id()}/{start_ticks}", parent, group, session, state in b"ZX" and threads <= 1)

else:
    import psutil

    @cache
    def boot_id() -> str:
        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"], text=True).strip()

    def _pids() -> list[int]:
        return psutil.pids()

    def look_up(pid: int) -> Process | None:
        return look_up_with_psutil(pid)


def look_up_with_psutil(pid: int) -> Process | None:
    import psutil

    with suppress(OSError, psutil.Error):
        process = psutil.Process(pid)
        # `create_time` moves when the clock is set. The hash is of the PID and the start time that the kernel keeps.
        birth = f"{boot_id()}/{hash(process)}"
        zombie = process.status() == psutil.STATUS_ZOMBIE
        return Process(pid, birth, process.ppid(), os.getpgid(pid), os.getsid(pid), zombie)
    return None


def all_processes() -> list[Process]:
    return [process for pid in _pids() if (process := look_up(pid))]


def child_writing_to(pipe_inode: int) -> int | None:
    """The child of this process whose standard error is that pipe. Only Linux can tell."""
    for pid in _pids():
        with suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/2") == f"pipe:[{pipe_inode}]":
                process = look_up(pid)
                if process and process.parent == os.getpid():
                    return pid
    return None


def _mark_of(pid: int) -> bytes | None:
    import psutil

    with suppress(OSError, psutil.Error):
        return os.fsencode(psutil.Process(pid).environ().get(DESCRIPTION_VARIABLE.decode(), "")) or None
    return None


class ProcessTable:
    """The machine's processes at one moment."""

    def __init__(self) -> None:
        self.by_pid = {process.pid: process for process in all_processes()}
        self.by_parent: defaultdict[int, list[Process]] = defaultdict(list)
        self.by_session: defaultdict[int, list[Process]] = defaultdict(list)
        self.by_mark: defaultdict[bytes, list[Process]] = defaultdict(list)
        keeper = os.getpid()
        for process in self.by_pid.values():
            self.by_parent[process.parent].append(process)
            self.by_session[process.session].append(process)
            if process.parent != keeper and (mark := _mark_of(process.pid)):
                self.by_mark[mark].append(process)


class ProcessTree:
    """A task's processes: its first, those that carry its mark, their children, and the sessions any of them lead."""

    def __init__(self, pid: int | None, birth: str | None, mark: bytes | None, *, just_seen: bool) -> None:
        self._mark = mark
        self._births = {pid: birth} if pid else {}
        # A session without its leader is known only by a number, which is trusted only from one look to the next.
        self._sessions = {pid} if pid and just_seen else set()
        self.living: list[Process] = []

    def has_survivor(self) -> bool:
        """Whether one of the processes found before still lives. It is cheaper than reading the whole table."""
        for known in self.living:
            process = look_up(known.pid)
            if process and process.birth == known.birth and not process.zombie:
                self._sessions &= {process.session}
                return True
        return False

    def update(self, table: ProcessTable) -> None:
        def is_stranger(pid: int) -> bool:
            return pid in table.by_pid and table.by_pid[pid].birth != self._births.get(pid)

        sessions = {session for session in self._sessions if not is_stranger(session)}
        found = [table.by_pid[pid] for pid in self._births if pid in table.by_pid and not is_stranger(pid)]
        found += table.by_mark[self._mark] if self._mark else []
        found += [process for session in sessions for process in table.by_session[session]]
        members: dict[int, Process] = {}
        while found:
            process = found.pop()
            if process.pid not in members:
                members[process.pid] = process
                found += table.by_parent[process.pid]
                if process.session == process.pid:
                    sessions.add(process.pid)
                    found += table.by_session[process.pid]
        self._births = {pid: process.birth for pid, process in members.items()}
        self._sessions = {session for session in sessions if table.by_session[session] or not members}
        self.living = [process for process in members.values() if not process.zombie]

    def send(self, signal_number: int) -> None:
        """Signals each process once: by group where it can, which also reaches those forked since `update`."""
        for target in {-each.group if each.session in self._sessions else each.pid for each in self.living}:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(target, signal_number)
