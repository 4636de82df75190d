"""`wait` is woken by its own job, and by nothing else."""

import asyncio

import pytest

import latchlog
from latchlog import Status, Unavailable
from latchlog.adapters.python.engine import node_of

DEFINITIONS = """
events: {Go: {}, Other: {}}
jobs:
  Gated: {wait: [Go]}
  Nothing: {}
  Flaky: {run: exit 1, retries: 1}
workflows:
  Flow: {jobs: {Gated: {}, Nothing: {}}}
"""


@pytest.fixture
def opening(tmp_path):
    (path := tmp_path / "latchlog.yaml").write_text(DEFINITIONS)
    return latchlog.open(tmp_path / "home", path)


async def begin_waiting(engine, id):
    task = asyncio.create_task(engine.wait(id))
    await asyncio.sleep(0)
    return task


async def test_other_work_wakes_no_waiter(opening):
    async with opening as engine:
        waiters = node_of(engine).runtime.job_waiters
        id = await engine.submit("Gated")
        first, second, cancelled = [await begin_waiting(engine, id) for _ in range(3)]
        futures = list(waiters[id])
        await engine.raise_event("Other")
        await engine.wait(await engine.submit("Nothing"))
        assert not any(future.done() for future in futures)
        cancelled.cancel()
        await engine.raise_event("Go")
        assert await first == await second == await engine.job(id)
        assert not waiters


async def test_a_job_is_given_while_its_run_goes_on(opening):
    async with opening as engine:
        await engine.execute(latchlog.BuildWorkflow("Flow"))
        (job,) = await engine.jobs("Gated")
        waiting = await begin_waiting(engine, job.id)
        await engine.execute(latchlog.SkipJob(job.id))
        assert (await waiting).status is Status.SKIPPED


async def test_a_failure_that_is_retried_does_not_end_the_wait(opening):
    async with opening as engine:
        assert (await engine.wait(await engine.submit("Flaky"))).attempt == 2


async def test_a_stop_ends_the_wait(opening):
    async with opening as engine:
        waiting = await begin_waiting(engine, await engine.submit("Gated"))
    with pytest.raises(Unavailable):
        await waiting
