"""Starts one task's process, as the right user, and clears up the files it was given."""

import errno
import os
import pwd
import signal
import stat
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from latchlog.adapters.tasks.keeper.output_stamps import stamp_output
from latchlog.adapters.tasks.keeper_protocol import ProcessSpec
from latchlog.adapters.tasks.results import RESULT_BYTES
from latchlog.adapters.tasks.spool.journal import Record
from latchlog.adapters.tasks.task_channels import (
    CANNOT_ENTER,
    DESCRIPTION_VARIABLE,
    RAW_DESCRIPTION_BYTES,
    RESULT_SUFFIX,
    RESULT_VARIABLE,
)
from latchlog.engine.model.errors import LatchlogError

T = TypeVar("T")

# Another user can reach neither the spool nor, perhaps, the engine's own TMPDIR.
_SHARED_FOLDER = b"/tmp"
_SHARED_FILE = b"/description"
_REMOVAL_S = 0.1
_PUBLIC_VARIABLES = (b"LANG", b"LC_ALL", b"LC_CTYPE", b"TZ")


@dataclass(slots=True)
class ForkedProcess:
    """A task's process that a fork server was asked for, in the request with that number and `ticket`."""

    request: int
    ticket: int
    returncode: int | None = None


# Makes a process, given the variables that it adds to its account's, and its descriptors from standard input on.
Create = Callable[[dict[bytes, bytes], Sequence[int]], subprocess.Popen[bytes] | ForkedProcess]


class Child(NamedTuple):
    """A spawned process, and the reading ends of its pipes: its output, its description, and the next task's input."""

    process: subprocess.Popen[bytes] | ForkedProcess
    output: int
    description: int | None
    piped: int | None

    def close(self) -> None:
        for reader in self.output, self.description, self.piped:
            if reader is not None:
                os.close(reader)


class Account:
    """Who a chain's tasks run as, and the environment they start from."""

    def __init__(self, run_as: str | None, engine_environment: dict[bytes, bytes]) -> None:
        self.environment = engine_environment
        self.switch: dict[str, Any] = {}
        if run_as is None:
            return
        try:
            user = pwd.getpwnam(run_as)
        except (KeyError, ValueError):
            raise LatchlogError(f"there is no user named {run_as!r} to run as") from None
        own = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": user.pw_shell}
        self.environment = {
            b"PATH": b"/usr/local/bin:/usr/bin:/bin",
            **{name: engine_environment[name] for name in _PUBLIC_VARIABLES if name in engine_environment},
            **{name.encode(): os.fsencode(value) for name, value in own.items()},
        }
        if user.pw_uid != os.geteuid():
            if os.geteuid() != 0:
                raise LatchlogError(f"cannot run as {run_as!r}: only an engine that runs as root can change user")
            groups = os.getgrouplist(user.pw_name, user.pw_gid)
            self.switch = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": groups}

    def description_file(self, folder: bytes, task_id: str) -> bytes:
        if not self.switch:
            return folder + b"/" + task_id.encode()
        # The files are the user's but their folder is not, so nothing else can be put in their place.
        shared = tempfile.mkdtemp(prefix=b"latchlog-task-", dir=_SHARED_FOLDER)
        path = shared + _SHARED_FILE
        for each in path, path + RESULT_SUFFIX:
            os.close(os.open(each, os.O_CREAT | os.O_EXCL, 0o600))
            os.chown(each, self.switch["user"], self.switch["group"])
        os.chmod(shared, 0o711)
        return path


