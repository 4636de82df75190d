"""The engine as a service: what `latchlog serve` runs."""

import asyncio
import logging
import os
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import msgspec
import uvloop
from msgspec import Struct, field

from latchlog.adapters import app
from latchlog.adapters.access.tokens import Keyring, admin_secret
from latchlog.adapters.home.layout import Home
from latchlog.adapters.http.app import application
from latchlog.adapters.http.calls import Service
from latchlog.adapters.http.listening import bind, serving, tls_context, url_of
from latchlog.adapters.notifications.targets import target_warnings
from latchlog.adapters.python.engine import node_of
from latchlog.adapters.service import diagnostics
from latchlog.adapters.stores.choosing import store_url
from latchlog.adapters.system.durable_files import write_atomically
from latchlog.adapters.system.signals import stop_on_signal
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.rules.definitions.applying import note_on_unset_properties

logger = logging.getLogger("latchlog")


class ServeOptions(Struct, frozen=True, kw_only=True):
    """`log_format` is text, json, or auto: text on a terminal."""

    home: str | Path | None = None
    definitions: str | Path | None = None
    project: str = DEFAULT_PROJECT
    overlay: str | Path | None = None
    listen: str = "127.0.0.1:7420"
    store: str | None = None
    advertise: str | None = None
    takeover_after: timedelta = timedelta(seconds=10)
    tls_cert: str | Path | None = None
    tls_key: str | Path | None = None
    behind_proxy: bool = False
    limits: Limits = field(default_factory=Limits)
    keep_output: timedelta = timedelta(days=30)
    archive_after: timedelta | None = None
    kill_grace: timedelta = timedelta(seconds=10)
    agent_timeout: timedelta = timedelta(seconds=30)
    log_format: str = "auto"
    log_level: str = "info"


def serve(options: ServeOptions) -> None:
    """Blocks until SIGTERM or SIGINT. Raises `LatchlogError` if it cannot start."""
    diagnostics.configure(options.log_format, options.log_level)
    tls = tls_context(options.tls_cert, options.tls_key)
    uvloop.run(_start(options, tls))


async def _start(options: ServeOptions, tls: ssl.SSLContext | None) -> None:
    stop = stop_on_signal()
    # Before listening, so that clients are turned away at once and try another node.
    if (store := store_url(Home(options.home), options.store)) is not None:
        from latchlog.adapters.service.waiting import wait_for_database

        await wait_for_database(store, stop)
    if not stop.is_set():
        with bind(options.listen, protected=tls is not None or options.behind_proxy) as listener:
            await _run(options, listener, tls, stop)


async def _run(options: ServeOptions, listener: socket.socket, tls: ssl.SSLContext | None, stop: asyncio.Event) -> None:
    home = Home(options.home)
    url = url_of(listener, options.listen, tls=tls is not None)
    async with AsyncExitStack() as stack:
        engine = await stack.enter_async_context(
            app.open(
                home.path,
                options.definitions,
                project=options.project,
                overlay=options.overlay,
                store=options.store,
                advertise=_url_for_others(options, listener, url),
                takeover_after=options.takeover_after,
                actor="admin",
                limits=options.limits,
                keep_output=options.keep_output,
                archive_after=options.archive_after,
                kill_grace=options.kill_grace,
                agent_timeout=options.agent_timeout,
            )
        )
        node = node_of(engine)
        keyring = Keyring(node.runtime, node.shared, admin_secret(home.admin_token))
        await stack.enter_async_context(keyring.kept_fresh())
        service = Service(node, keyring)
        await stack.enter_async_context(serving(application(service), listener, tls))
        stack.callback(service.close)
        stack.enter_context(_advertised(home, url, options.tls_cert))
        print(f"Latchlog is serving {url}", flush=True)
        logger.info("Started at position %d, with the home %s", node.runtime.head.position, home.path)
        state = node.runtime.state
        unset = list(note_on_unset_properties(state, state.definitions, state.definitions.jobs))
        for warning in unset + await target_warnings(state.definitions):
            logger.warning(warning)
        await stop.wait()
        logger.info("Stopping; running tasks go on")


def _url_for_others(options: ServeOptions, listener: socket.socket, url: str) -> str | None:
    """Where a standby sends writers while this node leads. What a proxy's address is, only the operator knows."""
    if options.advertise is not None:
        if not re.fullmatch(r"https?://[^\s@?#,/][^\s@?#,]*", options.advertise):
            raise LatchlogError("--advertise must look like https://host:7420")
        return options.advertise.rstrip("/")
    if options.behind_proxy:
        return None
    address, port = listener.getsockname()[:2]
    return f"https://{socket.gethostname()}:{port}" if address in ("0.0.0.0", "::") else url


@contextmanager
def _advertised(home: Home, url: str, certificate: str | Path | None) -> Iterator[None]:
    described = {"url": url, "pid": os.getpid()}
    if certificate is not None:
        described["certificate"] = str(Path(certificate).absolute())
    try:
        write_atomically(home.server, msgspec.json.encode(described) + b"\n", replace=True)
    except OSError as error:
        raise LatchlogError(f"{home.server} cannot be written: {error.strerror}") from None
    try:
        yield
    finally:
        home.server.unlink(missing_ok=True)
