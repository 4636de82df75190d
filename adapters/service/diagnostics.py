"""The server's own diagnostics, on standard error. They are no part of the log."""

import json
import logging
import sys
from datetime import UTC, datetime

from latchlog.engine.model.errors import LatchlogError

_LEVELS = ("debug", "info", "warning", "error")
_FORMATS = ("auto", "text", "json")
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        message = record.getMessage().strip()
        trace = {"exception": self.formatException(record.exc_info)} if record.exc_info else {}
        if self._as_json:
            fields = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": message}
            return json.dumps(fields | trace)
        lines = [f"{time} {record.levelname:7} {message}", *trace.get("exception", "").splitlines()]
        return "\n".join(line.translate(_CONTROLS) for line in lines)


def configure(format: str, level: str) -> None:
    format, level = format.lower(), level.lower()
    for what, given, known in (("format", format, _FORMATS), ("level", level, _LEVELS)):
        if given not in known:
            raise LatchlogError(f"there is no log {what} {given!r}; choose from {', '.join(known)}")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(format == "json" or (format == "auto" and not sys.stderr.isatty())))
    handler.addFilter(_is_worth_showing)
    # Libraries stay at warnings whatever the level, since below that they print URLs and SQL with their values.
    logging.basicConfig(handlers=[handler], level=logging.ERROR if level == "error" else logging.WARNING, force=True)
    logging.getLogger("latchlog").setLevel(level.upper())
    logging.captureWarnings(True)


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """Streams are cut off on purpose, when their token is revoked or the server stops."""
    if not record.name.startswith("uvicorn"):
        return True
    cancelled = record.exc_info and not isinstance(record.exc_info[1], Exception)
    return not cancelled and not str(record.msg).startswith(("ASGI callable returned without", "Cancel %s running"))