class Invocation(NamedTuple):
    """All that a process starts with. The numbers of the descriptors that it is `passed` become its last arguments."""

    command: ProcessSpec
    directory: bytes
    account: Account
    description_file: bytes
    stdin: int
    pipes: bool = False
    passed: Sequence[int] = ()

    def spawn(self, create: Create) -> Child:
        switch = self.account.switch
        readers: list[int] = []
        writers: list[int] = []

        def pipe() -> tuple[int, int]:
            reader, writer = os.pipe()
            readers.append(reader)
            writers.append(writer)
            if switch:
                # Or the task could not open /dev/stdout. Systems that refuse this don't need it.
                with suppress(OSError):
                    os.fchown(writer, switch["user"], switch["group"])
            return reader, writer

        try:
            output, stderr = pipe()
            stamp_output(stderr, mark=self.description_file)
            piped, stdout = pipe() if self.pipes else (None, stderr)
            description, described = pipe() if self.command.worker else (None, None)
            passed = self.passed if described is None else [described]
            env = {
                b"PWD": self.directory,
                **self.command.env,
                DESCRIPTION_VARIABLE: self.description_file,
                RESULT_VARIABLE: self.description_file + RESULT_SUFFIX,
            }
            process = create(env, [self.stdin, stdout, stderr, *passed])
            readers.clear()
        finally:
            for descriptor in readers + writers:
                os.close(descriptor)
        return Child(process, output, description, piped)


def may_hang(work: Callable[..., T], *arguments: object) -> T:
    """Does work on a job's files, in a thread of the keeper.

    Linux offers a child's SIGCHLD to the thread that started it. If a mount held that, no exit would be noticed again.
    The signal is blocked only meanwhile, since a child inherits the mask.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    try:
        return work(*arguments)
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])


def explain(error: OSError | ValueError, command: ProcessSpec, directory: bytes) -> bytes:
    """Why a spawn failed. Names are not quoted with escapes, which would hide a secret from masking."""
    if not isinstance(error, OSError):
        return b"an argument or variable holds a NUL character, or a variable's name holds '='"
    if error.errno == errno.E2BIG:
        return b"the arguments and environment are too large for the system"
    reason = (error.strerror or "").encode()
    if error.filename == directory:
        return CANNOT_ENTER % (directory, reason)
    return b"cannot run %s: %s%s" % (command.argv[0], reason, _hint(error, command.argv[0], directory))


def _hint(error: OSError, program: bytes, directory: bytes) -> bytes:
    if error.errno == errno.ENOEXEC:
        return b"; does it start with a #! line?"
    if not os.path.isfile(os.path.join(directory, program)):
        return b""
    if error.errno == errno.EACCES:
        return b"; is it executable (chmod +x)?"
    if error.errno != errno.ENOENT:
        return b""
    if b"/" not in program:
        return b"; write ./%s for the one in the job's directory" % program
    return b"; the file is there, so check its #! line, which a Windows line end (CRLF) also breaks"


class WrittenFiles(NamedTuple):
    """The start of a task's description file, and of its result file. `result` is None if that can't be read."""

    description: bytes = b""
    result: bytes | None = b""


def collect_files(record: Record) -> WrittenFiles:
    """Removes the files made for a task, and returns what it wrote to them."""
    if record.partial_file:
        # It is among the job's files, which may be on a mount that hangs.
        removal = threading.Thread(target=may_hang, args=(_remove, record.partial_file), daemon=True)
        with suppress(RuntimeError):
            removal.start()
            removal.join(_REMOVAL_S)
    if not (path := record.description_file):
        return WrittenFiles()
    written = WrittenFiles(
        description=_take_file(path, RAW_DESCRIPTION_BYTES) or b"",
        result=_take_file(path + RESULT_SUFFIX, RESULT_BYTES + 1),
    )
    if path.endswith(_SHARED_FILE):
        with suppress(OSError):
            os.rmdir(os.path.dirname(path))
    return written


def _remove(path: bytes) -> None:
    with suppress(OSError, ValueError):
        os.unlink(path)


def _take_file(path: bytes, most_bytes: int) -> bytes | None:
    """Reads a file's start and removes it. A missing file is empty. None if it is no plain file, or can't be read."""
    try:
        written = read_plain_file(path, most_bytes)
    except FileNotFoundError:
        return b""
    _remove(path)
    return written


def read_plain_file(path: bytes, most_bytes: int) -> bytes | None:
    """A file's start, or None if it is no plain file or can't be read. Raises `FileNotFoundError`."""
    try:
        file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            return os.read(file, most_bytes) if stat.S_ISREG(os.fstat(file).st_mode) else None
        finally:
            os.close(file)
    except FileNotFoundError:
        raise
    except OSError:
        return None
