from collections import Counter
from contextlib import aclosing
from datetime import datetime

import latchlog
from benchmarks.engines import is_finish
from benchmarks.histories import RARE, RARE_JOBS, mixed_history
from benchmarks.trial import Failed, Trial, check_count
from benchmarks.workload import tenfold
from latchlog import Engine

PERIOD_ENTRIES = 50_000
TIMES = 5


async def prepare(trial: Trial, size: int) -> None:
    """An engine indexes its log when it is calm or when it is asked, and this one was written with no pause."""
    async with latchlog.open((await mixed_history(trial, size)).home) as engine:
        await engine.history(RARE)


async def measure(trial: Trial, size: int) -> None:
    history = await mixed_history(trial, size)
    async with latchlog.open(history.home) as engine:
        middle = history.entries // 2
        since = await time_after(engine, middle)
        until = await time_after(engine, middle + trial.scaled(PERIOD_ENTRIES))
        (job,) = await engine.jobs(RARE, limit=1)

        with trial.timed("history_s", TIMES):
            for _ in range(TIMES):
                changes = await engine.history(f"jobs.{RARE}")
        check_count("changes", found=len(changes), expected=1)

        for measure, filters in (("type_s", {"types": ["definitions.*"]}), ("actor_s", {"actor": f"job:{job.id}"})):
            with trial.timed(measure, TIMES):
                for _ in range(TIMES):
                    entries = [entry async for entry in engine.entries(**filters)]
            check_count("entries", found=len(entries), expected=1)

        with trial.timed("part_of_name_s", TIMES):
            for _ in range(TIMES):
                jobs = await engine.jobs(name_contains=RARE[1:])
        check_count("jobs", found=len(jobs), expected=trial.scaled(RARE_JOBS))

        with trial.timed("reports_s"):
            interventions = await engine.report_interventions(since=since, until=until)
            statistics = await engine.report_jobs(since=since, until=until)
            missed = await engine.report_deadlines(since=since, until=until)
        if since < until and not interventions:
            raise Failed("the period's raises are not in its report")
        finished = await finished_between(engine, since, until)
        if {row.definition: row.succeeded for row in statistics} != finished:
            raise Failed("the report on jobs disagrees with the period's entries")
        # Nothing in this history has a deadline.
        check_count("missed deadlines", found=len(missed), expected=0)


async def finished_between(engine: Engine, since: datetime, until: datetime) -> Counter[str]:
    """How many jobs of each definition finished OK."""
    return Counter([entry.definition async for entry in engine.entries(since=since, until=until) if is_finish(entry)])


async def time_after(engine: Engine, position: int) -> datetime:
    async with aclosing(engine.entries(after=position)) as entries:
        return (await anext(entries)).time


WORKLOAD = tenfold(
    "`history`, the reports on a fixed period, `log --type` and `--actor`, and jobs by part of a name, "
    "with 1,000,000 and 10,000,000 entries",
    1_000_000,
    measure,
    within={"history_s": 2, "reports_s": 2, "type_s": 2, "actor_s": 2, "part_of_name_s": 2},
    prepare=prepare,
)
