"""Printing. Whatever came from a user goes through `plain`, so that it can't drive the terminal."""

import re
import sys

# Control characters, line separators, the marks that reorder text, and bytes of a file name that are not text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str, keep: str = "") -> str:
    """Spells out each control character that is not in `keep`, as in `\\x1b`."""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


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
        text = _UNSAFE.sub(lambda found: found[0] if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text)
    sys.stdout.write(text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
