"""Creating, listing and revoking tokens."""

from datetime import datetime
from typing import get_args

import click

from latchlog.adapters.access.roles import Role
from latchlog.adapters.cli.engines import asynchronous, connected
from latchlog.adapters.cli.options import json_option
from latchlog.adapters.cli.program import Actions
from latchlog.adapters.cli.tables import print_table
from latchlog.adapters.cli.terminal import print_json, say, warn
from latchlog.adapters.cli.values import at_option

token = Actions("token", help="Create, list or revoke tokens.")


@token.command()
@click.argument("name")
@click.option("--role", required=True, type=click.Choice(get_args(Role), case_sensitive=False), help="What it may do.")
@click.option("--scope", multiple=True, metavar="GLOB", help="Only the names that match. Repeatable.")
@click.option("--project", metavar="NAME", help="For a deployer: the project that it applies.")
@click.option("--agent", "agents", multiple=True, metavar="GLOB", help="For a deployer: agents it may use. Repeatable.")
@click.option(
    "--use", "uses", multiple=True, metavar="GLOB", help="For a deployer: others' names it may refer to. Repeatable."
)
@json_option
@asynchronous
async def create(
    name: str,
    role: str,
    scope: tuple[str, ...],
    project: str | None,
    agents: tuple[str, ...],
    uses: tuple[str, ...],
    as_json: bool,
) -> None:
    """Create a token and print it. It can't be shown again."""
    async with connected() as engine:
        secret = await engine.create_token(name, role, scope, project=project, agents=agents, uses=uses)
    if as_json:
        print_json({"name": name, "role": role, "scope": scope, "token": secret})
    else:
        print(secret)


@token.command()
@click.argument("name")
@json_option
@asynchronous
async def revoke(name: str, as_json: bool) -> None:
    """Revoke a token, at once."""
    async with connected() as engine:
        await engine.revoke_token(name)
    if as_json:
        print_json({"name": name})
    else:
        say(f"Revoked {name}")


@token.command("list")
@at_option
@json_option
@asynchronous
async def list_tokens(at: int | datetime | None, as_json: bool) -> None:
    """List the tokens, without their secrets."""
    async with connected() as engine:
        callers = await engine.tokens(at=at)
    if as_json:
        for caller in callers:
            print_json(caller)
    elif not callers:
        warn("No token has been created.")
    else:
        rows = [
            (each.name, each.role, " ".join(each.scope), each.project, " ".join(each.agents), " ".join(each.uses))
            for each in callers
        ]
        print_table(("name", "role", "scope", "project", "agents", "uses"), rows)
