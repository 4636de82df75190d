"""Every route and command against every role, and scopes."""

import re

import httpx2
import pytest

from latchlog.adapters.http.routes import ROUTES
from latchlog.engine.model.commands import COMMAND_TYPES
from tests.http.helpers import do, finished_job, frames, logged, new_token, raw_request
from tests.waiting import eventually

ROLES = ("admin", "operator", "auditor", "producer", "agent", "deployer")
ADMIN = {"admin"}
OPERATORS = {"admin", "operator"}
READERS = {"admin", "operator", "auditor"}
AUDITORS = {"admin", "auditor"}
EVERY_ROLE = set(ROLES)
# `scoped` is an operator with a scope, and `nobody` has no token.
SCOPED = {"scoped"}

ROUTE_TABLE = {
    "POST /v1/commands": OPERATORS | {"producer"} | SCOPED,
    "GET /v1/status": READERS | SCOPED,
    "GET /v1/events/{name}": READERS | SCOPED,
    "GET /v1/jobs": READERS | SCOPED,
    "GET /v1/jobs/{id}": READERS | SCOPED,
    "GET /v1/backfill-preview": READERS | SCOPED,
    "GET /v1/resources": READERS | SCOPED,
    "GET /v1/calendars": READERS | SCOPED,
    "GET /v1/jobs/{job}/restart-preview": READERS | SCOPED,
    "GET /v1/jobs/{id}/output": READERS | SCOPED,
    "GET /v1/runs": READERS | SCOPED,
    "GET /v1/runs/{id}/timeline": READERS | SCOPED,
    "GET /v1/approvals": READERS | SCOPED,
    "GET /v1/log": READERS | SCOPED,
    "GET /v1/log/stream": READERS | SCOPED,
    "GET /v1/log/recent": READERS | SCOPED,
    "GET /v1/summary": READERS | SCOPED,
    "GET /v1/events": READERS | SCOPED,
    "GET /v1/event-queue": READERS | SCOPED,
    "GET /v1/latest-jobs": READERS | SCOPED,
    "GET /v1/me/commands": EVERY_ROLE | SCOPED,
    "GET /v1/me/permissions": EVERY_ROLE | SCOPED,
    "POST /v1/sign-in-codes": READERS | SCOPED,
    "POST /v1/sign-in": EVERY_ROLE | SCOPED | {"nobody"},
    "GET /": EVERY_ROLE | SCOPED | {"nobody"},
    "GET /console/{name}": EVERY_ROLE | SCOPED | {"nobody"},
    "GET /console/{folder}/{name}": EVERY_ROLE | SCOPED | {"nobody"},
    "GET /v1/definitions": READERS,
    "PUT /v1/definitions": ADMIN | {"deployer"},
    "GET /v1/projects": READERS,
    "GET /v1/labels": READERS,
    "GET /v1/counts/jobs": READERS | SCOPED,
    "GET /v1/counts/runs": READERS | SCOPED,
    "GET /v1/counts/entries": READERS | SCOPED,
    "GET /v1/counts/interventions": READERS | SCOPED,
    "GET /v1/forecast": READERS,
    "POST /v1/cloudevents": OPERATORS | {"producer"} | SCOPED,
    "GET /v1/streams": READERS,
    "POST /v1/streams/{name}/rewind": OPERATORS,
    "GET /v1/nodes": READERS,
    "DELETE /v1/nodes/{id}": ADMIN,
    "POST /v1/agents/{name}/session": ADMIN | {"agent"},
    "POST /v1/agents/{name}/orders": ADMIN | {"agent"},
    "POST /v1/agents/{name}/output": ADMIN | {"agent"},
    "POST /v1/agents/{name}/reports": ADMIN | {"agent"},
    "GET /v1/agents/{name}/files": ADMIN | {"agent"},
    "GET /v1/why/{subject}": READERS | SCOPED,
    "POST /v1/waits": READERS | SCOPED,
    "GET /v1/checkpoint": AUDITORS,
    "GET /v1/checkpoint/key": AUDITORS,
    "GET /v1/checkpoint/signed": AUDITORS,
    "GET /v1/proofs/{position}": AUDITORS,
    "POST /v1/proofs": AUDITORS,
    "GET /v1/history/{name}": READERS,
    "GET /v1/reports/interventions": READERS | SCOPED,
    "GET /v1/reports/jobs": READERS | SCOPED,
    "GET /v1/reports/deadlines": READERS | SCOPED,
    "GET /v1/reports/interventions.csv": READERS | SCOPED,
    "GET /v1/reports/jobs.csv": READERS | SCOPED,
    "GET /v1/reports/deadlines.csv": READERS | SCOPED,
    "POST /v1/copies": AUDITORS,
    "GET /v1/export": AUDITORS,
    "GET /v1/verify": AUDITORS,
    "POST /v1/replay": AUDITORS,
    "GET /v1/backup": ADMIN,
    "POST /v1/archive": ADMIN,
    "POST /v1/erasures": ADMIN,
    "GET /v1/me": EVERY_ROLE | SCOPED,
    "GET /v1/tokens": ADMIN,
    "POST /v1/tokens": ADMIN,
    "DELETE /v1/tokens/{name}": ADMIN,
    "GET /healthz": EVERY_ROLE | SCOPED | {"nobody"},
    "GET /metrics": READERS,
    "GET /openapi.json": EVERY_ROLE | SCOPED,
    "GET /v1/schemas/entries": EVERY_ROLE | SCOPED,
    "GET /v1/schemas/commands": EVERY_ROLE | SCOPED,
}

