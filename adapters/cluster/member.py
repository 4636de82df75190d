"""Wires a node to a log in PostgreSQL, with the chores that having other nodes brings."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing, suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import anyio
import msgspec

from latchlog.adapters.home.layout import Home
from latchlog.adapters.secrets import shared_vault
from latchlog.adapters.secrets.shared_vault import SharedVault
from latchlog.adapters.stores.choosing import REPORTS, adopt_store, refuse_partial_copy
from latchlog.adapters.stores.postgres.election import BEAT_S, PostgresElection
from latchlog.adapters.stores.postgres.log import open_store
from latchlog.adapters.stores.postgres.values import PostgresValues
from latchlog.adapters.stores.saved_mark import saving_marks
from latchlog.engine.cluster.follower import Follower, node_subject
from latchlog.engine.cluster.forwarding import RemoteReport, accept
from latchlog.engine.cluster.high_water_mark import HighWaterMark
from latchlog.engine.cluster.leadership import running, while_leading
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.engine.model.errors import LatchlogError, Unavailable
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.views import NodeView
from latchlog.engine.ports import Clock, History, SharedValues
from latchlog.engine.rules.jobs.agents import left_in_doubt
from latchlog.engine.runtime.host import Runtime
from latchlog.projections.agents import is_agent
from latchlog.projections.phases import live_tasks
from latchlog.projections.state import State

SILENT = "node_silent"
SECRETS_UNREADABLE = "secrets_unreadable"

_decode_reports = msgspec.json.Decoder(list[RemoteReport]).decode


class Member(NamedTuple):
    runtime: Runtime
    follower: Follower
    shared: SharedValues
    vault: SharedVault


@asynccontextmanager
async def join(
    url: str,
    home: Home,
    me: NodeView,
    takeover_after: timedelta,
    history: History,
    clock: Clock,
    limits: Limits,
    earlier_mark: HighWaterMark | None,
) -> AsyncIterator[Member]:
    """Connects to the store and its election. This node is replaced if it leads and is silent for `takeover_after`."""
    async with AsyncExitStack() as stack:
        log = await stack.enter_async_context(open_store(url))
        shared = stack.enter_context(closing(PostgresValues(log.address)))
        vault = SharedVault(home.path, shared)
        await refuse_partial_copy(shared)
        if problem := await vault.fetch():
            raise LatchlogError(f"this node {problem}")
        await adopt_store(home, log, str(log.address))
        election = await stack.enter_async_context(PostgresElection(log, shared, me, takeover_after))

        async def prepare() -> None:
            await vault.fetch()
            if election.leads:  # It logs its own reports now, and a later leader must not find old ones.
                await shared.delete(REPORTS, me.id)

        runtime = Runtime(log, history, clock, limits, me, election)
        follower = Follower(runtime, election, deliver=partial(_deliver, shared, me.id), prepare=prepare)
        follower.earlier_mark = earlier_mark
        await stack.enter_async_context(saving_marks(home, runtime, lambda: follower.high_water_mark))
        yield Member(runtime, follower, shared, vault)


@asynccontextmanager
async def chores(member: Member) -> AsyncIterator[None]:
    runtime = member.runtime
    async with (
        running(_follow_secrets, member),
        while_leading(runtime, lambda: running(_take_reports, runtime, member.shared)),
        while_leading(runtime, lambda: running(_watch_nodes, runtime)),
    ):
        yield


async def _deliver(shared: SharedValues, node: str, reports: list[RemoteReport]) -> None:
    await shared.put(REPORTS, node, msgspec.json.encode(reports))
    async with aclosing(shared.watch(REPORTS)) as changes:
        async for batches in changes:
            if node not in batches:
                return


async def _take_reports(runtime: Runtime, shared: SharedValues) -> None:
    while True:
        with suppress(Unavailable):
            async for batches in shared.watch(REPORTS):
                for node, batch in batches.items():
                    if node != runtime.node:
                        await accept(runtime, node, _decode_reports(batch))
                    await shared.delete(REPORTS, node, batch)
        await anyio.sleep(BEAT_S)


async def _follow_secrets(member: Member) -> None:
    """Fetches each secret as it is set, so that an alert comes long before this node takes over and needs it."""
    runtime, _, shared, vault = member
    subject = node_subject(runtime.node)
    async for _ in shared.watch(shared_vault.SPACE):
        with suppress(Unavailable):
            problem = await vault.fetch()
            if problem or SECRETS_UNREADABLE in runtime.state.alerted.get(subject, ()):
                text = problem and f"the node on {runtime.machine} {problem}"
                runtime.report(TroubleReported(*UNSTAMPED, SECRETS_UNREADABLE, subject, text))


async def _watch_nodes(runtime: Runtime) -> None:
    """Keeps an alert open on each silent node that has tasks. No other node gains one while this one leads."""
    jobs = list(runtime.state.jobs)
    troubled = {alert.subject for alert in runtime.state.alerts.values() if alert.kind == SILENT}
    while jobs or troubled:
        held = _jobs_of_others(runtime.state, jobs, runtime.node)
        jobs = sorted({id for ids in held.values() for id in ids})
        nodes = {node.id: node for node in runtime.nodes}
        texts = {
            node_subject(id): _silence(nodes.get(id), id, ids)
            for id, ids in held.items()
            if nodes and not (id in nodes and nodes[id].answers)
        }
        for subject in troubled ^ texts.keys():
            runtime.report(TroubleReported(*UNSTAMPED, SILENT, subject, texts.get(subject)))
        troubled = set(texts)
        await anyio.sleep(BEAT_S)


def _jobs_of_others(state: State, jobs: list[int], me: str) -> dict[str, list[int]]:
    held: dict[str, list[int]] = {}
    for job in filter(None, map(state.jobs.get, jobs)):
        for node in {task.node for _, _, task in live_tasks(job) if not is_agent(task.node)} - {me}:
            held.setdefault(node, []).append(job.id)
    return held


def _silence(node: NodeView | None, id: str, jobs: list[int]) -> str:
    name = f"node {id}" if node is None else f"node {id} on {node.machine}"
    return f"{name} is silent, and {left_in_doubt(jobs)}"
