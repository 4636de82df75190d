"""The callables that the measured jobs run."""

import time

entered_s: list[float] = []


async def do_nothing() -> None:
    pass


async def note_entry() -> None:
    entered_s.append(time.perf_counter())
