import asyncio
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import anyio
import psutil

import latchlog
from benchmarks.census import census
from benchmarks.trial import Failed, Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog import Engine, MarkJobOk, Message, SetProperty, Status
from latchlog.adapters.tasks.tracker import REMEMBERED_IDS
from latchlog.engine.rules.time.days import HORIZON_YEARS
from latchlog.engine.rules.time.zones import day_clock
from latchlog.engine.runtime.commit_loop import ENTRIES_PER_COMMIT

WORKFLOWS, STEPS, FILES_A_DAY = 20, 5, 3
FAIL_EVERY_DAYS = 7
SAMPLES = 12
LONGEST_DAY_S = 120
LONGEST_WAIT_FOR_SECRETS_S = 10
MOST_SETTLED = REMEMBERED_IDS + ENTRIES_PER_COMMIT
# These have a limit, and may still be filling or be sampled at different levels. They count as growing only beyond it.
LIMITS = {
    "DayClock": day_clock.cache_parameters()["maxsize"] or 0,
    "Days._months": 24 * HORIZON_YEARS,
    "DateSet.years": 2 * WORKFLOWS,
    "TaskTracker._settled": MOST_SETTLED,
    "TaskTracker._settled_earlier": MOST_SETTLED,
}


class VirtualClock:
    """Runs in real time, and can skip ahead."""

    def __init__(self) -> None:
        self._skipped = timedelta(0)

    def now(self) -> datetime:
        return datetime.now(UTC) + self._skipped

    def elapsed_s(self) -> float:
        return time.monotonic() + self._skipped.total_seconds()

    def skip_to_next_night(self) -> None:
        now = self.now()
        self._skipped += (now + timedelta(days=1)).replace(hour=2, minute=0, second=1) - now


def definitions() -> str:
    inline = f"python: 'benchmarks.tasks:do_nothing', inline: true, directory: '{Path(__file__).parents[2]}'"
    text = """
events:
  Order: {keyed: true, expire_after: 3d, files: [{directory: inbox, key: '_(\\d+)', move_to: work, settle: 0s}]}
schedules:
"""
    text += "".join(f"  Night{w}: {{cron: '0 2 * * *', build: Night{w}}}\n" for w in range(WORKFLOWS))
    text += "workflows:\n"
    for w in range(WORKFLOWS):
        steps = [f"Step{w}x{s}: {{after: [Step{w}x{s - 1}]}}" for s in range(1, STEPS)]
        text += f"  Night{w}: {{jobs: {{Step{w}x0: {{}}, {', '.join(steps)}}}}}\n"
    text += f"""jobs:
  Load: {{{inline}, wait: [{{event: Order, auto_submit: always, clears: true}}]}}
  Pay: {{run: 'echo "$KEY"; test ! -e broken', env: {{KEY: '[[Key]]'}}, retries: {{count: 1, delay: 0s}}}}
"""
    return text + "".join(f"  Step{w}x{s}: {{{inline}}}\n" for w in range(WORKFLOWS) for s in range(STEPS))


async def live_a_day(engine: Engine, folder: Path, day: int) -> None:
    await engine.execute(SetProperty("Key", f"the key of day {day:03}", secret=True))
    if day % FAIL_EVERY_DAYS == 0:
        (folder / "broken").touch()
    pay = await engine.wait(await engine.submit("Pay"))
    if pay.status is Status.FAILED:
        (folder / "broken").unlink()
        await engine.execute(MarkJobOk(pay.id))
    for number in range(day * FILES_A_DAY, (day + 1) * FILES_A_DAY):
        (folder / "order").write_text(str(number))
        (folder / "order").rename(folder / "inbox" / f"order_{number}.csv")
    while True:
        newest = await engine.jobs("Load", newest=True, limit=FILES_A_DAY)
        are_loaded = len(newest) == FILES_A_DAY and all(int(job.key) >= day * FILES_A_DAY for job in newest)
        if are_loaded and not await engine._node.read(lambda state: bool(state.jobs or state.runs)):
            break
        await asyncio.sleep(0.005)
    for path in (folder / "work").glob("order_*"):
        path.unlink()
    await engine.execute(Message("The night is over"))


async def let_old_secrets_go(home: Path) -> None:
    """Old versions are destroyed within seconds of real time, which the virtual clock does not hurry."""
    with anyio.move_on_after(LONGEST_WAIT_FOR_SECRETS_S):
        while len(list((home / "secrets").iterdir())) > 1:
            await asyncio.sleep(0.1)


def growing(earlier: list[Counter[str]], later: list[Counter[str]]) -> dict[str, tuple[int, int]]:
    """What was never as small in the `later` samples as it was at its largest in the `earlier` ones."""
    sizes = {name: (max(each[name] for each in earlier), min(each[name] for each in later)) for name in later[-1]}
    return {
        name: (before, after) for name, (before, after) in sizes.items() if after > max(before, LIMITS.get(name, 0))
    }


async def measure(trial: Trial) -> None:
    days, clock, folder = trial.scaled(365), VirtualClock(), trial.folder
    (folder / "inbox").mkdir()
    (folder / "latchlog.yaml").write_text(definitions())
    samples, memory = [], []
    async with latchlog.open(trial.home, folder / "latchlog.yaml", clock=clock) as engine:
        for day in range(days):
            clock.skip_to_next_night()
            try:
                await asyncio.wait_for(live_a_day(engine, folder, day), LONGEST_DAY_S)
            except TimeoutError:
                raise Failed(f"the work of day {day} never ended") from None
            if (day + 1) * SAMPLES // days > day * SAMPLES // days:
                await let_old_secrets_go(trial.home)
                samples.append(census())
                memory.append(psutil.Process().memory_info().rss)
        for workflow in range(WORKFLOWS):
            last_steps = await engine.jobs(f"Step{workflow}x{STEPS - 1}", statuses=["FinishedOk"], limit=days + 1)
            check_count(f"nights of Night{workflow}", found=len(last_steps), expected=days)
    half, quarter = (len(samples) + 1) // 2, len(samples) // 4 or 1
    grown = growing(samples[:half], samples[-quarter:])
    lines = (f"{name} grew from {before:,} to {after:,}\n" for name, (before, after) in grown.items())
    (trial.kept / "soak-growth.txt").write_text("".join(lines))
    trial.record(
        growing_containers=len(grown), memory_bytes=memory[-1], memory_growth_ratio=memory[-1] / memory[half - 1]
    )


WORKLOAD = Workload(
    "What grows late in a simulated year of nightly workflows, keyed files, failures and a rotated secret",
    {OURS: Side(measure)},
    [Target("growing_containers", at_most=0), Target("memory_growth_ratio", at_most=1.05)],
)
