from contextlib import AsyncExitStack

import latchlog
from benchmarks.histories import LIVE_JOBS, RARE, RARE_JOBS, mixed_history
from benchmarks.trial import Failed, Trial, check_count
from benchmarks.workload import tenfold
from latchlog.engine.explain.explanations import Why

# What a query costs depends on how far its place is from a snapshot, so it is asked at several.
PLACES = (0.13, 0.31, 0.47, 0.59, 0.71, 0.83, 0.97)


async def measure(trial: Trial, size: int) -> None:
    history = await mixed_history(trial, size)
    async with AsyncExitStack() as stack:
        with trial.timed("start_up_s"):
            engine = await stack.enter_async_context(latchlog.open(history.home))
        trial.record_memory()
        check_count("waiting jobs", found=len((await engine.status()).jobs), expected=LIVE_JOBS)

        with trial.timed("jobs_s", len(PLACES)):
            for _ in PLACES:
                jobs = await engine.jobs(RARE)
        check_count("finished jobs", found=len(jobs), expected=trial.scaled(RARE_JOBS))

        asked = [jobs[int(place * len(jobs))].id for place in PLACES]
        with trial.timed("why_s", len(PLACES)):
            answers = [await engine.why(job) for job in asked]
        for job, answer in zip(asked, answers, strict=True):
            check_explains(answer, job)

        positions = [int(place * history.entries) for place in PLACES]
        with trial.timed("status_at_s", len(PLACES)):
            statuses = [await engine.status(at=position) for position in positions]
        check_count("past states", found=len({status.position for status in statuses}), expected=len(PLACES))
    trial.record_size([engine._node.home.log, engine._node.home.history], history.entries)


def check_explains(answer: Why, job: int) -> None:
    """Each of these jobs was submitted by a raise of `RARE`, and finished OK."""
    causes = [(cause.type, cause.names) for cause in answer.cause.because]
    if (answer.id, answer.status) != (job, "FinishedOk") or ("event.raised", (RARE,)) not in causes:
        raise Failed(f"`why` does not say that job {job} followed a raise of {RARE} and finished OK")


WORKLOAD = tenfold(
    "Start-up, memory, `jobs --definition`, `why` and `status --at`, with 1,000,000 and 10,000,000 entries of history",
    1_000_000,
    measure,
    within={"start_up_s": 1.5, "memory_bytes": 1.5, "jobs_s": 2, "why_s": 2, "status_at_s": 2},
    prepare=mixed_history,
)
