"""The ways in which the engine under the console's tests can be deployed."""

import ipaddress
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import httpx2
import pytest
from cryptography import x509

from tests.http.test_serve import certificate
from tests.nats import free_port
from tests.postgres import missing, running_postgres
from tests.server import Server
from tests.waiting import eventually

NGINX_SETTINGS = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate cert.pem;
        ssl_certificate_key key.pem;
        client_max_body_size 0;
        location / {{ proxy_pass {engine}; proxy_http_version 1.1; proxy_buffering off; }}
    }}
}}
"""


class ProxiedServer(Server):
    """Its `url` is that of an nginx in front of it, which speaks TLS and HTTP/2."""

    def __enter__(self):
        if (program := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")) is None:
            pytest.skip("nginx is not installed; run .ci/packages")
        (folder := self.home.with_name("nginx")).mkdir()
        certificate(folder, x509.IPAddress(ipaddress.ip_address("127.0.0.1")))
        self._proxy_port = free_port()
        self.start()
        settings = NGINX_SETTINGS.format(port=self._proxy_port, engine=f"http://127.0.0.1:{self.port}")
        (folder / "nginx.conf").write_text(settings)
        self._nginx = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "errors.log"])
        eventually(lambda: (folder / "nginx.pid").exists() or self._nginx.poll() is not None)
        return self

    def __exit__(self, *_):
        self._nginx.kill()
        self._nginx.wait()
        self.stop()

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
