"""The console's static files, and the headers that confine them."""

from functools import cache
from pathlib import Path

from latchlog.engine.model.errors import Refused

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "no-referrer",
}
_MEDIA = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_ROOT = Path(__file__).with_name("static")


def static_file(name: str) -> tuple[bytes, str]:
    """Its content and media type."""
    if (path := _paths().get(name)) is None:
        raise Refused("not_found", f"the console has no file {name[:256]!r}")
    return path.read_bytes(), _MEDIA[path.suffix]


@cache
def _paths() -> dict[str, Path]:
    return {path.relative_to(_ROOT).as_posix(): path for path in _ROOT.rglob("*") if path.suffix in _MEDIA}
