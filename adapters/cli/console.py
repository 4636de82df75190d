"""Opening the web console."""

import html
import subprocess
import tempfile
import webbrowser
from pathlib import Path

import click

from latchlog.adapters.cli.engines import asynchronous, connected
from latchlog.adapters.cli.terminal import say, warn
from latchlog.adapters.console.codes import LIFETIME_S


@click.command()
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@asynchronous
async def console(no_browser: bool) -> None:
    """Open the web console, signed in.

    The link that it prints works once, within a minute."""
    async with connected() as engine:
        url = await engine.console_url()
    say(url)
    if not no_browser and not webbrowser.open(_private_redirect(url).as_uri()):
        warn("No browser was found. Open the link within a minute; it works once.")


def _private_redirect(url: str) -> Path:
    """Any user can read the browser's command line, so the link goes in a file that only its owner can."""
    with tempfile.NamedTemporaryFile("w", prefix="latchlog-", suffix=".html", delete=False) as page:
        page.write(f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(url)}">')
    _remove_once_expired(page.name)
    return Path(page.name)


def _remove_once_expired(file: str) -> None:
    """A browser may read the file long after it was told of it. So a shell in the background waits, and we don't."""
    subprocess.run(
        ["/bin/sh", "-c", '(sleep "$1"; rm -f -- "$2") &', "sh", str(LIFETIME_S), file],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=True,
    )
