"""Where the engine is: at LATCHLOG_URL, or at the address that its home records while it serves."""

import json
import os

import click

from latchlog.adapters.cli.options import given_home
from latchlog.adapters.home import Home


def home() -> Home:
    return Home(given_home())


def is_remote() -> bool:
    """A --home on the command line outranks LATCHLOG_URL in the environment."""
    return bool(os.environ.get("LATCHLOG_URL")) and given_home() is None


def find_engine() -> tuple[str, str] | None:
    """The engine's URL and a token for it, or nothing if no engine serves the home."""
    token = os.environ.get("LATCHLOG_TOKEN", "").strip()
    if is_remote():
        if not token:
            raise click.ClickException("LATCHLOG_URL is set but LATCHLOG_TOKEN is not; set it to a token for that URL")
        return os.environ["LATCHLOG_URL"].strip().rstrip("/"), token
    place = home()
    try:
        url = json.loads(place.server.read_bytes())["url"]
    except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        return None
    # A killed engine leaves its address behind, and whatever listens there now must not be sent the token.
    if not place.is_locked():
        return None
    # That token is meant for LATCHLOG_URL, if there is one.
    return url, token if token and not os.environ.get("LATCHLOG_URL") else place.admin_token.read_text().strip()


def require_engine() -> tuple[str, str]:
    if found := find_engine():
        return found
    place = home()
    if place.is_locked():
        raise click.ClickException(
            f"the engine using {place.path} is not listening; wait if it is starting, else run it with latchlog serve"
        )
    raise click.ClickException(
        f"no engine is running in {place.path}; start one with latchlog serve, or name another --home"
    )
