import asyncio
import hashlib
import os
import subprocess
import sys
from datetime import timedelta
from urllib.parse import unquote_to_bytes

import pytest
import watchfiles

from latchlog.adapters.files import folder, intake, writers
from tests.checkout import CHECKOUT
from tests.files.host import Host, drop, rule
from tests.waiting import until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


async def test_an_event_holds_path_size_digest_key_and_comment(inbox, watching):
    host = Host(In=rule(inbox, key=r"-(\d+)", comment="came"))
    async with watching(host):
        drop(inbox / "a-17.csv", "hello")
        await host.sees(1)
    (report,) = host.raised
    assert (report.event, report.key, report.comment) == ("In", "17", "came")
    assert report.data == {"path": f"{inbox}/a-17.csv", "size": 5, "digest": hashlib.sha256(b"hello").hexdigest()}


async def test_oldest_first_across_rules_that_move_and_rules_that_do_not(inbox, work, watching):
    names = ["d.csv", "b.xml", "c.csv", "a.xml"]
    for age, name in enumerate(names):
        drop(inbox / name, modified_s=1000 + age)
    host = Host(In=[rule(inbox, pattern="*.csv"), rule(inbox, work, pattern="*.xml")])
    async with watching(host):
        await host.sees(4)
    assert host.names == names


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.csv", {"a.csv", "DATA.CSV", "e\u0301.csv"}),
        ("*.csv*", {"a.csv", "DATA.CSV", "e\u0301.csv"}),
        ("*", {"a.csv", "DATA.CSV", "e\u0301.csv", "b.txt"}),
        ("É.*", {"e\u0301.csv"}),
        (".*", {".hidden.csv"}),
        ("*.part", {"a.csv.part"}),
        ("*.tmp", {"a.csv.TMP"}),
        ("*~", {"a.csv~"}),
        ("*.filepart", {"big.csv.filepart"}),
        ("~$*", {"~$a.csv"}),
        ("thumbs.db", {"Thumbs.db"}),
    ],
)
async def test_patterns(inbox, watching, pattern, expected):
    for name in ["a.csv", "DATA.CSV", "e\u0301.csv", "b.txt", ".hidden.csv", "a.csv.part", "a.csv.TMP", "a.csv~"]:
        drop(inbox / name)
    for name in ["big.csv.filepart", "b.csv.crdownload", "~$a.csv", ".~lock.a.csv#", "a.csv.lock", "Thumbs.db"]:
        drop(inbox / name)
    (inbox / "folder.csv").mkdir()
    os.mkfifo(inbox / "pipe.csv")
    (inbox / "link.csv").symlink_to("a.csv")
    host = Host(In=[rule(inbox, pattern=pattern), rule(inbox, pattern="fence*")])
    async with watching(host):
        await host.catches_up(inbox)
    assert sorted(host.names) == sorted(expected)
    assert not host.troubles


async def test_a_file_waits_for_settle_and_min_size(inbox, watching):
    drop(inbox / "slow.xml")
    drop(inbox / "small.txt", "1")
    slow, large = rule(inbox, pattern="*.xml", settle=timedelta(hours=1)), rule(inbox, pattern="*.txt", min_size=2)
    host = Host(In=[slow, large, rule(inbox, pattern="*.csv")])
    async with watching(host):
        await host.catches_up(inbox)
        assert host.names == []
        drop(inbox / "small.txt", "12")
        await host.sees(1)
    assert host.names == ["small.txt"]


@pytest.mark.parametrize("leases", ["granted", "denied", "refused by a server"])
async def test_a_file_held_open_raises_once_after_the_close(inbox, watching, monkeypatch, leases):
    def refuse(*_):
        raise PermissionError if leases == "denied" else BlockingIOError

    if leases != "granted":
        monkeypatch.setattr(writers.fcntl, "fcntl", refuse)
        monkeypatch.setattr(writers, "is_remote", lambda _: leases != "denied")
    with (inbox / "slow.csv").open("wb") as file:
        writer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file, bufsize=0)
    host = Host(In=rule(inbox))
    async with watching(host):
        with writer:
            for size in (3, 6):
                writer.stdin.write(b"abc")
                await until(lambda size=size: (inbox / "slow.csv").stat().st_size == size)
                await host.catches_up(inbox)
            assert host.names == []
        await host.sees(1)
        await host.catches_up(inbox)
    assert [report.data["size"] for report in host.raised if "slow" in report.source[-9:]] == [6]


@linux_only
async def test_a_reader_holds_nothing_up(inbox, watching):
    drop(inbox / "a.csv")
    host = Host(In=rule(inbox))
    with (inbox / "a.csv").open():
        async with watching(host):
            await host.sees(1)
    assert host.names == ["a.csv"]


