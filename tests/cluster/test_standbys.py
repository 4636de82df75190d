"""Embedded engines that share one log."""

import asyncio
import shutil
import time
from contextlib import asynccontextmanager

import pytest

import latchlog
from latchlog.engine.cluster.forwarding import accept
from latchlog.engine.cluster.leadership import while_leading
from latchlog.engine.model.entries import UNSTAMPED, TaskEnded
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.rules import decide
from tests.cluster.nodes import DEFINITIONS, depose
from tests.engines import alerts, status_becomes
from tests.postgres import sql
from tests.vaults import retire_quickly, values_in
from tests.waiting import until


async def test_a_standby_reads_what_was_acknowledged_and_points_writers_to_the_leader(nodes):
    leader, standby = await nodes.start("a"), await nodes.start("b")
    for pending in range(10):
        await leader.raise_event("Tick")
        assert (await standby.status()).events["Tick"].pending == pending
    with pytest.raises(latchlog.NotLeader, match="nothing was recorded") as caught:
        await standby.raise_event("Tick")
    assert caught.value.leader == "https://a.test"
    assert {node.url: node.leads for node in await standby.nodes()} == {"https://a.test": True, "https://b.test": False}


async def test_a_standby_streams_and_waits_through_its_own_takeover(nodes):
    leader, standby = await nodes.start("a"), await nodes.start("b")
    seen = []

    async def follow():
        async for entry in standby.entries(follow=True):
            seen.append(entry)
            if getattr(entry, "comment", None) == "last":
                return

    following = asyncio.create_task(follow())
    assert (await standby.wait(await leader.submit("Nothing"))).status == "FinishedOk"
    await nodes.stop("a")
    await until(lambda: standby._node.runtime.leads)
    await standby.raise_event("Tick", comment="last")
    await following
    assert seen == [entry async for entry in standby.entries()]


async def test_a_task_is_left_to_its_node_which_reports_when_it_is_back(nodes):
    leader, job = await nodes.hand_over("a", "b", patience_s=4)
    (alert,) = await until(lambda: alerts(leader, "node_silent"))
    assert (nodes.folder / "a" / "node").read_text().strip() in alert.text
    assert (await leader.job(job)).status == "Running"
    (nodes.folder / "go").touch()
    await nodes.start("a")
    assert (await leader.wait(job)).exit_code == 7
    await until(lambda: not leader._node.runtime.state.alerted.get(alert.subject))
    assert nodes.runs == [str(job)]


async def test_a_standby_carries_out_kills_asked_for_before_and_after_it_came_back(nodes):
    first, second = await nodes.start("a"), await nodes.start("b")
    early, late = jobs = [await first.submit("Hold") for _ in range(2)]
    for job in jobs:
        await status_becomes(first, job, "Running")
    await nodes.stop("a")
    await until(lambda: second._node.runtime.leads)
    await second.execute({"type": "job.kill", "job": early})
    await nodes.start("a")
    assert (await second.wait(early)).exit_code == 143
    assert (await second.job(late)).status == "Running"
    await second.execute({"type": "job.kill", "job": late})
    assert (await second.wait(late)).exit_code == 143


async def test_output_that_is_on_another_node_says_which_to_ask(nodes):
    nodes.definitions.write_text(DEFINITIONS + "  Say: {run: echo hello}\n")
    leader, standby = await nodes.start("a"), await nodes.start("b")
    running, ended, silent = [await leader.submit(name) for name in ("Hold", "Say", "Nothing")]
    await status_becomes(leader, running, "Running")
    await leader.wait(ended), await leader.wait(silent)
    for job in (running, ended):
        with pytest.raises(latchlog.Refused, match=r"on another node; ask the node on .* at https://a\.test"):
            await anext(standby.output(job))
    assert [chunk async for chunk in standby.output(silent)] == []
    assert [chunk async for chunk in leader.output(ended)] == [b"hello\n"]


async def test_abandon_frees_the_job_of_a_silent_node(nodes):
    leader, job = await nodes.hand_over("a", "b", patience_s=4)
    (alert,) = await until(lambda: alerts(leader, "node_silent"))
    await leader.execute({"type": "job.abandon", "job": job})
    await until(lambda: not leader._node.runtime.state.alerted.get(alert.subject))
    (nodes.folder / "go").touch()
    await (await nodes.start("a")).status()
    assert (await leader.job(job)).status == "Unknown"
    assert nodes.runs == [str(job)]


