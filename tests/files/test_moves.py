import os
import subprocess
import sys

import pytest

from latchlog.adapters.files import moves
from tests.files.host import Host, drop, rule
from tests.waiting import until


def contents(directory):
    return {path.name: path.read_text() for path in directory.iterdir() if not path.name.startswith("fence")}


async def comes_to_rest(host, journal):
    await until(lambda: not host.pairs and not list(journal.glob("*.moves")))


@pytest.mark.parametrize("target", ["work", "far_work"])
async def test_files_move_to_free_names_and_are_then_forgotten(inbox, journal, watching, request, target):
    work = request.getfixturevalue(target) / "deep"
    host = Host(In=rule(inbox, work))
    async with watching(host):
        for count in (1, 2, 3):
            drop(inbox / "a.csv", str(count), modified_s=5)
            await host.sees(count)
        await comes_to_rest(host, journal)
    assert host.paths == [work / "a.csv", work / "a.1.csv", work / "a.2.csv"]
    assert contents(work) == {"a.csv": "1", "a.1.csv": "2", "a.2.csv": "3"}
    assert contents(inbox) == {}
    assert host.paths[0].stat().st_mtime == 5
    assert host.paths[0].stat().st_mode & 0o600 == 0o600


async def test_names_in_one_batch_never_collide_however_long(inbox, work, watching):
    longest = "n" * 251 + ".csv"
    work.mkdir()
    for name in ("a.csv", longest):
        drop(work / name, "old")
    for age, name in enumerate(("a.csv", "a.1.csv", longest)):
        drop(inbox / name, str(age), modified_s=age)
    host = Host(In=rule(inbox, work))
    async with watching(host):
        await host.sees(3)
    assert [path.read_text() for path in host.paths] == ["0", "1", "2"]
    assert len(contents(work)) == 5


async def test_a_name_taken_at_the_last_moment_is_not_overwritten(inbox, work, watching, monkeypatch):
    rename = moves._rename_unless_taken

    def after_a_rival(origin, target):
        if target.endswith("/a.csv"):
            drop(work / "a.csv", "rival")
        return rename(origin, target)

    monkeypatch.setattr(moves, "_rename_unless_taken", after_a_rival)
    drop(inbox / "a.csv", "ours")
    host = Host(In=rule(inbox, work))
    async with watching(host):
        await host.sees(1)
    assert host.names == ["a.1.csv"]
    assert contents(work) == {"a.csv": "rival", "a.1.csv": "ours"}


async def test_a_file_replaced_at_the_last_moment_is_put_back_to_settle(inbox, work, watching, monkeypatch):
    def after_the_sender(origin, _, target):
        monkeypatch.setattr(moves, "_rename_unchanged", rename)
        drop(inbox / "a.csv", "newer")
        os.rename(origin, target)

    rename = moves._rename_unchanged
    monkeypatch.setattr(moves, "_rename_unchanged", after_the_sender)
    drop(inbox / "a.csv", "old")
    host = Host(In=rule(inbox, work))
    async with watching(host):
        await host.catches_up(inbox)
        await host.sees(1)
    assert [report.data["size"] for report in host.raised if report.data["path"].endswith("/a.csv")] == [5]
    assert contents(work) == {"a.csv": "newer"}


async def test_every_event_on_a_folder_gets_the_file(inbox, work, tmp_path, watching):
    (tmp_path / "alias").symlink_to(inbox)
    other = tmp_path / "other"
    host = Host(
        Stays=rule(inbox),
        Moves=[rule(inbox, work), rule(inbox, work, pattern="a.*")],
        Shares=rule(inbox, work),
        Late=rule(tmp_path / "alias", other, marker="{name}.ok"),
        Fence=rule(inbox, pattern="fence*"),
    )
    drop(inbox / "a.csv", "data")
    async with watching(host):
        await host.catches_up(inbox, "{name}.ok")
        assert host.names == []
        drop(inbox / "a.csv.ok")
        await host.sees(4)
    assert {report.event: report.data["path"] for report in host.raised[-4:]} == {
        **dict.fromkeys(["Stays", "Moves", "Shares"], f"{work}/a.csv"),
        "Late": f"{other}/a.csv",
    }
    assert (work / "a.csv").read_text() == (other / "a.csv").read_text() == "data"


async def test_a_marker_goes_with_its_file_and_does_not_release_the_next(inbox, work, journal, watching):
    host = Host(In=rule(inbox, work, marker="{name}.ok"))
    drop(inbox / "a.csv", "1")
    drop(inbox / "a.csv.ok", "total")
    async with watching(host):
        await host.sees(1)
        drop(inbox / "a.csv", "2")
        await host.catches_up(inbox, "{name}.ok")
        await comes_to_rest(host, journal)
        assert contents(work) == {"a.csv": "1", "a.csv.ok": "total"}
        drop(inbox / "a.csv.ok")
        await host.sees(2)
    assert host.names == ["a.csv", "a.1.csv"]


