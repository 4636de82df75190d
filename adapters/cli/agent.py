"""`latchlog agent`."""

import os
from pathlib import Path

import click

from latchlog.adapters.cli.controls import add_action, add_list
from latchlog.adapters.cli.options import given_home
from latchlog.adapters.cli.program import Actions
from latchlog.adapters.cli.serving import log_options, setting
from latchlog.adapters.home.layout import Home

DEFAULT_HOME = ".latchlog-agent"


@click.group(cls=Actions, invoke_without_command=True, subcommand_metavar="[ACTION ...]")
@click.option("--name", envvar="LATCHLOG_AGENT_NAME", show_envvar=True, help="What definitions call it.")
@setting("--url", "urls", multiple=True, metavar="URL", help="The engine. Give one for each node.")
@setting("--token-file", metavar="FILE", help="Holds the agent's token. Default: the token in $LATCHLOG_TOKEN.")
@setting("--ca-file", metavar="FILE", help="Trust this CA for the engine's certificate.")
@log_options
def agent(
    name: str | None,
    urls: tuple[str, ...],
    token_file: str | None,
    ca_file: str | None,
    log_format: str,
    log_level: str,
) -> None:
    """Run jobs and watch folders for an engine on another machine; or list, hold or release agents.

    It connects out to the engine, and needs a token with the role agent. Its home is ./.latchlog-agent unless another
    is given. Ctrl-C or TERM stops the agent and leaves running jobs running. Without an action, it needs --name and
    --url."""
    if click.get_current_context().invoked_subcommand is not None:
        return
    if not (name and urls):
        raise click.UsageError(f"Missing option '{'--url' if name else '--name'}'.")
    from latchlog.adapters.agent.worker.main_loop import run_agent
    from latchlog.adapters.service import diagnostics

    token = Path(token_file).read_text("utf-8-sig", "replace") if token_file else os.environ.get("LATCHLOG_TOKEN", "")
    if not token.strip():
        raise click.UsageError("a token is needed: give --token-file, or set LATCHLOG_TOKEN")
    diagnostics.configure(log_format, log_level)
    run_agent(name, urls, token, Home(given_home() or os.environ.get("LATCHLOG_HOME") or DEFAULT_HOME), ca_file)


add_list(agent, "agents")
add_action(agent, "hold", "Give an agent no more jobs. It finishes those that it has.", "Held")
add_action(agent, "release", "Put an agent back in service.", "Released")
