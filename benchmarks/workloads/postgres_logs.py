"""Whether logs on one server share its flushes, or wait for each other's.

PostgreSQL's own `commit_delay` makes the flush slow. The server sleeps before each, holding the lock that flushes take.
Unlike on a slow disk, a commit that arrives during the sleep still joins that flush."""

from contextlib import AsyncExitStack
from functools import partial

from msgspec.structs import replace

import latchlog
from benchmarks.engines import events_named, stored
from benchmarks.load import drive
from benchmarks.stores import on_postgres, scratch_store
from benchmarks.trial import Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.engine.model.definitions import Definitions

EVENT = "Event"
# To set these, the role must be a superuser.
SLOW_FLUSH = "commit_delay=5000&commit_siblings=0"


async def measure(logs: int, trial: Trial) -> None:
    """Each log has one caller, so each raise is a commit."""
    trial.settings = replace(trial.settings, commit_delay_s=0)
    definitions = Definitions(events=events_named([EVENT]))
    with on_postgres(trial):
        async with AsyncExitStack() as stack:
            engines = []
            for number in range(logs):
                store = await stack.enter_async_context(scratch_store(trial))
                opening = latchlog.open(trial.folder / f"home{number}", definitions, store=f"{store}&{SLOW_FLUSH}")
                engines.append(await stack.enter_async_context(opening))
            raised = await drive(trial, lambda caller: engines[caller].raise_event(EVENT, data=trial.payload), logs)
            counts = [(await stored(engine._node.log, trial.payload))["raises"] for engine in engines]
    check_count("raises", found=sum(counts), expected=raised)


WORKLOAD = Workload(
    "Commits of four logs on one PostgreSQL server with 5 ms added to each flush, against those of one",
    {OURS: Side(partial(measure, 4)), "one log": Side(partial(measure, 1))},
    [Target("rate", "one log", at_least=3)],
)
