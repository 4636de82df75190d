import asyncio
import os
import random
import shutil
import signal
import socket
import subprocess
import sys

import pytest
from msgspec.structs import replace

from latchlog.adapters.tasks.keeper.processes import look_up
from latchlog.adapters.tasks.spool.journal import Journal, JournalReader, Record
from latchlog.adapters.tasks.spool.layout import BOOT, JOURNAL
from latchlog.engine.model.entries import TaskEnded, TaskStarted
from tests.checkout import CHECKOUT
from tests.tasks.doomed_engine import read_log
from tests.tasks.harness import UNTIL_GO, ends, ids, is_alive
from tests.waiting import until

COUNTED = "echo run >> runs"
LONG = f"{COUNTED}; echo $$ > pid; echo $PPID > keeper; echo before; {UNTIL_GO}"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows other processes' pipes")


async def leave_running(site, launch):
    async with site.runner() as runner:
        await site.recover(runner)
        runner.launch(launch)
        await site.pid_in("keeper")
    site.reports.clear()


async def kill_keeper(site):
    keeper = await site.pid_in("keeper")
    os.kill(keeper, signal.SIGKILL)
    await until(lambda: not is_alive(keeper))


def forget_pids(site):
    """Leaves the journal as a keeper does that dies between a spawn and its record."""
    journal = Journal(site.spool)
    for record in list(journal.records.values()):
        journal.note(replace(record, pid=None, birth=None, started_at=None))


async def test_a_running_task_is_taken_up_again(site):
    launch = site.launch(f"{LONG}; echo after; exit 4")
    await leave_running(site, launch)
    async with site.runner() as runner:
        assert [type(report) for report in await site.recover(runner, launch)] == [TaskStarted]
        site.go()
        assert (await site.ended(launch)).exit_code == 4
    assert (site.read("runs"), site.output(launch)) == ("run\n", b"before\nafter\n")


async def test_an_outcome_is_kept_until_it_is_durable(site):
    launch = site.launch(f"{LONG}; exit 4")
    await leave_running(site, launch)
    site.go()
    await until(site.keeper_is_gone)
    async with site.runner() as runner:
        first = await runner.recover([launch], ids(launch))
    async with site.runner() as runner:
        assert await site.recover(runner, launch) == first
    await until(site.keeper_is_gone)
    assert [ended.exit_code for ended in ends(first)] == [4]
    assert site.reports == first
    assert (site.read("runs"), JournalReader(site.spool).records) == ("run\n", {})


async def test_a_launch_that_never_happened_is_made(site):
    async with site.runner() as runner:
        await site.recover(runner)
    launch = site.launch(COUNTED)
    async with site.runner() as runner:
        await site.recover(runner, launch)
        assert (await site.ended(launch)).exit_code == 0
    assert site.read("runs") == "run\n"


async def test_repeating_a_launch_does_nothing(site, runner):
    launch = site.launch(COUNTED)
    runner.launch(launch)
    await site.run(runner, launch)
    await site.run(runner, site.launch("true"))
    runner.launch(launch)
    await site.run(runner, site.launch("true"))
    assert (site.read("runs"), len(site.reports)) == ("run\n", 6)


async def test_recovery_from_a_state_that_lags_behind_a_durable_end_launches_nothing(site, runner):
    """A standby's state can, when it has just forwarded that end to the leader."""
    launch = site.launch(COUNTED)
    await site.run(runner, launch)
    await site.run(runner, site.launch("true"))
    assert await site.recover(runner, launch) == []
    await site.run(runner, site.launch("true"))
    assert (site.read("runs"), len(site.reports)) == ("run\n", 6)


async def test_recovery_after_a_store_failure_offers_again_and_launches_what_was_in_doubt(site, runner):
    site.durable = False
    finished, running, in_doubt = site.launch(COUNTED), site.launch(UNTIL_GO), site.launch(COUNTED)
    outcome = await site.run(runner, finished)
    runner.launch(running)
    site.reports.clear()
    site.durable = True
    assert outcome in await site.recover(runner, finished, running, in_doubt)
    site.go()
    await site.ended(running)
    await site.ended(in_doubt)
    assert (site.read("runs"), len(site.reports)) == ("run\nrun\n", 6)


