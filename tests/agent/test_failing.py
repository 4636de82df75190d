"""Agents and engines that die, stall and come back."""

import shutil
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count
from threading import Event

import httpx2

from tests.agent.harness import DEFINITIONS, Site
from tests.http.helpers import do, logged
from tests.replaying import assert_home_replays
from tests.server import Server
from tests.waiting import eventually

SHORT_TIMEOUT = ("--agent-timeout", "3s")


@contextmanager
def under_load(site, servers):
    """Raises events that each submit a job. Afterwards each acknowledged one must have had its job run once."""
    stop, acknowledged = Event(), []

    def has_raised(http, number):
        with suppress(httpx2.TransportError):
            return do(http, "event.raise", event="Work", request_id=str(number)).is_success

    def produce():
        clients = [server.http(site.server.token) for server in servers]
        for number in count():
            eventually(lambda: any(has_raised(http, number) for http in clients))  # noqa: B023
            acknowledged.append(number)
            if stop.wait(0.03):
                return [http.close() for http in clients]

    def progress(jobs=10):
        goal = len(site.runs()) + jobs
        eventually(lambda: len(site.runs()) >= goal)

    with ThreadPoolExecutor(1) as thread:
        producing = thread.submit(produce)
        try:
            progress()
            yield progress
            progress()
        finally:
            stop.set()
        producing.result()
    eventually(lambda: not [job for job in site.status()["jobs"] if job["definition"] == "Quick"])
    jobs = site.get("jobs", definition="Quick", limit=10_000).json()
    assert Counter(job["status"] for job in jobs) == {"FinishedOk": len(acknowledged)}
    runs = site.runs()
    assert {runs[job["id"]] for job in jobs} == set(runs.values()) == {1}


def test_agents_killed_and_restarted_under_load(site):
    agents = [site.agent("one"), site.agent("two")]
    held = site.running("Hold")
    with under_load(site, [site.server]) as progress:
        for agent in agents * 2:
            agent.kill()
            progress(3)
            agent.start().connected()
    site.go()
    assert site.reaches(held, "Failed")["exit_code"] == 7
    assert site.output(held) == "begun\ndone\n"
    for job in site.get("jobs", definition="Quick").json():
        assert site.output(job["id"]) == f"{job['agent']}\n"


def test_the_engine_is_down_while_jobs_end_under_load(site):
    agent, _ = site.agent("one"), site.agent("two")
    held = site.running("Hold")
    with under_load(site, [site.server]) as progress:
        site.server.kill()
        site.go()
        eventually((site.folder / "ended").exists)
        agent.kill()
        agent.start()
        site.server.start()
        progress()
        site.server.restart()
    assert site.reaches(held, "Failed")["exit_code"] == 7
    assert site.output(held) == "begun\ndone\n"
    assert site.alerts() == ["job_failed"]


def test_deadlines_are_judged_by_when_jobs_really_ended(site):
    site.agent().connected()
    timed, overlong = site.running("Timed"), site.submit("Overlong")
    began_s = time.monotonic()
    eventually(lambda: site.job(overlong)["status"] != "StartAttempted")
    site.server.kill()
    site.go()
    eventually(lambda: (site.folder / "overlong").exists() and time.monotonic() > began_s + 8)
    site.server.start()
    assert not site.reaches(timed, "FinishedOk")["overran"]
    assert site.reaches(overlong, "FinishedOk")["overran"]
    assert "job.deadline_postponed" in [entry["type"] for entry in logged(site.http, job=timed)]


def test_a_silent_agent_raises_one_alert_and_its_jobs_wait_for_an_operator(new_site):
    site = new_site(*SHORT_TIMEOUT)
    agent = site.agent()
    held, abandoned, queued = site.running("Hold"), site.running("Single"), site.submit("Single")
    agent.process.send_signal(signal.SIGSTOP)
    eventually(lambda: site.alerts() == ["agent_silent"])
    assert site.status()["agents"]["one"]["status"] == "Silent"
    assert "is silent" in site.get(f"why/{held}").text
    assert (site.job(held)["status"], site.job(queued)["status"]) == ("Running", "Queued")
    site.act("abandon", abandoned)
    assert site.job(queued)["status"] == "StartAttempted"
    site.go()
    eventually((site.folder / "ended").exists)
    agent.process.send_signal(signal.SIGCONT)
    assert site.reaches(held, "Failed")["exit_code"] == 7
    site.reaches(queued, "FinishedOk")
    assert site.job(abandoned)["status"] == "Unknown"
    assert site.runs() == {held: 1, abandoned: 1, queued: 1}
    eventually(lambda: site.alerts() == ["outcome_unknown", "job_failed"])


def test_an_agent_that_should_watch_for_files_and_never_comes_raises_an_alert(new_site):
    site = new_site(*SHORT_TIMEOUT)
    (alert,) = eventually(lambda: site.status()["alerts"])
    assert (alert["kind"], alert["subject"]) == ("agent_silent", "agent:one")
    assert "never connected" in alert["text"]
    site.agent().connected()
    eventually(lambda: not site.alerts())


def test_another_home_gets_the_name_only_after_silence_and_reruns_nothing(new_site):
    site = new_site(*SHORT_TIMEOUT)
    first = site.agent().connected()
    shutil.copytree(first.home, site.folder / "copy")
    held = site.running("Hold")
    second = site.agent(home="copy").says("another agent named one")
    assert site.output(site.reaches(site.submit("Where"), "FinishedOk")["id"]) == "one\n"
    first.kill()
    assert "another home" in site.reaches(held, "Unknown")["description"]
    assert site.output(site.reaches(site.submit("Where"), "FinishedOk")["id"]) == "copy\n"

    again = site.running("Hold")
    second.kill()
    site.agent(home="empty")
    site.reaches(again, "Unknown")
    eventually(lambda: site.runs() == {held: 1, again: 1})


def test_an_older_copy_of_the_log_is_not_obeyed(site):
    agent, home = site.agent().connected(), site.server.home
    agent.stop()
    waiting = site.submit("Single")
    site.server.stop()
    shutil.copytree(home, site.folder / "older")
    site.server.start().restart()
    site.go()
    agent.start()
    site.reaches(waiting, "FinishedOk")
    site.server.stop()
    shutil.rmtree(home)
    (site.folder / "older").rename(home)
    site.server.start()
    agent.says("is behind one that this agent has obeyed")
    assert site.runs() == {waiting: 1}


def test_a_failover_under_load(tmp_path, postgres_url):
    options = ("--store", postgres_url)
    with (
        Server(tmp_path / "first", DEFINITIONS, *options) as first,
        Server(tmp_path / "second", DEFINITIONS, *options) as second,
        closing(Site(tmp_path, first)) as site,
    ):
        site.urls = [second.url, first.url]
        site.agent("one"), site.agent("two")
        held = site.running("Hold")
        eventually(lambda: site.output(held))
        site.http.base_url = second.url
        with under_load(site, [first, second]):
            first.kill()
        site.go()
        assert site.reaches(held, "Failed")["exit_code"] == 7
        assert site.output(held) == "begun\ndone\n"
        assert "node_silent" not in site.alerts()
        with first.start().http() as http:
            assert "only part of the output" in http.get(f"/v1/jobs/{held}/output").text
        assert_home_replays(second.home, postgres_url)