async def test_only_its_node_is_believed_about_a_task(nodes):
    leader, job = await nodes.hand_over("a", "b")
    (phase,) = (await leader.job(job)).phases
    ended = TaskEnded(*UNSTAMPED, job, 1, phase.name, phase.tasks[0].name, phase.tasks[0].started_at, 0)
    await accept(leader._node.runtime, "another", [ended])
    assert (await leader.job(job)).status == "Running"
    await accept(leader._node.runtime, (nodes.folder / "a" / "node").read_text().strip(), [ended, ended])
    assert (await leader.job(job)).status == "FinishedOk"


async def test_services_run_only_while_the_node_leads(nodes):
    engine, calls = await nodes.start("a"), []

    @asynccontextmanager
    async def service():
        calls.append("start")
        yield
        calls.append("stop")

    async with while_leading(engine._node.runtime, service):
        assert calls == ["start"]
        async with depose(nodes.url):
            await until(lambda: engine._node.runtime.stands_by and calls == ["start", "stop"])
            with pytest.raises(latchlog.NotLeader):
                await engine.raise_event("Tick")
        await until(lambda: len(calls) == 3)
    assert calls == ["start", "stop"] * 2


async def test_a_leader_that_stalled_answers_nothing_before_it_has_asked_the_store(nodes):
    engine = await nodes.start("a", patience_s=2)
    time.sleep(2.1)
    with pytest.raises(latchlog.Unavailable):
        await engine.status()
    with pytest.raises(latchlog.Unavailable):
        await engine._node.runtime.transact(lambda transaction: "an answer that needs no commit")


async def test_a_standby_starts_again_from_a_store_that_lost_commits(nodes):
    leader, standby = await nodes.start("a"), await nodes.start("b")
    kept = leader._node.runtime.head.position
    await leader.raise_event("Tick")
    assert (await standby.status()).events["Tick"].status == "Raised"
    async with depose(nodes.url):
        await nodes.stop("a")
        await sql(nodes.url, "ALTER TABLE commits DISABLE TRIGGER commits_never_change")
        await sql(
            nodes.url, f"WITH lost AS (DELETE FROM commits WHERE last > {kept}) UPDATE head SET position = {kept}"
        )
    await until(lambda: standby._node.runtime.leads)
    assert (await standby.status()).events["Tick"].status == "NotRaised"


async def test_a_deposed_node_neither_watches_files_nor_sends(nodes):
    from tests.smtp import smtp_server

    async with smtp_server() as mailbox:
        nodes.definitions.write_text(f"{DEFINITIONS}\ntargets: {{ops: '{mailbox.url()}'}}")
        engine = await nodes.start("a")
        mailbox.refusals["ops@example.com"] = ["450 later"]
        await engine.execute({"type": "notify", "to": "ops", "subject": "hello", "text": "there"})
        await until(lambda: mailbox.attempts)
        async with depose(nodes.url):
            await until(lambda: engine._node.runtime.stands_by)
            (arrival := nodes.folder / "inbox" / "march.csv").write_text("1")
            await asyncio.sleep(2)  # Longer than the file's `settle`, and the notifier's first delay.
            assert (arrival.exists(), mailbox.mails) == (True, [])
        await mailbox.received()
        await until(lambda: engine._node.runtime.leads and engine._node.runtime.state.events["File"].raised)


async def test_a_file_moved_by_a_leader_that_went_raises_once_it_stands_by(nodes, monkeypatch):
    first, second = await nodes.start("a"), await nodes.start("b")
    report, unheard = first._node.runtime.report, asyncio.Future()
    monkeypatch.setattr(
        first._node.runtime, "report", lambda each: unheard if each.type == "file.arrived" else report(each)
    )
    (nodes.folder / "inbox" / "march.csv").write_text("1")
    await until((nodes.folder / "taken" / "march.csv").exists)
    await nodes.stop("a")
    await until(lambda: second._node.runtime.leads)
    assert await second.events("File") == []
    await nodes.start("a")
    await until(lambda: not list((nodes.folder / "a" / "files").glob("*.moves")))
    assert [event.data["path"] for event in await second.events("File")] == [str(nodes.folder / "taken" / "march.csv")]


