import json
import socket
from pathlib import Path
from secrets import token_hex

import psutil
from prometheus_client.parser import text_string_to_metric_families

TIMEOUT_S = 60


def new_token(server, role, *scope, name=None):
    with server.http() as http:
        asked = {"name": name or f"{role}-{token_hex(4)}", "role": role, "scope": scope}
        return http.post("/v1/tokens", json=asked).raise_for_status().json()["token"]


def do(http, type, **fields):
    return http.post("/v1/commands", json={"type": type, **fields})


def raise_many(http, count, event="Bulk", **fields):
    for start in range(0, count, 5_000):
        batch = [{"type": "event.raise", "event": event, **fields}] * min(5_000, count - start)
        assert "position" in http.post("/v1/commands", json=batch).json()[-1]


def finished_job(http, definition):
    id = do(http, "job.submit", job=definition).json()["id"]
    assert http.get(f"/v1/jobs/{id}", params={"wait": TIMEOUT_S}).json()["status"] == "FinishedOk"
    return id


def logged(http, **params):
    return [json.loads(line) for line in http.get("/v1/log", params=params).raise_for_status().content.splitlines()]


def frames(response):
    """The server-sent events of a response, each a mapping of its fields."""
    frame = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            frame[name] = value
        else:
            yield frame
            frame = {}


def metrics(http):
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def raw_request(server, head):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=TIMEOUT_S)
    connection.sendall(head.replace("\n", "\r\n").encode())
    return connection


def peak_memory_mb(server):
    """On macOS, which keeps no peak, the present size."""
    status = Path(f"/proc/{server.process.pid}/status")
    if not status.exists():
        return psutil.Process(server.process.pid).memory_info().rss / 2**20
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
