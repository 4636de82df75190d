"""A night's work in a real browser."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.console.site import confirm, press


def action_buttons(page):
    return page.locator("main button:not(.link)")


def test_raise_an_event_and_watch_its_job_finish(site, page):
    site.open(page, "events")
    press(page, "Raise Statement")
    confirm(page, "Raise", comment="   ")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("comment")
    confirm(page, "Raise", comment="March", data='{"account": 12345678901234567890}')
    expect(page.get_by_role("dialog")).to_be_hidden()

    page.get_by_role("link", name="Overview").click()
    page.get_by_role("region", name="Running").get_by_role("link", name="Load").click()
    expect(page.get_by_role("group", name="Output")).to_have_text("loading March")
    expect(page.locator(".heading button")).to_have_text(["Kill", "Abandon"])
    expect(page.get_by_role("region", name="Why")).to_contain_text('with data {"account":12345678901234567890}')
    (site.server.home.parent / "go").touch()
    expect(page.locator("h1")).to_contain_text("Finished OK")
    expect(page.get_by_role("group", name="Output")).to_have_text("loading March loaded")

    page.get_by_role("link", name="Graph").first.click()
    expect(page.get_by_role("link", name="Job Load Finished OK")).to_be_visible()
    expect(page.get_by_role("link", name="Event Loaded Raised")).to_be_visible()


def test_restart_a_failed_job_and_scrub_back_to_its_failure(site, page):
    id = site.finished("Flaky")
    failed_at = site.position()
    listed = page.get_by_role("region", name="Failed").get_by_role("link", name=f"Flaky #{id}", exact=True)
    site.open(page)
    press(page, f"Restart Flaky #{id}")
    confirm(page, "Restart", comment="feed is back")
    expect(listed).to_be_hidden()
    site.visit(page, f"jobs/{id}")
    expect(page.locator("h1")).to_contain_text("Finished OK")
    expect(page.get_by_role("group", name="Output")).to_have_text("second time lucky")

    page.get_by_role("slider").fill(str(failed_at))
    expect(page.locator("h1")).to_contain_text("Failed")
    expect(page.get_by_text("The past, read-only.")).to_be_visible()
    expect(page.get_by_role("region", name="Why")).not_to_contain_text("feed is back")
    expect(action_buttons(page)).to_have_count(0)
    page.get_by_role("link", name="Overview").click()
    expect(listed).to_be_visible()
    expect(action_buttons(page)).to_have_count(0)

    page.get_by_role("link", name="Back to now").click()
    expect(listed).to_be_hidden()
    expect(page.get_by_role("button", name="Pause the engine")).to_be_visible()


def test_a_time_is_read_in_the_definitions_zone(site, page):
    started = site.get("log/recent", before=2)["entries"][0]["entry"]["time"]
    year_before = datetime.fromisoformat(started).astimezone(ZoneInfo("Asia/Tokyo")).year - 1
    site.open(page)
    page.get_by_title("Go to a time").click()
    with page.expect_request(re.compile("summary.at=")) as asked:
        confirm(page, "Go", time=f"{year_before}-06-01T09:00:05")
    assert f"{year_before}-06-01T00%3A00%3A05" in asked.value.url
    expect(page).to_have_url(re.compile(r"\?at=1$"))


def test_a_keyed_queue_is_cleared_and_withdrawn_from(site, page):
    ids = [site.do("event.raise", event="Parcel", key="7", comment=text)["id"] for text in ("one", "two", "three")]
    site.open(page, "events?name=Parcel")
    queue = page.get_by_role("region", name="Queue").get_by_role("listitem")
    expect(queue).to_contain_text(["one", "two", "three"])
    press(page, f"Withdraw Parcel #{ids[1]}")
    confirm(page, "Withdraw")
    expect(queue).to_contain_text(["one", "three"])
    press(page, f"Clear Parcel/7 #{ids[0]}")
    expect(page.get_by_role("dialog").get_by_label("Comment")).to_have_attribute("required", "")
    confirm(page, "Clear", comment="shipped")
    expect(queue).to_have_text([re.compile("^Raised.*three")])


def test_submit_and_waive(site, page):
    site.open(page, "jobs")
    press(page, "Submit a job")
    confirm(page, "Submit", job="Blocked", parameters="REGION")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("NAME=value")
    confirm(page, "Submit", parameters="REGION=a=b")
    page.get_by_role("link", name="Blocked").first.click()
    expect(page.get_by_role("region", name="Waiting for")).to_contain_text("Never")
    expect(page.get_by_role("region", name="Parameters")).to_contain_text("a=b")
    page.get_by_role("button", name="Waive").first.click()
    confirm(page, "Waive")
    expect(page.locator("h1")).to_contain_text("Finished OK")


def test_the_overview_shows_held_queues_and_absent_agents(site, page):
    site.do("queue.hold", queue="payments")
    site.open(page)
    expect(page.get_by_role("region", name="Agents")).to_contain_text(re.compile("warehouse.*Never seen"))
    expect(page.get_by_role("region", name="Queues")).to_contain_text("paymentsHeld")
    press(page, "Release queue payments")
    confirm(page, "Release")
    expect(page.get_by_role("button", name="Hold queue payments")).to_be_visible()


def test_an_event_raised_for_over_an_hour_needs_attention(site, page):
    site.do("event.raise", event="Order", key="left-over")
    site.open(page)
    stale = page.get_by_role("region", name="Events Raised for over an hour")
    expect(stale).to_be_hidden()

    def two_hours_later(route):
        summary = route.fetch().json()
        route.fulfill(json=summary | {"stale_count": len(summary["raised"])})

    page.route("**/v1/summary*", two_hours_later)
    site.do("message", text="tick")
    expect(stale).to_contain_text("left-over")
    page.unroute_all(behavior="ignoreErrors")


def test_output_read_in_the_past_is_completed_on_return(site, page):
    id = site.do("job.submit", job="Paced")["id"]
    site.open(page, f"jobs/{id}")
    expect(page.get_by_role("group", name="Output")).to_have_text("begun")
    site.visit(page, f"jobs/{id}?at={site.position()}&task=main")
    expect(page.get_by_role("group", name="Output")).to_have_text("begun")
    (site.server.home.parent / "go-on").touch()
    site.get(f"jobs/{id}", wait=50)
    page.get_by_role("link", name="Back to now").click()
    expect(page.get_by_role("group", name="Output")).to_have_text("begun ended")


def test_long_output_shows_its_end(site, page):
    site.open(page, f"jobs/{site.finished('Chatty')}")
    expect(page.get_by_text("This is the end of it.")).to_be_visible()
    text = page.get_by_role("group", name="Output").inner_text()
    assert text.endswith("199999\n200000\n") and len(text) <= 100_000


def test_an_auditor_is_offered_no_action(site, page):
    id = site.finished("Flaky")
    site.do("schedule.trigger", schedule="Yearly")
    (run,) = site.get("summary")["runs"]
    site.do("event.raise", event="Loaded")
    places = ["jobs", f"jobs/{id}", f"jobs?run={run['id']}", "events", "events?name=Loaded", ""]
    places += [f"runs/{run['id']}", "definitions"]
    for role, acts in (("operator", True), ("auditor", False)):
        site.open(page, "log", site.token(role)["token"])
        for place in places:
            site.visit(page, place)
            assert (action_buttons(page).count() > 0) is acts, (role, place)
        press(page, "Sign out")
        expect(page.get_by_label("Token")).to_be_visible()


def test_a_scoped_token_sees_its_own_names(site, page):
    site.open(page, "events", site.token("operator", "Load*")["token"])
    expect(page.locator("tbody tr")).to_contain_text(["Loaded"])
    expect(page.locator("tbody tr")).to_have_count(1)
    others = ("runs", "schedules", "approvals", "resources", "definitions", "definitions?kind=job&name=Load", "reports")
    for place in ("", "jobs", "log", "graph", *others):
        site.visit(page, place)
        expect(page.locator("main [role=alert]")).to_have_count(0)
        expect(page.locator("main")).not_to_contain_text("Yearly")
    site.visit(page, "resources")
    expect(page.locator("main")).to_contain_text("No resource is in this token's scope.")
    site.visit(page, "")
    expect(page.locator("a.tile")).to_have_count(5)
    expect(page.locator("a.tile[href]")).to_have_count(4)


def test_the_keyboard_is_enough(site, page):
    site.open(page)
    page.keyboard.press("3")
    expect(page.locator("h1")).to_have_text("Events")
    page.keyboard.press("/")
    page.keyboard.type("order\n")
    expect(page.locator("tbody tr")).to_have_count(1)
    wanted = page.get_by_role("button", name="Raise Order")
    for _ in range(10):
        page.keyboard.press("Tab")
        if wanted.evaluate("element => element === document.activeElement"):
            break
    expect(wanted).to_have_css("outline-style", "solid")
    page.keyboard.press("Enter")
    page.keyboard.type("by-keys\n")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(wanted).to_be_focused()
    assert len(site.get("events/Order", key="by-keys")) == 1
    page.keyboard.press("[")
    expect(page.get_by_text("The past, read-only.")).to_be_visible()
    page.keyboard.press("n")
    expect(page.get_by_text("The past, read-only.")).to_be_hidden()


def test_it_recovers_from_an_engine_restart(site, page):
    site.open(page, "log?type=message.*")
    site.server.kill()
    try:
        expect(page.get_by_text("Reconnecting.")).to_be_visible()
    finally:
        site.server.start()
    site.do("message", text="back again")
    expect(page.locator("tbody")).to_contain_text("back again")
    expect(page.get_by_text("Reconnecting.")).to_be_hidden()