async def test_a_standby_never_undoes_later_definitions(nodes):
    leader = await nodes.start("a")
    nodes.definitions.write_text("events: {Stale: {}}")
    standby = await nodes.start("b")
    applied = await leader.definitions()
    await nodes.stop("a")
    await until(lambda: standby._node.runtime.leads)
    assert await standby.definitions() == applied


async def test_secrets_reach_a_node_that_has_the_key(nodes, monkeypatch):
    monkeypatch.setenv("LATCHLOG_SECRET_KEY", "k" * 32)
    leader, standby = await nodes.start("a"), await nodes.start("b")
    await leader.execute(latchlog.SetProperty("Word", "swordfish", secret=True))
    assert b"swordfish" not in b"".join((await standby._node.shared.items("secrets")).values())
    await nodes.stop("a")
    await until(lambda: standby._node.runtime.leads)
    await standby.wait(await standby.submit("Tell"))
    assert (nodes.folder / "told").read_text() == "swordfish"


async def test_old_secrets_are_destroyed_on_every_node(nodes, monkeypatch):
    retire_quickly(monkeypatch)
    monkeypatch.setenv("LATCHLOG_SECRET_KEY", "k" * 32)
    leader = await nodes.start("a")
    await nodes.start("b")
    await leader.execute(latchlog.SetProperty("Word", "first", secret=True))
    await until(lambda: values_in(nodes.folder / "b") == {"first"})
    await leader.execute(latchlog.SetProperty("Word", "second", secret=True))
    await until(lambda: values_in(nodes.folder / "a") == values_in(nodes.folder / "b") == {"second"})
    assert len(await leader._node.shared.items("secrets")) == 1


async def test_a_missing_key_is_noticed_before_a_job_needs_it(nodes):
    leader = await nodes.start("a")
    await nodes.start("b")
    secret = latchlog.SetProperty("Word", "swordfish", secret=True)
    with pytest.raises(latchlog.Refused, match="LATCHLOG_SECRET_KEY"):
        await leader.execute(secret)
    (key := nodes.folder / "a" / "secret.key").write_text("k" * 32)
    await leader.execute(secret)
    (alert,) = await until(lambda: alerts(leader, "secrets_unreadable"))
    await nodes.stop("b")
    with pytest.raises(LatchlogError, match="cannot read the secrets"):
        await nodes.start("b")
    shutil.copy(key, nodes.folder / "b")
    await nodes.start("b")
    await until(lambda: not leader._node.runtime.state.alerted.get(alert.subject))


async def test_a_copy_of_a_running_node_is_refused(nodes):
    await nodes.start("a")
    (nodes.folder / "b").mkdir()
    shutil.copy(nodes.folder / "a" / "node", nodes.folder / "b")
    with pytest.raises(LatchlogError, match="give each node a new home"):
        await nodes.start("b")


async def test_a_lone_home_keeps_its_tasks_when_it_is_moved_and_its_host_renamed(tmp_path, monkeypatch):
    (path := tmp_path / "latchlog.yaml").write_text(DEFINITIONS)
    async with latchlog.open(tmp_path / "here", path) as engine:
        job = await engine.submit("Hold")
        await status_becomes(engine, job, "Running")
    (tmp_path / "here").rename(tmp_path / "there")
    monkeypatch.setattr("socket.gethostname", lambda: "renamed")
    async with latchlog.open(tmp_path / "there", path) as engine:
        (tmp_path / "go").touch()
        assert (await engine.wait(job)).exit_code == 7


async def test_a_lone_engine_never_launches_what_another_node_left_open(nodes):
    from latchlog.adapters.audit.migrating import copy_log

    _, job = await nodes.hand_over("a", "b")
    await nodes.stop("b")
    await copy_log(nodes.url, str(nodes.folder / "b"))
    async with latchlog.open(nodes.folder / "b") as engine:
        assert (await engine.wait(job)).status == "Unknown"
    assert nodes.runs == [str(job)]


async def test_a_fault_in_the_rules_costs_no_takeover_and_the_standby_agrees(nodes, monkeypatch):
    leader, standby = await nodes.start("a"), await nodes.start("b")
    monkeypatch.setitem(decide._REPORTS, TaskEnded, None)
    (nodes.folder / "go").touch()
    job = await leader.submit("Hold")
    await status_becomes(standby, job, "Unknown")
    assert "set_aside" in [alert.kind for alert in (await standby.status()).alerts]
    assert leader._node.runtime.state.epoch == 1
    assert leader._node.runtime.is_writable
