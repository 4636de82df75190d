"""The stored format: its samples, its SQL view and its documentation."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import latchlog
from latchlog.adapters.audit.files import read_export
from latchlog.adapters.audit.local import open_audits
from latchlog.adapters.home.layout import Home
from latchlog.engine.audit.chain import verify
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.model.commits import decode, encode_lines
from latchlog.engine.model.entries import ENTRY_TYPES
from latchlog.engine.rules.decide import RULES_VERSION
from tests.audit import sample
from tests.audit.sample import every_kind_of_entry, sample_file, sample_lines, stored
from tests.audit.states import states_of, without_additions
from tests.checkout import CHECKOUT
from tests.replaying import assert_home_replays

DOCS = CHECKOUT / "docs"
REFERENCE = (DOCS / "reference" / "log-format.md").read_text()
PRESENT = int(RULES_VERSION)
# Every earlier version must have a sample. The present one gets its own when it is released.
VERSIONS = range(1, PRESENT + sample_file(PRESENT, "jsonl").exists())


def sample_home(folder, version=1):
    (folder / "log.db").write_bytes(stored("db", version))
    return folder


def test_the_generator_uses_every_entry_type():
    sim = every_kind_of_entry()
    assert {entry.type for entry in sim.log} == set(ENTRY_TYPES)
    put_off = [step for entry in sim.entries("cascade.deferred") for step in entry.ahead]
    assert any(step.step == "reopen" and step.command.token_scope for step in put_off)


def test_a_new_entry_type_comes_with_a_new_rules_version():
    newest = VERSIONS[-1]
    unsampled = set(ENTRY_TYPES) - {json.loads(line)["type"] for line in sample_lines(newest)}
    assert newest < PRESENT or not unsampled, "raise RULES_VERSION"


@pytest.mark.parametrize("version", VERSIONS)
def test_each_stored_sample_is_read_without_loss(version):
    lines = sample_lines(version)
    again = encode_lines(decode(b"\n".join(lines))).splitlines()
    assert list(map(json.loads, again)) == list(map(json.loads, lines))


@pytest.mark.parametrize("version", VERSIONS)
async def test_each_stored_sample_folds_to_the_states_stored_with_it(tmp_path, version):
    expected = json.loads(stored("states.json", version))
    states = await states_of(sample_home(tmp_path, version) / "log.db")
    assert states.keys() == expected.keys()
    for position, state in expected.items():
        assert without_additions(states[position], state) == state, f"at position {position}"


def test_a_sample_is_added_once_and_never_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "FOLDER", tmp_path)
    sample.main()
    assert len(list(tmp_path.iterdir())) == 3
    assert json.loads(sample_lines(PRESENT)[0])["versions"]["rules"] == RULES_VERSION
    with pytest.raises(SystemExit, match="already"):
        sample.main()


@pytest.mark.parametrize("version", VERSIONS)
async def test_each_stored_sample_opens_verifies_and_replays(tmp_path, version):
    home = sample_home(tmp_path, version)
    assert_home_replays(home)
    async with open_audits(Home(home)) as audits:
        head = await audits.export(tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == stored("jsonl", version)
    assert (await verify(read_export(sample_file(version, "jsonl")), [head])).proven == head.position
    async with latchlog.open(home) as engine:
        assert (await engine.status()).paused


def test_every_entry_can_be_put_in_words():
    assert all(sentence(entry) for entry in [*decode(b"\n".join(sample_lines())), *every_kind_of_entry().log])


def test_the_view_has_a_row_for_each_entry(tmp_path):
    with closing(sqlite3.connect(sample_home(tmp_path) / "log.db")) as connection:
        rows = connection.execute("SELECT position, time, type, actor, cause, entry FROM entries").fetchall()
    entries = [json.loads(line) for line in sample_lines()]
    columns = ("position", "time", "type", "actor", "cause")
    assert [(*row[:5], json.loads(row[5])) for row in rows] == [(*map(each.get, columns), each) for each in entries]


def test_the_documented_queries_find_rows(tmp_path):
    queries = re.findall(r"```sql\n(.*?)```", REFERENCE, re.DOTALL)
    with closing(sqlite3.connect(sample_home(tmp_path) / "log.db")) as connection:
        assert queries
        assert all(connection.execute(query).fetchall() for query in queries)


def test_the_reference_names_every_type_and_field():
    rows = dict(re.findall(r"^\| `([a-z]+\.[a-z_]+)`(.*)$", REFERENCE, re.MULTILINE))
    assert set(rows) == set(ENTRY_TYPES)
    for name, kind in ENTRY_TYPES.items():
        assert [field for field in kind.__struct_fields__[4:] if f"`{field}`" not in rows[name]] == [], name


def test_the_documented_script_verifies_an_export(tmp_path):
    (script,) = re.findall(r"```python\n(.*?)```", REFERENCE, re.DOTALL)
    assert script.count("\n") <= 30
    export = stored("jsonl")
    seals = [json.loads(line)["commit"] for line in export.splitlines() if line.startswith(b'{"commit"')]
    (tmp_path / "checkpoint").write_text(json.dumps({"position": seals[-1]["last"], "hash": seals[-1]["hash"]}))

    def run(content):
        (tmp_path / "export").write_bytes(content)
        command = [sys.executable, "-I", "-S", "-c", script, "export", "checkpoint"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert seals[-1]["hash"] in run(export).stdout
    assert run(export).returncode == 0
    assert "does not match" in run(export.replace(b"wrong day", b"right day")).stderr
    assert "checkpoint" in run(export[: export.rindex(b'{"commit"')]).stderr
