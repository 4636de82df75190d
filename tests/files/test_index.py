import os
import shutil
import threading

import pytest

from latchlog.adapters.files import folder, index, intake
from latchlog.adapters.files.reading import list_folder
from latchlog.adapters.files.rules import Unusable
from latchlog.engine.log.redaction import Redactor
from tests.files.host import Host, drop, rule, watcher
from tests.waiting import until


def remembered(host):
    return {source.rsplit("/", 1)[1] for _, source in host.pairs}


async def replace_once_seen(host, inbox, away):
    await host.sees(1)
    inbox.rename(away)
    inbox.mkdir()
    await host.catches_up(inbox)


async def test_files_that_came_while_down_raise_once_over_two_restarts(inbox, watching):
    host = Host(In=rule(inbox))
    async with watching(host):
        await host.catches_up(inbox)
    drop(inbox / "a.csv")
    drop(inbox / "b.csv")
    drop(inbox / "backdated.csv", modified_s=1)
    for _ in range(3):
        async with watching(host):
            await host.catches_up(inbox)
    assert host.names == ["backdated.csv", "a.csv", "b.csv"]


async def test_other_content_raises_again_even_at_the_same_size_and_time(inbox, watching):
    host = Host(In=rule(inbox))
    drop(inbox / "a.csv", "1", modified_s=5)
    async with watching(host):
        await host.sees(1)
        drop(inbox / "a.csv", "2", modified_s=5)
        await host.sees(2)
    drop(inbox / "a.csv", "3", modified_s=5)
    async with watching(host):
        await host.sees(3)
    assert len({report.data["digest"] for report in host.raised}) == 3


async def test_chmod_new_inodes_and_a_lost_journal_raise_nothing(inbox, journal, tmp_path, watching):
    host = Host(In=rule(inbox))
    drop(inbox / "a.csv")
    async with watching(host):
        await host.sees(1)
        (inbox / "a.csv").chmod(0o400)
        await host.catches_up(inbox)
    inbox.rename(tmp_path / "old")
    shutil.copytree(tmp_path / "old", inbox)
    shutil.rmtree(journal)
    async with watching(host):
        await host.catches_up(inbox)
    assert host.names == ["a.csv"]


async def test_a_removed_file_is_forgotten_and_may_come_again(inbox, watching):
    host = Host(In=rule(inbox))
    drop(inbox / "a.csv", modified_s=5)
    async with watching(host):
        await host.sees(1)
        (inbox / "a.csv").unlink()
        await until(lambda: not host.pairs)
        drop(inbox / "a.csv", modified_s=5)
        await host.sees(2)
    (inbox / "a.csv").unlink()
    async with watching(host):
        await until(lambda: not host.pairs)
    assert host.names == ["a.csv", "a.csv"]


async def test_nothing_is_forgotten_while_another_folder_stands_in(inbox, tmp_path, watching):
    host = Host(In=rule(inbox))
    drop(inbox / "a.csv")
    async with watching(host):
        await replace_once_seen(host, inbox, tmp_path / "away")
        await host.catches_up(inbox)
    async with watching(host):
        await host.catches_up(inbox)
        inbox.rename(tmp_path / "stand-in")
        (tmp_path / "away").rename(inbox)
        await host.catches_up(inbox)
    assert host.names == ["a.csv"]


async def test_a_file_long_out_of_sight_is_forgotten(inbox, tmp_path, watching, monkeypatch):
    host = Host(In=rule(inbox))
    drop(inbox / "a.csv")
    async with watching(host):
        await replace_once_seen(host, inbox, tmp_path / "away")
        assert "a.csv" in remembered(host)
        monkeypatch.setattr(index, "UNSEEN_S", 0)
        await until(lambda: "a.csv" not in remembered(host))


async def test_a_rule_taken_away_and_put_back_raises_nothing_old(inbox, watching):
    host = Host(In=rule(inbox))
    drop(inbox / "a.xml")
    async with watching(host):
        await host.sees(1)
        host.define(In=rule(inbox, pattern="*.csv"))
        await host.catches_up(inbox)
        host.define(In=rule(inbox))
        await host.catches_up(inbox)
    assert host.names == ["a.xml"]


