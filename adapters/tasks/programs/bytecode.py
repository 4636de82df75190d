"""Keeps a task from running the cached bytecode of a module that was edited since.

Python takes a `.pyc` file for current if its source has the same size, and was changed in the same second. So one that
is written in the second of an edit hides any further edit of that second which keeps the size, for good.
"""

import time
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType

# A file that was changed this recently could change again and keep its times, on the coarsest file systems.
_SETTLED_S = 2


def is_settled(modified_s: float) -> bool:
    """Whether any further change to a file will give it another modification time."""
    return time.time() - modified_s >= _SETTLED_S


@cache
def cache_only_settled_modules() -> None:
    """Has this process compile a module afresh, and write no bytecode for it, until its file has settled."""
    get_code = SourceFileLoader.get_code

    def get_current_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        path = self.get_filename(fullname)
        if is_settled(self.path_stats(path)["mtime"]):
            return get_code(self, fullname)
        return self.source_to_code(self.get_data(path), path)

    SourceFileLoader.get_code = get_current_code  # type: ignore[method-assign, assignment]