async def test_a_pipe_is_taken_up_after_its_producers_end_was_recorded(site):
    launch = site.launch(f"{COUNTED}; echo rows", f"{LONG}; cat")
    async with site.runner() as runner:
        await site.recover(runner)
        await site.run(runner, launch)
    async with site.runner() as runner:
        known = await runner.recover([launch], ids(launch)[1:])
        site.go()
        assert (await site.ended(launch, 1)).exit_code == 0
    assert [report.task for report in known] == ["task1"]
    assert (site.read("runs"), site.output(launch, 1)) == ("run\nrun\n", b"before\nrows\n")


@pytest.mark.parametrize("damage", ["reboot", "spool removed"])
async def test_a_launch_that_may_have_left_no_trace_is_lost_however_often_recovery_is_repeated(site, damage):
    async with site.runner() as runner:
        await site.recover(runner)
    if damage == "reboot":
        (site.spool / BOOT).write_text("an earlier boot")
        (site.spool / JOURNAL).write_bytes(b'\0\0\xff\n{"type":"Record","id":"te')
    else:
        shutil.rmtree(site.spool)
    launch = site.launch(COUNTED)
    for _ in range(2):
        async with site.runner() as runner:
            assert [ended.lost for ended in await runner.recover([launch], ids(launch))] == [True]
        await until(site.keeper_is_gone)
    assert not site.read("runs")


async def test_a_log_put_back_from_a_copy_reruns_nothing(site):
    launches = [site.launch(COUNTED), site.launch(COUNTED)]
    async with site.runner() as runner:
        await site.recover(runner)
        for launch in launches:
            await site.run(runner, launch)
        await site.recover(runner)
    await until(site.keeper_is_gone)
    async with site.runner() as runner:
        assert [ended.lost for ended in await site.recover(runner, *launches)] == [True, True]
    assert site.read("runs") == "run\nrun\n"


async def test_a_task_that_died_with_its_keeper_is_known_to_be_lost_by_the_end_of_the_recovery(site):
    launch = site.launch(LONG)
    await leave_running(site, launch)
    task = await site.pid_in("pid")
    await kill_keeper(site)
    os.killpg(task, signal.SIGKILL)
    await until(lambda: not is_alive(task))
    async with site.runner() as runner:
        reports = await site.recover(runner, launch)
    assert [report.lost for report in reports if isinstance(report, TaskEnded)] == [True]


async def test_a_task_whose_keeper_died_is_lost_only_once_it_is_gone(site, runner):
    launch = site.launch(LONG)
    runner.launch(launch)
    await until(lambda: site.output(launch))
    await kill_keeper(site)
    await site.run(runner, site.launch("sleep 0.2"))
    assert not site.find(TaskEnded, launch)
    site.go()
    ended = await site.ended(launch)
    assert (ended.lost, ended.exit_code, ended.output.size, site.read("runs")) == (True, None, 7, "run\n")


@pytest.mark.parametrize("pid_recorded", [True, False])
async def test_a_task_whose_keeper_died_can_be_killed(site, pid_recorded):
    launch = site.launch(f"trap '' TERM; {LONG}")
    await leave_running(site, launch)
    await until(lambda: site.output(launch))
    await kill_keeper(site)
    if not pid_recorded:
        forget_pids(site)
    async with site.runner(kill_grace_s=0.1) as runner:
        assert not ends(await site.recover(runner, launch))
        runner.stop(launch.tasks[0].id)
        assert (await site.ended(launch)).lost
    assert not is_alive(await site.pid_in("pid"))


@linux_only
@pytest.mark.parametrize("redirection", ["", "> log", "2> log"])
async def test_a_task_that_cleared_its_environment_is_found_though_its_pid_was_not_recorded(site, redirection):
    launch, bystander = (
        site.launch(f"exec env -i /bin/sh -c 'echo $$ > {name}; echo $PPID > keeper; {UNTIL_GO}' {redirection}")
        for name in ("pid", "bystander")
    )
    async with site.runner() as runner:
        await site.recover(runner)
        for each in launch, bystander:
            runner.launch(each)
            await site.started(each)
        pid, bystanders_pid = await site.pid_in("pid"), await site.pid_in("bystander")
    await kill_keeper(site)
    forget_pids(site)
    async with site.runner() as runner:
        assert [type(report) for report in await site.recover(runner, launch, bystander)] == [TaskStarted] * 2
        runner.stop(launch.tasks[0].id)
        assert (await site.ended(launch)).lost
    assert not is_alive(pid)
    assert is_alive(bystanders_pid)