async def test_an_agent_forgets_only_its_own_files(inbox, tmp_path, watching):
    host = Host(In=[rule(inbox), rule(inbox, agent="edge")])
    drop(inbox / "a.csv")
    async with watching(host), watcher(host, tmp_path / "edge", "edge"):
        await host.sees(2)
    (inbox / "a.csv").unlink()
    async with watching(host):
        await until(lambda: len(host.pairs) == 1)
    assert [source for _, source in host.pairs] == [f"edge:{inbox}/a.csv"]


def test_a_bare_mount_point_is_an_outage_until_a_file_comes(inbox, journal):
    seen = index.FolderIndex(str(inbox), journal / "notes")
    seen.saved = index.SavedIndex(identity=(0, 2), mount=str(inbox))
    with pytest.raises(Unusable, match="no longer mounted"):
        seen.review(list_folder(str(inbox)))
    drop(inbox / "a.csv")
    assert seen.review(list_folder(str(inbox))) == set()


async def test_a_missing_folder_is_an_outage_that_ends_even_across_a_restart(inbox, watching):
    inbox.rmdir()
    host = Host(In=rule(inbox))
    async with watching(host):
        await until(lambda: host.troubles)
    assert host.troubles == {("folder_outage", f"file:{inbox}"): f"can't watch {inbox}: No such file or directory"}
    inbox.mkdir()
    async with watching(host):
        await until(lambda: not host.troubles)
        inbox.rmdir()
        await until(lambda: host.troubles)
        inbox.mkdir()
        await host.catches_up(inbox)
        await until(lambda: not host.troubles)
        shutil.rmtree(inbox)
        await until(lambda: host.troubles)
        host.define()
        await until(lambda: not host.troubles)


async def test_a_hung_folder_is_an_outage_and_holds_up_neither_others_nor_stopping(inbox, work, watching, monkeypatch):
    answer = threading.Event()

    def hang(directory):
        if directory == str(work):
            answer.wait()
        return list_folder(directory)

    monkeypatch.setattr(folder, "list_folder", hang)
    monkeypatch.setattr(folder, "HUNG_S", 0.1)
    host = Host(In=rule(inbox), Hung=rule(work))
    try:
        async with watching(host):
            await until(lambda: ("folder_outage", f"file:{work}") in host.troubles)
            await host.catches_up(inbox)
    finally:
        answer.set()
    assert "has not answered" in host.troubles["folder_outage", f"file:{work}"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("nothing.txt", "finds no key"), ("a,b.csv", "comma"), ("a\tb.csv", "control"), ("caf\udce9.csv", "UTF-8")],
)
async def test_a_file_with_no_usable_key_is_one_trouble_until_it_goes(inbox, work, watching, name, cause):
    drop(inbox / name)
    host = Host(In=rule(inbox, work, key=r"(.*)\.csv"))
    for _ in range(2):
        async with watching(host):
            await host.catches_up(inbox)
            await until(lambda: host.troubles)
    (text,) = host.troubles.values()
    assert cause in text
    assert all(report.text for report in host.reports if report.type == "trouble.reported")
    (inbox / name).rename(inbox / "good.csv")
    async with watching(host):
        await host.sees(1)
        await until(lambda: not host.troubles)
    assert host.raised[-1].key == "good"


async def test_a_flood_of_bad_files_raises_a_bounded_number_of_troubles(inbox, watching):
    for number in range(100):
        drop(inbox / f"{number}.txt")
    host = Host(In=rule(inbox, key="csv"))
    async with watching(host):
        await until(lambda: host.troubles)
    assert len(host.troubles) == folder.NAMED_FAILURES + 1


async def test_an_unreadable_file_is_tried_again(inbox, watching, monkeypatch):
    def fail(_):
        raise OSError(5, os.strerror(5))

    drop(inbox / "a.csv")
    host = Host(In=rule(inbox))
    async with watching(host):
        with monkeypatch.context() as patch:
            patch.setattr(intake, "digest_of", fail)
            await until(lambda: host.troubles)
        assert list(host.troubles.values()) == [f"can't use “a.csv” in {inbox}: Input/output error"]
        assert "a.csv" in Redactor(frozenset(), ("In",)).relayed(*host.troubles.values()), "its team is told which"
        await host.sees(1)
        await until(lambda: not host.troubles)
