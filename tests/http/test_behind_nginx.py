"""The engine behind a real nginx, which decodes a path before passing it on if `proxy_pass` ends in a slash."""

import shutil
import subprocess

import pytest

import latchlog
from tests.nats import free_port
from tests.server import Server
from tests.waiting import eventually

SETTINGS = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location /batch/ {{ proxy_pass {engine}/; }}
    }}
}}
"""
DEFINITIONS = """
events: {bank/in/Statement: {}}
jobs: {bank/Load: {wait: [bank/in/Statement]}}
"""


@pytest.fixture
def proxied(tmp_path):
    if (program := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")) is None:
        pytest.skip("nginx is not installed; run .ci/packages")
    (folder := tmp_path / "nginx").mkdir()
    with Server(tmp_path / "home", DEFINITIONS) as server:
        port = free_port()
        (folder / "nginx.conf").write_text(SETTINGS.format(port=port, engine=server.url))
        with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
            try:
                eventually(lambda: (folder / "nginx.pid").exists() or nginx.poll() is not None)
                yield f"http://127.0.0.1:{port}/batch", server.token
            finally:
                nginx.kill()


async def test_names_may_hold_slashes(proxied):
    async with latchlog.connect(*proxied) as client:
        await client.submit("bank/Load")
        assert "bank/in/Statement" in str(await client.why("bank/Load"))
        await client.raise_event("bank/in/Statement", comment="March")
        assert "March" in str(await client.event_queue("bank/in/Statement"))
        with pytest.raises(latchlog.Refused, match="no stream named 'out/all'"):
            await client.rewind_stream("out/all", 0)
