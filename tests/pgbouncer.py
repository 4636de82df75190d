"""A throwaway PgBouncer in front of a test's PostgreSQL."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.ports import free_port
from tests.postgres import PASSWORD, USER, account_for
from tests.waiting import eventually

SETTINGS = """
[databases]
session = host=127.0.0.1 port={server} dbname=postgres pool_mode=session
transaction = host=127.0.0.1 port={server} dbname=postgres pool_mode=transaction
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
"""


@contextmanager
def running_pgbouncer(postgres):
    """Gives a URL that lacks the database, which is named after its pool mode: `session` or `transaction`."""
    if (program := shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")) is None:
        pytest.skip("PgBouncer is not installed; run .ci/packages")
    folder, port = postgres.folder, free_port()
    (folder / "pgbouncer.ini").write_text(SETTINGS.format(server=postgres.port, port=port))
    (folder / "users.txt").write_text(f'"{USER}" "{PASSWORD}"\n')
    account = account_for(folder / "pgbouncer.ini", folder / "users.txt")
    log = folder / "pgbouncer.log"
    with log.open("wb") as output:
        process = subprocess.Popen([program, "pgbouncer.ini"], cwd=folder, stderr=output, **account)
    try:
        eventually(lambda: "process up" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{port}"
        assert process.poll() is None, f"PgBouncer ended with {process.returncode}: {log.read_text()[-2000:]}"
    finally:
        process.kill()
        process.wait()
