"""Starting, stopping, TLS and health."""

import json
import signal
import sqlite3
import subprocess
from contextlib import closing
from ipaddress import ip_address

import httpx2
import pytest
from cryptography import x509

import latchlog
from latchlog import LatchlogError
from latchlog.adapters.http.listening import bind, tls_context
from tests.certificates import certificate
from tests.cli.running import Cli
from tests.http.helpers import do, frames, logged, metrics, raise_many, raw_request
from tests.program import PROGRAM
from tests.server import Server
from tests.waiting import eventually


def test_a_start_that_fails_says_why_in_one_line(server, tmp_path):
    for home, listen, said in [
        (tmp_path / "home", f"127.0.0.1:{server.port}", "is in use"),
        (server.home, "127.0.0.1:0", "another engine"),
        (tmp_path / "home", "0.0.0.0:0", "--tls-cert"),
    ]:
        command = [*PROGRAM, "serve", "--listen", listen]
        env = server.env | {"LATCHLOG_HOME": str(home)}
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1) and said in result.stderr
    assert not (tmp_path / "home").exists()
    assert json.loads((server.home / "server.json").read_text())["url"] == server.url


def test_wrong_settings_are_explained(tmp_path):
    for listen in ("localhost", "127.0.0.1:70000", "127.0.0.1:-1"):
        with pytest.raises(LatchlogError, match="HOST:PORT"):
            bind(listen, protected=False)
    (tmp_path / "cert.pem").write_text("not a certificate")
    for files in [(tmp_path / "cert.pem", None), (tmp_path / "absent", None), (None, tmp_path / "key.pem")]:
        with pytest.raises(LatchlogError, match=r"TLS|tls"):
            tls_context(*files)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_whatever_its_clients_are_doing(own_server, number):
    assert (own_server.home / "admin.token").stat().st_mode & 0o777 == 0o600
    authorized = f"HTTP/1.1\nAuthorization: Bearer {own_server.token}\n"
    with own_server.http() as http:
        job = do(http, "job.submit", job="Nothing", hold=True).json()["id"]
        raise_many(http, 20_000 if number == signal.SIGTERM else 1)
        with (
            raw_request(own_server, f"GET /v1/jobs/{job}?wait=300 {authorized}\n") as polling,
            raw_request(own_server, f"GET /v1/log/stream {authorized}\n"),
            raw_request(own_server, f"POST /v1/commands {authorized}Content-Length: 9\n\n{{") as unfinished,
            http.stream("GET", "/v1/log/stream?type=alert.*") as stream,
        ):
            events = frames(stream)
            next(events)
            eventually(lambda: metrics(http)["latchlog_open_streams",] == 2)
            assert own_server.stop(number) == 0
            assert polling.recv(12) == unfinished.recv(12) == b"HTTP/1.1 503"
            with pytest.raises(httpx2.TransportError):
                list(events)
        assert not (own_server.home / "server.json").exists()
        first, *rest = own_server.output.splitlines()
        assert first.endswith(own_server.url) and {json.loads(line)["level"] for line in rest} == {"info"}
        own_server.start()
        assert len(logged(http, type="engine.stopped")) == 1


async def test_tls(tmp_path, monkeypatch):
    with Server(tmp_path / "home", None, *certificate(tmp_path, x509.IPAddress(ip_address("127.0.0.1")))) as server:
        assert server.url.startswith("https://")
        async with server.connect() as client:
            with pytest.raises(LatchlogError, match="LATCHLOG_CA_FILE"):
                await client.status()
            with pytest.raises(LatchlogError, match="LATCHLOG_CA_FILE"):
                await client.execute(latchlog.Message("to a stranger"))
        cli, remote = Cli(tmp_path), {"LATCHLOG_URL": server.url, "LATCHLOG_TOKEN": server.token}
        # With a proxy set, the full client would be used.
        cli.env = {name: value for name, value in cli.env.items() if not name.lower().endswith("_proxy")}
        assert "is not trusted" in cli.error("status", env=remote)
        assert cli.json("status", env=remote | {"LATCHLOG_CA_FILE": "cert.pem"})["position"]
        monkeypatch.setenv("LATCHLOG_CA_FILE", str(tmp_path / "cert.pem"))
        async with server.connect() as client:
            await client.execute(latchlog.Message("over TLS"))
            assert [entry.text async for entry in client.entries(types=["message.*"])] == ["over TLS"]
    assert "Traceback" not in server.output


async def test_the_home_vouches_for_its_engines_certificate(tmp_path):
    with Server(tmp_path / "home", None, *certificate(tmp_path, x509.DNSName("latchlog.example"))) as server:
        async with latchlog.connect(home=server.home) as client:
            assert (await client.me()).name == "admin"
        async with server.connect(ca_file=tmp_path / "cert.pem") as client:
            with pytest.raises(LatchlogError, match="not trusted"):
                await client.me()
        for arguments in (["status"], ["pause"]):
            command = [*PROGRAM, *arguments, "--home", server.home]
            assert subprocess.run(command, env=server.env, capture_output=True, text=True).stderr == ""


def test_health_is_red_while_the_store_fails_and_a_stream_outlasts_it(own_server):
    with own_server.http() as http, http.stream("GET", "/v1/log/stream?event=Bulk") as stream:
        with closing(sqlite3.connect(own_server.home / "log.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            refused = do(http, "event.raise", event="Bulk")
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            health = http.get("/healthz")
            assert health.status_code == 503 and str(own_server.home) not in health.text
            assert metrics(http)["latchlog_healthy",] == 0
        eventually(lambda: http.head("/healthz").status_code == 200)
        position = do(http, "event.raise", event="Bulk").json()["position"]
        assert (
            json.loads(next(frame for frame in frames(stream) if "event" not in frame)["data"])["position"] == position
        )
