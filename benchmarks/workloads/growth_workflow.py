import asyncio
import time

from benchmarks.engines import NO_OP, embedded, events_named, job_doing
from benchmarks.jobs import check_jobs
from benchmarks.load import percentiles
from benchmarks.trial import Trial
from benchmarks.workload import LARGE, Target, tenfold
from latchlog import BuildWorkflow
from latchlog.engine.model.definitions import After, Definitions, WorkflowDefinition, WorkflowJob

WIDTH = 100
PROBE_EVERY_S = 0.01


def layered(size: int) -> Definitions:
    """Each job waits for two in the layer before it."""
    members = {}
    for number in range(size):
        layer, place = divmod(number, WIDTH)
        earlier = [(layer - 1) * WIDTH + each % WIDTH for each in (place, place + 1)] if layer else []
        members[f"Job{number}"] = WorkflowJob(after=tuple(After(f"Job{each}") for each in earlier))
    jobs = dict.fromkeys(members, job_doing(NO_OP))
    return Definitions(events=events_named(["Probe"]), jobs=jobs, workflows={"Large": WorkflowDefinition(members)})


async def measure(trial: Trial, size: int) -> None:
    latencies_s = []
    async with embedded(trial, layered(size)) as engine:
        with trial.timed("build_and_run_s"):
            due_s = time.perf_counter()
            building = asyncio.create_task(engine.execute(BuildWorkflow("Large")))
            while not building.done() or await engine._node.read(lambda state: bool(state.runs)):
                await asyncio.sleep(max(0, due_s - time.perf_counter()))
                await engine.raise_event("Probe", data=trial.payload)
                # From when it was due, since a busy engine holds up the sleep too.
                latencies_s.append(time.perf_counter() - due_s)
                due_s = time.perf_counter() + PROBE_EVERY_S
        await building
        trial.record(**percentiles(latencies_s), slowest_answer_s=max(latencies_s))
        trial.record_memory()
        await check_jobs(trial, engine, size)


WORKLOAD = tenfold(
    "Time to build and run a workflow of 1,000 and 10,000 jobs, and the slowest answer to a raise meanwhile",
    1_000,
    measure,
    within={"build_and_run_s": 12},
    also=[Target("slowest_answer_s", side=LARGE)],
)
