"""Agents on a network that is encrypted, or that fails without a word."""

import socket
import threading
from contextlib import closing, suppress
from ipaddress import ip_address

from cryptography import x509

from tests.certificates import certificate
from tests.http.helpers import do
from tests.waiting import eventually


class Proxy:
    """Forwards loopback connections. Those that are open during a partition carry nothing ever after, and stay open."""

    def __init__(self, port):
        self._port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets = []
        self._dead = set()
        # Opened during the partition. The request that each was opened for counts as begun then, whenever it is read.
        self._yet_to_ask = set()
        self._partitioned = False
        # The dead connections on which the agent tried to connect anew, or began a request after the partition.
        self.tried_in_vain = set()
        self.begun_in_partition = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def partition(self):
        self._partitioned = True
        self._dead.update(self._sockets)

    def heal(self):
        self._partitioned = False

    def close(self):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += near, far
                if self._partitioned:
                    self._dead.update((near, far))
                    self._yet_to_ask.add(near)
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                if source not in self._dead:
                    target.sendall(data)
                elif source in self._yet_to_ask:
                    self._yet_to_ask.remove(source)
                    self.begun_in_partition += 1
                elif data.startswith(b"POST" if not self._partitioned else b"POST /v1/agents/one/session"):
                    self.tried_in_vain.add(source)
            if source not in self._dead:
                target.shutdown(socket.SHUT_WR)


def test_an_agent_starts_jobs_again_after_a_silent_partition(new_site):
    site = new_site("--agent-timeout", "3s")
    with closing(Proxy(site.server.port)) as proxy:
        site.urls = [proxy.url]
        site.agent().connected()
        held = site.running("Hold")
        eventually(lambda: site.output(held) == "begun\n")
        proxy.partition()
        waiting = site.submit("Where")
        # It gives up on its poll, and then on a new connection too.
        eventually(lambda: proxy.begun_in_partition >= 2)
        proxy.heal()
        assert site.get(f"jobs/{waiting}", wait=45).json()["status"] == "FinishedOk"
        site.go()
        assert site.reaches(held, "Failed")["exit_code"] == 7
        assert (site.output(held), site.runs()) == ("begun\ndone\n", {held: 1})
        assert not proxy.tried_in_vain


def test_an_agent_works_over_tls_and_only_with_an_engine_it_trusts(new_site, tmp_path):
    site = new_site(*certificate(tmp_path, x509.IPAddress(ip_address("127.0.0.1"))))
    assert site.server.url.startswith("https://")
    do(site.http, "property.set", name="Word", value="open-sesame", secret=True).raise_for_status()
    job = site.submit("Tell")
    wary = site.agent().says("is not trusted")
    assert site.job(job)["status"] == "StartAttempted"
    wary.stop()
    site.agent(token=wary.token, env={"LATCHLOG_CA_FILE": str(tmp_path / "cert.pem")}).connected()
    site.reaches(job, "FinishedOk")
    assert site.output(job).startswith("***\n")
