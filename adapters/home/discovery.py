"""Finding the engine that serves a home, and deciding whom to trust on the way to one."""

import json
import os
from typing import TYPE_CHECKING

from latchlog.adapters.home.layout import Home
from latchlog.engine.model.errors import LatchlogError, Unavailable

if TYPE_CHECKING:
    import ssl


def server_info(home: Home) -> dict[str, str]:
    """What `server.json` says, or nothing if no engine serves the home."""
    try:
        info: dict[str, str] = json.loads(home.server.read_bytes())
        # A killed engine leaves its address behind, and whatever listens there now must not be sent the token.
        return info if info["url"] and home.is_locked() else {}
    except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        return {}
    except OSError as error:
        raise LatchlogError(f"{home.server} cannot be read: {error.strerror}; set LATCHLOG_URL instead") from None


def locate(url: str | None, token: str | None, home: Home, home_is_given: bool) -> tuple[str, str]:
    """The engine's URL, and the token to send there."""
    env_url = os.environ.get("LATCHLOG_URL")
    env_token = os.environ.get("LATCHLOG_TOKEN")
    if url := url or (None if home_is_given else env_url):
        if not (token := (token or env_token or "").strip()):
            raise LatchlogError("a token is needed for that URL: pass one, or set LATCHLOG_TOKEN")
        return url.strip().rstrip("/"), _checked_token(token)
    if not (served := server_info(home)):
        raise Unavailable(f"no engine is serving {home.path}; start one with `latchlog serve`, or give a URL")
    # With LATCHLOG_URL set, LATCHLOG_TOKEN is meant for that engine.
    token = token or (None if env_url else env_token) or home.admin_token.read_text("utf-8-sig")
    return served["url"], _checked_token(token.strip())


def _checked_token(token: str) -> str:
    if not (token.isascii() and token.isprintable()):
        raise LatchlogError("the token holds characters that no token has")
    return token


def tls_context_for(url: str, home: Home, ca_file: str | os.PathLike[str] | None = None) -> "ssl.SSLContext":
    """The TLS context for `url`. It trusts the CA file, else the home's own engine, else what the system does."""
    import ssl

    ca_file = ca_file or os.environ.get("LATCHLOG_CA_FILE") or None
    served = {} if ca_file or not os.access(home.server, os.R_OK) else server_info(home)
    own = served.get("certificate") if served.get("url") == url else None
    try:
        context = ssl.create_default_context(cafile=ca_file or own)
    except OSError as error:
        raise LatchlogError(f"{ca_file or own} cannot be used as a CA file: {error.strerror}") from None
    if own:  # It is reached by its address here, which its certificate need not name.
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
