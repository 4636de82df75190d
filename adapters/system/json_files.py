"""Records on disk, each a small JSON file that is replaced whole and durably."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from latchlog.adapters.system.durable_files import make_folder, write_atomically

T = TypeVar("T")


def save(path: Path, record: object, *, replace: bool = True) -> None:
    make_folder(path.parent)
    # Unlike msgspec, json can write the names of files that are not UTF-8.
    write_atomically(path, json.dumps(msgspec.to_builtins(record)).encode(), replace=replace)


def load(path: Path, kind: type[T]) -> T:
    """Raises `OSError` if the record can't be read and `ValueError` if it is damaged."""
    return msgspec.convert(json.loads(path.read_bytes()), kind)
