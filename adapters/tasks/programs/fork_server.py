"""The warm parent of `python:` tasks: an interpreter that has imported their program, and forks for each of them.

It runs nothing of the user's, so each task imports its code afresh. A child says its own PID before it runs anything.
So a keeper that hears none knows that the task has not run, and can start it the slow way. Only after that does
the child touch the job's directory, so one that hangs there can be killed.

Most of a short task's time goes on copying the pages that it writes to, and to use any object is to write its reference
count. So a child goes through as little Python as it can, and only through what the parent has rehearsed.
"""

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, which cost a child 100 pages.
import atexit
import ctypes
import gc
import io
import os
import select
import socket
import sys
from contextlib import suppress
from functools import partial
from typing import NamedTuple, NoReturn

from latchlog.adapters.tasks.programs import python_task
from latchlog.adapters.tasks.programs.bytecode import cache_only_settled_modules
from latchlog.adapters.tasks.programs.fork_protocol import EXITED, FORKED, LENGTH, NEWS, ForkRequest, decode_request
from latchlog.adapters.tasks.programs.precompiled import Precompiled, Precompiler, import_precompiled
from latchlog.adapters.tasks.task_channels import CANNOT_ENTER, DESCRIPTION_VARIABLE, NOT_BEGUN

# At shutdown everything gets TERM. Staying until the tasks are gone keeps their true outcomes.
_HELD_SIGNALS = (_signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP)
_DESCRIPTORS = 5
_MOST_IN_BATCH = 16
_REHEARSALS = 20
_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)

_libc = ctypes.CDLL(None)
_libc.getenv.restype = ctypes.c_void_p
_flush_c_streams = _libc.fflush


class Received(NamedTuple):
    request: ForkRequest
    descriptors: list[int]


