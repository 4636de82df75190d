"""The keeper's side of a fork server, which starts `python:` tasks in a fraction of an interpreter's start."""

import asyncio
import os
import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import count

from latchlog.adapters.tasks.fork_protocol import FORKED, LENGTH, NEWS, ForkRequest, encode_request
from latchlog.adapters.tasks.keeper_protocol import ProcessSpec
from latchlog.adapters.tasks.spawning import ForkedProcess
from latchlog.adapters.tasks.supervision import ChildTask
from latchlog.adapters.tasks.task_channels import DESCRIPTION_VARIABLE

# Then another takes its place, which sees what was installed since, and none is kept while no task needs it.
_LIFE_S = 60
_SEND_S = 10
# Room for each child to write its own mark over.
_BLANK_MARK = b"-" * 4096
# An interpreter or its C library reads these as it starts, so setting them in a child would be too late.
_READ_AT_START = (b"PYTHON", b"LD_", b"DYLD_", b"LC_", b"LANG", b"TZ", b"HOME", b"MALLOC_", b"GLIBC_", b"OPENSSL_")
_UNBUFFERED = {b"PYTHONUNBUFFERED": b"1"}
# Beyond this, the system may refuse the environment, and it should do so for every task alike.
_LARGEST_REQUEST_BYTES = 100_000

# Is given the PID of a task's process, and gives what follows it. With None, the task has not run and never will.
Answered = Callable[[int | None], ChildTask | None]


def can_fork(command: ProcessSpec, environment: dict[bytes, bytes]) -> bool:
    """Whether a forked child would be the same as a new interpreter."""
    if not command.fork_server:
        return False
    started_with = environment | _UNBUFFERED
    if any(name.startswith(_READ_AT_START) and started_with.get(name) != value for name, value in command.env.items()):
        return False
    # A relative folder is found from the job's directory.
    return all(map(os.path.isabs, (environment.get(b"PYTHONPATH") or b"/").split(b":")))


class ForkServer:
    """Takes tasks while it `is_open`, without waiting for their processes, and tells them of their exits."""

    def __init__(self, argv: Sequence[bytes], environment: dict[bytes, bytes]) -> None:
        self.argv = argv
        self.environment = environment
        self._numbers = count()
        self._unanswered: dict[int, Answered] = {}
        self._children: dict[int, ChildTask] = {}
        self.is_open = True
        self._loop = asyncio.get_running_loop()
        with ExitStack() as theirs, ExitStack() as on_failure:
            self._requests, their_requests = socket.socketpair()
            on_failure.enter_context(self._requests)
            theirs.enter_context(their_requests)
            self._news, their_news = os.pipe()
            on_failure.callback(os.close, self._news)
            theirs.callback(os.close, their_news)
            passed = [their_requests.fileno(), their_news]
            # Python notes at its start what kind of file its output is, and a task's is a pipe.
            self._process = subprocess.Popen(
                [*argv, *(b"%d" % descriptor for descriptor in passed)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=passed,
                env={**environment, **_UNBUFFERED, DESCRIPTION_VARIABLE: _BLANK_MARK},
                start_new_session=True,
            )
            theirs.enter_context(self._process.stdin or ExitStack())
            theirs.enter_context(self._process.stdout or ExitStack())
            on_failure.pop_all()
        self.pid = self._process.pid
        self._requests.settimeout(_SEND_S)
        self._loop.add_reader(self._news, self._read_news)
        self._loop.call_later(_LIFE_S, self.close)

    def fork(
        self, command: ProcessSpec, env: dict[bytes, bytes], directory: bytes, descriptors: list[int]
    ) -> ForkedProcess | None:
        """Asks for a process, to be awaited with `when_answered`. Gives None if it could not ask."""
        number = next(self._numbers)
        request = encode_request(ForkRequest(number, command.argv[len(self.argv) :], env, directory))
        if len(request) > _LARGEST_REQUEST_BYTES or len(env[DESCRIPTION_VARIABLE]) > len(_BLANK_MARK):
            return None
        message = LENGTH.pack(len(request)) + request
        try:
            sent = socket.send_fds(self._requests, [message], descriptors)
            if sent < len(message):
                self._requests.sendall(message[sent:])
        except OSError:
            # The server drops a request that is cut short.
            self.close()
            return None
        return ForkedProcess(number)

    def when_answered(self, process: ForkedProcess, answered: Answered) -> None:
        self._unanswered[process.request] = answered

    def close(self) -> None:
        """Has it exit once its children have."""
        self.is_open = False
        self._requests.close()

    def exited(self, returncode: int) -> None:
        self._process.returncode = returncode

    def _read_news(self) -> None:
        if not (news := os.read(self._news, 512 * NEWS.size)):
            self._end()
        for number, kind, value in NEWS.iter_unpack(news):
            if answered := self._unanswered.pop(number, None):
                if child := answered(value if kind == FORKED else None):
                    self._children[number] = child
            else:
                self._children.pop(number).exited(value)

    def _end(self) -> None:
        """The server is gone, and so is any child that had yet to answer."""
        self.close()
        self._loop.remove_reader(self._news)
        os.close(self._news)
        for child in self._children.values():
            child.lose_parent()
        for answered in self._unanswered.values():
            answered(None)
