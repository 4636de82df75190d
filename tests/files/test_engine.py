"""File rules through a real engine, its log and its jobs."""

import json
import os
import subprocess
import sys

import pytest

import latchlog
from tests.engines import alerts
from tests.files.host import drop
from tests.replaying import assert_home_replays
from tests.waiting import until

SERVE = """
import asyncio, sys, latchlog
async def main():
    async with latchlog.open(sys.argv[1], definitions=sys.argv[2]):
        await asyncio.Event().wait()
asyncio.run(main())
"""


class Project:
    """Each event starts a job that notes its file's path, as the shell and as an argument give it."""

    def __init__(self, root):
        self.home, self.definitions, self._noted = root / "home", root / "latchlog.json", root / "noted"
        self._noted.touch()

    def define(self, then="true", keyed=False, **rule):
        load = ["sh", "-c", f'printf "%s\\0%s\\0" "$LATCHLOG_EVENT_FILE" "$1" >> noted; {then}', "-", "[[$EVENT FILE]]"]
        definitions = {
            "events": {"In": {"keyed": keyed, "files": [{"directory": "inbox", "settle": "50ms", **rule}]}},
            "queues": {"single": {"limit": 1}},
            "jobs": {
                "Load": {
                    "run": load,
                    "queue": "single",
                    "wait": [{"event": "In", "auto_submit": "always", "clears": True}],
                }
            },
        }
        self.definitions.write_text(json.dumps(definitions))

    def open(self):
        return latchlog.open(self.home, definitions=self.definitions)

    @property
    def noted(self):
        return os.fsdecode(self._noted.read_bytes()).split("\0")[:-1]

    @property
    def loaded(self):
        return [os.path.basename(path) for path in self.noted[::2]]

    async def loads(self, path):
        drop(path)
        await until(lambda: path.name in self.loaded)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.define()
    yield project
    if project.home.exists():
        assert_home_replays(project.home)


async def alerts_become(engine, kinds):
    async def has_them():
        return [alert.kind for alert in (await engine.status()).alerts] == kinds

    await until(has_them)


@pytest.mark.parametrize("key", ["20270230", "2027-13-01", "00010101", "2027031", "latest"])
async def test_a_file_whose_key_is_no_date_stays_where_it_is(project, inbox, key):
    project.define(key=r"_(.*)\.csv", move_to="work", keyed="date")
    async with project.open() as engine:
        drop(bad := inbox / f"stock_{key}.csv")
        await alerts_become(engine, ["file_unusable"])
        assert f"'{key}' is not one" in (await engine.status()).alerts[0].text
        bad.rename(inbox / "stock_20270228.csv")
        await until(lambda: project.loaded == ["stock_20270228.csv"])
        await alerts_become(engine, [])


async def test_a_slow_writer_gives_one_job_after_the_close(project, inbox):
    async with project.open() as engine:
        with (inbox / "slow.csv").open("wb") as file:
            writer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file, bufsize=0)
        with writer:
            for pause in ("pause1", "pause2"):
                writer.stdin.write(b"abc")
                await project.loads(inbox / pause)
        await until(lambda: "slow.csv" in project.loaded)
        await project.loads(inbox / "last")
        sizes = [entry.data["size"] async for entry in engine.entries() if entry.type == "file.arrived"]
    assert project.loaded == ["pause1", "pause2", "slow.csv", "last"]
    assert sizes == [1, 1, 6, 1]


@pytest.mark.parametrize("rule", [{}, {"move_to": "work"}])
async def test_files_that_came_while_down_give_one_job_each_over_two_restarts(project, inbox, rule):
    project.define(**rule)
    async with project.open():
        await project.loads(inbox / "before")
    drop(inbox / "a")
    drop(inbox / "b")
    drop(inbox / "backdated", modified_s=1)
    for name in ("start", "restart1", "restart2"):
        async with project.open():
            await project.loads(inbox / name)
    assert project.loaded == ["before", "backdated", "a", "b", "start", "restart1", "restart2"]


async def test_a_removed_folder_raises_an_alert_until_it_is_back(project, inbox):
    async with project.open() as engine:
        await project.loads(inbox / "a")
        (inbox / "a").unlink()
        inbox.rmdir()
        await alerts_become(engine, ["folder_outage"])
        assert (await engine.status()).alerts[0].about == "events.In"
        inbox.mkdir()
        await project.loads(inbox / "b")
        await alerts_become(engine, [])
    assert project.loaded == ["a", "b"]


