"""Keeps room for the log under a keeper of version 0, which never looks at the disk.

It does obey the limit on a task's output that it was last told. So each new task is given a share of what is free.
"""

from collections.abc import Iterable
from pathlib import Path

from latchlog.adapters.tasks.spool.disk_space import disk_of
from latchlog.adapters.tasks.spool.layout import OUTPUT

# Enough to tell why a task failed.
_LEAST_BYTES = 16 * 1024


class OldKeeperSpace:
    def __init__(self, spool: Path, output_bytes: int) -> None:
        self._spool = spool
        self._output_bytes = output_bytes
        self._limits: dict[str, int] = {}

    def limit_for(self, chain: list[str], open_ids: Iterable[str]) -> int:
        """The limit for each task of a chain that is about to start: half of what no other open task may still take."""
        self._limits = {id: self._limits.get(id, self._output_bytes) for id in open_ids if id not in chain}
        try:
            disk = disk_of(self._spool / OUTPUT)
        except OSError:
            return self._output_bytes
        spare = disk.free_bytes - disk.reserve_bytes // 2 - sum(self._limits.values())
        limit = min(max(spare // (2 * len(chain)), _LEAST_BYTES), self._output_bytes)
        self._limits |= dict.fromkeys(chain, limit)
        return limit
