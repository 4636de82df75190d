"""Real `latchlog serve` processes under load, while they and their database fail."""

import asyncio
import json
import signal
import subprocess
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count

import httpx2
import pytest

import latchlog
from latchlog.adapters.client.failover import may_follow
from latchlog.engine.model.errors import Unavailable
from tests.cli.running import Cli
from tests.cluster.nodes import DEFINITIONS
from tests.engines import alerts, status_becomes
from tests.postgres import PASSWORD, running_postgres
from tests.program import PROGRAM, environment
from tests.replaying import assert_home_replays
from tests.waiting import until


class Node:
    def __init__(self, folder, name, store, takeover_after):
        self.home, self.listen = folder / name, "127.0.0.1:0"
        self._command = [*PROGRAM, "serve", "latchlog.yaml", "--home", name, "--takeover-after", takeover_after]
        self._folder, self._store, self.process = folder, store, None

    async def start(self):
        with (self._folder / f"{self.home.name}.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*self._command, "--listen", self.listen],
                cwd=self._folder,
                env=environment() | {"LATCHLOG_STORE": self._store},
                stdout=subprocess.PIPE,
                stderr=log,
            )
        with self.process.stdout as output:
            line = await asyncio.to_thread(output.readline)
        assert line, self.diagnostics
        self.url = line.split()[-1].decode()
        self.listen = self.url.removeprefix("http://")
        self.token = (self.home / "admin.token").read_text().strip()

    def end(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        return self.process.wait()

    async def health(self):
        async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
            return (await http.get(f"{self.url}/healthz")).json()["status"]

    async def becomes(self, health):
        async def has_it():
            return await self.health() == health

        await until(has_it)

    @property
    def diagnostics(self):
        return (self._folder / f"{self.home.name}.log").read_text()


@asynccontextmanager
async def pair(folder, store, takeover_after="10m"):
    """A leader and a standby, and a client that knows both."""
    (folder / "latchlog.yaml").write_text(DEFINITIONS)
    (folder / "inbox").mkdir()
    nodes = a, b = Node(folder, "a", store, takeover_after), Node(folder, "b", store, "10m")
    try:
        await a.start()
        await b.start()
        async with latchlog.connect([a.url, b.url], b.token, retry_for=120) as client:
            yield a, b, client
    finally:
        (folder / "go").touch()
        for node in nodes:
            if node.process is not None:
                node.end()
    for node in nodes:
        assert "Traceback" not in node.diagnostics
        assert PASSWORD not in node.diagnostics + (node.home / "server.json").read_text()
    assert_home_replays(a.home, store)


class Load:
    """Callers that raise events without pause, some of which start jobs, and remember what was acknowledged."""

    def __init__(self, client, folder):
        self._client, self._runs = client, folder / "runs"
        self._acknowledged, self._numbers, self._ending = {}, count(), False
        self._callers = [asyncio.create_task(self._call(event)) for event in ("Tick", "Tick", "Tick", "Work")]

    async def _call(self, event):
        while not self._ending:
            number = next(self._numbers)
            self._acknowledged[number] = (await self._client.raise_event(event, data=number)).position
            await asyncio.sleep(0.02 if event == "Work" else 0.002)

    async def goes_on(self):
        """Until more commands were acknowledged and more jobs have run."""
        commands, jobs = len(self._acknowledged), len(self._ran())
        await until(lambda: len(self._acknowledged) > commands + 50 and len(self._ran()) > jobs + 5)

    async def check(self):
        self._ending = True
        await asyncio.gather(*self._callers)

        async def is_idle():
            status = await self._client.status()
            return not status.jobs and status.events["Work"].status == "NotRaised" and not status.alerts

        await until(is_idle)
        entered = [
            entry async for entry in self._client.entries(types=["event.raised", "event.queued"]) if entry.cause is None
        ]
        assert sorted((entry.data, entry.position) for entry in entered) == sorted(self._acknowledged.items())
        quick = await self._client.jobs("Quick")
        assert [job.status for job in quick] == ["FinishedOk"] * sum(entry.event == "Work" for entry in entered)
        assert Counter(self._ran()) == {job.id: 1 for job in await self._client.jobs()}

    def _ran(self):
        return list(map(int, self._runs.read_text().split())) if self._runs.exists() else []


async def hold(client):
    job = await client.submit("Hold")
    await status_becomes(client, job, "Running")
    return job


async def latchlog_cli(folder, *arguments, **variables):
    result = await asyncio.to_thread(
        subprocess.run, [*PROGRAM, *arguments, "--json"], cwd=folder, env=environment() | variables, capture_output=True
    )
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


async def test_the_leader_is_killed(tmp_path, postgres_url):
    async with pair(tmp_path, postgres_url) as (a, b, client):
        job, load = await hold(client), Load(client, tmp_path)
        for leader, standby in ((a, b), (b, a)):
            await load.goes_on()
            leader.end()
            await standby.becomes("ok")
            await load.goes_on()
            await leader.start()
            await leader.becomes("standby")
        (tmp_path / "go").touch()
        assert (await client.wait(job)).exit_code == 7
        await client.execute({"type": "job.mark_ok", "job": job})
        await load.check()


async def test_the_leader_is_frozen_and_thawed_after_the_takeover(tmp_path, postgres_url):
    async with pair(tmp_path, postgres_url, takeover_after="4s") as (a, b, client):
        job, load = await hold(client), Load(client, tmp_path)
        await load.goes_on()
        a.process.send_signal(signal.SIGSTOP)
        async with latchlog.connect(a.url, a.token, retry_for=0) as loyal:
            late = asyncio.create_task(loyal.execute({"type": "message", "text": "sent while frozen"}))
            await b.becomes("ok")
            await load.goes_on()
            await until(lambda: alerts(client, "node_silent"))
            a.process.send_signal(signal.SIGCONT)
            (answer,) = await asyncio.gather(late, return_exceptions=True)
        await a.becomes("standby")
        await load.goes_on()
        starts = [entry async for entry in client.entries(types=["engine.started"])]
        # It was turned away, or sent on to the new leader.
        assert isinstance(answer, Unavailable) or answer.position > starts[-1].position
        assert [entry.node for entry in starts] == [(node.home / "node").read_text().strip() for node in (a, b)]
        await client.execute({"type": "job.kill", "job": job})
        assert (await client.wait(job)).exit_code == 143
        await client.execute({"type": "job.mark_ok", "job": job})
        await load.check()
        assert b.end(signal.SIGTERM) == 0
        await a.becomes("ok")
        await b.start()


async def test_postgres_is_restarted(tmp_path, postgres):
    with running_postgres() as server:
        async with pair(tmp_path, server.new_url()) as (a, b, client):
            load = Load(client, tmp_path)
            for _ in range(2):
                await load.goes_on()
                await asyncio.to_thread(server.stop)
                for node in (a, b):
                    await node.becomes(503)
                await asyncio.to_thread(server.start)
            await load.goes_on()
            await load.check()

            async def both_are_back():
                return {await a.health(), await b.health()} == {"ok", "standby"}

            await until(both_are_back)


async def test_a_stream_goes_on_from_another_node(tmp_path, postgres_url):
    async with pair(tmp_path, postgres_url) as (a, _, client):
        seen = []
        async for entry in client.entries(follow=True):
            seen.append(entry)
            if entry.type == "engine.recovered" and a.process.poll() is None:
                a.end()
            elif entry.type == "engine.recovered":
                break
        assert seen == [entry async for entry in client.entries()][: len(seen)]


async def test_clients_find_the_leader_and_every_node_knows_the_tokens(tmp_path, postgres_url):
    async with pair(tmp_path, postgres_url, takeover_after="4s") as (a, b, client):
        token = await client.create_token("feed", "operator")
        async with latchlog.connect(b.url, token, retry_for=0) as through_standby:
            assert (await through_standby.me()).name == "feed"
            await through_standby.raise_event("Tick")
        async with httpx2.AsyncClient(trust_env=False, verify=False) as http:
            asked = [(await http.get(f"{node.url}/healthz?leader=true")).status_code for node in (a, b)]
            stranger = await http.post(f"{b.url}/v1/commands", json={"type": "event.raise", "event": "Tick"})
        assert (asked, stranger.status_code, a.url in stranger.text) == ([200, 503], 401, False)

        await latchlog_cli(tmp_path, "raise", "Tick", "--home", "b")
        roles = {node["url"]: node["leads"] for node in await latchlog_cli(tmp_path, "nodes", "--home", "b")}
        assert roles == {a.url: True, b.url: False}
        a.end()
        await latchlog_cli(tmp_path, "raise", "Tick", LATCHLOG_URL=f"{a.url}, {b.url}", LATCHLOG_TOKEN=token)

        async def gone():
            return [node.id for node in await client.nodes() if not node.answers]

        async with latchlog.connect(b.url, a.token) as old_admin:
            await old_admin.me()
            await client.forget_node(*await until(gone))
            assert [node.url for node in await client.nodes()] == [b.url]

            async def is_refused():
                return isinstance((await asyncio.gather(old_admin.me(), return_exceptions=True))[0], latchlog.Refused)

            await until(is_refused)
        b.end()
        given = await latchlog_cli(tmp_path, "status", "--store", postgres_url)
        assert given == await latchlog_cli(tmp_path, "status", "--home", "b", LATCHLOG_STORE=postgres_url)
        assert given[0]["events"]["Tick"]["pending"] == 2
        assert not (tmp_path / ".latchlog").exists()


@pytest.mark.parametrize(
    ("standby", "leader", "followed"),
    [
        ("https://b.test", "https://a.test:7420", True),
        ("http://127.0.0.1:1", "http://localhost:2", True),
        ("http://127.0.0.1:1", "https://a.test", True),
        ("https://b.test", "http://a.test", False),
        ("http://127.0.0.1:1", "http://a.test", False),
        ("https://b.test", "https://127.0.0.1:2", False),
        ("https://127.0.0.1:1", "http://127.0.0.1:2", False),
        ("https://b.test", "https://user@a.test", False),
        ("https://b.test", "file:///tmp", False),
    ],
)
def test_where_a_standby_may_send_a_token(standby, leader, followed):
    assert may_follow(standby, leader) is followed


async def test_the_command_line_reads_from_a_standby_and_writes_through_it(tmp_path, postgres_url):
    async with pair(tmp_path, postgres_url) as (_, standby, _):
        cli = Cli(tmp_path)
        cli.env |= {"LATCHLOG_URL": standby.url, "LATCHLOG_TOKEN": standby.token}
        position = cli.json("raise", "Tick")["position"]
        assert cli.json("status")["position"] >= position
        assert "Nobody" in cli.error("why", "Nobody")
        assert await standby.health() == "standby"
