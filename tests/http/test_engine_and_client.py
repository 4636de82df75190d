"""One suite for the embedded engine and the client."""

import asyncio
import inspect
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

import latchlog
from latchlog import ClearEvent, InvalidDefinitions, RaiseEvent, Refused
from latchlog.adapters.app import open_read_only
from latchlog.adapters.definitions import load
from latchlog.adapters.protocol import requests
from latchlog.engine.model.definitions import Wait
from tests.engines import listed
from tests.server import Server


@pytest.fixture(params=["open", "connect"])
async def engine(request, tmp_path, definitions):
    # A fixture's start and end run in different tasks, which the engine's cancel scopes don't allow.
    ready, done = asyncio.Future(), asyncio.Event()

    async def hold(opening):
        async with opening as opened:
            ready.set_result(opened)
            await done.wait()

    server = Server(tmp_path / "home", definitions).start() if request.param == "connect" else None
    task = asyncio.create_task(hold(server.connect() if server else latchlog.open(tmp_path / "home", definitions)))
    await asyncio.wait([ready, task], return_when=asyncio.FIRST_COMPLETED)
    yield ready.result() if ready.done() else task.result()
    done.set()
    await task
    assert server is None or (server.stop() == 0 and "Traceback" not in server.output)


async def reason_of(awaitable):
    with pytest.raises(Refused) as caught:
        await awaitable
    return caught.value.reason


