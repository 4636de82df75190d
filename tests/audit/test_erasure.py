"""Private events reach the jobs and readers that may see them, never the disk in the clear, and can be erased."""

import asyncio
import base64
import hashlib
import importlib
import json
import shutil
from contextlib import closing
from datetime import UTC, datetime

import msgspec
import pytest

import latchlog
from latchlog import ClearEvent, InvalidDefinitions, RaiseEvent, Refused, WithdrawEvent
from latchlog.adapters.access.deploying import confined
from latchlog.adapters.access.roles import Caller
from latchlog.adapters.agent.protocol import Orders
from latchlog.adapters.agent.server.outdated import for_first_release
from latchlog.adapters.app import open_read_only
from latchlog.adapters.audit.migrating import copy_log
from latchlog.adapters.audit.restoring import restore
from latchlog.adapters.definitions import load
from latchlog.adapters.erasure import eraser
from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.home_values import HomeValues
from latchlog.adapters.stores.postgres.connections import Address, Link
from latchlog.engine.model.definitions import Task
from latchlog.engine.model.launches import Launch, TaskLaunch
from latchlog.engine.model.private import key_prefix
from latchlog.engine.model.records import TakenEvent
from tests.agent.harness import AWAIT_GO, Site
from tests.audit.private_data import ADA, BOB, files_holding
from tests.cli.running import Cli
from tests.engines import output_of
from tests.http.helpers import do, new_token
from tests.replaying import assert_home_replays
from tests.rules.harness import unchecked
from tests.server import Server
from tests.waiting import eventually, until

WAIT = "wait: [{event: Customer, auto_submit: always, clears: true}]"
TEXT = f"""
events:
  Customer: {{keyed: true, private: true}}
  Note: {{private: true, require_raise_comment: true}}
  Order: {{keyed: true, private: true}}
  Plain: {{}}
  Indirect: {{on_clear: [{{type: event.raise, event: "[[Target]]", comment: "for [[$EVENT COMMENT]]"}}]}}
properties: {{Target: Note}}
jobs:
  Greet:
    {WAIT}
    run: echo "$LATCHLOG_EVENTS"; echo "$LATCHLOG_EVENT_COMMENT" > "$LATCHLOG_DESCRIPTION_FILE"
  Crash: {{python: "crashing:crash", {WAIT}}}
  Inline: {{python: "crashing:crash", inline: true, {WAIT}}}
  Later: {{run: 'echo "$LATCHLOG_EVENTS"', wait: [Note]}}
  Slow: {{run: '{AWAIT_GO}; echo "$LATCHLOG_EVENTS"', wait: [Note]}}
  Member: {{run: 'echo "$LATCHLOG_EVENTS"'}}
workflows:
  Flow: {{wait: [{{event: Order, auto_submit: always, clears: true}}], jobs: {{Member: {{}}}}}}
"""
APP = """
import latchlog

app = latchlog.App()
app.event("Note", private=True)

@app.job(wait=[{"event": "Note", "auto_submit": "always", "clears": True}])
def crash():
    raise ValueError(latchlog.current_task().events[0].data)
"""


@pytest.fixture
def definitions(tmp_path, monkeypatch):
    monkeypatch.setattr(eraser, "LOOK_EVERY_S", 0.05)
    (tmp_path / "crashing.py").write_text("def crash(context):\n    raise ValueError(context.events[0].data)\n")
    (path := tmp_path / "latchlog.yaml").write_text(TEXT)
    return path


def stored_keys(home, event, key):
    items = [item for path in (home / "values").glob("keys*") for item in json.loads(path.read_text()).items()]
    return [secret for id, secret in items if id.startswith(key_prefix(event, key))]


async def finished(engine, name, count):
    async def all_there():
        return len(jobs := await engine.jobs(name)) >= count and jobs

    return [await engine.wait(job.id) for job in await until(all_there)]


async def shown(reads):
    """All that a reader is told of customers."""
    entries = [entry async for entry in reads.entries()]
    answers = [await reads.events("Customer"), await reads.why((await reads.jobs("Greet"))[0].id), entries]
    return [msgspec.json.encode(each).decode() for each in (*answers, await reads.recent(limit=500))]


