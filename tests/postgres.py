"""A throwaway PostgreSQL server on loopback, for tests and benchmarks."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from tests.ports import free_port

USER = "latchlog"
PASSWORD = "hunter2-of-the-store"


def programs():
    """The folder of the newest server that is installed, if there is one."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = found[-1] if found else shutil.which("initdb")
    return initdb and Path(initdb).parent


def missing():
    """Why no server can be used here, if none can."""
    if find_spec("asyncpg") is None:
        return "asyncpg is not installed; install latchlog[postgres]"
    if programs() is None:
        return "PostgreSQL is not installed; install Debian's postgresql package"
    return None


def account_for(*paths):
    """How to run a server that refuses to run as root. It is given these files."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in paths:
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    def __init__(self, folder, replica_of=None):
        self.folder, self._data = folder, folder / "data"
        self._account = account_for(folder)
        self.port = free_port()
        self._process = None
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        options = ["--no-sync", "--no-locale", "-E", "UTF8", "-A", "scram-sha-256", "-U", USER, "--pwfile", "password"]
        if replica_of is None:
            self._run("initdb", *options, self._data)
        else:
            copying = ["--no-sync", "--checkpoint=fast", "--write-recovery-conf", "--dbname", replica_of.dsn]
            self._run("pg_basebackup", *copying, "--pgdata", self._data)

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **self._account)

    def promote(self):
        self._run("pg_ctl", "promote", "--pgdata", self._data)

    @contextmanager
    def frozen(self):
        """Its connections stay open, and new ones are accepted, but nothing is answered."""
        server = psutil.Process(self._process.pid)
        server.suspend()
        processes = [server, *server.children()]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    @property
    def dsn(self):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def new_url(self):
        """The URL of a log that does not exist yet."""
        return f"{self.dsn}?schema=log_{secrets.token_hex(6)}"

    def start(self, *settings):
        settings = ("listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", *settings)
        command = [programs() / "postgres", "-D", self._data, *(f"--{setting}" for setting in settings)]
        with (self.folder / "server.log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **self._account)
        ready = [programs() / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", USER]
        deadline = time.monotonic() + 120
        while subprocess.run(ready).returncode:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{(self.folder / 'server.log').read_text()}")
            time.sleep(0.05)

    def stop(self):
        """Stops it without a checkpoint, so that the next start recovers as after a crash."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None


@contextmanager
def running_postgres(*settings, replica_of=None):
    # Not under pytest's temporary folder, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="latchlog-postgres-", dir="/tmp") as folder:
        server = Postgres(Path(folder), replica_of)
        try:
            server.start(*settings)
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    if reason := missing():
        pytest.skip(reason)
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_url()


async def sql(url, statement):
    from latchlog.adapters.stores.postgres.connections import Address

    connection = await Address(url).connect()
    try:
        return [tuple(row) for row in await connection.fetch(statement)]
    finally:
        await connection.close()


async def refusal_of_sql(url, statement):
    """What a trigger says as it stops the statement."""
    from asyncpg import RaiseError

    with pytest.raises(RaiseError) as caught:
        await sql(url, statement)
    return str(caught.value)
