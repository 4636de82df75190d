"""The ways in which the engine under the console's tests can be deployed."""

import ipaddress
from contextlib import ExitStack, contextmanager

import httpx2
import pytest
from cryptography import x509

from tests.certificates import certificate
from tests.nginx import running_nginx
from tests.ports import free_port
from tests.postgres import missing, running_postgres
from tests.server import Server
from tests.waiting import eventually

NGINX_SETTINGS = """
listen 127.0.0.1:{port} ssl http2;
ssl_certificate cert.pem;
ssl_certificate_key key.pem;
client_max_body_size 0;
location / {{ proxy_pass {engine}; proxy_http_version 1.1; proxy_buffering off; }}
"""


class ProxiedServer(Server):
    """Its `url` is that of an nginx in front of it, which speaks TLS and HTTP/2."""

    def __enter__(self):
        (folder := self.home.with_name("nginx")).mkdir()
        certificate(folder, x509.IPAddress(ipaddress.ip_address("127.0.0.1")))
        self._proxy_port = free_port()
        with ExitStack() as stack:
            stack.callback(self.start().stop)
            settings = NGINX_SETTINGS.format(port=self._proxy_port, engine=f"http://127.0.0.1:{self.port}")
            stack.enter_context(running_nginx(folder, settings))
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def start(self):
        super().start()
        self.url = f"https://127.0.0.1:{self._proxy_port}"
        return self

    @property
    def client_env(self):
        """What has a `latchlog` command go through the proxy."""
        trusted = self.home.with_name("nginx") / "cert.pem"
        return {"LATCHLOG_URL": self.url, "LATCHLOG_TOKEN": self.token, "LATCHLOG_CA_FILE": str(trusted)}


class ReplicatedStore:
    """A PostgreSQL primary with a synchronous replica. `url` names both."""

    def __init__(self, primary, replica):
        self.primary, self.replica = primary, replica
        self.url = primary.new_url().replace(f":{primary.port}/", f":{primary.port},127.0.0.1:{replica.port}/")

    def promote_replica(self, server):
        """Returns once the server takes commands again."""
        self.replica.promote()
        with server.http() as http:
            message = {"type": "message", "text": "after the failover"}
            eventually(lambda: http.post("/v1/commands", json=message).status_code == httpx2.codes.OK)


@contextmanager
def replicated_store():
    if reason := missing():
        pytest.skip(reason)
    with running_postgres("synchronous_standby_names=*") as primary, running_postgres(replica_of=primary) as replica:
        yield ReplicatedStore(primary, replica)


@contextmanager
def deployed(home, definitions, ways):
    """`ways` may hold `proxy`, and `failover` for an engine whose PostgreSQL primary has just been lost."""
    assert set(ways) <= {"proxy", "failover"}, ways
    with ExitStack() as stack:
        store = stack.enter_context(replicated_store()) if "failover" in ways else None
        kind = ProxiedServer if "proxy" in ways else Server
        server = stack.enter_context(kind(home, definitions, env=store and {"LATCHLOG_STORE": store.url}))
        if store:
            store.primary.stop()
            store.promote_replica(server)
        yield server