async def two_customers(engine):
    for key, name in ("c1", ADA), ("c2", BOB):
        await engine.raise_event("Customer", key=key, data={"name": name, "notes": "x" * 300}, comment=f"call {name}")
    return {name: await finished(engine, name, 2) for name in ("Greet", "Crash", "Inline")}


async def test_after_an_erase_no_file_holds_the_text_and_the_log_still_holds(tmp_path, definitions):
    home = tmp_path / "home"
    async with latchlog.open(home, definitions) as engine:
        jobs = await two_customers(engine)
        await engine.raise_event("Order", key="o1", data=ADA)
        (member,) = await finished(engine, "Member", 1)
        for job in (member, *(each[0] for each in jobs.values())):
            assert ADA in await output_of(engine, job.id)
        greeted = await output_of(engine, jobs["Greet"][0].id)
        assert f"its description: call {ADA}" in greeted
        assert all(ADA in each and "encrypted:" not in each for each in await shown(engine))
        assert {path.parent.name for path in files_holding(home, ADA)} == {"output"}
        for text in greeted, greeted.splitlines(keepends=True)[0]:
            assert not files_holding(home, hashlib.sha256(text.encode()).hexdigest())
        await engine.archive(datetime.now(UTC))
        checkpoint = await engine.checkpoint()
        (secret,) = stored_keys(home, "Customer", "c1")

        assert (await engine.erase("Customer", key="c1", comment="on request")).keys == 1
        assert (await engine.erase("Order")).keys == 1
        assert not files_holding(home, ADA) and not files_holding(home, secret)
        assert all(ADA not in each and "(erased)" in each for each in await shown(engine))
        assert (await engine.events("Customer", at=checkpoint.position))[0].data == "(erased)"
        assert (await engine.events("Customer"))[1].data["name"] == BOB
        assert BOB in await output_of(engine, jobs["Greet"][1].id)
        assert (await engine.verify([checkpoint])).ok and (await engine.replay()).ok
        assert (await engine.erase("Customer", key="c1")).keys == 0

        await engine.execute(latchlog.RestartJob(member.id))
        assert "was erased" in (await engine.wait(member.id)).description
        await engine.raise_event("Customer", key="c1", data="new")
        assert [event.data for event in await engine.events("Customer", key="c1")] == ["(erased)", "new"]
        await finished(engine, "Crash", 3)
        await engine.export(tmp_path / "export")
    assert not files_holding(home, ADA)
    async with open_read_only(home) as reads:
        assert [event.comment for event in await reads.events("Customer")] == ["(erased)", f"call {BOB}", None]
    async with latchlog.open_export(tmp_path / "export") as reads:
        assert [event.comment for event in await reads.events("Customer")] == ["(erased)", "(private)", None]


async def test_no_command_puts_the_text_in_the_log(tmp_path, definitions):
    async with latchlog.open(tmp_path / "home", definitions) as engine:
        first = await engine.raise_event("Note", data={"a": ADA, "b": 1}, comment=ADA, request_id="r")
        assert await engine.raise_event("Note", data={"b": 1, "a": ADA}, comment=ADA, request_id="r") == first
        pending = await engine.raise_event("Note", comment=ADA)
        results = await engine.execute_many(
            [
                RaiseEvent("Note", data=BOB + ADA, comment=ADA, request_id="r"),
                RaiseEvent("Note", data=ADA, comment=" "),
                RaiseEvent("Noet", data=ADA, comment=ADA),
                RaiseEvent("Customer", data=ADA),
                ClearEvent("Customer", "none", ADA, comment=ADA),
                WithdrawEvent(99_999, comment=ADA),
                WithdrawEvent(pending.id, comment=ADA),
                ClearEvent("Note", data=ADA, comment=ADA),
                RaiseEvent("Indirect", comment=BOB),
                ClearEvent("Indirect"),
            ]
        )
        assert [isinstance(each, Refused) for each in results] == [True] * 6 + [False] * 4
        assert "is private" in (await engine.status()).alerts[0].text
        assert not files_holding(tmp_path / "home", ADA) and not files_holding(tmp_path / "home", f"for {BOB}")
        stored = b"".join([commit.data async for page in engine.commits() for commit in page]).splitlines()
        comments = [json.loads(stored[each.position - 1])["comment"] for each in (first, pending)]
        assert comments[0] != comments[1]
        assert (await engine.replay()).ok

        for event, key, cause in [("Plain", None, "not private"), ("Customer", "c9", "nothing"), ("Note", "", "empty")]:
            with pytest.raises(Refused, match=cause):
                await engine.erase(event, key=key)


