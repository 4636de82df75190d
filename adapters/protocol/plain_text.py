"""Users' text, made safe to put in a terminal or a spreadsheet."""

import re

# Control characters, line separators, the marks that reorder text, and bytes of a file name that are not text.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str, keep: str = "") -> str:
    """Spells out each control character that is not in `keep`, as in `\\x1b`."""
    return UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)
