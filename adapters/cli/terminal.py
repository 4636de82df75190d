"""Printing. Whatever came from a user goes through `plain`, so that it can't drive the terminal."""

import sys

from latchlog.adapters.protocol.plain_text import UNSAFE
from latchlog.adapters.protocol.plain_text import plain as plain


def say(text: str = "") -> None:
    print(plain(text, "\n"))


def warn(text: str) -> None:
    sys.stdout.flush()
    print(plain(text, "\n"), file=sys.stderr)


def complain(text: str) -> None:
    print(plain(text if "\n" in text else f"latchlog: {text}", "\n"), file=sys.stderr)


def print_json(value: object) -> None:
    """Prints one line of JSON."""
    import msgspec

    print_json_lines(msgspec.json.encode(value) + b"\n")


def print_json_lines(data: bytes) -> None:
    text = data.decode()
    # JSON escapes the control characters of ASCII itself, but for one.
    if not text.isascii() or "\x7f" in text:
        text = UNSAFE.sub(lambda found: found[0] if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text)
    sys.stdout.write(text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
