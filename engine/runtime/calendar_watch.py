"""Alerts before a calendar comes to a year whose holidays are not known, in which jobs would run on them."""

from datetime import date, timedelta

import anyio
from anyio import to_thread

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.engine.rules.time.calendars import last_known_year
from latchlog.engine.runtime.host import Runtime

ENDING = "calendar_ending"
SUBJECT_PREFIX = "calendar:"
NOTICE = timedelta(days=90)
LOOK_EVERY_S = 24 * 3600


async def watch_calendars(runtime: Runtime) -> None:
    """Looks daily, and whenever definitions are applied."""

    async def look_daily() -> None:
        while True:
            await anyio.sleep(LOOK_EVERY_S)
            await _look(runtime, runtime.state.definitions)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(look_daily)
        async for definitions in runtime.watch_definitions():
            await _look(runtime, definitions)


async def _look(runtime: Runtime, definitions: Definitions) -> None:
    today = runtime.clock.now().date()
    # In a thread, since loading holidays would stall the commit loop.
    ending = await to_thread.run_sync(_ending, definitions, today) if definitions.calendars else {}
    alerted = {subject for subject, kinds in runtime.state.alerted.items() if ENDING in kinds}
    for subject in sorted(alerted ^ ending.keys()):
        runtime.report(TroubleReported(*UNSTAMPED, ENDING, subject, ending.get(subject)))


def _ending(definitions: Definitions, today: date) -> dict[str, str]:
    """The text of each alert that is due, by its subject."""
    return {
        SUBJECT_PREFIX + name: (
            f"the calendar {name} knows its holidays only until the end of {last}, and after that jobs would run "
            f"on them; upgrade the package holidays, or list those of {last + 1} under `holidays`"
        )
        for name, calendar in definitions.calendars.items()
        if (last := last_known_year(calendar)) is not None and last < (today + NOTICE).year
    }
