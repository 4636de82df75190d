"""Decides which node writes the log.

The head row names the leader and its epoch. A node takes over by raising the epoch, after which the old leader's
appends fail (see `log.py`). Safety rests on that alone: the election only chooses when to try, so a wrong verdict
costs a takeover and nothing else.

Every node sends a heartbeat twice a second, and learns from the answer whether the lead is vacant. It is vacant
as soon as the leader's connection is gone, or once the leader has been silent for its own `takeover_after`.
Only the server's clock measures that silence.

A heartbeat also gives its node a lease of `takeover_after`, counted from before it was sent. When the lease runs
out the node neither leads nor campaigns, since what it knows may be out of date.

An asynchronous replica that is promoted may lack commits which only the leader knew of. So a standby that finds one
gives the leader `takeover_after` to come back and look. If it doesn't, the standby must assume that some were lost.
"""

from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from time import monotonic
from typing import Any, Self

import anyio
import asyncpg
from msgspec.structs import replace

from latchlog.adapters.stores.postgres.connections import Link
from latchlog.adapters.stores.postgres.log import LOCK_CLASS, PostgresStore
from latchlog.adapters.stores.postgres.urls import CONNECT_TIMEOUT_S
from latchlog.adapters.stores.postgres.values import CHANNEL, PostgresValues
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.errors import LatchlogError, Unavailable
from latchlog.engine.model.views import NodeView

BEAT_S = 0.5
SHORTEST_TAKEOVER = timedelta(seconds=4 * BEAT_S)

_ANSWERS = "now() <= greatest(seen, pg_postmaster_start_time()) + patience"
# A restart of the server cuts off every node, and the leader gets a moment to return before the others try.
_BEAT = f"""
WITH beat AS (
    INSERT INTO nodes VALUES ($1, $2, $3, now(), $4) ON CONFLICT (id) DO UPDATE
    SET machine = $2, url = $3, seen = now(), patience = $4
)
SELECT epoch, leader, NOT pg_try_advisory_xact_lock_shared({LOCK_CLASS}, epoch),
    now() < pg_postmaster_start_time() + interval '2 s',
    ARRAY(SELECT (id, machine, url, {_ANSWERS}) FROM nodes WHERE id != $1),
    current_setting('synchronous_standby_names') != ''
FROM head
"""
# Each promotion begins a new timeline.
_TIMELINE = "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)"
_IDENTITY = "SELECT pg_try_advisory_lock(hashtextextended(current_schema() || $1, 0))"
_LAST_BEAT = f"SELECT seen, machine FROM nodes WHERE id = $1 AND {_ANSWERS}"