# The names are in the scoped token's scope, so the commands it lacks are those that name nothing.
COMMAND_TABLE = [
    ("event.raise", {"event": "Pay.X"}, OPERATORS | {"producer"} | SCOPED),
    ("event.clear event.withdraw event.release", {"event": "Pay.X"}, OPERATORS | SCOPED),
    ("job.submit job.hold job.release job.start job.cancel job.skip job.kill", {"job": "Pay.X"}, OPERATORS | SCOPED),
    ("job.restart job.mark_ok job.mark_failed job.review job.fix", {"job": "Pay.X"}, OPERATORS | SCOPED),
    ("job.waive job.abandon job.approve job.reject", {"job": "Pay.X"}, OPERATORS | SCOPED),
    ("workflow.build workflow.hold workflow.release workflow.cancel", {"workflow": "Pay.X"}, OPERATORS | SCOPED),
    ("job.reschedule", {"job": "Pay.X"}, OPERATORS | SCOPED),
    ("job.set_priority", {"job": "Pay.X", "priority": 1}, OPERATORS | SCOPED),
    ("agent.hold agent.release", {"agent": "Pay.X"}, OPERATORS | SCOPED),
    ("calendar.add calendar.remove", {"calendar": "Pay.X", "dates": ["2027-12-24"]}, OPERATORS | SCOPED),
    ("property.increment", {"name": "Pay.X"}, OPERATORS | SCOPED),
    ("queue.hold queue.release", {"queue": "Pay.X"}, OPERATORS | SCOPED),
    ("resource.set_capacity", {"resource": "Pay.X", "capacity": 1}, OPERATORS | SCOPED),
    ("schedule.backfill", {"schedule": "Pay.X", "first": "PREVIOUS", "last": "CURRENT"}, OPERATORS | SCOPED),
    ("schedule.cancel_backfill", {"schedule": "Pay.X"}, OPERATORS | SCOPED),
    ("schedule.hold schedule.release schedule.suspend", {"schedule": "Pay.X"}, OPERATORS | SCOPED),
    ("schedule.resume schedule.trigger", {"schedule": "Pay.X"}, OPERATORS | SCOPED),
    ("engine.pause engine.resume", {}, OPERATORS),
    ("alert.acknowledge", {"id": 1}, OPERATORS),
    ("message", {"text": "hello"}, OPERATORS),
    ("notify", {"to": "nowhere"}, OPERATORS),
    ("property.set", {"name": "Pay.X", "value": "v"}, OPERATORS | SCOPED),
    ("property.delete", {"name": "Pay.X"}, OPERATORS | SCOPED),
    ("property.set", {"name": "Pay.Secret", "value": "hunter2", "secret": True}, ADMIN),
]


