"""Proofs of real logs: in a home, archived, exported and in PostgreSQL, through Python, HTTP and the command line."""

import base64
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from pymerkle import InmemoryTree

import latchlog
from latchlog import RaiseEvent, Refused, verify_proof
from latchlog.adapters.audit import proving
from latchlog.adapters.audit.migrating import copy_log
from latchlog.adapters.audit.restoring import restore
from latchlog.adapters.home.layout import Home
from latchlog.engine.audit.proofs import SignedCheckpoint
from latchlog.engine.model.commits import CorruptLog
from tests.cli.running import Cli
from tests.rules.harness import loaded
from tests.server import Server

TEXT = "events: {In: {}}\n"
DEFINITIONS = loaded(TEXT)


@pytest.fixture(autouse=True)
def saving_small_trees(monkeypatch):
    monkeypatch.setattr(proving, "WORTH_SAVING", 1)


async def fill(engine, batches=4):
    for _ in range(batches):
        await engine.execute_many([RaiseEvent("In", data=f"né {number}\u2028") for number in range(300)])


async def test_proofs_agree_with_pymerkle_on_an_archived_log_and_its_export(tmp_path):
    async with latchlog.open(tmp_path / "home", DEFINITIONS) as engine:
        await fill(engine)
        assert (await engine.archive(datetime.now(UTC))).entries > 600
        await fill(engine, 1)
        key, signed = await engine.public_key(), await engine.signed_checkpoint()
        theirs = InmemoryTree(algorithm="sha256")
        async for page in engine.commits():
            for line in b"".join(commit.data for commit in page).split(b"\n")[:-1]:
                theirs.append_entry(line)
        size = SignedCheckpoint.parse(signed).size
        assert SignedCheckpoint.parse(signed).root == theirs.get_root(size)
        await fill(engine, 1)
        await engine.export(tmp_path / "export")
        async with latchlog.open_export(tmp_path / "export") as export:
            for position in (1, 2, 511, 512, 513, 1024, 1025, size):
                proof = await engine.prove(position, signed)
                assert proof == await export.prove(position, signed)
                check = verify_proof(proof, key)
                assert (check.ok, check.entry["position"], check.size) == (True, position, size)
                earlier = await engine.signed_checkpoint(position)
                assert SignedCheckpoint.parse(earlier).root == theirs.get_root(position)
                assert verify_proof(await engine.prove_extension(earlier), key, earlier).extends == position
                assert verify_proof(await export.prove_extension(earlier, signed), key, earlier).size == size
        with pytest.raises(Refused, match=f"the checkpoint goes from 1 to {size}"):
            await engine.prove(size + 1, signed)


async def test_a_changed_proof_fails_and_one_that_was_only_saved_otherwise_holds(tmp_path):
    async with latchlog.open(tmp_path / "other", DEFINITIONS) as engine:
        other_key, other_checkpoint = await engine.public_key(), await engine.signed_checkpoint()
    async with latchlog.open(tmp_path / "home", DEFINITIONS) as engine:
        position = (await engine.raise_event("In", comment="pay 100")).position
        key, proof = await engine.public_key(), await engine.prove(position)
        await engine.raise_event("In")
        extension = await engine.prove_extension(proof)
        with pytest.raises(Refused, match="does not match the earlier checkpoint"):
            await engine.prove_extension(other_checkpoint)
    lines = proof.split("\n")
    cosigned = proof + other_checkpoint.splitlines(keepends=True)[-1]
    for saved in ("\ufeff" + proof.replace("\n", "\r\n"), proof.rstrip(), proof.replace("\n", " \n") + "\n", cosigned):
        assert verify_proof(saved, f" {key}\r\n").entry["comment"] == "pay 100"

    forged = base64.b64encode(base64.b64decode(lines[1][6:]).replace(b"100", b"900")).decode()
    assert "not in the log" in verify_proof(proof.replace(lines[1], f"extra {forged}"), key).fault
    assert "not in the log" in verify_proof(proof.replace(lines[2], "index 0"), key).fault
    assert "not signed with this key" in verify_proof(proof.replace(lines[-4], lines[3]), key).fault
    assert verify_proof(proof, other_key).entry is None
    assert verify_proof(extension, key, proof).ok
    assert not verify_proof(extension, key, other_checkpoint).ok
    assert not verify_proof(extension, key, extension).ok
    for text, cause in [
        ("", "should begin with"),
        (proof.replace("\N{EM DASH}", "-"), "long dash"),
        (proof.replace(lines[1], f"{lines[1][:78]}\n{lines[1][78:]}"), "wrapped"),
        (proof.rpartition("\n\n")[0], "one signed checkpoint"),
        (extension, "give that one too"),
    ]:
        with pytest.raises(Refused, match=cause):
            verify_proof(text, key)
    with pytest.raises(Refused, match="mistyped"):
        verify_proof(proof, key.replace("latchlog", "latchlag"))


