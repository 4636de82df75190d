"""Personal data, and a search for it on disk."""

import gzip
from pathlib import Path

ADA, BOB = "Ada-Lovelace-1815", "Bob-Kahn-1938"


def files_holding(folder, text):
    def content(path):
        try:
            return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        except FileNotFoundError:
            return b""

    return [path for path in Path(folder).rglob("*") if path.is_file() and text.encode() in content(path)]
