"""An asynchronous replica is really promoted, and only the leader could know whether it had every commit."""

from contextlib import AsyncExitStack, suppress
from datetime import timedelta

import pytest

import latchlog
from latchlog.engine.model.errors import Unavailable
from tests.cluster.nodes import say
from tests.postgres import PASSWORD, USER, running_postgres, sql
from tests.waiting import until


@pytest.mark.parametrize("leader_survives", [True, False])
async def test_a_standby_pauses_unless_the_leader_comes_back_to_look(postgres, tmp_path, leader_survives):
    with running_postgres() as primary, running_postgres(replica_of=primary) as replica:
        url = f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{primary.port},127.0.0.1:{replica.port}/postgres"
        options = {"store": url, "takeover_after": timedelta(seconds=3)}
        async with AsyncExitStack() as leader_running:
            leader = await leader_running.enter_async_context(latchlog.open(tmp_path / "a", **options))
            async with latchlog.open(tmp_path / "b", **options) as standby:
                await say(leader, "before")
                ((sent,),) = await sql(primary.dsn, "SELECT pg_current_wal_lsn()::text")

                async def is_replicated():
                    return await sql(primary.dsn, f"SELECT FROM pg_stat_replication WHERE flush_lsn >= '{sent}'")

                await until(is_replicated)
                primary.stop()
                if not leader_survives:
                    with suppress(Unavailable):
                        await leader_running.aclose()
                replica.promote()
                await say(survivor := leader if leader_survives else standby, "after")
                alerts = [alert.kind for alert in (await survivor.status()).alerts]
                assert ((await survivor.status()).paused, alerts) == (
                    (False, []) if leader_survives else (True, ["restored"])
                )