async def test_a_marker_releases_its_file_in_any_letter_case_and_is_no_arrival_itself(inbox, watching):
    drop(inbox / "{stem}.csv")
    host = Host(In=rule(inbox, marker="{stem}.done"))
    async with watching(host):
        await host.catches_up(inbox, "{stem}.done")
        assert host.names == []
        drop(inbox / "{STEM}.DONE")
        await host.catches_up(inbox, "{stem}.done")
    assert host.names == ["{stem}.csv"]


@linux_only
@pytest.mark.parametrize("moved", [False, True])
async def test_odd_names_arrive_literally_and_watching_goes_on(inbox, work, watching, moved):
    odd, latin = "`id` $(id) \"q\" 'q', [[x]]\n%41.csv", os.fsdecode(b"caf\xe9.csv")
    host = Host(In=rule(inbox, work if moved else None))
    async with watching(host):
        await host.catches_up(inbox)
        drop(inbox / odd, modified_s=1)
        drop(inbox / latin, modified_s=2)
        await host.catches_up(inbox)
    async with watching(host):
        await host.catches_up(inbox)
    assert host.names == [odd, "caf\ufffd.csv"]
    (raw_path,) = [report.data["raw_path"] for report in host.raised if "raw_path" in report.data]
    assert unquote_to_bytes(raw_path) == os.fsencode((work if moved else inbox) / latin)
    assert not host.troubles


@pytest.fixture
def falls_idle(monkeypatch):
    """Waits until the watcher listens and has stopped listing its folder, so that only a notification can wake it."""
    watch, list_folder = watchfiles.watch, folder.list_folder
    quiet_rounds = []

    def counting_watch(*paths, **options):
        for changes in watch(*paths, **options):
            yield changes
            if not changes:
                quiet_rounds.append(changes)

    def noted_listing(directory):
        quiet_rounds.clear()
        return list_folder(directory)

    async def wait():
        quiet_rounds.clear()
        # The first may have begun before the latest change.
        await until(lambda: len(quiet_rounds) >= 2)

    monkeypatch.setattr(watchfiles, "watch", counting_watch)
    monkeypatch.setattr(folder, "list_folder", noted_listing)
    return wait


async def test_notifications_find_files_without_rescans_even_in_a_recreated_folder(
    inbox, watching, falls_idle, monkeypatch
):
    monkeypatch.setattr(folder, "RESCAN_S", 3600)
    monkeypatch.setattr(folder, "LONGEST_RESCAN_S", 3600)
    host = Host(In=rule(inbox))
    async with watching(host):
        await host.catches_up(inbox)
        await falls_idle()
        await host.catches_up(inbox)
        for path in inbox.iterdir():
            path.unlink()
        inbox.rmdir()
        inbox.mkdir()
        await falls_idle()
        drop(inbox / "a.csv")
        await host.sees(1)
    assert host.names == ["a.csv"]


async def test_many_files_are_read_once_even_across_a_restart(inbox, watching, monkeypatch):
    read = []
    digest_of = intake.digest_of
    monkeypatch.setattr(intake, "digest_of", lambda file: read.append(os.fstat(file).st_size) or digest_of(file))
    names = [f"{number:04}.csv" for number in range(2500)]
    for name in names:
        (inbox / name).write_text("many")
    host = Host(In=rule(inbox))
    for _ in range(2):
        async with watching(host):
            await host.catches_up(inbox)
            await host.catches_up(inbox)
    assert host.names == names
    assert read.count(4) == 2500
    assert len(host.reports) == len(host.raised)


async def test_only_its_own_agents_rules_are_followed_and_they_may_change(inbox, watching):
    drop(inbox / "a.csv")
    drop(inbox / "b.xml")
    host = Host(Here=rule(inbox, pattern="*.csv", agent="edge"), There=rule(inbox))
    async with watching(host, "edge"):
        await host.sees(1)
        host.define(Here=rule(inbox, agent="edge"), There=rule(inbox, agent="other"))
        await host.catches_up(inbox)
    assert host.names == ["a.csv", "b.xml"]
    assert {report.event for report in host.raised} == {"Here"}


async def test_a_cancelled_watcher_leaves_no_task(inbox, watching):
    host = Host(In=rule(inbox))
    tasks = asyncio.all_tasks()
    async with watching(host):
        await host.catches_up(inbox)
    await until(lambda: asyncio.all_tasks() == tasks)


def test_without_rules_nothing_is_imported_or_written(journal):
    script = """
import asyncio, pathlib, sys
from tests.files.host import Host, watcher
async def main():
    async with watcher(Host(), pathlib.Path(sys.argv[1])):
        await asyncio.sleep(0.1)
asyncio.run(main())
print(sorted({"watchfiles", "psutil"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script, journal], cwd=CHECKOUT, text=True) == "[]\n"
    assert not journal.exists()
