"""How much of the home's disk tasks' output must leave free, so that the log can still be written."""

import os
from pathlib import Path
from typing import NamedTuple

_LARGEST_RESERVE_BYTES = 2**30
_RESERVED_SHARE = 1 / 4


class Disk(NamedTuple):
    """Old output is removed when less than the reserve is free. New output is dropped at half of that."""

    free_bytes: int
    reserve_bytes: int

    def has_room_for(self, size: int, *, is_ending: bool = False) -> bool:
        """The ending of a task's output tells why it failed, so that may go a little further."""
        return self.free_bytes - size >= self.reserve_bytes // (3 if is_ending else 2)


def disk_of(file: int | Path) -> Disk:
    status = os.statvfs(file)
    reserve_bytes = min(int(status.f_blocks * status.f_frsize * _RESERVED_SHARE), _LARGEST_RESERVE_BYTES)
    return Disk(free_bytes=status.f_bavail * status.f_frsize, reserve_bytes=reserve_bytes)
