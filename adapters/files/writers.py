"""Tells whether a local process has a file open for writing."""

import fcntl
import os
import signal
import sys
from functools import cached_property

import psutil

from latchlog.adapters.system.mounts import is_remote


class Writers:
    """Answers for one batch of files in one folder, looking through the processes at most once."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def hold(self, name: str, descriptor: int) -> bool:
        if sys.platform == "linux":
            # The kernel grants a read lease only on a file with no writer, whoever that is and in whichever container.
            try:
                # A writer that comes during the lease makes the kernel signal us, and the default, SIGIO, is fatal.
                fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
                return False
            except OSError as error:
                # Leases are for the file's owner, and NFS and SMB also refuse them for reasons of their own.
                if isinstance(error, BlockingIOError) and not self._remote:
                    return True
        return name in self._open_names

    @cached_property
    def _remote(self) -> bool:
        return is_remote(self._directory)

    @cached_property
    def _open_names(self) -> set[str]:
        directory = os.path.realpath(self._directory)
        names = set()
        for pid in psutil.pids():
            try:
                files = psutil.Process(pid).open_files()
            except (psutil.Error, OSError):
                continue
            for file in files:
                # macOS doesn't say how a file was opened, so there any other process counts.
                writing = file.mode != "r" if sys.platform == "linux" else pid != os.getpid()
                if writing and os.path.dirname(file.path) == directory:
                    names.add(os.path.basename(file.path))
        return names