async def test_a_shared_marker_stays_for_the_last_file_but_releases_each_name_once(inbox, work, watching):
    host = Host(In=rule(inbox, work, marker="{stem}.ok"))
    drop(inbox / "a.csv", "1")
    with (inbox / "a.xml").open("w") as file:
        writer = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, stdout=file)
    drop(inbox / "a.ok")
    try:
        async with watching(host):
            await host.sees(1)
        drop(inbox / "a.csv", "2")
        async with watching(host):
            await host.catches_up(inbox, "{stem}.ok")
            assert (inbox / "a.ok").exists()
            writer.stdin.write(b"\n")
            writer.stdin.flush()
            await until((work / "a.ok").exists)
            await host.catches_up(inbox, "{stem}.ok")
    finally:
        writer.communicate()
    assert host.names == ["a.csv", "a.xml"]
    assert contents(inbox) == {"a.csv": "2"}


@pytest.mark.parametrize("obstacle", ["work", "journal"])
async def test_a_file_stays_put_while_it_cannot_be_moved_safely(inbox, work, tmp_path, watching, obstacle):
    drop(tmp_path / obstacle)
    drop(inbox / "a.csv")
    host = Host(In=rule(inbox, work))
    async with watching(host):
        await until(lambda: host.troubles)
        assert (contents(inbox), host.names) == ({"a.csv": "x"}, [])
        assert str(tmp_path / obstacle) in "".join(host.troubles.values())
        (tmp_path / obstacle).unlink()
        await host.sees(1)
        await until(lambda: not host.troubles)
    assert host.paths == [work / "a.csv"]


async def test_moving_into_the_watched_folder_is_a_trouble_not_a_loop(inbox, work, watching):
    work.symlink_to(inbox)
    drop(inbox / "a.csv")
    host = Host(In=rule(inbox, work))
    async with watching(host):
        await until(lambda: host.troubles)
    assert "move_to is the watched folder" in "".join(host.troubles.values())
    assert (contents(inbox), host.names) == ({"a.csv": "x"}, [])


async def test_a_move_waits_for_its_folder_to_come_back_even_without_its_rule(
    inbox, work, tmp_path, watching, monkeypatch
):
    def mount_goes(_):
        monkeypatch.setattr(moves.Mover, "confirm", confirm)
        work.rename(tmp_path / "away")
        work.mkdir()
        raise OSError(5, os.strerror(5))

    confirm = moves.Mover.confirm
    monkeypatch.setattr(moves.Mover, "confirm", mount_goes)
    drop(inbox / "a.csv")
    host = Host(In=rule(inbox, work))
    async with watching(host):
        await until(lambda: host.troubles)
    host.define(In=[])
    host.troubles.clear()
    async with watching(host):
        await until(lambda: host.troubles)
        assert "is its file system mounted" in "".join(host.troubles.values())
        (tmp_path / "away").rename(work)
        await host.sees(1)
        await until(lambda: not host.troubles)
    assert contents(work) == {"a.csv": "x"}


async def test_a_damaged_record_is_a_trouble_and_watching_goes_on(inbox, work, journal, watching):
    journal.mkdir()
    (journal / "1.moves").write_text("{")
    host = Host(In=rule(inbox, work))
    async with watching(host):
        await host.catches_up(inbox)
    assert list(host.troubles) == [("move_unfinished", f"file:{journal}/1.moves")]


async def test_adding_move_to_leaves_files_that_already_raised(inbox, work, watching):
    drop(inbox / "a.csv")
    host = Host(In=rule(inbox))
    async with watching(host):
        await host.sees(1)
    host.define(In=rule(inbox, work))
    async with watching(host):
        await host.catches_up(inbox)
    assert host.paths == [inbox / "a.csv"]
    assert contents(inbox) == {"a.csv": "x"}


async def test_a_folder_that_goes_away_just_before_a_move_is_watched_again(inbox, work, watching, monkeypatch):
    take = moves.Mover.take

    def take_during_an_outage(mover):
        monkeypatch.setattr(moves.Mover, "take", take)
        away = inbox.rename(inbox.with_name("away"))
        try:
            return take(mover)
        finally:
            drop(away / "a.csv", "sent again")
            away.rename(inbox)

    monkeypatch.setattr(moves.Mover, "take", take_during_an_outage)
    drop(inbox / "a.csv")
    host = Host(In=rule(inbox, work))
    async with watching(host):
        await host.sees(1)
    assert contents(work) == {"a.csv": "sent again"}
