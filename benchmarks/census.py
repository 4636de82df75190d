"""Counts what every container and cache of Latchlog's holds, without being told where they are."""

import gc
from collections import Counter, deque
from functools import lru_cache

_CONTAINERS = (dict, list, set, deque)
_CACHE = type(lru_cache(len))


def census() -> Counter[str]:
    """Items by `Class.attribute` or function. A cache with a size limit of its own is left out."""
    gc.collect()
    counts = Counter[str]()
    for each in gc.get_objects():
        kind = type(each)
        if kind is _CACHE:
            if each.__module__.startswith("latchlog") and each.cache_info().maxsize is None:
                counts[each.__qualname__] += each.cache_info().currsize
        elif str(kind.__module__).startswith("latchlog"):
            counts[kind.__name__] += 1
            for name in getattr(kind, "__struct_fields__", None) or getattr(each, "__dict__", ()):
                counts[f"{kind.__name__}.{name}"] += _items_in(getattr(each, name))
    return counts


def _items_in(value: object) -> int:
    if not isinstance(value, _CONTAINERS):
        return 0
    return len(value) + sum(map(_items_in, value.values() if isinstance(value, dict) else value))
