import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.site import DEFINITIONS, Site
from tests.replaying import assert_home_replays
from tests.server import Server

PATIENCE_MS = 60_000
# The last four keep Chromium from calling its maker's servers.
FLAGS = [
    "--disable-gpu",
    "--no-first-run",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Playwright's blocking API keeps an event loop running, so it must end before another package's async tests begin.
@pytest.fixture(scope="package")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def server(request, tmp_path_factory):
    definitions = getattr(request.module, "DEFINITIONS", DEFINITIONS)
    with Server(tmp_path_factory.mktemp("console") / "home", definitions) as server:
        yield server
    assert_home_replays(server.home)


@pytest.fixture
def site(server):
    with server.http() as http:
        yield Site(server, http)


@pytest.fixture
def page(browser, server):
    """The test fails if a script throws, the content security policy is broken, or another origin is asked."""
    context, faults = browser.new_context(viewport={"width": 1360, "height": 850}), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
    context.on("request", lambda request: request.url.startswith((server.url, "file:")) or faults.append(request.url))
    yield context.new_page()
    context.close()
    assert faults == []
