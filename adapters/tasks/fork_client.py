"""The keeper's side of a fork server, which starts `python:` tasks in a fraction of an interpreter's start."""

import asyncio
import os
import socket
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from latchlog.adapters.tasks.fork_protocol import EXIT, LENGTH, NO_PID, PID, ForkRequest, encode_request
from latchlog.adapters.tasks.keeper_protocol import ProcessSpec
from latchlog.adapters.tasks.spawning import ForkedProcess
from latchlog.adapters.tasks.supervision import ChildTask
from latchlog.adapters.tasks.task_channels import DESCRIPTION_VARIABLE

# Then another takes its place, which sees what was installed since, and none is kept while no task needs it.
_LIFE_S = 60
_ANSWER_S = 10
# Room for each child to write its own mark over.
_BLANK_MARK = b"-" * 4096
# An interpreter or its C library reads these as it starts, so setting them in a child would be too late.
_READ_AT_START = (b"PYTHON", b"LD_", b"DYLD_", b"LC_", b"LANG", b"TZ", b"HOME", b"MALLOC_", b"GLIBC_", b"OPENSSL_")
_UNBUFFERED = {b"PYTHONUNBUFFERED": b"1"}
# Beyond this, the system may refuse the environment, and it should do so for every task alike.
_LARGEST_REQUEST_BYTES = 100_000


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
    """Takes tasks while it `is_open`, and tells those in `children` of their exits."""

    def __init__(self, argv: Sequence[bytes], environment: dict[bytes, bytes]) -> None:
        self.argv = argv
        self.environment = environment
        self.children: dict[int, ChildTask] = {}
        self.is_open = True
        self._loop = asyncio.get_running_loop()
        with ExitStack() as theirs, ExitStack() as on_failure:
            self._requests, their_requests = socket.socketpair()
            on_failure.enter_context(self._requests)
            theirs.enter_context(their_requests)
            self._exits, their_exits = os.pipe()
            on_failure.callback(os.close, self._exits)
            theirs.callback(os.close, their_exits)
            passed = [their_requests.fileno(), their_exits]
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
        self._requests.settimeout(_ANSWER_S)
        self._loop.add_reader(self._exits, self._read_exits)
        self._loop.call_later(_LIFE_S, self.close)

    def fork(
        self, command: ProcessSpec, env: dict[bytes, bytes], directory: bytes, descriptors: list[int]
    ) -> ForkedProcess | None:
        """Gives None if the task has not started and never will, for whatever reason."""
        request = encode_request(ForkRequest(command.argv[len(self.argv) :], env, directory))
        if len(request) > _LARGEST_REQUEST_BYTES or len(env[DESCRIPTION_VARIABLE]) > len(_BLANK_MARK):
            return None
        answer = b""
        try:
            socket.send_fds(self._requests, [LENGTH.pack(len(request))], descriptors)
            self._requests.sendall(request)
            answer = self._requests.recv(PID.size)
        except OSError:
            # From here on no child can answer, and one that can't answer doesn't run.
            with suppress(OSError):
                self._requests.shutdown(socket.SHUT_RDWR)
                answer = self._requests.recv(PID.size)
            self.close()
        if not answer:
            self.close()
            return None
        (pid,) = PID.unpack(answer)
        return None if pid == NO_PID else ForkedProcess(pid)

    def close(self) -> None:
        """Has it exit once its children have."""
        self.is_open = False
        self._requests.close()

    def exited(self, returncode: int) -> None:
        self._process.returncode = returncode

    def _read_exits(self) -> None:
        if exits := os.read(self._exits, 512 * EXIT.size):
            for pid, returncode in EXIT.iter_unpack(exits):
                if child := self.children.pop(pid, None):
                    child.exited(returncode)
            return
        self.close()
        self._loop.remove_reader(self._exits)
        os.close(self._exits)
        while self.children:
            self.children.popitem()[1].lose_parent()