HAND_OVER_OUTPUT = """
import os, socket, time
with socket.socket(socket.AF_UNIX) as server:
    server.connect("server")
    socket.send_fds(server, [b"."], [2])
while not os.path.exists("go"):
    time.sleep(0.02)
"""
TAKE_OVER_OUTPUT = """
import os, socket, time
client, _ = socket.socket(fileno=0).accept()
os.dup2(socket.recv_fds(client, 1, 1)[1][0], 2)
with open("taken", "w") as file:
    file.write("yes")
while not os.path.exists("go"):
    time.sleep(0.02)
"""


@linux_only
async def test_a_server_that_was_handed_a_tasks_output_is_not_taken_for_the_task(site, monkeypatch):
    launch = site.launch(f"echo $$ > pid; echo $PPID > keeper; exec env -i '{sys.executable}' -c '{HAND_OVER_OUTPUT}'")
    monkeypatch.chdir(site.directory)
    with socket.create_server("server", family=socket.AF_UNIX) as listener:
        server = subprocess.Popen([sys.executable, "-c", TAKE_OVER_OUTPUT], stdin=listener, start_new_session=True)
    try:
        await leave_running(site, launch)
        await until(lambda: site.read("taken"))
        await kill_keeper(site)
        forget_pids(site)
        async with site.runner() as runner:
            await site.recover(runner, launch)
            runner.stop(launch.tasks[0].id)
            assert (await site.ended(launch)).lost
        assert server.poll() is None
        assert not is_alive(await site.pid_in("pid"))
    finally:
        server.kill()
        server.wait()


async def test_a_reused_pid_is_never_signalled(site, runner):
    launch = site.launch(COUNTED)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        Journal(site.spool).note(Record(launch.tasks[0].id, pid=stranger.pid, birth=look_up(1).birth))
        runner.launch(launch)
        runner.stop(launch.tasks[0].id)
        assert (await site.ended(launch)).lost
        assert stranger.poll() is None
    assert not site.read("runs")


async def test_killing_the_engine_at_any_moment_neither_repeats_nor_loses_a_task(site, tmp_path):
    async def start_engine(total):
        command = [sys.executable, "-m", "tests.tasks.doomed_engine", tmp_path, str(total)]
        return await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE, cwd=CHECKOUT)

    moments = random.Random(1)
    for turn in range(12):
        engine = await start_engine(10**6)
        if turn % 3 != 2:
            assert await engine.stdout.readline() == b"recovered\n"
        await asyncio.sleep(moments.uniform(0.005, 0.25))
        engine.kill()
        # This returns only if the keeper doesn't hold the engine's output.
        await engine.communicate()
    engine = await start_engine(0)
    await engine.communicate()
    launches, outcomes = read_log(tmp_path)
    assert launches
    assert outcomes == {launch.job: 7 for launch in launches}
    assert sorted(map(int, site.read("runs").split())) == sorted(outcomes)


async def test_killing_the_keeper_at_any_moment_repeats_no_task_and_leaves_none_open(site, runner):
    moments = random.Random(1)
    launches = []
    for _ in range(6):
        await site.run(runner, site.launch("echo $PPID > keeper"))
        for _ in range(30):
            launches.append(site.launch("echo $LATCHLOG_JOB_ID >> runs"))
            runner.launch(launches[-1])
        await asyncio.sleep(moments.uniform(0, 0.03))
        await kill_keeper(site)
    outcomes = [await site.ended(launch) for launch in launches]
    runs = list(map(int, site.read("runs").split()))
    assert len(runs) == len(set(runs))
    assert all(ended.lost or (ended.exit_code == 0 and ended.job in runs) for ended in outcomes)