async def test_the_saved_tree_is_used_unless_it_is_damaged_and_notices_a_changed_entry(tmp_path):
    home = Home(tmp_path / "home")
    async with latchlog.open(home.path, DEFINITIONS) as engine:
        await fill(engine)

    async def proof_of(position):
        async with proving.open_prover(home) as prover:
            return await prover.prove(position)

    proof = await proof_of(700)
    saved = home.tree.read_bytes()
    home.tree.write_bytes(saved[:150] + bytes([saved[150] ^ 1]) + saved[151:])
    assert await proof_of(700) == proof
    assert home.tree.read_bytes() == saved

    with closing(sqlite3.connect(home.log)) as log, log:
        log.execute("DROP TRIGGER commits_never_change")
        log.execute("UPDATE commits SET entries = replace(entries, 'né 7', 'né 8') WHERE last < 400")
    assert await proof_of(700) == proof
    with pytest.raises(CorruptLog, match="changed after they were hashed"):
        await proof_of(20)
    home.tree.unlink()
    with pytest.raises(CorruptLog, match="does not match its hash"):
        await proof_of(700)


async def test_a_restore_keeps_the_key_and_extends_only_what_the_backup_held(tmp_path):
    async with latchlog.open(tmp_path / "home", DEFINITIONS) as engine:
        key, kept = await engine.public_key(), await engine.signed_checkpoint()
        assert "values/" in (await engine.backup(tmp_path / "backup.db")).keep
        await fill(engine, 1)
        lost = await engine.signed_checkpoint()
    await restore(tmp_path / "backup.db", Home(tmp_path / "home"), "me")
    async with latchlog.open(tmp_path / "home") as engine:
        await fill(engine, 2)
        assert verify_proof(await engine.prove_extension(kept), key, kept).ok
        with pytest.raises(Refused, match="lost in a restore"):
            await engine.prove_extension(lost)


async def test_every_node_signs_with_the_key_that_came_with_the_log(tmp_path, postgres_url):
    async with latchlog.open(tmp_path / "a", DEFINITIONS) as engine:
        key, earlier = await engine.public_key(), await engine.signed_checkpoint()
    await copy_log(str(tmp_path / "a"), postgres_url)
    async with (
        latchlog.open(tmp_path / "a", store=postgres_url) as leader,
        latchlog.open(tmp_path / "b", store=postgres_url) as standby,
    ):
        await fill(leader)
        assert await standby.prove(600) == await leader.prove(600)
        assert verify_proof(await standby.prove_extension(earlier), key, earlier).ok
    async with proving.open_prover(Home(tmp_path / "nowhere"), postgres_url) as prover:
        assert verify_proof(await prover.prove(600), key).ok


async def test_a_standby_can_make_the_key(tmp_path, postgres_url):
    async with (
        latchlog.open(tmp_path / "a", DEFINITIONS, store=postgres_url) as leader,
        latchlog.open(tmp_path / "b", store=postgres_url) as standby,
    ):
        assert await standby.public_key() == await leader.public_key()


def test_the_command_line_and_http(tmp_path):
    cli = Cli(tmp_path)
    with Server(cli.home, TEXT) as server, server.http() as http:
        key = cli("checkpoint", "--public-key").strip()
        assert verify_proof(http.get("/v1/proofs/2").text, key).position == 2
        assert http.post("/v1/proofs", json={}).status_code == 400
        (tmp_path / "old").write_text(http.get("/v1/checkpoint/signed").text)
        cli("export", "log.jsonl")
        assert "no entry 999" in cli.error("prove", 999)
        assert "prove --extends" in cli.error("verify", "--checkpoint", "old")
    (tmp_path / "entry").write_text(cli("prove", 1, "--export", "log.jsonl"))
    (tmp_path / "extension").write_text(cli("prove", "--extends", "old"))
    shutil.rmtree(cli.home)
    assert "an export holds no key" in cli.error("prove", 1, "--export", "log.jsonl")
    assert cli.json("verify", "--proof", "entry", "--key", key)["entry"]["position"] == 1
    assert "holds" in cli("verify", "--proof", "extension", "--key", key, "--checkpoint", "old")
    changed = (tmp_path / "entry").read_bytes().replace(b"index 0", b"index 1")
    assert cli("verify", "--proof", "-", "--key", key, input=changed, code=1).startswith("FAILED")
    assert not cli.home.exists()
