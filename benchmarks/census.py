"""Counts what every container and cache of Latchlog's holds, without being told where they are."""

import gc
import sys
from collections import Counter, deque
from collections.abc import Iterator
from functools import lru_cache

_CONTAINERS = (dict, list, set, deque)
_CACHE = type(lru_cache(len))


def census() -> Counter[str]:
    """Items by `Class.attribute`, module variable or function. A cache with a size limit of its own is left out."""
    gc.collect()
    counts = Counter[str]()
    for each in _all_objects():
        kind = type(each)
        if kind is _CACHE:
            if each.__module__.startswith("latchlog") and each.cache_info().maxsize is None:
                counts[each.__qualname__] += each.cache_info().currsize
        elif _is_ours(each):
            counts[kind.__name__] += 1
            for name, value in _attributes(each):
                counts[f"{kind.__name__}.{name}"] += _items_in(value)
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("latchlog"):
            for name, value in vars(module).items():
                if isinstance(value, _CONTAINERS) and not name.startswith("__"):
                    counts[f"{module_name}.{name}"] += _items_in(value)
    return counts


def _all_objects() -> Iterator[object]:
    """Those that the collector lists, and the structs with `gc=False` that it leaves out, such as the state."""
    found = gc.get_objects()
    untracked: set[int] = set()
    while found:
        yield (each := found.pop())
        held = [value for _, value in _attributes(each)] if _is_ours(each) else gc.get_referents(each)
        for value in held:
            may_hold_more = isinstance(value, dict | tuple) or _is_ours(value)
            if may_hold_more and not gc.is_tracked(value) and id(value) not in untracked:
                untracked.add(id(value))
                found.append(value)


def _is_ours(value: object) -> bool:
    return str(type(value).__module__).startswith("latchlog")


def _attributes(value: object) -> list[tuple[str, object]]:
    kind = type(value)
    declared = getattr(kind, "__struct_fields__", None) or getattr(kind, "__slots__", None)
    names = declared or getattr(value, "__dict__", ())
    return [(name, getattr(value, name, None)) for name in names]


def _items_in(value: object) -> int:
    """At any depth. A container that is reached twice, as one that holds itself is, counts once."""
    count, seen, found = 0, set[int](), [value]
    while found:
        if isinstance(each := found.pop(), _CONTAINERS) and id(each) not in seen:
            seen.add(id(each))
            count += len(each)
            found += each.values() if isinstance(each, dict) else each
    return count
