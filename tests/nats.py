"""A throwaway nats-server with JetStream, on loopback."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec

import pytest


def program():
    return shutil.which("nats-server", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")


class Nats:
    def __init__(self, folder):
        self.folder, self._process = folder, None
        folder.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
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


@pytest.fixture
def nats_server(tmp_path):
    if find_spec("nats") is None:
        pytest.skip("nats-py is not installed; install latchlog[nats]")
    if program() is None:
        pytest.skip("nats-server is not installed; install Debian's nats-server package")
    server = Nats(tmp_path / "nats")
    server.start()
    yield server
    server.kill()
