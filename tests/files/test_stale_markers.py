"""A marker that stays in the folder does not release content that was sent after it."""

import os
import time

import pytest

from latchlog.adapters.files import selection
from tests.files.host import Host, drop, rule
from tests.waiting import until

MARKER = "{name}.ok"


@pytest.fixture
def host(inbox):
    return Host(In=rule(inbox, marker=MARKER))


@pytest.fixture(autouse=True)
def prompt_alerts(monkeypatch):
    monkeypatch.setattr(selection, "STALE_MARKER_S", 0)


def next_tick():
    """Files that are written within one tick of the system's clock have the same times."""
    time.sleep(0.02)


@pytest.mark.parametrize("is_removed", [False, True], ids=["overwritten", "removed first"])
@pytest.mark.parametrize("modified_s", [None, 1000], ids=["new times", "preserved times"])
async def test_a_file_that_is_sent_again_waits_for_a_new_marker_with_an_alert(
    inbox, host, watching, modified_s, is_removed
):
    drop(inbox / "a.csv", "1", modified_s)
    drop(inbox / "a.csv.ok", modified_s=modified_s)
    async with watching(host):
        await host.sees(1)
        if is_removed:
            (inbox / "a.csv").unlink()
        await host.catches_up(inbox, MARKER)
    drop(inbox / "a.csv", "2", modified_s)
    async with watching(host):
        await host.catches_up(inbox, MARKER)
        assert host.names == ["a.csv"]
        await until(lambda: host.troubles)
        assert "its marker “a.csv.ok” is older" in host.troubles["file_unusable", f"file:{inbox}/a.csv"]
        drop(inbox / "a.csv.ok", modified_s=modified_s)
        await host.sees(2)
        await until(lambda: not host.troubles)


async def test_a_marker_that_was_left_before_watching_began_does_not_count(inbox, host, watching, monkeypatch):
    monkeypatch.setattr(selection, "STALE_MARKER_S", 60)
    drop(inbox / "a.csv.ok")
    next_tick()
    drop(inbox / "a.csv")
    async with watching(host):
        await host.catches_up(inbox, MARKER)
        await host.catches_up(inbox, MARKER)
    assert (host.names, host.troubles) == ([], {})


async def test_a_chmod_neither_holds_a_file_back_nor_raises_anything(inbox, host, watching):
    drop(inbox / "a.csv")
    drop(inbox / "a.csv.ok")
    next_tick()
    os.chmod(inbox / "a.csv", 0o640)
    async with watching(host):
        await host.sees(1)
        os.chmod(inbox / "a.csv", 0o600)
        await host.catches_up(inbox, MARKER)
        await host.catches_up(inbox, MARKER)
    assert len(host.names) == 1
    assert {report.type for report in host.reports} == {"file.arrived"}


@pytest.mark.parametrize("move_to", [False, True])
async def test_a_marker_that_never_comes_raises_an_alert_until_it_does(inbox, watching, monkeypatch, tmp_path, move_to):
    monkeypatch.setattr(selection, "OWN_MARKER_S", 0)
    host = Host(In=rule(inbox, marker=MARKER, move_to=str(tmp_path / "work") if move_to else None))
    drop(inbox / "a.csv")
    # The pattern matches this marker too, but it is not a file that waits for one.
    drop(inbox / "0.csv.OK")
    async with watching(host):
        await until(lambda: host.troubles)
        assert list(host.troubles) == [("file_unusable", f"file:{inbox}/a.csv")]
        assert "its marker “a.csv.ok” has not come" in host.troubles["file_unusable", f"file:{inbox}/a.csv"]
        drop(inbox / "a.csv.ok")
        await host.sees(1)
        await until(lambda: not host.troubles)


async def test_files_may_gather_for_longer_before_a_marker_that_they_share(inbox, watching, monkeypatch):
    monkeypatch.setattr(selection, "OWN_MARKER_S", 0)
    host = Host(In=[rule(inbox, pattern="*.xml", marker="all.done"), rule(inbox, pattern="*.csv", marker=MARKER)])
    drop(inbox / "a.xml"), drop(inbox / "b.csv")
    async with watching(host):
        await until(lambda: host.troubles)
    assert list(host.troubles) == [("file_unusable", f"file:{inbox}/b.csv")]
