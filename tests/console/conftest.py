import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.chromium import FLAGS
from tests.console.deployments import deployed
from tests.console.site import DEFINITIONS, Site
from tests.replaying import assert_home_replays

PATIENCE_MS = 60_000
BROWSER = os.environ.get("LATCHLOG_TEST_BROWSER", "chromium")
DEPLOYMENT = os.environ.get("LATCHLOG_TEST_DEPLOYMENT", "").replace(",", " ").split()
# The headless shell is Chromium without its windows, and takes a third less processor time.
PROGRAMS = {
    "chromium": ("chromium-headless-shell", "chromium", "chromium-browser"),
    "firefox": ("firefox-esr", "firefox"),
}


@pytest.fixture(scope="package")
def downloads(tmp_path_factory):
    """The folder in which the browser saves files."""
    return tmp_path_factory.mktemp("downloads")


# Playwright's blocking API keeps an event loop running, so it must end before another package's async tests begin.
@pytest.fixture(scope="package")
def browser(downloads):
    if (program := next(filter(None, map(shutil.which, PROGRAMS[BROWSER])), None)) is None:
        pytest.skip(f"{BROWSER} is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        # This channel drives a stock Firefox, over WebDriver BiDi.
        options = {"channel": "moz-firefox"} if BROWSER == "firefox" else {"args": FLAGS}
        browser = playwright[BROWSER].launch(executable_path=program, downloads_path=downloads, **options)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def server(request, tmp_path_factory):
    definitions = getattr(request.module, "DEFINITIONS", DEFINITIONS)
    with deployed(tmp_path_factory.mktemp("console") / "home", definitions, DEPLOYMENT) as server:
        yield server
    if "failover" not in DEPLOYMENT:
        assert_home_replays(server.home)


@pytest.fixture
def site(server):
    with server.http() as http:
        yield Site(server, http)


@pytest.fixture
def page(browser, server):
    """The test fails if a script throws, the content security policy is broken, or another origin is asked."""
    context = browser.new_context(viewport={"width": 1360, "height": 850}, ignore_https_errors=True)
    faults = []
    own = (server.url, f"blob:{server.url}", "file:")
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
    context.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield context.new_page()
    context.close()
    assert faults == []
