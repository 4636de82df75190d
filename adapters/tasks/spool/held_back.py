"""Marks the launches that a runner is holding back, which proves to the next runner that they never started.

The journal can't: it takes a launch that later ones have overtaken for one that has run. A mark is removed before its
launch starts. That is not fsynced, so a mark counts only in the boot that it names.
"""

from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from latchlog.adapters.tasks.spool.layout import HELD_BACK


class HeldBack:
    """A launch is known by the id of its first task."""

    def __init__(self, spool: Path, boot: str) -> None:
        self._folder = spool / HELD_BACK
        self._boot = boot.encode()

    def mark(self, task_id: str) -> None:
        # Without its mark, a restart may report it as lost, which is safe.
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            (self._folder / task_id).write_bytes(self._boot)

    def unmark(self, task_id: str) -> None:
        """If it raises `OSError`, the launch must not start."""
        (self._folder / task_id).unlink(missing_ok=True)

    def is_marked(self, task_id: str) -> bool:
        try:
            return (self._folder / task_id).read_bytes() == self._boot
        except OSError:
            return False

    def keep_only(self, open_ids: Container[str]) -> None:
        with suppress(OSError):
            for path in self._folder.iterdir():
                if path.name not in open_ids:
                    path.unlink()