class Server:
    def __init__(self, requests: int, news: int, compiler: Precompiler) -> None:
        # A busy keeper's descriptors have numbers too high for `select`, and a copy takes the lowest that is free.
        with socket.socket(fileno=requests) as inherited:
            self._requests = inherited.dup()
        self._news = news
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        _signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        self._watched = [self._woken, self._requests.fileno(), compiler.inbox]
        self._compiler = compiler
        # The number of each child's request, by PID.
        self._children: dict[int, int] = {}

    def serve(self) -> Received:
        """Returns only in a child. It exits once the keeper has hung up and no child is left."""
        requests = self._requests.fileno()
        while self._children or requests in self._watched:
            ready, _, _ = select.select(self._watched, [], [])
            if self._woken in ready:
                self._reap()
            if self._compiler.inbox in ready:
                self._compiler.receive()
            # After a fork, this process too must copy each page that it writes to, so forks in a row are cheaper.
            batch = self._receive_batch() if requests in ready else []
            # A child's collections then pass over all that it inherits.
            gc.freeze()
            while batch:
                received = batch.pop()
                try:
                    pid = os.fork()
                except OSError:
                    self._tell_exit(received.request.number, returncode=1)
                else:
                    if not pid:
                        self._leave(others=batch)
                        return received
                    self._children[pid] = received.request.number
                for descriptor in received.descriptors:
                    os.close(descriptor)
        os._exit(0)

    def _receive_batch(self) -> list[Received]:
        """Newest first."""
        batch: list[Received] = []
        while len(batch) < _MOST_IN_BATCH and select.select([self._requests], [], [], 0)[0]:
            if (received := self._receive()) is None:
                self._watched.remove(self._requests.fileno())
                break
            batch.insert(0, received)
        return batch

    def _receive(self) -> Received | None:
        with suppress(ConnectionError):
            header, descriptors, _, _ = socket.recv_fds(self._requests, LENGTH.size, _DESCRIPTORS)
            length = int.from_bytes(header)
            if header and len(body := self._requests.recv(length, socket.MSG_WAITALL)) == length:
                return Received(decode_request(body), descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
        return None

    def _reap(self) -> None:
        os.read(self._woken, 4096)
        while self._children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            self._tell_exit(self._children.pop(ended[0]), os.waitstatus_to_exitcode(ended[1]))

    def _tell_exit(self, number: int, returncode: int) -> None:
        with suppress(BrokenPipeError):
            os.write(self._news, NEWS.pack(number, EXITED, returncode))

    def _leave(self, others: list[Received]) -> None:
        """Rids a child of what is the server's, or another task's."""
        _signal.set_wakeup_fd(-1)
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        for descriptor in self._woken, self._wake, socket.SocketType.detach(self._requests):
            os.close(descriptor)
        for other in others:
            for descriptor in other.descriptors:
                os.close(descriptor)


def _visible_mark() -> memoryview:
    """The value that other processes see for `DESCRIPTION_VARIABLE`, by which the keeper finds a task's processes.

    They see the environment that this process was started with, so a child must write over that."""
    room = ctypes.c_char * len(os.environb[DESCRIPTION_VARIABLE])
    return memoryview(room.from_address(_libc.getenv(DESCRIPTION_VARIABLE))).cast("B")


def _become_task(request: ForkRequest, descriptors: list[int], mark: memoryview) -> None:
    *standard, description, ticket = descriptors
    os.setsid()
    for number, descriptor in enumerate(standard):
        os.dup2(descriptor, number)
        os.close(descriptor)
    mark[:] = request.env[DESCRIPTION_VARIABLE].ljust(len(mark), b"\0")
    _take_arguments(request, description)
    if not os.read(ticket, 1):
        os._exit(1)
    os.close(ticket)


def _take_arguments(request: ForkRequest, description: int) -> None:
    for name, value in request.env.items():
        os.environb[name] = value
    sys.argv[1:] = [*map(os.fsdecode, request.arguments), str(description)]


def _enter(directory: bytes, description: int) -> None:
    try:
        os.chdir(directory)
    except OSError as error:
        os.write(description, NOT_BEGUN + CANNOT_ENTER % (directory, (error.strerror or "").encode()))
        os._exit(1)


def _modules_for(request: ForkRequest, compiler: Precompiler) -> list[Precompiled]:
    module, _, _ = os.fsdecode(request.arguments[0]).partition(":")
    return compiler.modules_for(os.fsdecode(request.directory), module)


def _run_task(modules: list[Precompiled]) -> int:
    try:
        python_task.main(partial(import_precompiled, modules))
    except SystemExit as end:
        return int(end.code or 0)
    return 0


def _exit_early(exit_code: list[int], warm_modules: int) -> NoReturn:
    """Ends the task as the interpreter would, but frees only the task's own objects.

    Freeing the parent's would copy all their pages, which takes longer than most tasks."""
    try:
        _flush_files()
        while len(sys.modules) > warm_modules:
            sys.modules.popitem()
        # A full collection also visits the interpreter's free lists.
        gc.collect(2 if gc.get_objects(2) else 1)
        _flush_files()
        _flush_c_streams(None)
    finally:
        os._exit(exit_code[0])


def _flush_files() -> None:
    for each in *gc.get_objects(), sys.stdout, sys.stderr:
        if issubclass(type(each), _FILES):
            with suppress(Exception):
                each.flush()


def _rehearse(descriptor: int, compiler: Precompiler) -> None:
    """Has Python do here what it does on first use, such as filling caches, and would otherwise do in each child."""
    name = "latchlog_rehearsal"
    env = {python_task.CONTEXT_VARIABLE: b"", python_task.EVENTS_VARIABLE: b""}
    request = ForkRequest(0, [f"{name}:task".encode()], env, directory=os.fsencode(os.path.dirname(__file__)))
    for _ in range(_REHEARSALS):
        _take_arguments(request, descriptor)
        _modules_for(request, compiler)
        if select.select([compiler.inbox], [], [], 0)[0]:
            compiler.receive()
        _run_task([Precompiled({"__name__": name}, compile("def task(): pass", name, "exec"), folder="")])
        del sys.modules[name], sys.path[0]
        gc.freeze()
        _flush_files()
        _flush_c_streams(None)


def main() -> None:
    requests, news = map(int, sys.argv[1:])
    _signal.pthread_sigmask(_signal.SIG_BLOCK, _HELD_SIGNALS)
    mark = _visible_mark()
    cache_only_settled_modules()
    compiler = Precompiler()
    _rehearse(news, compiler)
    exit_code = [1]
    # Registered first, it runs after the task's own handlers.
    atexit.register(_exit_early, exit_code, len(sys.modules))
    server = Server(requests, news, compiler)
    request, descriptors = server.serve()
    try:
        _become_task(request, descriptors, mark)
        os.write(news, NEWS.pack(request.number, FORKED, os.getpid()))
    except (OSError, ValueError):
        os._exit(1)
    os.close(news)
    _signal.pthread_sigmask(_signal.SIG_UNBLOCK, _HELD_SIGNALS)
    _enter(request.directory, description=descriptors[3])
    modules = _modules_for(request, compiler)
    compiler.close()
    exit_code[0] = _run_task(modules)
    # The interpreter would do these two things next, after much else. `multiprocessing` ends its children like this.
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()


if __name__ == "__main__":
    main()
