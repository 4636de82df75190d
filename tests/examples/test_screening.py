"""Each test drives the job as an outside scheduler would: through `submit --wait` and its exit code."""

import csv
import os
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

EXAMPLE = "screening"
MATCHES = [("C2", "S1"), ("C3", "S2"), ("C4", "S4"), ("C6", "O1")]


class Publisher(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_error(503) if self.server.is_down else super().do_GET()


@pytest.fixture
def publisher(cli):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Publisher, directory=cli.folder / "publisher")) as server:
        server.requests, server.is_down = 0, False
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        cli("property", "set", "Publisher", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def screen(cli, *options, code=0):
    return cli.json("submit", "Screen", "--wait", *options, code=code)


def phases(job):
    return [phase["status"] for phase in job["phases"]]


def results(cli, job):
    with (cli.folder / "results" / f"{job['date']}-{job['id']}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def matches(cli, job):
    return [(row["customer"], row["entry"]) for row in results(cli, job)]


def test_fresh_lists_are_used_and_then_the_cached_ones_until_they_are_too_old(cli, publisher):
    job = screen(cli)
    assert (phases(job), matches(cli, job)) == (["FinishedOk"] * 3, MATCHES)

    publisher.is_down = True
    job = screen(cli)
    assert (phases(job), matches(cli, job)) == (["Failed", "FinishedOk", "FinishedOk"], MATCHES)
    assert "the server answered 503" in cli("submit", "Screen", "--wait")

    os.utime(cli.folder / "cache" / "officials.csv", (time.time() - 9 * 86400,) * 2)
    job = screen(cli, code=1)
    assert (phases(job), job["description"]) == (["Failed", "Failed", "Skipped"], "cache/officials.csv is 9 days old")


def test_profiles_widen_the_match_and_leave_out_the_download(cli, publisher):
    assert matches(cli, screen(cli, "--profile", "wide")) == [*MATCHES, ("C7", "S3")]
    job = screen(cli, "--profile", "offline")
    assert (phases(job)[0], matches(cli, job), publisher.requests) == ("Skipped", MATCHES, 2)


def test_a_restart_from_the_failure_repeats_the_whole_pipe_and_no_download(cli, publisher):
    customers = cli.folder / "customers.csv"
    customers.write_text("id,name\nC2,Moriarty, James\n")
    job = screen(cli, code=1)
    assert job["description"].startswith("customers.csv:2: ")
    assert not (cli.folder / "results").exists()
    assert "needs the job's id" in cli.error("job", "restart", "Screen", "--wait", code=2)
    cli("job", "restart", job["id"], "--from-failed", "--wait", code=1)

    customers.write_text("ID;Name\r\nC2;=James Moriarty\r\n", encoding="utf-8-sig")
    job = cli.json("job", "restart", job["id"], "--from-failed", "--wait")
    assert (job["attempt"], publisher.requests) == (3, 2)
    assert [row["name"] for row in results(cli, job)] == ["'=James Moriarty"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("<html>\nClosed today\n</html>\n", "expected the headings"), ('id,name\nS1,"Hook\nS2,Smee\n', "not CSV")],
)
def test_a_damaged_list_fails_the_screening(cli, publisher, text, cause):
    (cli.folder / "publisher" / "sanctions.csv").write_text(text)
    assert screen(cli, code=1)["description"].startswith(f"cache/sanctions.csv: {cause}")
