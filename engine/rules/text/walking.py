"""Finding every part of a definition, for what looks at all its texts."""

from collections.abc import Iterator
from typing import Any

# The keys and list indexes that lead to a part.
KeyPath = tuple[str | int, ...]


def parts_of(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """The value and all that is within it, in order. It is made of plain values, as `msgspec.to_builtins` gives."""
    ahead = [(path, value)]
    while ahead:
        path, value = ahead.pop()
        yield path, value
        if isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            ahead += reversed([((*path, step), item) for step, item in items])


def texts_of(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    return ((at, part) for at, part in parts_of(value, path) if isinstance(part, str))
