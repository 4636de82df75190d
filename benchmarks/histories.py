"""Logs that take long to write, so each is built once and shared."""

import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
from msgspec import Struct

import latchlog
from benchmarks.engines import (
    BATCH,
    EVENTS,
    NO_OP,
    events_named,
    execute_all,
    job_doing,
    on_each,
    stored,
    until_no_jobs,
)
from benchmarks.raising import add_pending, clears, raises
from benchmarks.trial import Skipped, Trial, check_count
from latchlog import ClearEvent, Command, Engine, RaiseEvent, SubmitJob
from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.sqlite.log import open_reader
from latchlog.engine.log.snapshots import layout
from latchlog.engine.model.definitions import Definitions, Wait

FLAT_ENTRIES = 200_000
# However long the history, `RARE` ran this often, so that listing its jobs gives an answer of the same size.
RARE, RARE_JOBS = "Rare", 100
ROUTINE = [f"Routine{number}" for number in range(10)]
LIVE_EVENTS, LIVE_JOBS = 2_000, 200

_DEFINITIONS = Definitions(
    events=events_named([*EVENTS, *ROUTINE, RARE, "Never"]),
    jobs={name: job_doing(NO_OP, on_each(name)) for name in [*ROUTINE, RARE]}
    | {"Waiter": job_doing(NO_OP, Wait("Never"))},
)


class History(Struct, frozen=True):
    """Starting an engine on it adds a few entries beyond `entries`."""

    home: Path
    entries: int


async def flat_history(trial: Trial) -> History:
    """Batches of raises, each then cleared."""

    async def write(engine: Engine) -> None:
        for _ in range(flat_batches(trial)):
            await execute_all(engine, raises(trial.payload) + clears())

    return await _kept(trial, f"flat-{trial.scaled(FLAT_ENTRIES)}", write)


async def raised_history(trial: Trial) -> History:
    """Batches of raises that stay Pending."""
    size = trial.scaled(FLAT_ENTRIES)
    return await _kept(trial, f"raised-{size}", lambda engine: add_pending(engine, size, trial.payload))


def flat_batches(trial: Trial) -> int:
    """How many batches of raises it holds, and as many of clears."""
    return max(1, trial.scaled(FLAT_ENTRIES) // (2 * BATCH))


async def mixed_history(trial: Trial, entries: int) -> History:
    """Raises, clears and finished jobs, and then a live state that doesn't depend on the length."""
    payload, rare_jobs = trial.payload, trial.scaled(RARE_JOBS)

    async def write(engine: Engine) -> None:
        for part in range(1, rare_jobs + 1):
            await engine.raise_event(RARE, data=payload)
            while engine._node.runtime.head.position < entries * part / rare_jobs:
                commands: list[Command] = [RaiseEvent(name, data=payload) for name in ROUTINE]
                for name in EVENTS[: (BATCH - len(ROUTINE)) // 2]:
                    commands += (RaiseEvent(name, data=payload), ClearEvent(name))
                await execute_all(engine, commands)
        await until_no_jobs(engine)
        await execute_all(engine, raises(payload) * (LIVE_EVENTS // BATCH) + [SubmitJob("Waiter")] * LIVE_JOBS)

    return await _kept(trial, f"mixed-{entries}-{rare_jobs}", write)


async def check_read_whole(history: History, position: int, *, raises: int, clears: int) -> None:
    """A reading that ended at `position` must have reached the end of a log of the size that was asked for."""
    async with open_reader(Home(history.home).log) as log:
        check_count("entries", found=position, expected=(await log.head()).position)
        counts = await stored(log)
    check_count("raises", found=counts["raises"], expected=raises)
    check_count("clears", found=counts["clears"], expected=clears)


async def _kept(trial: Trial, name: str, write: Callable[[Engine], Awaitable[None]]) -> History:
    if trial.settings.store:
        raise Skipped("the shared histories are SQLite logs; run it without --store")
    home = trial.kept / f"{name}-{trial.settings.payload_bytes}b"
    # Under another layout of snapshots, the first start-up would be spent on rebuilding them.
    finished = home / f"entries-{layout()[:16]}.json"
    if not finished.exists():
        shutil.rmtree(home, ignore_errors=True)
        async with latchlog.open(home, _DEFINITIONS) as engine:
            await write(engine)
        finished.write_bytes(msgspec.json.encode(engine._node.runtime.head.position))
    return History(home, msgspec.json.decode(finished.read_bytes(), type=int))
