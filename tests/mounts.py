"""Paths at which the system really blocks."""

import ctypes
import fcntl
import os
import signal
import sys
from contextlib import contextmanager

import pytest

_MNT_DETACH = 2


@contextmanager
def hung_mount(folder):
    """Gives a path on a FUSE mount whose server never answers. Afterwards, all that waits there gets an error."""
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("only root on Linux can make a mount that hangs")
    libc = ctypes.CDLL(None, use_errno=True)
    folder.mkdir()
    try:
        server = open("/dev/fuse", "r+b", buffering=0)  # noqa: SIM115
    except OSError as error:
        pytest.skip(f"this Linux gives no access to /dev/fuse: {error.strerror}")
    # Closing it, as the death of this process also does, is what frees all that waits.
    with server:
        options = b"fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other" % server.fileno()
        if libc.mount(b"hung", bytes(folder), b"fuse", 0, options) != 0:
            pytest.skip(f"this Linux refuses a FUSE mount: {os.strerror(ctypes.get_errno())}")
        # Once detached, it is reached only through this descriptor, so nothing else on the machine can hang on it.
        try:
            root = os.open(folder, os.O_PATH)
        finally:
            libc.umount2(bytes(folder), _MNT_DETACH)
        try:
            yield f"/proc/{os.getpid()}/fd/{root}"
        finally:
            os.close(root)


@contextmanager
def leased(path):
    """Has whoever opens or runs the file wait. Gives a function that tells whether someone does."""
    if sys.platform != "linux":
        pytest.skip("only Linux has leases")
    with open(path, "rb") as file:
        # The holder is told of each waiter by a signal, and this one does nothing.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError as error:
            pytest.skip(f"this Linux refuses a lease on {path}: {error.strerror}")
        yield lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK
