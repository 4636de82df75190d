"""What every store must do."""

import asyncio
import json
import sqlite3
from contextlib import asynccontextmanager, closing

import pytest

import latchlog
from latchlog.adapters.app import open_read_only
from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.choosing import open_log
from latchlog.adapters.stores.sqlite.log import open_store
from latchlog.engine.model.commits import Head
from latchlog.engine.model.entries import FORMAT_VERSION
from latchlog.engine.model.errors import LatchlogError, Unavailable
from tests.postgres import refusal_of_sql, sql
from tests.stores.helpers import commit_after, fill

AWKWARD = "nul \x00 backslash \\u0000 quote ' \" line\nfeed   ünï 🦉"


class OnSqlite:
    url = None
    set_format = "PRAGMA user_version = {}"

    def __init__(self, home):
        self.home = home
        home.path.mkdir()

    def writer(self):
        return open_store(self.home.log)

    async def sql(self, statement):
        with closing(sqlite3.connect(self.home.log)) as connection, connection:
            return connection.execute(statement).fetchall()

    async def refusal_of(self, statement):
        with pytest.raises(sqlite3.IntegrityError) as caught:
            await self.sql(statement)
        return str(caught.value)


class OnPostgres:
    set_format = "UPDATE head SET format = {}"

    def __init__(self, home, url):
        self.home, self.url = home, url

    @asynccontextmanager
    async def writer(self):
        from latchlog.adapters.stores.postgres.log import open_store

        async with open_store(self.url) as store:
            while not await store.claim_if_vacant():  # The server may not have noticed the last writer leave.
                await asyncio.sleep(0.01)
            yield store

    async def sql(self, statement):
        return await sql(self.url, statement)

    async def refusal_of(self, statement):
        return await refusal_of_sql(self.url, statement)


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    home = Home(tmp_path / "home")
    return OnSqlite(home) if request.param == "sqlite" else OnPostgres(home, request.getfixturevalue("postgres_url"))


async def test_a_new_log_is_empty(place):
    async with place.writer() as store:
        assert (await store.head(), await store.read(0), await store.read(-1, 0)) == (Head(), [], [])


async def test_commits_come_back_byte_for_byte_after_reopening(place):
    async with place.writer() as store:
        commits = await fill(store, [AWKWARD], ["a", "b"], ["x" * 3_000_000])
    async with place.writer() as store:
        assert await store.read(0, 2**30) == commits
        assert await store.head() == commits[-1].head


async def test_a_read_starts_with_the_commit_that_holds_the_next_position(place):
    async with place.writer() as store:
        commits = await fill(store, "abc", "d", "ef")
        firsts = [[commit.first for commit in await store.read(after)] for after in range(8)]
        assert firsts == [[1, 4, 5]] * 3 + [[4, 5], [5], [5], [], []]
        assert await store.read(0, 0) == commits[:1]
        assert await store.read(0, len(commits[0].data)) == commits[:1]
        assert await store.read(0, len(commits[0].data) + 1) == commits[:2]


async def test_a_reader_sees_a_commit_as_soon_as_it_is_acknowledged(place):
    async with place.writer() as store, open_log(place.home, place.url) as reader:
        for text in "abc":
            (commit,) = await fill(store, text)
            assert await reader.read(commit.first - 1) == [commit]


async def test_readers_that_give_up_do_not_disturb_others(place):
    async with place.writer() as store:
        commits = await fill(store, *[["x" * 50_000]] * 10)
        reads = [asyncio.create_task(store.read(0)) for _ in range(10)]
        await asyncio.sleep(0)
        for read in reads[::2]:
            read.cancel()
        assert await asyncio.gather(*reads[1::2]) == [commits] * 5


@pytest.mark.parametrize("position", [1, 3])
async def test_a_commit_that_does_not_follow_the_last_is_refused(place, position):
    async with place.writer() as store:
        commits = await fill(store, "ab")
        with pytest.raises(Unavailable):
            await store.append(commit_after(Head(position, commits[0].hash), "x", "y"))
        assert await store.read(0) == commits


@pytest.mark.parametrize("statement", ["UPDATE commits SET hash = ''", "DELETE FROM commits"])
async def test_the_database_refuses_changes(place, statement):
    async with place.writer() as store:
        await fill(store, "a")
    assert "append-only" in await place.refusal_of(statement)


async def test_the_view_has_a_row_for_each_entry(place):
    async with place.writer() as store:
        await fill(store, ["a", AWKWARD], ["c"])
    rows = await place.sql("SELECT position, type, actor, cause, entry FROM entries ORDER BY position")
    assert [row[:4] for row in rows] == [(n, "message.posted", "ann", None) for n in (1, 2, 3)]
    assert [json.loads(row[4])["text"] for row in rows] == ["a", AWKWARD, "c"]


async def test_a_newer_format_is_refused(place):
    async with place.writer():
        pass
    await place.sql(place.set_format.format(FORMAT_VERSION + 1))
    for opening in (place.writer(), open_log(place.home, place.url)):
        with pytest.raises(LatchlogError, match="needs a newer Latchlog"):
            await opening.__aenter__()


async def test_reading_creates_no_log(place):
    for _ in range(2):
        with pytest.raises(LatchlogError, match="there is no log"):
            await open_log(place.home, place.url).__aenter__()


async def test_an_engine_goes_on_where_it_stopped(place, tmp_path):
    (path := tmp_path / "latchlog.yaml").write_text("events: {Go: {}}\njobs: {Load: {run: 'exit 3'}}")
    async with latchlog.open(place.home.path, path, store=place.url) as engine:
        first = await engine.raise_event("Go", request_id="once")
        job = await engine.wait(await engine.submit("Load"))
    async with latchlog.open(place.home.path, path, store=place.url) as engine:
        assert await engine.raise_event("Go", request_id="once") == first
    async with open_read_only(place.home.path, place.url) as queries:
        assert await queries.jobs() == [job]
        assert job.exit_code == 3


async def test_shared_values_last_and_can_be_watched(place):
    async with latchlog.open(place.home.path, store=place.url) as engine:
        changes = engine._node.shared.watch("cursors")
        assert await anext(changes) == {}
        await engine._node.shared.put("cursors", "a/ü", b"\x00\xff")
        assert await anext(changes) == {"a/ü": b"\x00\xff"}
        await asyncio.gather(*(engine._node.shared.put("cursors", key, b"1") for key in "bcd"))
        await engine._node.shared.put("other", "b", b"2")
        await engine._node.shared.delete("cursors", "b")
        await engine._node.shared.delete("cursors", "c", only=b"1")
        await engine._node.shared.delete("cursors", "d", only=b"2")
        await changes.aclose()
    async with latchlog.open(place.home.path, store=place.url) as engine:
        assert await engine._node.shared.items("cursors") == {"a/ü": b"\x00\xff", "d": b"1"}
        assert await engine._node.shared.items("other") == {"b": b"2"}
