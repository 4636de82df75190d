"""The bounded reads and the reads of the past, against the plain reads that they must agree with."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from latchlog.engine.log.rebuild import fold
from latchlog.engine.model.statuses import Status
from latchlog.projections.state import State
from latchlog.projections.summary import summary


def test_the_past_is_what_the_present_was(site):
    def reads(**at):
        return [
            site.get("jobs", **at),
            site.get("jobs", status="Failed", **at),
            site.get(f"jobs/{id}", **at),
            site.get(f"why/{id}", **at),
            site.get(f"why/{event}", **at),
            site.get("latest-jobs", definition=["Flaky", "First"], **at),
            site.get("runs", **at),
            site.get("events", **at),
            site.get("event-queue", event="Noise", **at),
            site.get("summary", **at) | {"time": None, "end": None},
        ]

    id, event, seen = site.finished("Flaky"), site.do("event.raise", event="Noise")["id"], {}
    for type, fields in [
        ("workflow.build", {"workflow": "Close"}),
        ("job.restart", {"job": id}),
        ("event.raise", {"event": "Noise"}),
        ("job.mark_failed", {"job": id}),
        ("event.clear", {"event": "Noise"}),
        ("job.fix", {"job": id}),
        ("workflow.cancel", {"workflow": "Close"}),
        ("job.submit", {"job": "Flaky", "hold": True}),
    ]:
        seen[site.position()] = reads()
        first = min(seen)
        assert reads(at=first) == seen[first]
        site.do(type, **fields)
        site.get(f"jobs/{id}", wait=50)
    site.server.restart()
    for position in reversed(seen):
        assert reads(at=position) == seen[position]


@pytest.mark.parametrize("filters", [{}, {"type": "event.queued"}, {"event": "Loaded"}, {"type": "engine.paused"}])
def test_paging_backwards_gives_the_whole_log(site, filters):
    site.do_many([{"type": "event.raise", "event": "Loaded" if n % 50 == 0 else "Noise"} for n in range(400)])
    entries, before = [], site.position() + 1
    while before > 1:
        page = site.get("log/recent", before=before, limit=70, **filters)
        assert page["last"] == before - 1 and len(page["entries"]) <= 70
        entries, before = [each["entry"] for each in page["entries"]] + entries, page["first"]
    assert entries == [json.loads(line) for line in site.http.get("/v1/log", params=filters).text.splitlines()]


def test_big_entries_shorten_a_page(site):
    site.do_many([{"type": "event.raise", "event": "Noise", "data": "x" * 60_000}] * 50)
    page = site.get("log/recent", limit=1_000)
    assert len(page["entries"]) < 50
    assert [each["entry"]["position"] for each in page["entries"]] == list(range(page["first"], page["last"] + 1))


def test_a_queue_is_oldest_first_over_its_keys(site):
    ids = [site.do("event.raise", event="Order", key=key)["id"] for key in "abbaab"]
    queue = site.get("event-queue", event="Order", limit=3)
    assert [each["id"] for each in queue["raised"] + queue["pending"]] == ids[:5]
    assert queue["definition"]["pending"] == 4


def test_the_summary_counts_what_status_lists_within_a_scope(site):
    site.do_many(
        [{"type": "job.submit", "job": job, "hold": n % 3 == 0} for n in range(9) for job in ("Blocked", "First")]
    )
    parts = ("alerts", "raised", "runs", "queues", "schedules", "agents")
    for token in (None, site.token("auditor", "Blocked", "Load*")["token"]):
        with site.server.http(token) as http:
            status, brief, events = (http.get(f"/v1/{path}").json() for path in ("status", "summary", "events"))
            assert brief["job_counts"] == Counter(job["status"] for job in status["jobs"])
            assert all(brief[part] == status[part] for part in parts)
            assert [each["name"] for each in events] == list(status["events"])
            for path in ("event-queue?event=Noise", "latest-jobs?definition=First", "log/recent?event=Noise"):
                assert http.get(f"/v1/{path}").status_code == (403 if token else 200)


def test_every_status_is_in_one_group_besides_late(site):
    groups = site.get("summary")["status_groups"]
    assert sorted(status for name, group in groups.items() if name != "late" for status in group) == sorted(Status)


def test_an_event_is_stale_after_an_hour(site):
    site.do("event.raise", event="Noise")
    state = State()
    fold(state, site.http.get("/v1/log").content)
    now = datetime.now(UTC)
    assert summary(state, None, now + timedelta(minutes=45), 50).stale_count == 0
    later = summary(state, None, now + timedelta(minutes=61), 50)
    assert later.stale_count == len(later.raised) > 0


def test_a_search_by_part_of_a_name_tells_nothing_of_names_outside_the_scope(site):
    site.do("job.submit", job="Blocked")
    site.do("event.raise", event="Never")
    asked = {"type": "event.taken", "job_contains": "block"}
    assert site.get("log/recent", **asked)["entries"]
    with site.server.http(site.token("auditor", "Never")["token"]) as http:
        assert http.get("/v1/log/recent", params=asked).json()["entries"] == []


def test_tail_starts_near_the_end(site):
    assert site.http.get(f"/v1/jobs/{site.finished('Chatty')}/output?tail=14").text == "199999\n200000\n"
