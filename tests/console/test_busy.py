"""The console beside 10,000 live jobs and a caller that keeps raising."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

from playwright.sync_api import expect

from tests.console.site import confirm, press
from tests.http.helpers import raise_many


def test_every_view_shows_and_a_job_can_be_acted_on(site, page):
    newest = site.do_many([{"type": "job.submit", "job": "Blocked"}] * 10_000)[-1]["id"]
    done = Event()

    def keep_raising():
        with site.server.http() as http:
            while not done.wait(0.05):
                raise_many(http, 500, "Noise")

    with ThreadPoolExecutor(1) as thread:
        raising = thread.submit(keep_raising)
        try:
            site.open(page, "log")
            for place in ("", "jobs", "events", "events?name=Noise", "graph", f"jobs/{newest}"):
                site.visit(page, place)
                expect(page.locator("main [role=alert]")).to_have_count(0)
                assert page.locator("main *").count() < 5_000, place
            press(page, f"Skip Blocked #{newest}")
            confirm(page, "Skip")
            expect(page.locator("h1")).to_contain_text("Skipped")
        finally:
            done.set()
        raising.result()
    assert site.get("status", most_jobs=1)["events"]["Noise"]["pending"] > 0
