import sys

import pytest

from tests.tasks.harness import UNTIL_GO, is_alive
from tests.waiting import until

STUBBORN = """
import os, signal, sys, time
how = sys.argv[1]
if how == "group":
    os.setpgid(0, 0)
if how in ("session", "daemon"):
    os.setsid()
if how in ("group", "daemon") and os.fork():
    os._exit(0)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
with open("pid", "w") as file:
    file.write(str(os.getpid()))
while not os.path.exists("go"):
    time.sleep(0.02)
"""


async def test_stop_sends_term_once_and_keeps_the_tasks_own_exit_code(site):
    launch = site.launch(f"set +e; trap 'echo term' TERM; echo $$ > pid; {UNTIL_GO}; exit 5")
    async with site.runner(kill_grace_s=600) as runner:
        runner.launch(launch)
        await site.pid_in("pid")
        runner.stop(launch.tasks[0].id)
        await until(lambda: b"term\n" in site.output(launch))
        runner.stop(launch.tasks[0].id)
        await site.run(runner, site.launch("sleep 0.1"))
        site.go()
        assert (await site.ended(launch)).exit_code == 5
    assert site.output(launch).splitlines().count(b"term") == 1


@pytest.mark.parametrize(("how", "prefix"), [("child", ""), ("group", "env -i"), ("session", "env -i"), ("daemon", "")])
async def test_a_descendant_that_ignores_term_is_gone_before_the_end_is_reported(site, runner, how, prefix):
    (site.directory / "stubborn.py").write_text(STUBBORN)
    bystander = site.launch(f"echo $$ > bystander; {UNTIL_GO}")
    launch = site.launch(f'{prefix} "{sys.executable}" stubborn.py {how} > /dev/null 2>&1 & {UNTIL_GO}')
    runner.launch(bystander)
    runner.launch(launch)
    pid = await site.pid_in("pid")
    runner.stop(launch.tasks[0].id)
    assert (await site.ended(launch)).exit_code == 143
    assert not is_alive(pid)
    assert is_alive(await site.pid_in("bystander"))


async def test_a_task_that_ignores_term_gets_kill(site, runner):
    launch = site.launch(f"trap '' TERM; echo $$ > pid; {UNTIL_GO}")
    runner.launch(launch)
    await site.pid_in("pid")
    runner.stop(launch.tasks[0].id)
    assert (await site.ended(launch)).exit_code == 137


async def test_stop_may_come_before_the_start_or_after_the_end(site, runner):
    launch = site.launch(UNTIL_GO)
    runner.launch(launch)
    runner.stop(launch.tasks[0].id)
    ended = await site.ended(launch)
    assert (ended.error or ended.exit_code) in ("it was stopped before it started", 143)
    site.reports.clear()
    runner.stop(launch.tasks[0].id)
    runner.stop("never-heard-of")
    await site.run(runner, site.launch("true"))
    assert len(site.reports) == 2


async def test_a_kill_is_carried_through_while_the_engine_is_away(site):
    launch = site.launch(f"trap '' TERM; echo $$ > pid; {UNTIL_GO}")
    async with site.runner(kill_grace_s=0.3) as runner:
        runner.launch(launch)
        pid = await site.pid_in("pid")
        runner.stop(launch.tasks[0].id)
    await until(site.keeper_is_gone)
    assert not is_alive(pid)
