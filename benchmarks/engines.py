"""Opens an embedded engine for a trial, and counts what its log really holds."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

import latchlog
from benchmarks.stores import scratch_store
from benchmarks.trial import Failed, Trial
from latchlog import Engine, Entry, Refused, Status
from latchlog.engine.log.rebuild import pages
from latchlog.engine.model.commits import decode
from latchlog.engine.model.definitions import MAIN, Definitions, EventDefinition, JobDefinition, Phase, Task, Wait
from latchlog.engine.model.entries import EventCleared, EventQueued, EventRaised, JobStatusChanged
from latchlog.engine.ports import LogReader

EVENTS = [f"Event{number}" for number in range(1000)]
BATCH = len(EVENTS)
NO_OP = Task(python="benchmarks.tasks:do_nothing", inline=True)


def events_named(names: Iterable[str]) -> dict[str, EventDefinition]:
    return {name: EventDefinition() for name in names}


def job_doing(task: Task, *waits: Wait) -> JobDefinition:
    return JobDefinition(phases=(Phase(MAIN, {MAIN: task}),), wait=waits, directory=str(Path(__file__).parent.parent))


def on_each(event: str) -> Wait:
    return Wait(event, auto_submit="always", clears=True)


@asynccontextmanager
async def embedded(trial: Trial, definitions: Definitions | None = None) -> AsyncIterator[Engine]:
    """A new engine with every default, which knows `EVENTS` unless given other definitions."""
    definitions = definitions or Definitions(events=events_named(EVENTS))
    async with scratch_store(trial) as store, latchlog.open(trial.home, definitions, store=store) as engine:
        yield engine
    if not trial.settings.store:
        trial.record_size([engine._node.home.log, engine._node.home.history], engine._node.runtime.head.position)


async def execute_all(engine: Engine, commands: list[latchlog.Command]) -> None:
    """For setting a scene, where a refusal would leave it smaller than it claims to be."""
    for start in range(0, len(commands), BATCH):
        for result in await engine.execute_many(commands[start : start + BATCH]):
            if isinstance(result, Refused):
                raise Failed(f"a command was refused: {result}")


async def until_no_jobs(engine: Engine) -> None:
    while engine._node.runtime.state.jobs or engine._node.runtime.head.position < engine._node.runtime.state.position:
        await engine._node.runtime.changed()


def is_finish(entry: Entry) -> bool:
    return type(entry) is JobStatusChanged and entry.status is Status.FINISHED_OK


def tally(entries: Iterable[Entry], payload: str | None = None) -> Counter[str]:
    """Counts `raises` (with `payload`, those that carry it), `clears`, and `jobs` that finished OK."""
    counts = Counter[str]()
    for entry in entries:
        if type(entry) is EventQueued or (type(entry) is EventRaised and entry.id is None):
            counts["raises"] += payload is None or entry.data == payload
        elif type(entry) is EventCleared:
            counts["clears"] += 1
        elif is_finish(entry):
            counts["jobs"] += 1
    return counts


async def stored(log: LogReader, payload: str | None = None) -> Counter[str]:
    """Reads the store, and so trusts none of the engine's own counters."""
    counts = Counter[str]()
    async for page in pages(log, 0):
        counts += tally(decode(b"".join(commit.data for commit in page)), payload)
    return counts
