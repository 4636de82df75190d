"""Sends one command with the standard library alone: the full client takes longer to import than this takes to run."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

import click

from latchlog.adapters.cli.address import home, names_several
from latchlog.adapters.cli.options import F, given_home, json_option
from latchlog.adapters.cli.terminal import say
from latchlog.adapters.home.discovery import locate, tls_context_for

CONNECT_TIMEOUT_S = 10
ANSWER_TIMEOUT_S = 120


def command_options(command: F) -> F:
    """What every command to the engine takes."""
    comment = click.option("--comment", help="Kept in the log with the command.")
    request_id = click.option("--request-id", metavar="ID", help="Repeating the command with this id changes nothing.")
    return comment(request_id(json_option(command)))


def carry_out(type: str, done: str, as_json: bool, **fields: Any) -> None:
    """Sends the command, and prints its receipt or says what was `done`."""
    report(send(type, **fields), done, as_json)


def report(receipt: dict[str, Any], done: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(receipt, separators=(",", ":")))
    else:
        place = "id" if "id" in receipt else "position"
        say(f"{done} ({place} {receipt[place]})")


def send(type: str, **fields: Any) -> dict[str, Any]:
    """Sends a command and returns its receipt. Fields that are None are left out."""
    url, token = locate(None, None, home(), given_home() is not None)
    command = {"type": type, **{name: value for name, value in fields.items() if value is not None}}
    if names_several():
        return _send_to_leader(command)
    try:
        response, content = exchange(url, token, "POST", "/v1/commands", json.dumps(command).encode())
    except (OSError, HTTPException) as error:
        retry = (
            "retry with the same --request-id" if fields.get("request_id") else "look in latchlog log before a retry"
        )
        raise click.ClickException(
            f"the engine at {url} did not answer ({_cause(error)}); the command may or may not be recorded: {retry}"
        ) from None
    try:
        answer: dict[str, Any] = json.loads(content)
        if response.status == 200 and answer["position"]:
            return answer
        problem, reason = str(answer["detail"]), answer.get("reason")
    except (ValueError, LookupError, TypeError):
        problem = f"{url} answered {response.status} {response.reason}, and not as a Latchlog engine does"
    else:
        if reason == "not_leader":
            return _send_to_leader(command)
    raise click.ClickException(problem)


def exchange(
    url: str,
    token: str,
    method: str,
    path: str,
    body: bytes | None = None,
    *,
    timeout_s: float | None = ANSWER_TIMEOUT_S,
) -> tuple[HTTPResponse, bytes]:
    """Makes one request, and gives the answer with its body. It raises `OSError` or `HTTPException` once connected."""
    with closing(_connect(url)) as connection:
        connection.sock.settimeout(timeout_s)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection.request(method, urlsplit(url).path + path, body, headers)
        response = connection.getresponse()
        return response, response.read()


def _connect(url: str) -> HTTPConnection:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username is not None:
            raise click.ClickException("the engine's URL must look like http://127.0.0.1:7420 or https://host:7420")
        connection = (
            HTTPSConnection(parts.netloc, timeout=CONNECT_TIMEOUT_S, context=tls_context_for(url, home()))
            if parts.scheme == "https"
            else HTTPConnection(parts.netloc, timeout=CONNECT_TIMEOUT_S)
        )
        connection.connect()
    except (OSError, ValueError, HTTPException) as error:
        if distrust := getattr(error, "verify_message", None):
            raise click.ClickException(
                f"{url} is not trusted ({distrust}); name its CA with LATCHLOG_CA_FILE"
            ) from None
        raise click.ClickException(
            f"no engine answers at {url} ({_cause(error)}); check the URL, or start one with `latchlog serve`"
        ) from None
    return connection


def _send_to_leader(command: dict[str, Any]) -> dict[str, Any]:
    """Sends a command through the full client, which can find the leader of a cluster."""
    import anyio
    from msgspec import to_builtins

    from latchlog.adapters.cli.engines import TAKEOVER_S, connected

    async def execute() -> dict[str, Any]:
        async with connected(TAKEOVER_S) as engine:
            return dict(to_builtins(await engine.execute(command)))

    return anyio.run(execute)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
