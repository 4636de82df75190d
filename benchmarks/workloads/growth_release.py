import asyncio
import time

from benchmarks.engines import embedded, events_named, execute_all
from benchmarks.trial import Trial, check_count
from benchmarks.workload import LARGE, Target, tenfold
from latchlog import PauseEngine, SubmitJob
from latchlog.engine.model.definitions import Definitions, JobDefinition, Wait

DEFINITIONS = Definitions(events=events_named(["Go", "Probe"]), jobs={"Waiter": JobDefinition(wait=(Wait("Go"),))})


async def measure(trial: Trial, size: int) -> None:
    slowest_s = 0.0
    async with embedded(trial, DEFINITIONS) as engine:
        # Paused, the jobs stay Queued, where they can be counted.
        await execute_all(engine, [PauseEngine(), *[SubmitJob("Waiter")] * size])
        with trial.timed("release_s"):
            event = "Go"
            while event == "Go" or engine._node.runtime.state.backlog:
                began_s = time.perf_counter()
                await asyncio.sleep(0)
                await engine.raise_event(event, data=trial.payload)
                slowest_s = max(slowest_s, time.perf_counter() - began_s)
                event = "Probe"
        trial.record(slowest_answer_s=slowest_s)
        queued = await engine._node.read(lambda state: state.queues["default"].queued)
        check_count("queued jobs", found=queued, expected=size)


WORKLOAD = tenfold(
    "Time to hand one event to 20,000 and 200,000 waiting jobs, and the slowest answer to a raise meanwhile",
    20_000,
    measure,
    within={"release_s": 12},
    also=[Target("slowest_answer_s", side=LARGE, at_most=0.25)],
)
