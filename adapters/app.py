"""Wires the engine to its stores, runner, watcher and notifier."""

import asyncio
import os
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import anyio
from anyio import to_thread

from latchlog.adapters.agent.server.dispatcher import Dispatcher
from latchlog.adapters.audit.retention import check_archive_after, keep_archiving
from latchlog.adapters.erasure.eraser import erased_in
from latchlog.adapters.erasure.launches import DecryptingRunner
from latchlog.adapters.files.watcher import watch_files
from latchlog.adapters.home.layout import Home
from latchlog.adapters.home.placement import refuse_network_home
from latchlog.adapters.home.tidying import tidy
from latchlog.adapters.notifications.notifier import AppriseNotifier
from latchlog.adapters.protocol.definitions import DefinitionsLike, Overlay, read_definitions
from latchlog.adapters.python.engine import Engine
from latchlog.adapters.python.node import Node
from latchlog.adapters.python.read_only import HomeLike, open_source
from latchlog.adapters.python.read_only import open_read_only as open_read_only  # The manual names it here.
from latchlog.adapters.secrets.retirement import destroy_unused_secrets
from latchlog.adapters.secrets.vault import FileVault
from latchlog.adapters.stores.choosing import refuse_partial_copy, store_url
from latchlog.adapters.stores.home_values import HomeValues
from latchlog.adapters.stores.saved_mark import require_log, saving_marks
from latchlog.adapters.stores.sqlite.history import open_history
from latchlog.adapters.stores.sqlite.log import open_store
from latchlog.adapters.system.garbage import collecting_less_often
from latchlog.adapters.tasks.runner import LocalRunner
from latchlog.engine.cluster.high_water_mark import HighWaterMark
from latchlog.engine.cluster.leadership import running, while_leading
from latchlog.engine.cluster.node import ClusterNode
from latchlog.engine.cluster.sources import running_source
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.model.views import NodeView
from latchlog.engine.ports import Clock, EventSource, SharedValues
from latchlog.engine.rules.checks.projects import check_project
from latchlog.engine.rules.text.expressions import require_evaluator
from latchlog.engine.runtime.admission import check_actor
from latchlog.engine.runtime.calendar_watch import watch_calendars
from latchlog.engine.runtime.commit_loop import CommitLoop, FirstReports
from latchlog.engine.runtime.host import Runtime
from latchlog.engine.runtime.standalone import Standalone
from latchlog.projections.state import State


class SystemClock:
    now = staticmethod(partial(datetime.now, UTC))
    # It counts while the machine sleeps, so that waking is not taken for a change of the clock.
    elapsed_s = staticmethod(partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)))


@asynccontextmanager
async def open(
    home: HomeLike = None,
    definitions: DefinitionsLike | None = None,
    *,
    project: str = DEFAULT_PROJECT,
    overlay: Overlay = None,
    store: str | None = None,
    advertise: str | None = None,
    takeover_after: timedelta = timedelta(seconds=10),
    actor: str = "python",
    limits: Limits | None = None,
    keep_output: timedelta = timedelta(days=30),
    archive_after: timedelta | None = None,
    kill_grace: timedelta = timedelta(seconds=10),
    agent_timeout: timedelta = timedelta(seconds=30),
    clock: Clock | None = None,
) -> AsyncIterator[Engine]:
    """Runs an engine in this event loop. A path given as `definitions` is applied if it changed since it last was.

    They replace only those of their `project`. `overlay` is a file to merge over them.
    With a PostgreSQL URL as `store` it is one node of several, and stands by while another leads. `advertise` is the
    URL that writers are sent to while it leads, and `takeover_after` how long it may be silent before it is replaced.
    """
    place = Home(home)
    limits = limits or Limits()
    clock = clock or SystemClock()
    check_actor(actor, limits)
    check_archive_after(archive_after)
    first = await _first_reports(definitions, project, overlay, limits, actor, place, store)
    async with _unfailing_exit_stack() as stack:
        refuse_network_home(place)
        stack.enter_context(place.locked())
        stack.enter_context(collecting_less_often())
        url = store_url(place, store)
        seen = await require_log(place, url)
        tidy(place)
        history = await stack.enter_async_context(open_history(place.history, writable=True))
        me = NodeView(place.node(), socket.gethostname(), advertise)
        shared: SharedValues
        if url is None:
            log = await stack.enter_async_context(open_store(place.log))
            runtime = Runtime(log, history, clock, limits, me)
            member = None
            shared = HomeValues(place.shared)
            vault = FileVault(place.path)
            await refuse_partial_copy(shared)
        else:
            from latchlog.adapters.cluster import member as cluster

            joining = cluster.join(url, place, me, takeover_after, history, clock, limits, seen)
            member = await stack.enter_async_context(joining)
            runtime = member.runtime
            shared = member.shared
            vault = member.vault
        runtime.keys.store = shared
        runtime.keys.erased_here = erased_in(place)
        # The commit loop outlives the adapters, so that their last reports are logged.
        loop: list[asyncio.Task[None]] = []
        after_stop = await stack.enter_async_context(AsyncExitStack())
        stack.push_async_callback(_stop, runtime, loop)
        notifier = await stack.enter_async_context(AppriseNotifier(runtime, vault, place.spool))
        runner = await stack.enter_async_context(
            LocalRunner(
                place.spool,
                runtime.report,
                vault,
                limits,
                kill_grace_s=kill_grace.total_seconds(),
                keep_output=keep_output,
            )
        )
        decrypting = DecryptingRunner(runner, runtime.keys, place.spool)
        stack.push_async_callback(decrypting.drain)
        dispatcher = Dispatcher(
            runtime, decrypting, vault, place.spool, agent_timeout.total_seconds(), kill_grace.total_seconds()
        )
        leader = CommitLoop(runtime, dispatcher, notifier, incarnation=secrets.token_hex(4))
        driver: Standalone | ClusterNode
        if member is None:
            driver = Standalone(leader, first)
            await driver.start(None if seen is None else seen.is_lost)
            await after_stop.enter_async_context(
                saving_marks(place, runtime, lambda: HighWaterMark.of(runtime.state, runtime.head))
            )
        else:
            driver = ClusterNode(leader, member.follower, first, on_deposed=notifier.give_up)
            await driver.start()
        loop.append(asyncio.create_task(driver.run(), name="latchlog commit loop"))
        stack.callback(runtime.wind_down)
        require_evaluator(runtime.state.definitions)  # A standby would otherwise find out only as it took over.
        if member is not None:
            await stack.enter_async_context(cluster.chores(member))
        node = Node(runtime, place, vault, shared, dispatcher)
        await _start_services(stack, node, archive_after)
        yield Engine(node, actor)


