"""Python, HTTP and the command line offer the same reads, each with `at`, and give the same answers."""

import inspect
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from anyio import to_thread

import latchlog
from latchlog import ClearEvent, RaiseEvent, Refused
from latchlog.adapters.app import open_read_only
from latchlog.adapters.cli.get import get
from latchlog.adapters.http.routes import ROUTES
from latchlog.adapters.protocol.reads import READS, Reads
from latchlog.engine.model.definitions import Approval, Calendar, JobDefinition, Resource
from latchlog.engine.reads.service import Queries
from tests.cli.in_process import run

# The routes that a reader may GET and that are not in the table: streams of bytes, and a running engine's own affairs.
OUTSIDE_THE_TABLE = {"/v1/log", "/v1/log/stream", "/v1/jobs/{id}/output", "/v1/streams", "/v1/nodes", "/metrics"}
OUTSIDE_THE_TABLE |= {f"/v1/reports/{report}.csv" for report in ("interventions", "jobs", "deadlines")}
TOMORROW = (datetime.now(UTC) + timedelta(days=1)).replace(microsecond=0)


def public_names(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def questions(job):
    """The arguments to try each read with. A timeline needs a run, and is tried with the deadlines."""
    return {name: [] for name in READS if name != "run_timeline"} | {
        "job": [job],
        "why": [job],
        "restart_preview": [job],
        "backfill_preview": ["Pay.Daily", "2026-01-01", "2026-01-01"],
        "latest_jobs": [["Nothing"]],
        "events": ["Bulk"],
        "event_queue": ["Bulk"],
        "history": ["Nothing"],
        "forecast": [TOMORROW],
    }


async def answers(reader, job, **at):
    found = {name: await getattr(reader, name)(*arguments, **at) for name, arguments in questions(job).items()}
    found = json.loads(msgspec.json.encode(found))
    # These tell of the moment of asking.
    del found["summary"]["time"], found["summary"]["end"], found["forecast"]["start"]
    return found


async def change_everything(engine, job):
    await engine.execute_many([ClearEvent("Bulk"), RaiseEvent("Bulk"), RaiseEvent("Bulk")])
    await engine.execute({"type": "job.mark_failed", "job": job})
    await engine.wait((await engine.execute({"type": "job.submit", "job": "Nothing", "date": "2026-01-01"})).id)
    await engine.execute({"type": "workflow.build", "workflow": "Pay.Flow"})
    await engine.submit("Nothing", hold=True)
    definitions = await engine.definitions()
    jobs = definitions.jobs | {"Signed": JobDefinition(approval=Approval())}
    jobs["Nothing"] = JobDefinition(late_to_start_after=timedelta(minutes=1))
    await engine.apply(
        msgspec.structs.replace(
            definitions, timezone="Asia/Tokyo", jobs=jobs, resources={"Db": Resource()}, calendars={"Bank": Calendar()}
        )
    )
    await engine.execute({"type": "calendar.add", "calendar": "Bank", "dates": ["2030-01-02"]})
    await engine.execute({"type": "job.submit", "job": "Signed"})
    await engine.wait(await engine.submit("Nothing", at=datetime.now(UTC) - timedelta(hours=1)))


def test_every_interface_has_the_same_list(server):
    with server.http() as http:
        described = http.get("/openapi.json").json()["paths"]
    readable = {route.path for route in ROUTES if route.method == "GET" and route.needs == "read"}
    assert readable - OUTSIDE_THE_TABLE == {read.path for read in READS.values()}
    assert public_names(Queries) == set(READS) == {name.replace("-", "_") for name in get.commands}
    for name, read in READS.items():
        assert getattr(latchlog.Engine, name) is getattr(latchlog.Client, name) is getattr(Reads, name)
        in_python = list(inspect.signature(getattr(Reads, name)).parameters)[1:]
        assert "at" in in_python
        assert in_python == [each.name for each in get.commands[name.replace("_", "-")].params][: len(in_python)]
        in_http = [each["name"] for each in described[read.path]["get"]["parameters"]]
        assert "at" in in_http and len(in_http) == len(in_python)


async def test_an_engine_shows_only_what_a_client_does(tmp_path):
    async with latchlog.open(tmp_path / "home") as engine:
        assert public_names(engine) == public_names(latchlog.Client) - {"me", "console_url"}


async def test_each_read_at_a_position_gives_what_it_gave_then(tmp_path, definitions):
    async with latchlog.open(tmp_path / "home", definitions) as engine:
        await engine.raise_event("Bulk")
        job = (await engine.wait(await engine.submit("Nothing"))).id
        position = (await engine.status()).position
        then = await answers(engine, job)
        await change_everything(engine, job)
        await engine.create_token("late", "auditor")
        now = await answers(engine, job)
        assert [name for name in now if now[name] == then[name]] == []
        assert await answers(engine, job, at=position) == then
        assert await engine.tokens(at=position) == [] != await engine.tokens()
    async with open_read_only(tmp_path / "home") as home:
        assert await answers(home, job, at=position) == then


async def test_the_client_and_the_command_line_read_the_past_alike(own_server):
    async with latchlog.connect(own_server.url, own_server.token) as client:
        await client.raise_event("Bulk")
        job = (await client.wait(await client.submit("Nothing"))).id
        position = (await client.status()).position
        then = await answers(client, job)
        await change_everything(client, job)
        await client.create_token("late", "auditor")
        assert await answers(client, job, at=position) == then
        assert await client.tokens(at=position) == []

    def printed(*arguments):
        output = run(*arguments, "--at", position, "--home", own_server.home)
        return [json.loads(line) for line in output.splitlines()]

    def check_the_commands():
        for name, arguments in questions(job).items():
            words = {"latest_jobs": ["--definition", "Nothing"], "forecast": [TOMORROW.isoformat()]}
            lines = printed("get", name, *words.get(name, arguments))
            assert lines == then[name] if isinstance(then[name], list) else lines[0].items() >= then[name].items()
        assert printed("jobs", "--json") == printed("job", "show", "Nothing", "--json") == then["jobs"]
        assert printed("events", "Bulk", "--json") == then["events"]
        assert printed("why", job, "--json") == [then["why"]]
        assert printed("runs", "--json") == printed("alert", "list", "--json") == []
        assert printed("forecast", "--json")[0]["waiting"] == []

    await to_thread.run_sync(check_the_commands)


@pytest.mark.parametrize("limit", [0, -1, 1_001])
async def test_a_bounded_read_checks_its_limit_without_http(tmp_path, definitions, limit):
    async with latchlog.open(tmp_path / "home", definitions) as engine:
        for asking in (engine.recent(limit=limit), engine.event_queue("Bulk", limit=limit)):
            with pytest.raises(Refused, match=f"`limit` cannot be {limit}: Expected `int` [<>]= "):
                await asking


async def test_an_engine_and_a_client_take_the_same_arguments(tmp_path, definitions, own_server):
    async with (
        latchlog.open(tmp_path / "embedded", definitions) as engine,
        latchlog.connect(own_server.url, own_server.token) as client,
    ):
        for reader in engine, client:
            id = await reader.submit("Nothing", date="2020-01-02")
            job = await reader.wait(str(id))
            position = str((await reader.status()).position)
            assert await reader.job(str(id), at=position) == job
            assert await reader.jobs(from_date="2020-01-01", to_date="2020-01-02", limit="1", statuses=None) == [job]
            assert await reader.jobs(from_date="2020-01-03") == []
            entries = [each async for each in reader.entries("1", job=str(id), since="2020-01-01T00:00:00Z")]
            assert id in [each.position for each in entries]
            for read, name, value in (
                ("jobs", "from_date", "soon"),
                ("jobs", "tags", 5),
                ("runs", "limit", 1.5),
                ("job", "id", None),
                ("status", "at", "noon"),
                ("tokens", "at", -1),
                ("report_jobs", "since", datetime(2020, 1, 1)),
                ("forecast", "until", "later"),
            ):
                with pytest.raises(Refused, match=f"^`{name}` "):
                    await getattr(reader, read)(**{name: value})


def test_the_client_imports_no_rules_or_projections():
    program = "import sys, latchlog.adapters.client, latchlog.adapters.cli.get; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert [name for name in modules if name.startswith(("latchlog.projections", "latchlog.engine.rules"))] == []
