"""An upgrade alone never makes a start apply its path again, and an edit still does."""

import time

import pytest

import latchlog
from latchlog.adapters.python import startup
from tests.audit.later_release import read_jobs_differently
from tests.folders import write_files

SERVED = "jobs: {Load: {run: 'true'}}"


@pytest.fixture(params=["started", "applied"])
async def folder(request, tmp_path):
    """A path that was put in force, and then overridden. Only a start records a fingerprint."""
    folder = tmp_path / "definitions"
    write_files(folder, {"jobs.yaml": SERVED, "events.yaml": "events: {In: {}}"})
    write_files(tmp_path / "older", {"jobs.yaml": SERVED.replace("true", "false"), "events.yaml": "events: {In: {}}"})
    (tmp_path / "hotfix.yaml").write_text("jobs: {Hotfix: {run: 'true'}}")
    async with latchlog.open(tmp_path / "home", definitions=folder if request.param == "started" else None) as engine:
        await engine.apply(folder)
        await engine.apply(tmp_path / "hotfix.yaml")
    time.sleep(0.02)  # A file's times come from a coarser clock than the log's.
    return folder


async def jobs_after_start(folder):
    async with latchlog.open(folder.parent / "home", definitions=folder) as engine:
        assert (await engine.replay()).ok
        return list((await engine.definitions()).jobs)


async def test_an_upgrade_applies_nothing_even_if_the_files_are_later_deployed_again(folder, monkeypatch):
    read_jobs_differently(monkeypatch)
    (folder / "output.txt").write_text("a job wrote this")
    assert await jobs_after_start(folder) == ["Hotfix"]
    write_files(folder, {"jobs.yaml": SERVED})
    assert await jobs_after_start(folder) == ["Hotfix"]


async def test_a_new_comment_is_no_edit_then_or_after_an_upgrade(folder, monkeypatch):
    write_files(folder, {"jobs.yaml": f"# Nightly\n{SERVED}"})
    assert await jobs_after_start(folder) == ["Hotfix"]
    read_jobs_differently(monkeypatch)
    assert await jobs_after_start(folder) == ["Hotfix"]


def roll_back(folder):
    folder.rename(folder.with_name("newer"))
    folder.with_name("older").rename(folder)


@pytest.mark.parametrize(
    "edit",
    [
        lambda folder: write_files(folder, {"jobs.yaml": SERVED.replace("true", "date")}),
        lambda folder: (folder / "events.yaml").unlink(),
        roll_back,
    ],
    ids=["written", "deleted", "rolled back"],
)
async def test_an_edit_made_with_an_upgrade_is_applied(folder, monkeypatch, edit):
    read_jobs_differently(monkeypatch)
    edit(folder)
    assert await jobs_after_start(folder) == ["Load"]


def test_a_fingerprint_is_made_as_stored_logs_have_it():
    assert startup.fingerprint_of({"/srv/a.yaml": "00", "/srv/\xe9.yaml": "ff"}) == (
        "45750cd4ad1893624495d1916cf46a5d39938d4e0cd8c651dad9dea57df7d521"
    )
