import base64
import gzip
import os
import threading
from contextlib import suppress
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from latchlog.engine.model.definitions import Task
from tests.tasks.harness import PASSWORD, SECRET, ends
from tests.waiting import until


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.server.login = self.headers["Authorization"]
        with suppress(ConnectionError):
            getattr(self, self.path.partition("?")[0].strip("/"))()

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def list(self):
        self.answer(200, b"new list", Content_Length=8)

    def moved(self):
        self.answer(302, Location="/list")

    def loop(self):
        self.answer(302, Location="/loop")

    def local(self):
        self.answer(302, Location="file:///no/such/list")

    def missing(self):
        self.answer(404, b"sorry")

    def cut(self):
        self.answer(200, b"new", Content_Length=8)

    def declared(self):
        self.answer(200, Content_Length=5000)

    def undeclared(self):
        self.answer(200, b"x" * 5000)

    def packed(self):
        self.answer(200, gzip.compress(b"x" * 50_000), Content_Encoding="gzip")

    def slow(self):
        self.answer(200)
        while not self.server.release.wait(0.05):
            self.wfile.write(b".")

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.release = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.release.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def old_list(site):
    path = site.directory / "list.csv"
    path.write_text("old list")
    path.chmod(0o640)


def download(site, url, to="list.csv", **limits):
    return site.launch(Task(download="url", to=to, **limits), arguments=(url, to), env={"no_proxy": "*"})


def files(site):
    return {name: site.read(name) for name in os.listdir(site.directory)}


async def begun(site):
    await until(lambda: len(os.listdir(site.directory)) == 2)


async def test_a_download_follows_redirects_and_replaces_the_file(site, runner, server):
    assert (await site.run(runner, download(site, f"{server.url}/moved", max_size=8))).exit_code == 0
    assert files(site) == {"list.csv": "new list"}
    assert (site.directory / "list.csv").stat().st_mode & 0o777 == 0o640


async def test_missing_folders_are_made(site, runner, server):
    await site.run(runner, download(site, f"{server.url}/list", "landing/today/list.csv"))
    assert site.read("landing/today/list.csv") == "new list"


@pytest.mark.parametrize(
    ("url", "fields", "reason"),
    [
        ("{}/missing", {}, "the server answered 404 Not Found"),
        ("{}/cut", {}, "cut off"),
        ("{}/declared", {"max_size": 1000}, "larger than its max_size of 1000 bytes"),
        ("{}/undeclared", {"max_size": 1000}, "larger than"),
        ("{}/packed", {"max_size": 1000}, "larger than"),
        ("{}/slow", {"timeout": timedelta(seconds=0.4)}, "longer than its timeout of 0.4s"),
        ("{}/loop", {}, "redirected more than"),
        ("{}/local", {}, "only http and https"),
        ("file:///no/such/list", {}, "only http and https"),
        ("{}x/list", {}, "not valid"),
        ("{}/list", {"to": "list.csv/inside"}, "cannot write"),
    ],
)
async def test_a_failed_download_says_why_and_keeps_the_old_file(site, runner, server, url, fields, reason):
    launch = download(site, url.format(server.url), **fields)
    ended = await site.run(runner, launch)
    assert (ended.exit_code, site.output(launch)) == (1, b"")
    assert reason in ended.description
    assert files(site) == {"list.csv": "old list"}


async def test_a_killed_download_leaves_nothing_and_never_showed_its_secret(site, runner, server):
    launch = download(site, (f"{server.url}/slow?key=", SECRET))
    runner.launch(launch)
    await begun(site)
    command_lines = [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])]
    (command_line,) = [line for line in command_lines if str(site.directory) in line]
    runner.stop(launch.tasks[0].id)
    ended = await site.ended(launch)
    assert (ended.exit_code, ended.description) == (1, "the download was killed")
    assert files(site) == {"list.csv": "old list"}
    assert server.paths == [f"/slow?key={PASSWORD}"]
    assert PASSWORD.encode() not in command_line.encode() + site.spool_bytes()


async def test_a_download_outlives_the_engine(site, server):
    launch = download(site, f"{server.url}/slow")
    async with site.runner() as runner:
        runner.launch(launch)
        await begun(site)
    server.release.set()
    await until(site.keeper_is_gone)
    async with site.runner() as runner:
        assert [ended.exit_code for ended in ends(await site.recover(runner, launch))] == [0]
    assert server.paths == ["/slow"]
    assert site.read("list.csv") != "old list"


@pytest.mark.parametrize("password", ["a/b+c=", "a#b?c@d:e", "100%41 é"])
async def test_a_password_arrives_as_it_is_whatever_it_holds(site, runner, server, monkeypatch, password):
    monkeypatch.setattr("tests.tasks.harness.PASSWORD", password)
    url = ("http://batch:", SECRET, f"@127.0.0.1:{server.server_port}/list")
    assert (await site.run(runner, download(site, url))).exit_code == 0
    assert base64.b64decode(server.login.removeprefix("Basic ")).decode() == f"batch:{password}"


async def test_a_secret_may_be_a_whole_query(site, runner, server, monkeypatch):
    monkeypatch.setattr("tests.tasks.harness.PASSWORD", "sig=a%2Fb&v=1")
    await site.run(runner, download(site, (f"{server.url}/list?", SECRET, "&by=a@b")))
    assert server.paths == ["/list?sig=a%2Fb&v=1&by=a@b"]


async def test_a_proxy_of_an_unknown_kind_is_named_as_the_cause(site, runner, server):
    task, env = Task(download="url", to="list.csv"), {"all_proxy": "socks4://127.0.0.1:1", "no_proxy": ""}
    launch = site.launch(task, arguments=(f"{server.url}/list", "list.csv"), env=env)
    assert "ALL_PROXY" in (await site.run(runner, launch)).description