@pytest.fixture(scope="module")
def clients(server):
    clients = {role: server.http(new_token(server, role)) for role in ROLES if role != "deployer"}
    grant = {"name": "ci", "role": "deployer", "scope": ["Pay.*"], "project": "pay"}
    clients["deployer"] = server.http(clients["admin"].post("/v1/tokens", json=grant).json()["token"])
    clients["scoped"] = server.http(new_token(server, "operator", "Pay.*"))
    clients["agent"].close()
    clients["agent"] = server.http(new_token(server, "agent", "Pay.*"))
    clients["nobody"] = httpx2.Client(base_url=server.url, trust_env=False)
    yield clients
    for client in clients.values():
        client.close()


def is_let_in(status):
    assert status < 500
    return status not in (401, 403)


def test_the_tables_are_complete():
    assert {f"{route.method} {route.path}" for route in ROUTES} == set(ROUTE_TABLE)
    assert {type for types, _, _ in COMMAND_TABLE for type in types.split()} == set(COMMAND_TYPES)


def test_routes_by_role(clients):
    job = finished_job(clients["admin"], "Pay.Echo")
    let_in = {route: set() for route in ROUTE_TABLE}
    for route, roles in let_in.items():
        method, path = re.sub(r"\{\w+\}", "Pay.In", route.replace("{id}", str(job))).split()
        for role, http in clients.items():
            params = {"project": "pay"} if route == "PUT /v1/definitions" else None
            with http.stream(method, path, params=params) as response:
                if is_let_in(response.status_code):
                    roles.add(role)
                else:
                    assert response.status_code == (401 if role == "nobody" else 403)
    assert let_in == ROUTE_TABLE


@pytest.mark.parametrize("batched", [False, True])
def test_commands_by_role(clients, batched):
    def status(http, command):
        response = http.post("/v1/commands", json=[command] if batched else command)
        return response.json()[0].get("status", 200) if batched and response.is_success else response.status_code

    for types, fields, roles in COMMAND_TABLE:
        for command in ({"type": type, **fields} for type in types.split()):
            assert {role for role, http in clients.items() if is_let_in(status(http, command))} == roles, command
            elsewhere = {name: "Hr.X" if value == "Pay.X" else value for name, value in command.items()}
            assert status(clients["scoped"], elsewhere) == 403, command


def test_an_operator_cannot_touch_a_secret_and_the_denial_is_logged_without_it(server, clients):
    do(clients["admin"], "property.set", name="Key", value="hunter2", secret=True).raise_for_status()
    with server.http(new_token(server, "operator", name="olga")) as olga:
        assert do(olga, "property.set", name="Key", value="hunter2").status_code == 403
        assert do(olga, "property.delete", name="Key").status_code == 403
        assert olga.get("/v1/tokens").status_code == 403
        eventually(lambda: len(logged(olga, actor="olga")) == 3)
        assert {(each["type"], each["reason"]) for each in logged(olga, actor="olga")} == {
            ("command.refused", "denied")
        }
        assert "hunter2" not in olga.get("/v1/log").text + server.output


def test_ids_are_no_way_round_a_scope(clients):
    admin, scoped = clients["admin"], clients["scoped"]
    mine, theirs = finished_job(admin, "Pay.Echo"), finished_job(admin, "Hr.Echo")
    pending = [do(admin, "event.raise", event=event).json()["id"] for event in ("Pay.In", "Hr.In") * 2][2:]
    for id in (theirs, 10**9):
        for path in (f"/v1/jobs/{id}", f"/v1/jobs/{id}/output", f"/v1/log?job={id}", f"/v1/log/stream?job={id}"):
            assert scoped.get(path).status_code == 403
        for fields in ({"job": id}, {"job": str(id)}, {"job": id, "workflow": "Pay.Flow"}):
            assert do(scoped, "job.mark_failed", **fields).status_code == 403
    assert do(scoped, "event.withdraw", id=pending[1]).status_code == 403
    assert do(scoped, "event.withdraw", id=pending[1], event="Pay.In").status_code == 403
    assert do(scoped, "job.submit", job="Pay.Echo", workflow="Hr.Flow").status_code == 403
    assert do(scoped, "event.withdraw", id=pending[0]).status_code == 200
    assert do(scoped, "job.mark_failed", job=str(mine)).status_code == 200
    assert scoped.get(f"/v1/jobs/{mine}/output").text == "paid\n"


