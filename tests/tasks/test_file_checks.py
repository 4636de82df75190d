"""A task is not started on a watched file that has changed since its event."""

import hashlib

import anyio
import pytest
from msgspec.structs import replace

from latchlog.adapters.tasks import file_checks
from latchlog.adapters.tasks import runner as runner_module
from latchlog.adapters.tasks.spool.layout import BOOT
from latchlog.engine.model.definitions import Task
from latchlog.engine.model.records import TakenEvent
from latchlog.engine.runtime.effects import open_launches
from tests.rules.harness import Bench
from tests.tasks.harness import UNTIL_GO, ends
from tests.waiting import until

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


async def stop_during_check(site, monkeypatch, task):
    """Stops a runner while a launch is in its check, and after a later one has run."""
    with monkeypatch.context() as patch:
        patch.setattr(file_checks.FileChecks, "checked", lambda *_: anyio.sleep_forever())
        patch.setattr(runner_module, "_FILE_CHECK_TIMEOUT_S", 0)
        async with site.runner() as runner:
            await site.recover(runner)
            runner.launch(launch := given_file(site, "old", task))
            await site.run(runner, site.launch("true"))
    return launch


@pytest.mark.parametrize("task", ["true", Task(python="os:getpid", inline=True)], ids=["command", "inline"])
async def test_a_launch_that_was_in_its_check_at_a_restart_runs_once(site, monkeypatch, task):
    launch = await stop_during_check(site, monkeypatch, task)
    async with site.runner() as runner:
        await site.recover(runner, launch)
        assert (await site.ended(launch)).exit_code == 0
        await site.recover(runner)
    site.reports.clear()
    # As when an older copy of the log asks for it again.
    async with site.runner() as runner:
        await site.recover(runner, launch)
        assert (await site.ended(launch)).lost


async def test_after_a_reboot_nothing_proves_that_it_was_still_in_its_check(site, monkeypatch):
    launch = await stop_during_check(site, monkeypatch, "true")
    await until(site.keeper_is_gone)
    for path in site.spool / BOOT, *site.spool.glob(f"*/{launch.tasks[0].id}"):
        path.write_text("an earlier boot")
    async with site.runner() as runner:
        await site.recover(runner, launch)
        assert (await site.ended(launch)).lost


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


@pytest.mark.parametrize(
    ("meanwhile", "fails"),
    [
        ("echo new > a.csv", True),
        ("printf new > b; mv b a.csv", True),
        ("touch a.csv", False),
        ("rm a.csv", False),
        ("gzip a.csv", False),
        ("mkdir done; mv a.csv done", False),
    ],
)
async def test_a_task_fails_if_its_file_changes_while_it_runs(site, runner, meanwhile, fails):
    ended = await site.run(runner, given_file(site, "old", meanwhile))
    assert ended.exit_code == 0
    assert "changed while the task ran" in ended.error if fails else ended.error is None


@pytest.mark.parametrize("fails", [True, False], ids=["while it ran", "long after"])
async def test_a_task_that_ended_with_the_engine_away_is_judged_by_when_its_file_changed(site, monkeypatch, fails):
    async with site.runner() as runner:
        await site.recover(runner)
        runner.launch(launch := given_file(site, "old", UNTIL_GO))
        await site.started(launch)
    if fails:
        (site.directory / "a.csv").write_text("new")
    site.go()
    await until(site.keeper_is_gone)
    if not fails:
        monkeypatch.setattr(file_checks, "_LONG_AFTER_S", -0.01)
        (site.directory / "a.csv").write_text("new")
    async with site.runner() as runner:
        (ended,) = ends(await site.recover(runner, launch))
    assert bool(ended.error) == fails


def test_each_phase_is_checked_but_those_that_clean_up():
    sim = Bench(
        """
        events: {In: {files: [{directory: /inbox}]}}
        jobs:
          Load:
            wait: [{event: In, clears: true}]
            phases:
              - {name: a, tasks: {x: {run: x}}}
              - {name: b, tasks: {x: {run: x}}}
              - {name: c, execute: regardless, tasks: {x: {run: x}}}
        """
    )
    sim.submit("Load"), sim.raises("In", data={"path": "/inbox/a.csv", "size": 3, "digest": DIGEST})
    checked = {}
    while launches := open_launches(sim.state)[0]:
        checked[launches[0].phase] = bool(launches[0].unmoved_files)
        sim.wait("30s")
    assert checked == {"a": True, "b": True, "c": False}


@pytest.mark.parametrize("removal", ["rm a.csv", "gzip a.csv", "mv a.csv b.csv"])
async def test_the_next_file_does_not_fail_a_job_that_took_its_own_away(site, runner, removal):
    runner.launch(launch := given_file(site, "old", f"{removal}; {UNTIL_GO}"))
    await until(lambda: any(runner._file_checks._has_gone.values()))
    later_phase = replace(given_file(site, "the next"), job=launch.job)
    site.go()
    assert (await site.ended(launch)).error is None
    site.reports.clear()
    assert (await site.run(runner, later_phase)).exit_code == 0
    site.reports.clear()
    retry = replace(given_file(site, "the next"), job=launch.job, attempt=2)
    assert "has changed" in (await site.run(runner, retry)).error


async def test_a_file_that_was_missing_at_the_start_and_comes_with_other_content_fails_the_task(site, runner):
    ended = await site.run(runner, given_file(site, None, "sleep 0.2; echo new > a.csv"))
    assert "changed while the task ran" in ended.error
