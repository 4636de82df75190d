"""Throwaway nats-servers with JetStream, alone or as a cluster, on loopback."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack, asynccontextmanager, suppress
from importlib.util import find_spec

import pytest

from tests.ports import free_port


def program():
    return shutil.which("nats-server", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")


class Nats:
    def __init__(self, folder):
        self.folder, self._process = folder, None
        folder.mkdir()
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"

    def start(self, *options, jetstream=True):
        command = [program(), "--addr", "127.0.0.1", "--port", str(self.port), *options]
        log = self.folder / "server.log"
        with log.open("wb") as output:
            storing = ["--jetstream", "--store_dir", self.folder] if jetstream else []
            self._process = subprocess.Popen([*command, *storing], stdout=output, stderr=output)
        deadline = time.monotonic() + 60
        while "Server is ready" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"nats-server did not start:\n{log.read_text()}")
            time.sleep(0.02)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def stop(self):
        self._process.terminate()
        self._process.wait()

    @asynccontextmanager
    async def jetstream(self, **options):
        import nats

        async def ignore(error):
            pass

        client = await nats.connect(self.url, allow_reconnect=False, error_cb=ignore, **options)
        try:
            yield client.jetstream(timeout=30)
        finally:
            with suppress(OSError, nats.errors.Error):
                await client.close()


class Member(Nats):
    """One server of a cluster."""

    def __init__(self, folder, route, routes):
        super().__init__(folder)
        self.name = folder.name
        self._options = [
            "--name",
            self.name,
            "--cluster_name",
            "test",
            "--cluster",
            route,
            "--routes",
            ",".join(routes),
        ]

    def start(self):
        super().start(*self._options)


def skip_unless_installed():
    if find_spec("nats") is None:
        pytest.skip("nats-py is not installed; install latchlog[nats]")
    if program() is None:
        pytest.skip("nats-server is not installed; run .ci/packages")


@pytest.fixture(scope="module")
def nats_cluster(tmp_path_factory):
    """Three servers, which may still be electing their leader."""
    skip_unless_installed()
    folder = tmp_path_factory.mktemp("cluster")
    routes = [f"nats://127.0.0.1:{free_port()}" for _ in range(3)]
    members = [Member(folder / f"server{number}", route, routes) for number, route in enumerate(routes)]
    with ExitStack() as stack:
        for member in members:
            member.start()
            stack.callback(member.kill)
        yield members


@pytest.fixture
def nats_server(tmp_path):
    skip_unless_installed()
    server = Nats(tmp_path / "nats")
    server.start()
    yield server
    server.kill()