async def test_raises_that_race_an_apply_or_an_erase_fall_on_their_side_of_it(tmp_path, definitions):
    async with latchlog.open(tmp_path / "home", {"events": {"Note": {}}}) as engine:

        async def racing(action):
            acting, receipts = asyncio.ensure_future(action), []
            while not acting.done():
                receipts.append(asyncio.ensure_future(engine.raise_event("Note", comment="c")))
                await asyncio.sleep(0.002)
            await asyncio.gather(*receipts, engine.raise_event("Note", comment="c"))
            return acting.result().position

        applied = await racing(engine.apply(definitions))
        erased = await racing(engine.erase("Note"))
        events = await engine.events("Note", limit=10_000)
        assert {event.comment for event in events} == {"c", "(erased)"}
        for event in events:
            assert event.comment == ("(erased)" if applied < event.id < erased else "c")


async def test_a_job_that_runs_through_an_erase_loses_its_output_and_one_that_waits_fails(tmp_path, definitions):
    home = tmp_path / "home"
    async with latchlog.open(home, definitions) as engine:
        await engine.raise_event("Note", comment=ADA)
        slow = await engine.submit("Slow")

        async def is_running():
            return (await engine.job(slow)).status == "Running"

        await until(is_running)
        await engine.erase("Note")
        assert "was erased" in (await engine.wait(await engine.submit("Later"))).description
        (tmp_path / "go").touch()
        assert (await engine.wait(slow)).status == "FinishedOk"
        await until(lambda: not list((home / "spool/private").iterdir()))
        assert not files_holding(home, ADA)


@pytest.mark.parametrize("known_to", ["the home", "the log"])
async def test_a_restore_does_not_bring_it_back_even_with_the_old_keys(tmp_path, definitions, known_to):
    home = tmp_path / "home"
    async with latchlog.open(home, definitions) as engine:
        await engine.raise_event("Note", comment=ADA)
        await engine.backup(tmp_path / "the home.db")
        shutil.copytree(home / "values", tmp_path / "values")
        await engine.erase("Note")
        assert "erased/" in (await engine.backup(tmp_path / "the log.db")).keep
    home = home if known_to == "the home" else tmp_path / "new"
    shutil.copytree(tmp_path / "values", home / "values", dirs_exist_ok=True)
    await restore(tmp_path / f"{known_to}.db", Home(home), "me")
    assert stored_keys(home, "Note", None)
    async with open_read_only(home) as reads:
        assert (await reads.events("Note"))[0].comment == "(erased)"
    async with latchlog.open(home) as engine:
        assert (await engine.events("Note"))[0].comment == "(erased)"
        await until(lambda: not stored_keys(home, "Note", None))


