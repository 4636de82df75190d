"""Archiving by itself, as history grows old."""

from contextlib import aclosing
from datetime import timedelta

import anyio

from latchlog.adapters.audit.archiving import archived_until
from latchlog.adapters.audit.running import EngineAudits
from latchlog.engine.log.reading import entries_at
from latchlog.engine.model.entries import ENGINE, UNSTAMPED, TroubleReported
from latchlog.engine.model.errors import LatchlogError, Refused
from latchlog.engine.runtime.host import Runtime

ARCHIVE_FAILED = "archive_failed"
LOOK_EVERY = timedelta(hours=1)
# History gathers for this long once it is old enough, so that archives are few.
GATHER_FOR = timedelta(days=1)
_SUBJECT = "archives"


def check_archive_after(age: timedelta | None) -> None:
    if age is not None and not timedelta(seconds=1) <= age <= timedelta(days=36_500):
        raise LatchlogError("the age at which history is archived must be between a second and 100 years")


async def keep_archiving(runtime: Runtime, audits: EngineAudits, age: timedelta) -> None:
    """Archives what is older than `age`, until cancelled. An alert is open while that fails."""
    while True:
        await runtime.read_when_ready(lambda state: None)
        trouble = None
        try:
            await _archive_if_due(runtime, audits, age)
        except Refused:  # Somebody is archiving by hand.
            pass
        except LatchlogError as error:
            trouble = f"old history could not be archived: {error}"
        if trouble or ARCHIVE_FAILED in runtime.state.alerted.get(_SUBJECT, ()):
            runtime.report(TroubleReported(*UNSTAMPED, ARCHIVE_FAILED, _SUBJECT, trouble))
        await anyio.sleep(min(age, LOOK_EVERY).total_seconds())


async def _archive_if_due(runtime: Runtime, audits: EngineAudits, age: timedelta) -> None:
    before = runtime.clock.now() - age
    (oldest,) = await entries_at(runtime.log, [(await archived_until(runtime.log)).position + 1])
    if oldest.time <= before - min(age, GATHER_FOR):
        async with aclosing(audits.archive_steps(before, actor=ENGINE)) as steps:
            async for _ in steps:
                pass
