"""The checkout takes over, in the middle of a night's work, from an engine of the first release.

The tests share one upgraded site for each way of upgrading. Each uses jobs of its own, so they run in any order.
"""

from types import SimpleNamespace

import psutil
import pytest

from tests.deliveries.helpers import Receiver
from tests.upgrade.site import Site
from tests.waiting import eventually

PASSWORD = "correct horse"
ORDERS = ["first", "second", "third"]


@pytest.fixture(scope="module", params=["sqlite-beside", "sqlite-in-place", "postgres-in-place"])
def site(request, tmp_path_factory, release):
    store = request.getfixturevalue("postgres").new_url() if "postgres" in request.param else None
    with Site(tmp_path_factory.mktemp("site"), release, in_place="in-place" in request.param, store=store) as site:
        yield site


@pytest.fixture(scope="module", autouse=True)
def before(site):
    """Upgrades the site, and gives what the release had made and said."""
    before = SimpleNamespace(receiver=Receiver().start())
    site.callback(before.receiver.stop)
    (site.folder / "inbox").mkdir()
    site.start_engine()
    make_history(site, before)
    leave_work_open(site, before)
    before.entries, before.cursor = site.stream()
    (site.folder / "checkpoint").write_text(site.cli("checkpoint"))
    assert site.server.stop() == 0

    site.upgrade()
    site.let_finish("unattended")
    eventually(lambda: site.noted("unattended.ends"))
    (site.folder / "inbox/april.csv").write_text("april")
    before.receiver.answer = lambda request, handler: 200
    site.start_engine()
    return before


def make_history(site, before):
    site.cli("property", "set", "Password", "--secret", input=PASSWORD.encode())
    site.cli("property", "set", "WarehouseUrl", before.receiver.url)
    before.admin_token = site.server.token
    before.token = site.cli("token", "create", "shop", "--role", "producer", "--scope", "Order").strip()
    before.revoked_token = site.cli("token", "create", "leaver", "--role", "operator").strip()
    site.cli("token", "revoke", "leaver")
    for order in ORDERS:
        site.command("event.raise", event="Order", comment=order, request_id=f"order-{order}")
    (site.folder / "inbox/march.csv").write_text("march")
    [load] = eventually(lambda: site.get("jobs", definition="Load").json())
    before.finished_job = site.finished(load["id"])
    before.function_output = site.run("Function")
    if not site.store:
        site.cli("archive", "--before", "0")
        assert list(site.cli.home.glob("archives/*.gz"))
    # Applying the served file again would undo this.
    served = (site.folder / "latchlog.yaml").read_text()
    (site.folder / "hotfix.yaml").write_text(served.replace("Region: EU", "Region: UK"))
    site.cli("apply", "hotfix.yaml")
    eventually(lambda: site.get("streams").json()[0]["lag"] == 0)


def leave_work_open(site, before):
    before.receiver.answer = lambda request, handler: 503
    before.run = site.command("workflow.build", workflow="Nightly")
    [extract] = site.get("jobs", definition="Extract").json()
    site.finished(extract["id"])
    before.jobs = {name: site.start_long_job(name) for name in ("running", "unattended", "doomed")}
    [before.keeper] = site.noted("running.starts")


def test_the_log_begins_with_all_that_the_release_wrote(site, before):
    assert site.entries()[: len(before.entries)] == before.entries


def test_a_finished_job_is_remembered(site, before):
    job = site.finished(before.finished_job["id"])
    for field in ("definition", "status", "exit_code"):
        assert job[field] == before.finished_job[field]
    function = site.get("jobs", definition="Function").json()[0]
    assert site.output(function["id"]) == before.function_output


def test_tokens_allow_what_they_did(site, before):
    assert site.server.token == before.admin_token
    with site.server.http(before.token) as shop:
        me = shop.get("/v1/me").json()
        assert (me["name"], me["role"], me["scope"]) == ("shop", "producer", ["Order"])
        assert shop.post("/v1/commands", json={"type": "event.raise", "event": "Approved"}).status_code == 403
    with site.server.http(before.revoked_token) as leaver:
        assert leaver.get("/v1/me").status_code == 401


def test_a_secret_reaches_a_task_and_is_masked(site):
    assert site.run("SignIn") == "***\n"
    assert site.noted("password") == [PASSWORD]


def test_pending_events_are_taken_once_and_in_order(site):
    site.command("event.raise", event="Order", comment="third", request_id="order-third")
    site.command("event.raise", event="Order", comment="fourth")
    for _ in range(4):
        site.run("Ship")
    assert site.noted("shipped") == [*ORDERS, "fourth"]
    assert len(site.get("events/Order").json()) == 4


def test_an_open_run_goes_on_from_where_it_was(site, before):
    assert site.noted("nightly") == ["Extract"]
    site.command("event.raise", event="Approved")
    [closed] = eventually(lambda: site.entries(type="run.closed"))
    assert (closed["run"], closed["status"]) == (before.run, "Completed")
    assert site.noted("nightly") == ["Extract", "Publish"]


def test_a_reader_resumes_from_its_cursor(site, before):
    later, _ = site.stream(cursor=before.cursor)
    assert later
    streamed = before.entries + later
    assert streamed == site.entries()[: len(streamed)]


def test_a_webhook_goes_on_from_the_last_entry_it_delivered(site, before):
    log = site.entries()
    applied = site.entries(type="definitions.applied")[0]
    due = [entry["position"] for entry in log if entry["position"] > applied["position"]]
    eventually(lambda: due[-1] in before.receiver.positions)
    assert before.receiver.positions[: len(due)] == due


def test_the_served_file_is_not_applied_again(site, before):
    applied = [entry for entry in before.entries if entry["type"] == "definitions.applied"]
    assert site.entries(type="definitions.applied") == applied
    assert site.get("definitions").json()["properties"] == {"Region": "UK"}


def test_a_watched_file_is_taken_once(site):
    # Files are taken oldest first, so a second taking of March would come before April.
    eventually(lambda: "april.csv" in site.noted("loaded"))
    assert site.noted("loaded") == ["march.csv", "april.csv"]
    assert len(site.get("events/Statement").json()) == 2


@pytest.mark.parametrize("name", ["running", "unattended"])
def test_a_task_of_the_release_ends_with_its_true_outcome(site, before, name):
    site.let_finish(name)
    job = site.finished(before.jobs[name])
    assert (job["status"], job["description"]) == ("FinishedOk", f"{name} is done")
    assert site.output(job["id"]) == "before\nafter\n"
    assert site.noted(f"{name}.starts") == [before.keeper]


@pytest.mark.parametrize("definition", ["Command", "Function"])
def test_the_old_keeper_starts_a_new_task(site, before, definition):
    assert site.run(definition) == f"{definition} {before.keeper}\n"


def test_the_old_keeper_kills_old_and_new_tasks(site, before):
    jobs = {"doomed": before.jobs["doomed"], "newcomer": site.start_long_job("newcomer")}
    for name, job in jobs.items():
        assert site.noted(f"{name}.starts") == [before.keeper]
        site.command("job.kill", job=job)
        killed = site.finished(job)
        assert (killed["status"], killed["exit_code"]) == ("Failed", 143)
    assert psutil.pid_exists(int(before.keeper))


def test_the_log_verifies_against_the_old_checkpoint_and_replays(site):
    site.run("Command")
    site.cli("verify", "--checkpoint", "checkpoint")
    site.cli("replay")
