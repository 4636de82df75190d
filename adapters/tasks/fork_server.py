"""The warm parent of `python:` tasks: an interpreter that has imported their program, and forks for each of them.

It imports nothing of the user's, so each task reads its code afresh. A child says its own PID before it runs anything.
So a keeper that hears none knows that the task has not run, and can start it the slow way.
"""

import atexit
import ctypes
import gc
import io
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from typing import NoReturn

from latchlog.adapters.tasks import python_task
from latchlog.adapters.tasks.fork_protocol import EXIT, LENGTH, NO_PID, PID, ForkRequest, decode_request
from latchlog.adapters.tasks.functions import find_function
from latchlog.adapters.tasks.task_channels import DESCRIPTION_VARIABLE

# At shutdown everything gets TERM. Staying until the tasks are gone keeps their true outcomes.
_HELD_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_DESCRIPTORS = 4
_REHEARSALS = 10
_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)

_libc = ctypes.CDLL(None)
_libc.getenv.restype = ctypes.c_void_p
_flush_c_streams = _libc.fflush


def serve(requests: socket.socket, exits: int) -> tuple[ForkRequest, list[int]]:
    """Returns only in a child. It exits once the keeper has hung up and no child is left."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    watched = [woken, requests.fileno()]
    children = 0
    while children or requests.fileno() in watched:
        ready, _, _ = select.select(watched, [], [])
        if woken in ready:
            os.read(woken, 4096)
            while children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                children -= 1
                with suppress(BrokenPipeError):
                    os.write(exits, EXIT.pack(ended[0], os.waitstatus_to_exitcode(ended[1])))
        if requests.fileno() not in ready:
            continue
        if (received := _receive(requests)) is None:
            watched.remove(requests.fileno())
            continue
        try:
            if not os.fork():
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for descriptor in woken, wake, exits:
                    os.close(descriptor)
                return received
            children += 1
        except OSError:
            requests.sendall(PID.pack(NO_PID))
        for descriptor in received[1]:
            os.close(descriptor)
    os._exit(0)


def _receive(requests: socket.socket) -> tuple[ForkRequest, list[int]] | None:
    with suppress(ConnectionError):
        header, descriptors, _, _ = socket.recv_fds(requests, LENGTH.size, _DESCRIPTORS)
        length = int.from_bytes(header)
        if header and len(body := requests.recv(length, socket.MSG_WAITALL)) == length:
            return decode_request(body), descriptors
    return None


def _become_task(request: ForkRequest, descriptors: list[int]) -> None:
    *standard, description = descriptors
    os.setsid()
    os.chdir(request.directory)
    for number, descriptor in enumerate(standard):
        os.dup2(descriptor, number)
        os.close(descriptor)
    # Other processes see the environment that this one was started with, and the keeper finds a task's by this value.
    mark = request.env[DESCRIPTION_VARIABLE].ljust(len(os.environb[DESCRIPTION_VARIABLE]), b"\0")
    ctypes.memmove(_libc.getenv(DESCRIPTION_VARIABLE), mark, len(mark))
    os.environb.update(request.env)
    sys.argv[1:] = [*map(os.fsdecode, request.arguments), str(description)]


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


def _rehearse() -> None:
    """Has Python do once here what it sets up on first use, and would otherwise set up in every child."""
    for _ in range(_REHEARSALS):
        find_function("os.path:basename", import_module)
        PathFinder.find_spec("latchlog_rehearsal", [os.path.dirname(__file__), *sys.path])
        compile("def rehearsal(): pass", "rehearsal", "exec")


def main() -> None:
    requests = socket.socket(fileno=int(sys.argv[1]))
    signal.pthread_sigmask(signal.SIG_BLOCK, _HELD_SIGNALS)
    _rehearse()
    exit_code = [1]
    # Registered first, it runs after the task's threads have ended and its own handlers have run.
    atexit.register(_exit_early, exit_code, len(sys.modules))
    gc.freeze()
    request, descriptors = serve(requests, exits=int(sys.argv[2]))
    with requests:
        try:
            _become_task(request, descriptors)
        except (OSError, ValueError):
            requests.sendall(PID.pack(NO_PID))
            os._exit(1)
        requests.sendall(PID.pack(os.getpid()))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _HELD_SIGNALS)
    try:
        python_task.main()
    except SystemExit as end:
        exit_code[0] = int(end.code or 0)


if __name__ == "__main__":
    main()