async def test_an_erase_reaches_every_node_and_every_row(tmp_path, definitions, postgres_url):
    first, second = tmp_path / "first", tmp_path / "second"
    async with latchlog.open(first, definitions) as engine:
        await two_customers(engine)
    await copy_log(str(first), postgres_url)
    (secret,) = stored_keys(first, "Customer", "c1")

    async def rows():
        with closing(Link(Address(postgres_url))) as link:
            tables = await link.fetch("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
            found = [row for (table,) in tables for row in await link.fetch(f"SELECT * FROM {table}")]
        return b"".join(each if isinstance(each, bytes) else str(each).encode() for row in found for each in row)

    async with (
        latchlog.open(second, store=postgres_url) as leader,
        latchlog.open(first, store=postgres_url) as standby,
    ):
        await leader.raise_event("Customer", key="c1", data=ADA)
        await leader.raise_event("Note", comment=BOB)
        for name in "Greet", "Crash", "Inline":
            await finished(leader, name, 3)
        assert (await standby.events("Note"))[0].comment == BOB
        assert files_holding(first, ADA) and files_holding(second, ADA) and base64.b64decode(secret) in await rows()
        await leader.erase("Customer", key="c1")
        assert not files_holding(second, ADA)
        assert [event.data for event in await standby.events("Customer", key="c1")] == ["(erased)"] * 2
        await until(lambda: not files_holding(first, ADA) and not files_holding(first, secret))
        assert ADA.encode() not in await rows() and base64.b64decode(secret) not in await rows()
    async with open_read_only(tmp_path / "nowhere", postgres_url) as reads:
        assert (await reads.events("Note"))[0].comment == BOB


async def test_a_function_in_a_warm_worker_reads_it_and_leaves_none_behind(tmp_path, monkeypatch):
    (tmp_path / "private_app.py").write_text(APP)
    monkeypatch.syspath_prepend(tmp_path)
    async with latchlog.open(tmp_path / "home", importlib.import_module("private_app").app) as engine:
        await engine.raise_event("Note", data=ADA)
        (job,) = await finished(engine, "crash", 1)
        assert f"ValueError: {ADA}" in await output_of(engine, job.id)
        await engine.erase("Note")
        assert not files_holding(tmp_path / "home", ADA)


async def test_a_deployers_job_reads_no_private_event_outside_its_scope(tmp_path):
    job = {"run": 'echo "$LATCHLOG_EVENTS"', "wait": ["Hr.Pay"]}
    jobs = {"Risk.Peek": job | {"scope": ["Risk.*"]}, "Hr.Read": job | {"scope": ["Hr.*"]}}
    async with latchlog.open(tmp_path / "home", {"events": {"Hr.Pay": {"private": True}}, "jobs": jobs}) as engine:
        await engine.raise_event("Hr.Pay", data=ADA)
        assert "outside its scope" in (await engine.wait(await engine.submit("Risk.Peek"))).description
        assert ADA in await output_of(engine, (await engine.wait(await engine.submit("Hr.Read"))).id)
        deployer = Caller("ci", "deployer", ("Risk.*",), "risk", uses=("Hr.*",))
        with pytest.raises(InvalidDefinitions, match="outside the scope"):
            confined(unchecked("jobs: {Risk.New: {wait: [Hr.Pay]}}"), deployer, engine._runtime.state)


async def test_keys_that_cannot_be_written_or_are_lost_fail_only_what_needs_them(tmp_path, definitions):
    home = tmp_path / "home"
    async with latchlog.open(home, definitions) as engine:
        (home / "values").write_text("not a folder")
        private, plain = engine.raise_event("Note", comment=ADA), engine.raise_event("Plain")
        refusal, receipt = await asyncio.gather(private, plain, return_exceptions=True)
        assert isinstance(refusal, latchlog.Unavailable) and receipt.id
        (home / "values").unlink()
        await engine.raise_event("Note", comment=ADA)
        shutil.rmtree(home / "values")
        assert "has lost its key" in (await engine.wait(await engine.submit("Later"))).description
        assert [event.comment for event in await engine.events("Note")] == ["(private)"]


def test_an_agent_of_the_first_release_is_given_none():
    task = TaskLaunch("a-1-1-0-0", "main", Task(run="true"))
    now = datetime.now(UTC)
    launch = Launch((task,), 1, "J", 1, "main", now.date(), "/", now, events=(TakenEvent(1, "Note", data=ADA),))
    orders = for_first_release(Orders([msgspec.structs.replace(launch, key_ids=("0" * 40,))]))
    assert ADA.encode() not in msgspec.json.encode(orders)
    ((secret,),) = orders.launches[0].tasks[0].env.values()
    assert "private event" in orders.unreadable[secret.version]


def test_over_http_with_an_agent(tmp_path):
    text = f"""
events: {{Customer: {{keyed: true, private: true}}, Plain: {{}}}}
jobs:
  Remote:
    agent: one
    {WAIT}
    run: echo "$LATCHLOG_EVENTS" | tee "$LATCHLOG_DESCRIPTION_FILE"
"""
    cli = Cli(tmp_path)
    with Server(cli.home, text) as server, closing(Site(tmp_path, server)) as site:
        agent = site.agent()
        cloud = {"specversion": "1.0", "id": "1", "source": "shop", "type": "Customer", "subject": "c1", "data": ADA}
        headers = {"content-type": "application/cloudevents+json"}
        site.http.post("/v1/cloudevents", content=json.dumps(cloud), headers=headers).raise_for_status()
        with server.http(new_token(server, "operator", "Plain")) as outsider:
            assert do(outsider, "event.raise", event="Customer", key="c1", data=ADA).status_code == 403
            assert ADA not in outsider.get("/v1/log").text
            assert outsider.post("/v1/erasures", json={"event": "Plain"}).status_code == 403
        (job,) = site.get("jobs").json()
        site.reaches(job["id"], "FinishedOk")
        assert site.output(job["id"]).count(ADA) == 2 and ADA in site.get("log").text
        assert ADA not in site.get("export").text and '"digest":""' in site.get("export").text
        eventually(lambda: not files_holding(agent.home, ADA))
        assert "Erased Customer/c1" in cli("erase", "Customer", "--key", "c1", "--comment", "request 7")
        assert not files_holding(cli.home, ADA)
        assert "event.erase" in cli("report", "interventions")
        assert ADA not in server.output + agent.output
    assert_home_replays(cli.home)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("jobs: {J: {wait: [P], run: [echo, '[[$event comment]]']}}", "can't be read by the rules"),
        ("jobs: {J: {run: x, env: {F: '[[$EVENT FILE]]'}}}\nworkflows: {W: {wait: [P], jobs: {J: {}}}}", "be read"),
        ("jobs: {J: {raise: [{event: P, data: 1}]}}", "in the clear"),
        ("jobs: {J: {wait: [{event: P, clears: true, clear_comment: '[[$JOBID]]'}]}}", "in the clear"),
        ("jobs: {J: {triggers: [{status: Failed, command: {type: event.raise, event: P, data: 1}}]}}", "in the clear"),
        ("  Q: {private: true, on_clear: [{type: message, text: '[[$EVENT COMMENT]]'}]}", "be read"),
        ("  Q: {private: true, files: [{directory: in}]}", "can't be private"),
    ],
)
def test_definitions_that_would_read_or_leak_it_are_refused(tmp_path, text, cause):
    (path := tmp_path / "latchlog.yaml").write_text(f"events:\n  P: {{private: true}}\n{text}")
    with pytest.raises(InvalidDefinitions, match=cause):
        load(path)
    path.write_text(path.read_text().replace("private: true", "private: false"))
    load(path)


async def test_the_keys_of_a_batch_are_written_several_at_a_time(tmp_path, monkeypatch):
    update = HomeValues.update
    under_way, counts = set(), []

    async def counting(self, space, items):
        under_way.add(space)
        counts.append(len(under_way))
        await update(self, space, items)
        under_way.remove(space)

    monkeypatch.setattr(HomeValues, "update", counting)
    names = [f"customer{number}" for number in range(40)]
    async with latchlog.open(tmp_path, {"events": {"Customer": {"keyed": True, "private": True}}}) as engine:
        await engine.execute_many([RaiseEvent("Customer", key=name, data=name) for name in names])
        assert max(counts) > 1
        assert [event.data for event in await engine.events("Customer")] == names
        counts.clear()
        assert (await engine.erase("Customer")).keys == len(names)
        assert max(counts) > 1
    assert not any(stored_keys(tmp_path, "Customer", name) for name in names)