@pytest.mark.parametrize("name", ["`touch x` $(touch x) \"q\" 'q', [[x]] [[$JOBID]]\n.csv", "caf\udce9.csv"])
async def test_an_odd_name_reaches_the_job_as_one_literal_value(project, inbox, work, tmp_path, name):
    if sys.platform != "linux" and not name.isascii():
        pytest.skip("needs Linux, which takes any bytes in a name")
    project.define(move_to="work")
    async with project.open():
        drop(inbox / name, modified_s=1)
        await project.loads(inbox / "next")
    variable, token = project.noted[:2]
    assert variable == token == str(work / name)
    assert not (tmp_path / "x").exists()


async def test_kills_during_a_stream_of_moves_lose_and_repeat_nothing(project, inbox, work):
    project.define(then='rm "$1"', move_to="work", settle="0s")
    names = []
    for life in range(4):
        with subprocess.Popen([sys.executable, "-c", SERVE, project.home, project.definitions]) as engine:
            try:
                for number in range(10):
                    names.append(f"{life}-{number}")
                    drop(inbox / names[-1])
                await until(lambda: not (inbox / names[-1]).exists())
            finally:
                engine.kill()
    async with project.open() as engine:
        await project.loads(inbox / "last")
        await until(lambda: not any(work.iterdir()))
        raised = [entry.data["path"] async for entry in engine.entries() if entry.type == "event.raised"]
    assert project.loaded == [*names, "last"]
    assert len(raised) == len(names) + 1


async def test_a_date_in_a_files_name_dates_its_job_and_any_other_key_alerts(project, tmp_path):
    project.define(key=r"txn_(\w+)")
    definitions = json.loads(project.definitions.read_text())
    definitions["events"]["In"]["keyed"] = "date"
    project.definitions.write_text(json.dumps(definitions))
    (tmp_path / "inbox").mkdir()
    async with project.open() as engine:
        await project.loads(tmp_path / "inbox" / "txn_20260225.csv")
        assert [(job.key, str(job.date)) for job in await engine.jobs()] == [("2026-02-25", "2026-02-25")]
        assert len(await engine.events("In", key="20260225")) == 1
        drop(tmp_path / "inbox" / "txn_final.csv")
        await alerts_become(engine, ["file_unusable"])
        assert "txn_final.csv" in (await engine.status()).alerts[0].text


@pytest.mark.parametrize("first", ["100", "1"], ids=["the same size", "another size"])
async def test_a_file_overwritten_while_its_job_waits_is_loaded_once(project, tmp_path, first):
    project.define(then='cat "$1" >> paid')
    (tmp_path / "inbox").mkdir(exist_ok=True)

    async def files_arrived(count):
        return len([entry async for entry in engine.entries(types=["file.arrived"])]) == count

    async with project.open() as engine:
        await engine.execute({"type": "queue.hold", "queue": "single"})
        for count, content in enumerate([first, "200"], 1):
            (tmp_path / "inbox/pay.csv").write_text(content)
            await until(lambda count=count: files_arrived(count))
        await engine.execute({"type": "queue.release", "queue": "single"})
        (alert,) = await until(lambda: alerts(engine, "job_failed"))
        assert "pay.csv” has changed since it raised In" in alert.text
        await until(lambda: project.loaded)
    await until((tmp_path / "paid").exists)
    assert await until((tmp_path / "paid").read_text) == "200"


@pytest.mark.parametrize("rule", [{}, {"move_to": "work"}])
async def test_removing_the_event_and_putting_it_back_raises_no_file_again(project, inbox, rule):
    project.define(**rule)
    async with project.open() as engine:
        await project.loads(inbox / "paid")
        await until(lambda: has_no_live_job(engine))
        (inbox.parent / "bad.json").write_text('{"jobs": {"Other": {"run": "true"}}}')
        await engine.apply(inbox.parent / "bad.json")
        drop(inbox / "meanwhile")
        await engine.apply(project.definitions)
        await project.loads(inbox / "last")
    assert project.loaded == ["paid", "meanwhile", "last"]


async def has_no_live_job(engine):
    return not (await engine.status()).jobs
