import asyncio
import os
import signal
import time

import latchlog
from benchmarks.engines import BATCH, stored
from benchmarks.raising import raises
from benchmarks.servers import connected, serving
from benchmarks.stores import on_postgres, scratch_store
from benchmarks.trial import Failed, Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog import Engine, Unavailable

PATIENCE_S = 60


async def measure(trial: Trial) -> None:
    batches = trial.scaled(10)
    with on_postgres(trial):
        async with (
            scratch_store(trial) as store,
            serving(trial, trial.folder / "leader", store) as leader,
            latchlog.open(trial.home, store=store) as standby,
        ):
            async with connected(leader) as client:
                for _ in range(batches):
                    await client.execute_many(raises(trial.payload))
            assert leader.pid
            with trial.timed("time_s"):
                os.kill(leader.pid, signal.SIGKILL)
                await raise_once_leading(standby, leader.events[0], trial.payload)
            found = (await stored(standby._node.log, trial.payload))["raises"]
    check_count("raises", found=found, expected=batches * BATCH + 1)


async def raise_once_leading(standby: Engine, event: str, payload: str) -> None:
    give_up_s = time.monotonic() + PATIENCE_S
    while True:
        try:
            await standby.raise_event(event, data=payload, request_id="takeover")
            return
        except Unavailable as error:
            if time.monotonic() > give_up_s:
                raise Failed(f"the standby had not taken over after {PATIENCE_S} s: {error}") from None
            await asyncio.sleep(0.005)


WORKLOAD = Workload(
    "Time from killing the leader of a PostgreSQL log until a standby acknowledges a raise",
    {OURS: Side(measure)},
    [Target("time_s", at_most=5)],
)
