"""The engine's routes, used by an agent that is faulty, and an agent's memory of whom it obeys."""

import hashlib
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest

from latchlog.adapters.agent.protocol import AGENT_VERSION, Orders, Welcome
from latchlog.adapters.agent.worker.identity import Identity
from latchlog.engine.model.errors import Unavailable
from tests.http.helpers import do, logged, new_token
from tests.waiting import eventually


class Puppet:
    def __init__(self, site, name, process="1"):
        self.site, self.name, self.process = site, name, process
        self.token = new_token(site.server, "agent", name=name)
        self.connect()

    def connect(self):
        self.params = {}
        hello = {"process": self.process, "earlier": [], "machine": "m", "version": AGENT_VERSION}
        welcome = self.post("session", hello).json()
        self.params = {"session": welcome["session"]}
        return welcome["orders"]

    def post(self, part, body=None, name=None):
        with self.site.server.http(self.token) as http:
            return http.post(f"/v1/agents/{name or self.name}/{part}", json=body, params=self.params)

    def take(self, job):
        id = self.site.submit(job)
        return id, eventually(lambda: (orders := self.post("orders").json()).get("launches") and orders)

    def report(self, *reports, sent_at=None):
        stamp = {"position": 0, "time": "2020-01-01T00:00:00Z", "actor": "admin", "cause": 1}
        body = {"sent_at": sent_at or datetime.now(UTC).isoformat(), "reports": [stamp | each for each in reports]}
        self.post("reports", body).raise_for_status()

    def write(self, task, offset, data):
        return self.post("output", [{"task": task, "offset": offset, "data": b64encode(data).decode()}])


def about(job, type, at="2020-01-01T00:00:00Z", **fields):
    return {"type": f"task.{type}", "job": job, "attempt": 1, "phase": "main", "task": "main", "at": at, **fields}


def test_an_agent_is_told_and_believed_only_about_what_is_its_own(site):
    for name in "Word", "Other":
        do(site.http, "property.set", name=name, value=f"{name} value", secret=True).raise_for_status()
    one, two = Puppet(site, "one"), Puppet(site, "two")
    id, orders = one.take("Tell")
    assert list(orders["secrets"].values()) == ["Word value"]
    assert two.connect() == {"file_rules": {}}
    assert two.post("orders", name="one").status_code == 403
    assert two.write(orders["open_ids"][0], 0, b"x").json() == {orders["open_ids"][0]: None}
    assert two.write("../log.db", 0, b"x").status_code == 400
    position = site.status()["position"]
    two.report(
        about(id, "ended", exit_code=0),
        {"type": "access.changed", "action": "revoked", "token": "one"},
        {"type": "trouble.reported", "kind": "folder_outage", "subject": "file:one:/x", "text": "gone"},
    )
    assert site.status()["position"] == position
    two.report({"type": "file.arrived", "event": "Left", "source": "two:/x", "signature": "1", "data": {"path": "/x"}})
    assert site.get("events/Left").json() == []
    assert site.alerts() == ["file_unusable"]


def test_repeats_count_once_and_absurd_values_do_no_harm(new_site):
    site = new_site("--max-output-bytes", "10")
    one = Puppet(site, "one")
    for at in "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "2027-01-01T00:00:00":
        id, orders = one.take("Timed")
        (task,) = orders["open_ids"]
        pieces = [(0, b"abc"), (0, b"abc"), (10**30, b"far"), (3, b"defghijklmn")]
        assert [one.write(task, *piece).json()[task] for piece in pieces] == [3, 3, 3, None]
        output = {"size": 10**30, "digest": "x" * 99, "dropped": -5}
        reports = about(id, "started", at), about(id, "ended", at, exit_code=0, description="d" * 10**6, output=output)
        one.report(*reports, *reports)
        one.report(*reports)
        job, entries = site.job(id), logged(site.http, job=id, type="task.*")
        assert (job["status"], len(job["description"])) == ("FinishedOk", 4096)
        assert [(entry["type"], entry["actor"]) for entry in entries[1:]] == [
            ("task.started", "one"),
            ("task.ended", "one"),
        ]
        times = [job["requested"], job["started_at"], job["ended_at"], entries[-1]["time"]]
        assert times == sorted(times, key=datetime.fromisoformat)
        assert entries[-1]["output"]["digest"] == hashlib.sha256(b"abcdefghij").hexdigest()
    id, _ = one.take("Where")
    one.report(about(id, "ended", exit_code=10**30))
    assert site.job(id)["status"] == "Unknown"


def test_a_clock_that_is_wrong_does_not_shift_times(site):
    one = Puppet(site, "one")
    id, _ = one.take("Where")
    before = datetime.now(UTC)
    wrong = (before - timedelta(hours=5)).isoformat()
    one.report(about(id, "started", wrong), sent_at=wrong)
    assert before <= datetime.fromisoformat(site.job(id)["started_at"]) <= datetime.now(UTC)


def test_a_job_killed_while_its_launch_was_lost_never_starts(site):
    agent = site.agent().connected()
    agent.stop()
    one = Puppet(site, "one", logged(site.http, type="agent.connected")[-1]["process"])
    killed, _ = one.take("Hold")
    spared, _ = one.take("Single")
    site.act("kill", killed)
    site.go()
    agent.start()
    assert site.reaches(killed, "Failed")["description"] == "it was stopped before it started"
    site.reaches(spared, "FinishedOk")
    assert site.runs() == {spared: 1}


def test_polls_are_not_logged(new_site):
    site = new_site("--agent-timeout", "3s")
    one, position = Puppet(site, "one"), site.status()["position"]
    assert [one.post("orders").json() for _ in range(4)] == [{}] * 4
    assert site.status()["position"] == position


def test_an_agent_never_goes_back_to_an_older_epoch_or_incarnation(tmp_path):
    def follow(incarnation, ancestors, epoch):
        Identity(tmp_path, "one").follow(Welcome("s", incarnation, ancestors, epoch, 1, 1, 1, Orders()))

    follow("a", [], 5)
    follow("a", [], 9)
    with pytest.raises(Unavailable, match="behind"):
        follow("a", [], 5)
    follow("b", ["a"], 3)
    follow("c", ["a"], 2)
    for older in ("a", [], 99), ("b", ["a"], 99):
        with pytest.raises(Unavailable, match="replaced by a restore"):
            follow(*older)
    with pytest.raises(Unavailable, match="another log"):
        follow("z", [], 99)
