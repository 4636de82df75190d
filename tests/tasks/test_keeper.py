import os
import resource
import signal
import sys
from typing import get_args

import pytest

from latchlog.adapters.tasks.keeper_protocol import KeeperMessage, Outcome
from latchlog.adapters.tasks.spool.journal import Forgotten, Journal, JournalReader, Line, Record
from latchlog.engine.model.entries import TaskEnded
from tests.tasks.harness import UNTIL_GO, Site, ends
from tests.waiting import until


async def test_a_spool_under_a_long_path_works_and_is_private(tmp_path):
    root = tmp_path / ("long" * 50)
    root.mkdir()
    site = Site(root)
    async with site.runner() as runner:
        assert (await site.run(runner, site.launch("true"))).exit_code == 0
    await until(site.keeper_is_gone)
    assert site.spool.stat().st_mode & 0o077 == 0


async def test_a_task_inherits_no_descriptors(site, runner):
    launch = site.launch(
        (sys.executable, "-c", "import os; print([n for n in range(3, 99) if os.path.exists(f'/dev/fd/{n}')])")
    )
    await site.run(runner, launch)
    assert site.output(launch) == b"[]\n"


async def test_more_tasks_than_select_or_the_soft_limit_allows_run_at_once(site):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < 2048:
        pytest.skip("the hard limit on open files is too low")
    launches = [site.launch("echo up; exec sleep 120") for _ in range(600)]
    async with site.runner() as runner:
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
        try:
            await site.run(runner, site.launch("true"))
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        site.reports.clear()
        try:
            for launch in launches:
                runner.launch(launch)
            await until(lambda: all(map(site.output, reversed(launches))))
        finally:
            for launch in launches:
                runner.stop(launch.tasks[0].id)
        await until(lambda: len(ends(site.reports)) == len(launches))
    assert {ended.exit_code for ended in ends(site.reports)} == {143}


async def test_term_does_not_cost_the_keeper_its_tasks(site, runner):
    launch = site.launch(f"echo $PPID > keeper; {UNTIL_GO}; exit 3")
    runner.launch(launch)
    os.kill(await site.pid_in("keeper"), signal.SIGTERM)
    site.go()
    assert (await site.ended(launch)).exit_code == 3


async def test_a_keeper_that_cannot_start_fails_the_task_and_is_tried_again(site, runner, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/no/such/python")
        ended = await site.run(runner, site.launch("true"))
    assert (ended.exit_code, ended.lost) == (None, False)
    assert "cannot start the keeper" in ended.error
    assert (await site.run(runner, site.launch("true"))).exit_code == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux sets another process's limits")
async def test_a_full_disk_starts_nothing_unrecorded_and_loses_no_outcome(site):
    running = site.launch(f"echo $PPID > keeper; {UNTIL_GO}; exit 3")
    async with site.runner() as runner:
        await site.recover(runner)
        runner.launch(running)
        await site.started(running)
        keeper = await site.pid_in("keeper")
        roomy = resource.prlimit(keeper, resource.RLIMIT_FSIZE)
        resource.prlimit(keeper, resource.RLIMIT_FSIZE, (1, roomy[1]))
        refused = await site.run(runner, site.launch("touch ran"))
        site.durable = False
        site.go()
        await site.ended(running)
        resource.prlimit(keeper, resource.RLIMIT_FSIZE, roomy)
    await until(site.keeper_is_gone)
    assert "cannot record its start" in refused.error
    assert not (site.directory / "ran").exists()
    async with site.runner() as runner:
        assert [ended.exit_code for ended in ends(await site.recover(runner, running))] == [3]


def test_the_journal_follows_open_tasks_not_history(tmp_path):
    journal = Journal(tmp_path)
    journal.note(Record("first"))
    for number in range(21_000):
        journal.note(Record(str(number), outcome=Outcome(exit_code=0)))
        journal.note(Forgotten(str(number)))
    journal.note(Record("last"))
    assert list(JournalReader(tmp_path).records) == ["first", "last"]
    assert journal.path.stat().st_size < 200_000


def test_a_keeper_whose_spool_was_replaced_leaves_the_new_journal_alone(tmp_path):
    stale = Journal(tmp_path)
    stale.path.unlink()
    Journal(tmp_path).note(Record("new"))
    stale.compact()
    assert list(JournalReader(tmp_path).records) == ["new"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux sets another process's limits")
async def test_tasks_past_the_hard_limit_on_open_files_are_refused_and_the_rest_stay_killable(site, runner):
    await site.run(runner, site.launch("echo $PPID > keeper"))
    resource.prlimit(await site.pid_in("keeper"), resource.RLIMIT_NOFILE, (100, 100))
    launches = [site.launch("echo up; exec sleep 120") for _ in range(60)]
    for launch in launches:
        runner.launch(launch)
    await until(lambda: all(site.output(each) or site.find(TaskEnded, each) for each in launches))
    for launch in launches:
        runner.stop(launch.tasks[0].id)
    outcomes = [await site.ended(launch) for launch in launches]
    assert {ended.error or ended.exit_code for ended in outcomes} == {
        143,
        "too many tasks are running for the hard limit on open files",
    }


def test_messages_and_journal_lines_keep_the_tags_that_running_keepers_use():
    def tags(union):
        return {kind.__struct_config__.tag for kind in get_args(union)}

    assert tags(KeeperMessage) >= {"Settings", "Start", "Stop", "Forget", "Sync", "Status"}
    assert tags(Line) >= {"Record", "Claimed", "Forgotten"}
