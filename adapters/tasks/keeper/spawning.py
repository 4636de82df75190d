"""Starts one task's process, as the right user, and clears up the files it was given."""

import errno
import os
import pwd
import stat
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from latchlog.adapters.tasks.keeper_protocol import ProcessSpec
from latchlog.adapters.tasks.results import RESULT_BYTES
from latchlog.adapters.tasks.spool.journal import Record
from latchlog.adapters.tasks.task_channels import (
    DESCRIPTION_VARIABLE,
    RAW_DESCRIPTION_BYTES,
    RESULT_SUFFIX,
    RESULT_VARIABLE,
)
from latchlog.engine.model.errors import LatchlogError

# Another user can reach neither the spool nor, perhaps, the engine's own TMPDIR.
_SHARED_FOLDER = b"/tmp"
_SHARED_FILE = b"/description"
_PUBLIC_VARIABLES = (b"LANG", b"LC_ALL", b"LC_CTYPE", b"TZ")


@dataclass(slots=True)
class ForkedProcess:
    """A task's process that a fork server was asked for, in the request with that number and `ticket`."""

    request: int
    ticket: int
    returncode: int | None = None


# Takes a command, its own variables, its directory and its descriptors. Gives None if it will not start the task.
Fork = Callable[[ProcessSpec, dict[bytes, bytes], bytes, list[int]], ForkedProcess | None]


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
        self._switch: dict[str, Any] = {}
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
            self._switch = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": groups}

    def description_file(self, folder: bytes, task_id: str) -> bytes:
        if not self._switch:
            return folder + b"/" + task_id.encode()
        # The files are the user's but their folder is not, so nothing else can be put in their place.
        shared = tempfile.mkdtemp(prefix=b"latchlog-task-", dir=_SHARED_FOLDER)
        path = shared + _SHARED_FILE
        for each in path, path + RESULT_SUFFIX:
            os.close(os.open(each, os.O_CREAT | os.O_EXCL, 0o600))
            os.chown(each, self._switch["user"], self._switch["group"])
        os.chmod(shared, 0o711)
        return path

    def spawn(
        self,
        command: ProcessSpec,
        directory: bytes,
        description_file: bytes,
        stdin: int,
        *,
        pipes: bool,
        passed: Sequence[int] = (),
        fork: Fork | None = None,
    ) -> Child:
        """The numbers of the descriptors that it is `passed` become its last arguments."""
        with ExitStack() as writers, ExitStack() as readers:

            def pipe() -> tuple[int, int]:
                reader, writer = os.pipe()
                readers.callback(os.close, reader)
                writers.callback(os.close, writer)
                if self._switch:
                    # Or the task could not open /dev/stdout. Systems that refuse this don't need it.
                    with suppress(OSError):
                        os.fchown(writer, self._switch["user"], self._switch["group"])
                return reader, writer

            output, stderr = pipe()
            piped, stdout = pipe() if pipes else (None, stderr)
            description, described = pipe() if command.worker else (None, None)
            passed = passed if described is None else [described]
            env = {
                b"PWD": directory,
                **command.env,
                DESCRIPTION_VARIABLE: description_file,
                RESULT_VARIABLE: description_file + RESULT_SUFFIX,
            }
            forked = fork(command, env, directory, [stdin, stdout, stderr, *passed]) if fork else None
            process = forked or subprocess.Popen(
                command.argv + [b"%d" % descriptor for descriptor in passed],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=passed,
                cwd=directory,
                env=self.environment | env,
                start_new_session=True,
                **self._switch,
            )
            readers.pop_all()
        return Child(process, output, description, piped)


def explain(error: OSError | ValueError, command: ProcessSpec, directory: bytes) -> bytes:
    """Why a spawn failed. Names are not quoted with escapes, which would hide a secret from masking."""
    if not isinstance(error, OSError):
        return b"an argument or variable holds a NUL character, or a variable's name holds '='"
    if error.errno == errno.E2BIG:
        return b"the arguments and environment are too large for the system"
    reason = (error.strerror or "").encode()
    if error.filename == directory:
        return b"cannot enter the directory %s: %s" % (directory, reason)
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
        with suppress(OSError, ValueError):
            os.unlink(record.partial_file)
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


def _take_file(path: bytes, most_bytes: int) -> bytes | None:
    """Reads a file's start and removes it. A missing file is empty. None if it is no plain file, or can't be read."""
    try:
        written = read_plain_file(path, most_bytes)
    except FileNotFoundError:
        return b""
    with suppress(OSError):
        os.unlink(path)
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
