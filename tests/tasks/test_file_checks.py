"""A task is not started on a watched file that has changed since its event."""

import hashlib

import pytest

from latchlog.engine.model.definitions import Task
from latchlog.engine.model.records import TakenEvent
from latchlog.engine.runtime.effects import open_launches
from tests.rules.harness import Bench

DIGEST = hashlib.sha256(b"old").hexdigest()


def given_file(site, content, task="true"):
    path = site.directory / "a.csv"
    if content is not None:
        path.write_text(content)
    event = TakenEvent(7, "In", data={"path": str(path), "size": 3, "digest": DIGEST})
    return site.launch(task, events=(event,), unmoved_files=(7,))


@pytest.mark.parametrize("task", ["true", Task(python="os:getpid", inline=True)], ids=["command", "inline"])
async def test_only_other_content_fails_the_task(site, runner, task):
    for content, exit_code in (None, 0), ("old", 0), ("new", None):
        ended = await site.run(runner, given_file(site, content, task))
        assert ended.exit_code == exit_code
    assert "has changed since it raised In (7)" in ended.error


async def test_a_task_that_is_killed_during_the_check_never_starts(site, runner):
    launch = given_file(site, "old", "touch ran")
    runner.launch(launch)
    runner.stop(launch.tasks[0].id)
    assert "stopped before it started" in (await site.ended(launch)).error
    assert not (site.directory / "ran").exists()


async def test_a_launch_that_a_restart_takes_up_is_checked_too(site):
    async with site.runner() as runner:
        await site.recover(runner)
    async with site.runner() as runner:
        await site.recover(runner, launch := given_file(site, "new"))
        assert "has changed" in (await site.ended(launch)).error


@pytest.mark.parametrize(
    ("rule", "wait", "is_checked"),
    [("", "clears: true", True), ("move_to: /work", "clears: true", False), ("", "", False)],
)
def test_which_files_are_checked(rule, wait, is_checked):
    sim = Bench(
        f"events: {{In: {{files: [{{directory: /inbox, {rule}}}]}}}}\n"
        f"jobs: {{Load: {{run: x, wait: [{{event: In, {wait}}}]}}}}"
    )
    sim.submit("Load"), sim.raises("In", data={"path": "/inbox/a.csv", "size": 3, "digest": DIGEST})
    (launch,), _ = open_launches(sim.state)
    assert bool(launch.unmoved_files) == is_checked
