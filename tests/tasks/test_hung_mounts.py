"""A task whose files are on a mount that hangs holds up no other, and can be timed and killed."""

import hashlib

import pytest

from latchlog.engine.model.definitions import AppCode, Task
from latchlog.engine.model.records import TakenEvent
from tests.mounts import hung_mount, leased
from tests.tasks.harness import UNTIL_GO, ends
from tests.waiting import until

FUNCTION = Task(python="os:getpid")


@pytest.fixture
def hung(runner, tmp_path):
    with hung_mount(tmp_path / "mount") as path:
        yield path


def app_call(folder):
    return Task(python="shop:sell", app=AppCode(path=str(folder), version="1"))


def stop(runner, launch):
    for task in launch.tasks:
        runner.stop(task.id)


async def test_tasks_of_every_kind_hold_up_no_other_and_can_be_timed_and_killed(site, runner, hung):
    stuck = [
        *(site.launch("true", directory=hung) for _ in range(40)),
        site.launch("true", directory=f"{hung}/below"),
        site.launch("true", directory=hung, run_as="nobody"),
        site.launch((f"{hung}/program",)),
        site.launch((f"{hung}/program",), directory="/", run_as="nobody"),
        site.launch(("true",), env={"PATH": hung}),
        site.launch((f"{hung}/program",), "cat"),
        site.launch(FUNCTION, directory=hung),
        site.launch(FUNCTION, env={"PYTHONPATH": hung}),
        site.launch(app_call(site.directory), directory=hung),
        site.launch(app_call(hung)),
    ]
    for launch in stuck:
        runner.launch(launch)
    for healthy in ("true",), (FUNCTION,), ("echo", "cat"):
        runner.launch(launch := site.launch(*healthy))
        assert (await site.ended(launch, index=-1)).exit_code == 0
    # A job's `timeout` and `max_run_time` count from this.
    for launch in stuck:
        await site.started(launch)
    assert len(ends(site.reports)) == 4
    for launch in stuck:
        stop(runner, launch)
    for launch in stuck:
        ended = await site.ended(launch, index=-1)
        assert ended.exit_code != 0 and not ended.lost


async def test_an_exit_is_noticed_while_the_thread_that_started_the_task_hangs(site, runner, hung):
    runner.launch(running := site.launch(UNTIL_GO))
    await site.started(running)
    # One of them is taken up by each thread that there is.
    for _ in range(10):
        runner.launch(site.launch("true", directory=hung))
    runner.launch(last := site.launch(UNTIL_GO))
    await site.started(last)
    site.go()
    assert (await site.ended(running)).exit_code == 0


async def test_a_download_ends_though_its_partial_file_cannot_be_removed(site, runner, hung):
    launch = site.launch(Task(download="x", to="x"), arguments=("no:url", f"{hung}/list"))
    assert (await site.run(runner, launch)).exit_code == 1


async def test_a_program_that_answers_late_runs_once_unless_it_was_killed(site, runner):
    for name in "patient", "killed":
        (site.directory / name).write_text(f"#!/bin/sh\necho {name} >> runs")
        (site.directory / name).chmod(0o755)
    with leased(site.directory / "patient") as is_awaited, leased(site.directory / "killed") as is_also_awaited:
        runner.launch(patient := site.launch(("./patient",)))
        runner.launch(killed := site.launch(("./killed",)))
        await until(lambda: is_awaited() and is_also_awaited())
        stop(runner, killed)
        assert (await site.ended(killed)).exit_code == 137
    assert (await site.ended(patient)).exit_code == 0
    assert site.read("runs") == "patient\n"


async def test_the_keeper_exits_though_a_killed_start_still_waits(site, tmp_path):
    with hung_mount(tmp_path / "mount") as hung:
        async with site.runner() as runner:
            await site.recover(runner)
            runner.launch(launch := site.launch("true", directory=hung))
            await site.run(runner, site.launch("true"))
            stop(runner, launch)
            assert (await site.ended(launch)).error == "it was stopped before it started"
        await until(site.keeper_is_gone)


async def test_watched_files_that_hang_hold_up_no_other_folders_checks(site, runner, hung):
    def given(folder):
        data = {"path": f"{folder}/a.csv", "size": 0, "digest": hashlib.sha256().hexdigest()}
        return site.launch("true", events=(TakenEvent(7, "In", data=data),), unmoved_files=(7,))

    (site.directory / "a.csv").touch()
    stuck = [given(hung) for _ in range(10)]
    for launch in stuck:
        runner.launch(launch)
    assert (await site.run(runner, given(site.directory))).exit_code == 0
    for launch in stuck:
        stop(runner, launch)
        assert (await site.ended(launch)).error == "it was stopped before it started"
