"""How often Python looks for reference cycles while an engine runs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python collects once this many more containers are alive than at the last time. 3.13 raised it.
_PYTHON_THRESHOLDS = (700, 2_000)
# One commit's jobs make a few thousand, and nearly all are freed a few commits later with no collection.
THRESHOLD = 10_000


@contextmanager
def collecting_less_often() -> Iterator[None]:
    """Raises the collector's first threshold for the whole process, unless the program has chosen one itself."""
    before = gc.get_threshold()[0]
    if before not in _PYTHON_THRESHOLDS:
        yield
        return
    gc.set_threshold(THRESHOLD)
    try:
        yield
    finally:
        if gc.get_threshold()[0] == THRESHOLD:
            gc.set_threshold(before)
