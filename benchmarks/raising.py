"""The ways of raising events on an embedded engine that several workloads share."""

from itertools import cycle

from benchmarks.engines import BATCH, EVENTS, embedded, execute_all, stored
from benchmarks.load import drive
from benchmarks.trial import Trial, check_count
from latchlog import ClearEvent, Command, Engine, RaiseEvent, Refused

MANY_CALLERS = 256


async def raise_singly(trial: Trial, engine: Engine, callers: int, already: int = 0) -> None:
    names, payload = cycle(EVENTS), trial.payload
    raised = await drive(trial, lambda _: engine.raise_event(next(names), data=payload), callers)
    check_count("raises", found=(await stored(engine._node.log, payload))["raises"], expected=already + raised)


async def raise_concurrently(trial: Trial) -> None:
    async with embedded(trial) as engine:
        await raise_singly(trial, engine, trial.callers(MANY_CALLERS))


async def raise_in_batches(trial: Trial) -> None:
    async def call(caller: int) -> None:
        # A long run reaches the limit on live events, and the count alone would not say so.
        if isinstance(last := (await engine.execute_many(raises(trial.payload)))[-1], Refused):
            raise last

    async with embedded(trial) as engine:
        raised = await drive(trial, call, trial.callers(1), each=BATCH)
        check_count("raises", found=(await stored(engine._node.log, trial.payload))["raises"], expected=raised)


def raises(payload: str | None) -> list[Command]:
    return [RaiseEvent(name, data=payload) for name in EVENTS]


def clears() -> list[Command]:
    return [ClearEvent(name) for name in EVENTS]


async def add_pending(engine: Engine, count: int, payload: str | None) -> None:
    """Raises that many. All but the first of each definition stay Pending."""
    for done in range(0, count, BATCH):
        await execute_all(engine, raises(payload)[: count - done])
