"""Sizes as people write them: `4096`, `64KB`, `1.5 GB` or `10MiB`."""

import re
from decimal import Decimal

_SIZE = re.compile(r"([0-9]{1,15}|[0-9]{1,15}\.[0-9]{1,30}(?=\s*[a-z]))\s*(?:([kmgt])(i?))?b?")


def parse_size(text: str, *, kilo: int) -> int:
    """The number of bytes. `kilo` is how many make a `KB`; a `KiB` is always 1,024. Raises `ValueError`.

    It is 1,000 in definitions and 1,024 in options, and neither can give way. A larger `min_size` would leave files
    unseen, and a smaller limit would refuse input that used to fit.
    """
    size = _SIZE.fullmatch(text.strip().lower())
    if size is None:
        raise ValueError(f"{text[:80]!r} is not a size; write it like 4096, 64KB or 16MB")
    number, prefix, is_binary = size.groups()
    unit_bytes: int = (1024 if is_binary else kilo) ** ("kmgt".index(prefix) + 1) if prefix else 1
    return round(Decimal(number) * unit_bytes)