@pytest.mark.parametrize(
    "name",
    """execute execute_many raise_event clear_event submit apply wait status definitions job jobs runs events entries
    stream batches output create_token revoke_token tokens""".split(),  # noqa: SIM905
)
def test_the_methods_take_the_same_arguments(name):
    def arguments(kind):
        parameters = inspect.signature(getattr(kind, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    assert arguments(latchlog.Client) == arguments(latchlog.Engine)


async def test_commands_and_refusals(engine):
    first = await engine.raise_event("Pay.In", comment="one", data={"n": [1]}, request_id="r")
    assert await engine.raise_event("Pay.In", comment="one", data={"n": [1]}, request_id="r") == first
    assert await reason_of(engine.raise_event("Pay.In", request_id="r")) == "conflict"
    assert await reason_of(engine.raise_event("Pay.Im")) == "not_found"
    assert await reason_of(engine.execute({"type": "event.rase"})) == "invalid"
    assert await reason_of(engine.execute([RaiseEvent("Bulk")])) == "invalid"
    assert await reason_of(engine.raise_event("Pay.In", comment="x" * 5_000)) == "too_large"
    batch = [RaiseEvent("Pay.In"), RaiseEvent("Bulk", data=object()), ClearEvent("Hr.In"), ClearEvent("Pay.In")]
    results = await engine.execute_many(batch)
    assert [isinstance(each, Refused) for each in results] == [False, True, True, False]
    assert await engine.execute_many([]) == []
    events = await engine.events("Pay.In")
    assert [(each.status, each.data) for each in events] == [("Cleared", {"n": [1]}), ("Raised", None)]
    for name in ("a/b ?#%2F é", ".."):
        receipt = await engine.raise_event(name)
        assert [each.id for each in await engine.events(name)] == [receipt.id]


async def test_lists_and_their_pages(engine, monkeypatch):
    monkeypatch.setattr(requests, "PAGE_ITEMS", 2)
    ids = [await engine.submit("Nothing") for _ in range(5)]
    held = [await engine.submit("Pay.Echo", hold=True) for _ in range(2)]
    assert [job.id for job in await engine.jobs()] == ids + held
    assert [job.id for job in await engine.jobs("Nothing", limit=3, newest=True)] == ids[2:]
    assert [job.id for job in await engine.jobs(after=ids[0], before=ids[4])] == ids[1:4]
    assert [job.id for job in await engine.jobs(statuses=["held"])] == held
    assert [job.id for job in (await engine.status(most_jobs=1)).jobs] == held[:1]
    assert await reason_of(engine.job(ids[0] + 1)) == await reason_of(engine.jobs("Nothin")) == "not_found"
    assert await reason_of(engine.jobs(limit=0)) == await reason_of(engine.jobs(statuses=["x"])) == "invalid"
    run = (await engine.execute({"type": "workflow.build", "workflow": "Pay.Flow"})).id
    assert [each.id for each in await engine.runs("Pay.Flow")] == [run]
    assert [job.run for job in await engine.jobs(run=run)] == [run]
    raised = [(await engine.raise_event("Keyed", key=key)).id for key in "abaaa"]
    assert [each.id for each in await engine.events("Keyed", key="a", limit=3)] == [raised[0], *raised[2:4]]


async def test_apply(engine, definitions):
    definitions.write_text(definitions.read_text() + "profiles: {Quick: {}}\n")
    assert (await engine.apply(definitions, dry_run=True)).position is None
    changes = await engine.apply(definitions, comment="why")
    (entry,) = await listed(engine.entries(after=changes.position - 1, types=["definitions.applied"]))
    assert (changes.added, entry.comment, entry.source) == (["profiles.Quick"], "why", str(definitions.resolve()))
    now = await engine.definitions()
    assert now.profiles.keys() == entry.definitions.profiles.keys() == {"Quick"}
    assert now == load(definitions).definitions
    with pytest.raises(InvalidDefinitions) as caught:
        await engine.apply(replace(now, jobs=now.jobs | {"X": replace(now.jobs["Nothing"], wait=(Wait("Bulc"),))}))
    assert "Bulk" in caught.value.problems[0].message and caught.value.problems[0].path[:2] == ("jobs", "X")


async def test_output(engine, tmp_path):
    async def output(job, *arguments, **options):
        return b"".join(await listed(engine.output(job, *arguments, **options)))

    await engine.wait(job := await engine.submit("Phased"))
    assert await output(job) == b"==> one/a <==\nfirst\n\n==> two/b <==\n\xffsecond"
    assert await output(job, "b") == await output(job, "two/b") == b"\xffsecond"
    assert await reason_of(output(job, "c")) == await reason_of(output(job, attempt=2)) == "not_found"
    async with open_read_only(tmp_path / "home") as reader:
        assert await listed(reader.output(job, "a")) == [b"first\n"]
        assert await listed(reader.entries(job=job)) == await listed(engine.entries(job=job))

    await engine.wait(job := await engine.submit("Retried", {"FILE": str(tmp_path / "tries")}))
    await engine.execute(latchlog.RestartJob(job))
    assert await output(job, follow=True) == b"try\ntry\n"
    assert await output(job, attempt=1) == b"try\n"
    for file in (tmp_path / "home/spool/output").iterdir():
        file.unlink()
    with pytest.raises(Refused, match="no longer kept"):
        await output(job)

    chunks = engine.output(await engine.submit("Gated", {"GATE": str(tmp_path / "gate")}), follow=True)
    assert await anext(chunks) == b"before\n"
    (tmp_path / "gate").touch()
    assert await listed(chunks) == [b"after\n"]


async def test_entries_filters_and_cursors(engine):
    await engine.wait(job := await engine.submit("Pay.Echo"))
    began = datetime.now(UTC)
    await engine.execute_many([RaiseEvent("Bulk", comment="a\nb\u2028\r\n\nid: x")] * 3 + [RaiseEvent("Hr.In")])
    everything = await listed(engine.entries())
    assert [entry.position for entry in everything] == list(range(1, (await engine.status()).position + 1))
    assert (
        await listed(engine.entries(types=["event.*"])) == await listed(engine.entries(since=began)) == everything[-4:]
    )
    assert await listed(engine.entries(until=began)) == everything[:-4]
    assert await listed(engine.entries(event="Bulk", actor=everything[-1].actor)) == everything[-4:-1]
    about_job = [entry for entry in everything if entry.position == job or getattr(entry, "job", None) == job]
    assert await listed(engine.entries(job=job)) == [everything[about_job[0].cause - 1], *about_job]
    assert await listed(engine.entries(after=10**9)) == await listed(engine.entries(since=began + timedelta(1))) == []

    pairs = await listed(engine.stream(follow=False))
    for index, (_, cursor) in enumerate(pairs):
        assert await listed(engine.stream(cursor, follow=False)) == pairs[index + 1 :]
    for wrong, reason in [
        ({"types": ["jobs.*"]}, "invalid"),
        ({"since": datetime(2027, 1, 1)}, "invalid"),
        ({"event": "Bulc"}, "not_found"),
        ({"job": 1}, "not_found"),
        ({"cursor": "12"}, "invalid"),
        ({"cursor": "old.0123456789ab.2"}, "conflict"),
        ({"cursor": pairs[-1][1] + "0"}, "conflict"),
        ({"after": 10**9}, "conflict"),
    ]:
        assert await reason_of(anext(engine.stream(**wrong))) == reason, wrong


async def test_following(engine):
    batches = engine.batches(event="Hr.In")
    first = await anext(batches)
    assert (first.entries, first.caught_up) == ([], True)
    await engine.raise_event("Bulk")
    receipt = await engine.raise_event("Hr.In")
    while not (batch := await anext(batches)).entries:
        pass
    assert [entry.position for entry in batch.entries] == [receipt.position]
    await batches.aclose()


async def test_tokens(engine, tmp_path):
    secret = await engine.create_token("feed", "Producer", ["Pay.*"])
    assert [(each.name, each.role, each.scope) for each in await engine.tokens()] == [("feed", "producer", ("Pay.*",))]
    assert not any(secret.encode() in file.read_bytes() for file in (tmp_path / "home").rglob("*") if file.is_file())
    assert await reason_of(engine.create_token("Feed", "auditor")) == "conflict"
    for name in ("engine", "File", "admin", "job:12", "schedule:Nightly", "", "a b", "engine\n", "\u0435ngine"):
        assert await reason_of(engine.create_token(name, "auditor")) == "invalid"
    for role, scope in [("boss", []), ("admin", ["Pay.*"]), ("auditor", [""]), ("auditor", ["a,b"])]:
        assert await reason_of(engine.create_token("x", role, scope)) == "invalid"
    await engine.revoke_token("feed")
    assert await engine.tokens() == []
    assert await reason_of(engine.revoke_token("feed")) == "not_found"
    assert await reason_of(engine.revoke_token("admin")) == "not_allowed"
    changes = await listed(engine.entries(types=["access.changed"]))
    assert [(each.action, each.token) for each in changes] == [("created", "feed"), ("revoked", "feed")]


async def test_what_is_given_to_a_read_or_a_replay_is_never_taken_for_something_else(engine):
    job = await engine.wait(await engine.submit("Nothing"))
    assert [each.id for each in await engine.jobs(statuses="FinishedOk")] == [job.id]
    for read in engine.events, engine.why, engine.history, engine.revoke_token:
        assert await reason_of(read("")) == "not_found"
    for option in {"since": 2}, {"project": "risk"}, {"overlay": "test.yaml"}:
        assert await reason_of(engine.replay(**option)) == "invalid"
