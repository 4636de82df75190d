"""Opening the web console."""

import webbrowser

import click

from latchlog.adapters.cli.engines import asynchronous, connected
from latchlog.adapters.cli.terminal import say, warn


@click.command()
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@asynchronous
async def console(no_browser: bool) -> None:
    """Open the web console, signed in.

    The link that it prints works once, within a minute."""
    async with connected() as engine:
        url = await engine.console_url()
    say(url)
    if not no_browser and not webbrowser.open(url):
        warn("No browser was found. Open the link within a minute; it works once.")