class PostgresElection:
    """The `Election` port."""

    def __init__(self, store: PostgresStore, values: PostgresValues, me: NodeView, takeover_after: timedelta) -> None:
        if takeover_after < SHORTEST_TAKEOVER:
            raise LatchlogError(f"the time before a takeover must be at least {SHORTEST_TAKEOVER.seconds}s")
        self.nodes: list[NodeView] = []
        self.on_news: Callable[[], None] = lambda: None
        self.may_have_lost_commits = False
        self._store = store
        self._values = values
        self._me = me
        self._takeover_after = takeover_after
        self._link = Link(store.address, self._prepare)
        self._epoch: int | None = None
        self._vacant_epoch: int | None = None
        self._lease_ends_s = 0.0
        self._timeline: str | None = None
        self._is_synchronous = False
        self._awaits_leader_until_s = 0.0
        self._claimed_in_doubt = False
        self._hears_commits = False
        self._beat_now = anyio.Event()
        self._unannounced = anyio.Event()
        self._heartbeat = AsyncExitStack()
        store.on_append = self._on_append

    async def __aenter__(self) -> Self:
        try:
            await self._refuse_twin()
            await self._beat()
        except BaseException:
            self._link.close()
            raise
        await self._heartbeat.enter_async_context(running(self._keep_beating))
        await self._heartbeat.enter_async_context(running(self._keep_announcing))
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await self._heartbeat.aclose()
            self._link.close()
            await self._store.resign()

    @property
    def leads(self) -> bool:
        # A leader that has not beaten in time may have been replaced, and knows so without asking.
        return self._store.epoch is not None and monotonic() < self._lease_ends_s

    async def campaign(self, *, oust: bool = False) -> bool:
        epoch = self._epoch if oust else self._vacant_epoch
        self._vacant_epoch = None
        if epoch is None or monotonic() >= self._lease_ends_s:
            return False
        self._claimed_in_doubt = self.may_have_lost_commits
        try:
            won = await self._store.claim(epoch, self._me.id)
        finally:
            self._beat_now.set()
        self._claimed_in_doubt &= won
        if won:
            self.nodes = [replace(node, leads=node.id == self._me.id) for node in self.nodes]
        return won

    def step_down(self) -> None:
        self._store.drop_epoch()
        self._beat_now.set()

    async def forget(self, node: str) -> None:
        await self._store.link.fetch("DELETE FROM nodes WHERE id = $1", node)
        self.nodes = [each for each in self.nodes if each.id != node]

    async def _prepare(self, connection: Any) -> None:
        await connection.execute(_IDENTITY, self._me.id)
        await connection.add_listener(CHANNEL, self._on_change)
        self._hears_commits = False
        self._values.changed(None)  # Whatever was announced meanwhile went unheard.
        # Some hosted services replicate their storage instead, and have no timelines.
        with suppress(asyncpg.PostgresError):
            timeline = await connection.fetchval(_TIMELINE)
            if self._timeline not in (None, timeline) and not self._is_synchronous:
                self.may_have_lost_commits = True
                self._awaits_leader_until_s = monotonic() + self._takeover_after.total_seconds()
            self._timeline = timeline

    async def _refuse_twin(self) -> None:
        """Raises if a node with this identity is running, since both would launch its tasks.

        A crashed host may have left the lock, so only a new heartbeat proves that the other is alive."""
        first = None
        while True:
            async with self._link.use() as connection:
                if await connection.fetchval(_IDENTITY, self._me.id):
                    return
                last = await connection.fetchrow(_LAST_BEAT, self._me.id)
            if last is None:
                return
            first = first or last
            if last != first:
                raise LatchlogError(
                    f"this home is a copy of that of a node running on {last['machine']}; give each node a new home"
                )
            await anyio.sleep(BEAT_S / 2)

    async def _keep_beating(self) -> None:
        while True:
            with anyio.move_on_after(BEAT_S):
                await self._beat_now.wait()
            self._beat_now = anyio.Event()
            try:
                await self._beat()
            except LatchlogError:
                # Out of reach of the store, a leader can't tell whether it has been replaced.
                self._link.close()
                # If the server has frozen, the other connections would wait long for it while another is promoted.
                self._store.link.close()
                self._values.close()
                if self._store.epoch is not None:
                    self._store.drop_epoch()
                self._vacant_epoch = None
                self.nodes = []
            self.on_news()

    async def _keep_announcing(self) -> None:
        """Tells the standbys of commits. If they miss that, they look at their next heartbeat.

        Sent inside the append, a notification would hold a lock on the whole server until the commit was flushed."""
        while True:
            await self._unannounced.wait()
            self._unannounced = anyio.Event()
            with suppress(LatchlogError):
                await self._store.link.fetch("SELECT pg_notify(current_schema(), '')")

    def _on_append(self) -> None:
        self.may_have_lost_commits = self._claimed_in_doubt = False
        if len(self.nodes) > 1:
            self._unannounced.set()

    async def _beat(self) -> None:
        me, store = self._me, self._store
        held = store.epoch
        began_s = monotonic()
        async with self._link.use(max(self._takeover_after.total_seconds(), CONNECT_TIMEOUT_S)) as connection:
            # A leader has no use for news of its own commits, and would pay for each.
            if self._hears_commits == (held is not None):
                self._hears_commits = not self._hears_commits
                change = connection.add_listener if self._hears_commits else connection.remove_listener
                await change(store.address.schema, self._on_commit)
            row = await connection.fetchrow(_BEAT, me.id, me.machine, me.url, self._takeover_after)
        if row is None:
            raise Unavailable(f"the log {store.address} has lost its head row")
        epoch, leader, connected, restarted, nodes, self._is_synchronous = row
        if store.epoch != held:  # The answer may be older than the change.
            return
        if held is not None and (held != epoch or not connected):
            store.drop_epoch()
        self._lease_ends_s = began_s + self._takeover_after.total_seconds()
        silent = any(id == leader and not answers for id, _, _, answers in nodes)
        vacant = silent or not (connected or (restarted and leader not in (None, me.id)))
        # The last leader can tell for itself whether commits were lost, and one that resigned had made its last.
        if (leader == me.id and not self._claimed_in_doubt) or (leader != me.id and (connected or leader is None)):
            self.may_have_lost_commits = self._claimed_in_doubt = False
        if self.may_have_lost_commits and monotonic() < self._awaits_leader_until_s:
            vacant = False
        self._epoch = epoch
        self._vacant_epoch = epoch if vacant else None
        leader = leader if connected and not vacant else None
        nodes = sorted([*nodes, (me.id, me.machine, me.url, True)])
        self.nodes = [NodeView(id, machine, url, answers, id == leader) for id, machine, url, answers in nodes]

    def _on_commit(self, *_: object) -> None:
        self.on_news()

    def _on_change(self, connection: object, process: int, channel: str, payload: str) -> None:
        schema, _, space = payload.partition("/")
        if schema == self._store.address.schema:
            if space:
                self._values.changed(space)
            else:
                self._beat_now.set()