def test_a_scope_narrows_every_read(own_server):
    with own_server.http() as admin, own_server.http(new_token(own_server, "auditor", "Pay.*")) as scoped:
        mine = finished_job(admin, "Pay.Echo")
        theirs = [finished_job(admin, "Hr.Echo") for _ in range(3)]
        for side in ("Pay", "Hr"):
            do(admin, "event.raise", event=f"{side}.In", data=f"{side} data").raise_for_status()
            do(admin, "workflow.build", workflow=f"{side}.Flow", hold=True).raise_for_status()
        both = finished_job(admin, "Pay.Both")
        do(admin, "job.mark_failed", job=both).raise_for_status()
        paths = ["/v1/status", "/v1/jobs", "/v1/runs", "/v1/log", "/v1/log/stream?follow=false", f"/v1/jobs/{both}"]
        for path in paths:
            assert "Hr" in admin.get(path).text
            assert "Hr" not in (seen := scoped.get(path).raise_for_status().text) and "Pay" in seen, path
        assert [job["id"] for job in scoped.get("/v1/jobs?limit=2").json()] == [mine, both]
        assert [job["id"] for job in scoped.get(f"/v1/jobs?limit=1&newest=true&before={both}").json()] == [mine]
        assert not {entry.get("job") for entry in logged(scoped)} & set(theirs)
        # From here on, the entry that gives the job's name is not among those read.
        tasks = logged(scoped, after=mine + 1, type="task.*")
        assert tasks and tasks == logged(admin, job=mine, type="task.*")
        for path in ("/v1/events/Hr.In", "/v1/jobs?definition=Hr.Echo", "/v1/log?event=Hr.In"):
            assert scoped.get(path).status_code == 403
        assert "did you mean" in admin.get("/v1/events/Pay.Im").text
        assert "did you mean" not in scoped.get("/v1/events/Pay.Im").text


def test_revoking_a_token_ends_its_streams(server, clients, tmp_path):
    admin = clients["admin"]
    job = do(admin, "job.submit", job="Gated", parameters={"GATE": str(tmp_path / "gate")}).json()["id"]
    with (
        server.http(new_token(server, "auditor", name="leaver")) as http,
        http.stream("GET", "/v1/log/stream") as stream,
        http.stream("GET", f"/v1/jobs/{job}/output?follow=true") as output,
    ):
        events = frames(stream)
        next(frame for frame in events if frame.get("event") == "caught-up")
        admin.delete("/v1/tokens/leaver").raise_for_status()
        do(admin, "message", text="too late")
        with pytest.raises(httpx2.RemoteProtocolError):
            for frame in events:
                assert "too late" not in frame["data"]
        with pytest.raises(httpx2.RemoteProtocolError):
            output.read()
        assert http.get("/v1/me").status_code == 401
    (tmp_path / "gate").touch()
    assert admin.get(f"/v1/jobs/{job}?wait=60").json()["status"] == "FinishedOk"


def test_a_stranger_is_turned_away_before_the_body(server):
    with raw_request(server, "POST /v1/commands HTTP/1.1\nAuthorization: Bearer é\nContent-Length: 100\n\n") as sent:
        answer = sent.recv(4096)
    assert answer.startswith(b"HTTP/1.1 401") and b"www-authenticate: Bearer" in answer


def test_tokens_and_revocations_survive_a_crash(own_server):
    kept, revoked = new_token(own_server, "auditor", name="kept"), new_token(own_server, "auditor", name="gone")
    with own_server.http() as admin:
        admin.delete("/v1/tokens/gone").raise_for_status()
        own_server.kill()
        own_server.start()
        me = admin.get("/v1/me").json()
        assert me == {"name": "admin", "role": "admin", "scope": [], "project": None, "agents": [], "uses": []}
    with own_server.http(kept) as first, own_server.http(revoked) as second:
        assert (first.get("/v1/me").status_code, second.get("/v1/me").status_code) == (200, 401)
    assert kept not in own_server.output and own_server.token not in own_server.output
