"""Damaged copies, as SQLite files and as exports."""

import codecs
import sqlite3
from contextlib import closing

import pytest

from latchlog.adapters.audit.files import read_checkpoints, read_export
from latchlog.adapters.audit.local import open_audits
from latchlog.adapters.home.layout import Home
from latchlog.engine.audit.chain import verify
from latchlog.engine.audit.exports import exported, pages_in
from latchlog.engine.model.commits import Commit, CorruptLog, Head
from latchlog.engine.model.errors import LatchlogError, Refused
from tests.audit.logs import commits_of, pages, store
from tests.rules.harness import Bench


def history(raises, comment="note"):
    sim = Bench("events: {In: {}}\njobs: {J: {wait: [{event: In, auto_submit: always, clears: true}]}}")
    for _ in range(raises):
        sim.raises("In", comment=comment)
    return commits_of(sim.log)


COMMITS = history(6)
BAD = COMMITS[5]


def with_data(commit, data):
    return Commit(commit.first, commit.last, commit.hash, data)


LINES = BAD.data.splitlines(keepends=True)
DAMAGE = {
    "entry changed": [with_data(BAD, BAD.data.replace(b"note", b"nota")), COMMITS[6]],
    "entry removed": [with_data(BAD, b"".join(LINES[1:])), COMMITS[6]],
    "entries reordered": [with_data(BAD, b"".join(reversed(LINES))), COMMITS[6]],
    "commit removed": [COMMITS[6]],
    "commits reordered": [
        Commit(BAD.first, BAD.last, COMMITS[6].hash, COMMITS[6].data),
        Commit(COMMITS[6].first, COMMITS[6].last, BAD.hash, BAD.data),
    ],
}


async def both_ways(folder, commits, checkpoints=()):
    await store([], folder)
    with closing(sqlite3.connect(folder / "log.db")) as connection, connection:
        connection.execute("DROP TRIGGER commits_follow_on")
        rows = [(each.last, each.first, each.hash, each.data.decode()) for each in commits]
        connection.executemany("INSERT INTO commits VALUES (?, ?, ?, ?)", rows)
    (folder / "export").write_bytes(exported(commits))
    async with open_audits(Home(folder)) as audits:
        result = await audits.verify(checkpoints)
    assert await verify(read_export(folder / "export"), checkpoints) == result
    return result


@pytest.mark.parametrize("damage", DAMAGE)
async def test_the_first_bad_commit_is_named_and_never_copied(tmp_path, damage):
    result = await both_ways(tmp_path, COMMITS[:5] + DAMAGE[damage] + COMMITS[7:])
    assert (result.ok, result.fault.first, result.fault.last) == (False, BAD.first, BAD.last)
    async with open_audits(Home(tmp_path)) as audits:
        for write in (audits.export, audits.backup):
            with pytest.raises(CorruptLog, match="nothing was written"):
                await write(tmp_path / "copy")
    assert not [*tmp_path.glob("copy"), *tmp_path.glob(".*")]


async def test_a_cut_end_needs_a_checkpoint(tmp_path):
    bare = await both_ways(tmp_path / "a", COMMITS[:-1])
    assert bare.ok and bare.proven == 0 and "No checkpoint" in bare.notes[0]
    cut = await both_ways(tmp_path / "b", COMMITS[:-1], [COMMITS[-1].head])
    assert cut.fault.first == COMMITS[-1].first and "cut" in cut.fault.text


async def test_checkpoints_prove_history_and_narrow_a_rewrite():
    result = await verify(pages(COMMITS), [BAD.head])
    assert (result.ok, result.proven) == (True, BAD.last) and "newer than any checkpoint" in result.notes[0]
    result = await verify(pages(history(6, "forged")), [BAD.head, COMMITS[2].head])
    assert (result.fault.first, result.fault.last) == (COMMITS[2].last + 1, BAD.last)


@pytest.mark.parametrize("size", [1, 7, 10**6])
async def test_an_export_saved_on_windows_reads_the_same_in_any_pieces(size):
    text = codecs.BOM_UTF8 + exported(COMMITS).replace(b"\n", b"\r\n") + b"\r\n"

    async def chunks():
        for start in range(0, len(text), size):
            yield text[start : start + size]

    assert [commit async for page in pages_in(chunks()) for commit in page] == COMMITS


@pytest.mark.parametrize(
    ("name", "content", "position"),
    [
        ("empty", b"", 1),
        ("text", b"hello\n", 1),
        ("utf-16", exported(COMMITS).decode().encode("utf-16"), 1),
        ("plain.gz", exported(COMMITS), 1),
        ("cut", exported(COMMITS)[:-9], COMMITS[-1].first),
        ("seal", exported(COMMITS).replace(b'{"first":%d,' % BAD.first, b"{"), BAD.first),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_is_no_export_is_a_fault(tmp_path, name, content, position):
    (tmp_path / name).write_bytes(content)
    assert (await verify(read_export(tmp_path / name))).fault.first == position


def test_files_of_checkpoints(tmp_path):
    path = tmp_path / "checkpoints"
    path.write_bytes(codecs.BOM_UTF8 + b'{"position": 3,\r\n "hash": "AB"}\r\n{"position":9,"hash":"cd"}')
    assert read_checkpoints(path) == [Head(3, "ab"), Head(9, "cd")]
    for content in (b"", b"{}", b"\xff", b'{"position":3}'):
        path.write_bytes(content)
        with pytest.raises(Refused, match="checkpoint"):
            read_checkpoints(path)


@pytest.mark.parametrize(("method", "name"), [("export", "copy"), ("export", "copy.gz"), ("backup", "copy")])
async def test_a_copy_replaces_only_an_earlier_copy_of_the_same_history(tmp_path, method, name):
    async def copy(home, commits, target=tmp_path / name):
        async with open_audits(Home(await store(commits, tmp_path / home))) as audits:
            return await getattr(audits, method)(target)

    await copy("early", COMMITS[:5])
    assert (await copy("late", COMMITS)).position == COMMITS[-1].last
    kept = (tmp_path / name).read_bytes()
    for home, commits in {"shorter": COMMITS[:5], "other": history(9, "forged")}.items():
        with pytest.raises(Refused, match="holds history that this copy would not"):
            await copy(home, commits)
    assert (tmp_path / name).read_bytes() == kept
    assert (tmp_path / name).stat().st_mode & 0o077 == 0
    (tmp_path / "late" / "lock").touch()
    (tmp_path / "notes").write_text("precious")
    for target in (tmp_path / "notes", tmp_path / "late" / "log.db", tmp_path):
        with pytest.raises(Refused, match="choose another name"):
            await copy("late", [], target)
    with pytest.raises(LatchlogError, match="cannot be written"):
        await copy("late", [], tmp_path / "absent" / "copy")
