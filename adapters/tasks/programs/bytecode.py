"""Keeps a task from running the cached bytecode of a module that was edited since.

Python takes a `.pyc` file for current if its source has the same size, and was changed in the same second. So one that
is written in the second of an edit hides any further edit of that second which keeps the size, for good.
"""

import time
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from typing import Any

# A file that was changed this recently could change again and keep its times, on the coarsest file systems.
_SETTLED_S = 2


def is_settled(modified_s: float) -> bool:
    """Whether any further change to a file will give it another modification time."""
    return time.time() - modified_s >= _SETTLED_S


def cache_only_settled_modules() -> None:
    """Has this process compile a module afresh, and write no bytecode for it, until its file has settled."""
    path_stats = SourceFileLoader.path_stats

    def settled_path_stats(self: SourceFileLoader, path: str) -> Mapping[str, Any]:
        stats = path_stats(self, path)
        if not is_settled(stats["mtime"]):
            # This is how a loader tells importlib that a module has no cache.
            raise OSError(f"{path} has only just changed")
        return stats

    SourceFileLoader.path_stats = settled_path_stats  # type: ignore[method-assign]
