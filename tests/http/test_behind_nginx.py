"""The engine behind a real nginx, which decodes a path before passing it on if `proxy_pass` ends in a slash."""

import pytest

import latchlog
from tests.nginx import running_nginx
from tests.ports import free_port
from tests.server import Server

SETTINGS = "listen 127.0.0.1:{port}; location /batch/ {{ proxy_pass {engine}/; }}"
DEFINITIONS = """
events: {bank/in/Statement: {}}
jobs: {bank/Load: {wait: [bank/in/Statement]}}
"""


@pytest.fixture
def proxied(tmp_path):
    port = free_port()
    with (
        Server(tmp_path / "home", DEFINITIONS) as server,
        running_nginx(tmp_path, SETTINGS.format(port=port, engine=server.url)),
    ):
        yield f"http://127.0.0.1:{port}/batch", server.token


async def test_names_may_hold_slashes(proxied):
    async with latchlog.connect(*proxied) as client:
        await client.submit("bank/Load")
        assert "bank/in/Statement" in str(await client.why("bank/Load"))
        await client.raise_event("bank/in/Statement", comment="March")
        assert "March" in str(await client.event_queue("bank/in/Statement"))
        with pytest.raises(latchlog.Refused, match="no stream named 'out/all'"):
            await client.rewind_stream("out/all", 0)
