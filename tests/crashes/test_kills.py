"""SIGKILL, many times over."""

import asyncio
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random

import latchlog
from tests.crashes.harness import Steps, lines_of
from tests.folders import written
from tests.replaying import assert_home_replays
from tests.waiting import until

DOOMED = Path(__file__).with_name("doomed.py")
KILLS = 50


async def all_done(engine):
    status = await engine.status()
    return not status.jobs and status.events["Work"].status == "NotRaised"


async def test_kills_under_load_lose_nothing_and_launch_nothing_twice(home, tmp_path):
    definitions = """
events: {Work: {}, Noise: {}}
jobs:
  Load:
    run: echo "$LATCHLOG_JOB_ID" >> launches
    wait: [{event: Work, auto_submit: always, clears: true}]
"""
    async with latchlog.open(home, written(tmp_path, definitions)):
        pass
    random, acknowledged = Random(1), {}
    for life in range(KILLS):
        with subprocess.Popen([sys.executable, DOOMED, home, "load", str(life)], stdout=subprocess.PIPE) as process:
            lines = [process.stdout.readline() for _ in range(random.randrange(1, 400))]
            await asyncio.sleep(random.random() / 500)
            process.kill()
            lines += process.stdout
        assert process.returncode == -signal.SIGKILL
        acknowledged |= {id: int(event) for id, event in (line.decode().split() for line in lines)}

    async with latchlog.open(home) as engine:
        await until(lambda: all_done(engine))
        raised = [(id, e.position) async for e in engine.entries() if (id := getattr(e, "request_id", None))]
        jobs, work = await engine.jobs(), await engine.events("Work")
    assert len(dict(raised)) == len(raised)
    assert acknowledged.items() <= dict(raised).items()
    assert len(work) >= KILLS
    assert [job.events[0].id for job in jobs] == [event.id for event in work]
    assert {job.status for job in jobs} == {"FinishedOk"}
    assert Counter(lines_of(tmp_path / "launches")) == {str(job.id): 1 for job in jobs}
    assert_home_replays(home)


async def test_a_recovery_that_is_killed_again_and_again_makes_no_extra_job(home, tmp_path):
    definitions = """
events: {Work: {}, Done: {}}
queues: {pair: {limit: 2}}
jobs:
  Load:
    run: sh step.sh "$LATCHLOG_EVENT_COMMENT"
    queue: pair
    wait: [{event: Work, auto_submit: always, clears: true}]
    raise: [{event: Done}]
  Report:
    run: echo "$LATCHLOG_JOB_ID" >> reports
    wait: [{event: Done, auto_submit: always, clears: true}]
"""
    steps, names = Steps(tmp_path), list("abcdef")
    async with latchlog.open(home, written(tmp_path, definitions)) as engine:
        for name in names:
            await engine.raise_event("Work", comment=name)
        await steps.running("a", "b")
    await steps.finish("a", "b")
    steps.let_go(*names)
    kills = 0
    for fatal_step in [*range(1, 9), 4, 6, 3, 5]:
        exit_code = subprocess.call([sys.executable, DOOMED, home, "recover", str(fatal_step)])
        assert exit_code in (0, -signal.SIGKILL)
        kills += bool(exit_code)
    assert kills >= 6

    async with latchlog.open(home) as engine:
        await until(lambda: all_done(engine))
        jobs = await engine.jobs()
    assert Counter((job.definition, job.status) for job in jobs) == {
        ("Load", "FinishedOk"): 6,
        ("Report", "FinishedOk"): 6,
    }
    assert sorted(steps.started) == names
    assert len(lines_of(tmp_path / "reports")) == 6
    assert_home_replays(home)
