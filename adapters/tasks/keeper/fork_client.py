"""The keeper's side of a fork server, which starts `python:` tasks in a fraction of an interpreter's start.

A server that leaves its requests unanswered for long is given no more, and they are taken back to start the slow way.
"""

import asyncio
import os
import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import count
from typing import NamedTuple

from latchlog.adapters.tasks.keeper.spawning import ForkedProcess, Invocation
from latchlog.adapters.tasks.keeper.supervision import PARENT_SILENCE_S, ChildTask
from latchlog.adapters.tasks.keeper_protocol import ProcessSpec
from latchlog.adapters.tasks.programs.fork_protocol import FORKED, LENGTH, NEWS, ForkRequest, encode_request
from latchlog.adapters.tasks.task_channels import DESCRIPTION_VARIABLE

# Then another takes its place, which sees what was installed since, and none is kept while no task needs it.
_LIFE_S = 60
_SEND_S = 10
_WATCH_EVERY_S = 0.5
# Room for each child to write its own mark over.
_BLANK_MARK = b"-" * 4096
# An interpreter or its C library reads these as it starts, so setting them in a child would be too late.
_READ_AT_START = (b"PYTHON", b"LD_", b"DYLD_", b"LC_", b"LANG", b"TZ", b"HOME", b"MALLOC_", b"GLIBC_", b"OPENSSL_")
_UNBUFFERED = {b"PYTHONUNBUFFERED": b"1"}
# Beyond this, the system may refuse the environment, and it should do so for every task alike.
_LARGEST_REQUEST_BYTES = 100_000

# Is given the PID of a task's process, and gives what follows it. With None, the task has not run and never will.
Answered = Callable[[int | None], ChildTask | None]


class _Request(NamedTuple):
    ticket: int
    answered: Answered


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
        self._unanswered: dict[int, _Request] = {}
        self._silent_since_s = 0.0
        self._watchdog: asyncio.TimerHandle | None = None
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

    def fork(self, invocation: Invocation, env: dict[bytes, bytes], descriptors: Sequence[int]) -> ForkedProcess:
        """Asks for a process, to be awaited with `when_answered`. Raises `OSError` if it could not ask."""
        number = next(self._numbers)
        arguments = invocation.command.argv[len(self.argv) :]
        request = encode_request(ForkRequest(number, arguments, env, invocation.directory))
        if len(request) > _LARGEST_REQUEST_BYTES or len(env[DESCRIPTION_VARIABLE]) > len(_BLANK_MARK):
            raise OSError("the request is too large")
        message = LENGTH.pack(len(request)) + request
        ticket = _new_ticket()
        try:
            sent = socket.send_fds(self._requests, [message], [*descriptors, ticket])
            if sent < len(message):
                self._requests.sendall(message[sent:])
        except OSError:
            # The server drops a request that is cut short.
            self.close()
            os.close(ticket)
            raise
        return ForkedProcess(number, ticket)

    def when_answered(self, process: ForkedProcess, answered: Answered) -> None:
        if not self._unanswered:
            self._silent_since_s = self._loop.time()
        self._unanswered[process.request] = _Request(process.ticket, answered)
        self._watchdog = self._watchdog or self._loop.call_later(_WATCH_EVERY_S, self._watch_for_hang)

    def close(self) -> None:
        """Has it exit once its children have."""
        self.is_open = False
        self._requests.close()

    def exited(self, returncode: int) -> None:
        self._process.returncode = returncode

    def _read_news(self) -> None:
        if not (news := os.read(self._news, 512 * NEWS.size)):
            self._end()
        self._silent_since_s = self._loop.time()
        for number, kind, value in NEWS.iter_unpack(news):
            if number in self._unanswered:
                self._answer(number, pid=value if kind == FORKED else None)
            elif child := self._children.pop(number, None):  # A request that was withdrawn has none.
                child.exited(value)

    def _answer(self, number: int, pid: int | None) -> None:
        request = self._unanswered.pop(number)
        os.close(request.ticket)
        if child := request.answered(pid):
            self._children[number] = child

    def _watch_for_hang(self) -> None:
        if self._unanswered and self._loop.time() - self._silent_since_s >= PARENT_SILENCE_S:
            self.close()
            for number, request in list(self._unanswered.items()):
                if os.read(request.ticket, 1):
                    self._answer(number, pid=None)
        self._watchdog = self._loop.call_later(_WATCH_EVERY_S, self._watch_for_hang) if self._unanswered else None

    def _end(self) -> None:
        """The server is gone, and so is any child that had yet to answer."""
        self.close()
        self._loop.remove_reader(self._news)
        os.close(self._news)
        for child in self._children.values():
            child.lose_parent()
        for number in list(self._unanswered):
            self._answer(number, pid=None)


def _new_ticket() -> int:
    reader, writer = os.pipe()
    os.write(writer, b"1")
    os.close(writer)
    return reader
