"""An open console, over TLS behind nginx, while its engine's PostgreSQL fails over."""

import pytest
from playwright.sync_api import expect

from tests.console.deployments import ProxiedServer, replicated_store
from tests.console.site import DEFINITIONS, confirm, press, rows


@pytest.fixture(scope="module")
def store():
    with replicated_store() as store:
        yield store


@pytest.fixture(scope="module")
def server(store, tmp_path_factory):
    home = tmp_path_factory.mktemp("console") / "home"
    with ProxiedServer(home, DEFINITIONS, env={"LATCHLOG_STORE": store.url}) as server:
        yield server


def test_a_submit_sent_into_a_failover_is_done_once_and_the_page_goes_on(site, page, store):
    site.open(page, "jobs")
    assert page.url.startswith("https:")
    site.do("job.submit", job="First")
    expect(rows(page)).to_contain_text(["First"])

    press(page, "Submit a job")
    store.primary.stop()
    confirm(page, "Submit", job="Count")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("will not do it twice")
    store.promote_replica(site.server)
    confirm(page, "Submit")
    expect(rows(page)).to_contain_text(["Count", "First"])
    expect(page.get_by_text("Reconnecting.")).to_be_hidden()
    assert len(site.get("jobs", definition="Count")) == 1