async def _start_services(stack: AsyncExitStack, node: Node, archive_after: timedelta | None) -> None:
    """Starts what runs beside the commit loop, until the stack closes."""
    runtime = node.runtime
    await stack.enter_async_context(while_leading(runtime, node.dispatcher.serving))
    await stack.enter_async_context(running(destroy_unused_secrets, runtime, node.vault))
    for source in _event_sources(node.home):
        await stack.enter_async_context(running_source(runtime, source))
    await stack.enter_async_context(while_leading(runtime, partial(running, node.deliveries.run)))
    await stack.enter_async_context(running(node.index.keep_up))
    await stack.enter_async_context(running(node.eraser.keep_erasing))
    if archive_after is not None:
        archiving = partial(running, keep_archiving, runtime, node.audits, archive_after)
        await stack.enter_async_context(while_leading(runtime, archiving))
    await stack.enter_async_context(while_leading(runtime, partial(running, watch_calendars, runtime)))


def _event_sources(home: Home) -> list[EventSource]:
    return [partial(watch_files, journal=home.file_journal)]


async def _first_reports(
    definitions: DefinitionsLike | None,
    project: str,
    overlay: Overlay,
    limits: Limits,
    actor: str,
    home: Home,
    store: str | None,
) -> FirstReports:
    """Loads and checks the definitions to start with, and gives what puts them in force."""
    if definitions is None:
        if overlay is not None or project != DEFAULT_PROJECT:
            raise Refused("invalid", "a project or an overlay needs definitions; give their path too")
        return lambda state: ()
    if isinstance(definitions, str | os.PathLike):
        from latchlog.adapters.python.startup import reports_for_path

        open_stored = partial(open_source, home, store)
        return await reports_for_path(definitions, limits, actor, open_stored, project=project, overlay=overlay)
    given = await to_thread.run_sync(read_definitions, definitions, limits, project, overlay)

    def reports(state: State) -> list[DefinitionsApplied]:
        check_project(state, project, given.definitions, limits)
        return [DefinitionsApplied(0, UNSTAMPED[1], actor, None, given.definitions, project=project)]

    return reports


@asynccontextmanager
async def _unfailing_exit_stack() -> AsyncIterator[AsyncExitStack]:
    """Unwinds in a task of its own, so that no cancellation leaves a service running or closes a store under it.

    The task is asyncio's, since an anyio shield does not hold against a caller's `Task.cancel`.
    """
    stack = AsyncExitStack()
    try:
        yield stack
    finally:
        closing = asyncio.create_task(stack.aclose(), name="latchlog stop")
        cancelled = None
        with anyio.CancelScope(shield=True):
            while not closing.done():
                try:
                    await asyncio.wait([closing])
                except asyncio.CancelledError as error:
                    cancelled = error
        closing.result()
        if cancelled is not None:
            raise cancelled


async def _stop(runtime: Runtime, loop: list[asyncio.Task[None]]) -> None:
    runtime.stop()
    await asyncio.gather(*loop)
