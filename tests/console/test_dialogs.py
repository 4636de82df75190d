"""A dialog acts once, on what it names, however long it is left open and however its answer travels."""

import re

from playwright.sync_api import expect

from tests.console.site import confirm, press


def problem(page):
    return page.get_by_role("dialog").get_by_role("alert")


def notices(page):
    return page.locator(".notices")


def statuses(site, event):
    return [each["status"] for each in site.get(f"events/{event}")]


def test_a_clear_is_refused_once_another_event_has_taken_its_place(site, page):
    first, second, _ = (site.do("event.raise", event="Loaded")["id"] for _ in range(3))
    site.open(page)
    for place, id in (("events", first), ("events?name=Loaded", second)):
        site.visit(page, place)
        press(page, f"Clear Loaded #{id}")
        site.do("event.clear", event="Loaded")
        confirm(page, "Clear")
        expect(problem(page)).to_contain_text(str(id))
        press(page, "Go back")
    assert statuses(site, "Loaded") == ["Cleared", "Cleared", "Raised"]


def test_a_restart_is_refused_once_the_job_has_run_again(site, page):
    id = site.finished("Flaky")
    site.open(page, f"jobs/{id}")
    press(page, f"Restart Flaky #{id}")
    expect(page.get_by_role("dialog")).to_contain_text("Failed, attempt 1")
    site.do("job.restart", job=id)
    site.get(f"jobs/{id}", wait=50)
    confirm(page, "Restart")
    expect(problem(page)).to_be_visible()
    assert site.get(f"jobs/{id}")["attempt"] == 2


def test_a_cancel_spares_a_later_run_of_the_same_date(site, page):
    first = site.do("workflow.build", workflow="Close")["id"]
    site.open(page, f"jobs?run={first}")
    page.get_by_role("button", name="Cancel run").click()
    expect(page.get_by_role("dialog").get_by_role("button")).to_have_text(["Go back", "Cancel run"])
    site.do("workflow.cancel", workflow="Close")
    site.do("workflow.build", workflow="Close", force=True)
    confirm(page, "Cancel run")
    expect(problem(page)).to_contain_text(str(first))
    assert site.get("runs")[-1]["status"] == "Open"
    site.do("workflow.cancel", workflow="Close")


def test_a_withdrawal_counts_what_it_takes(site, page):
    site.do_many([{"type": "event.raise", "event": "Order", "key": key} for key in "aaabb"])
    site.open(page, "events?name=Order")
    press(page, "Withdraw 3 Pending of Order, under 2 keys")
    site.do("event.raise", event="Order", key="b")
    confirm(page, "Withdraw 3 Pending")
    expect(problem(page)).to_contain_text("changed to 4")
    press(page, "Go back")

    page.get_by_role("link", name="a", exact=True).first.click()
    press(page, "Withdraw 2 Pending of Order/a")
    confirm(page, "Withdraw 2 Pending")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert [each["key"] for each in site.get("event-queue", event="Order")["pending"]] == ["b", "b"]


def test_a_command_whose_answer_was_lost_can_be_sent_again_but_not_changed(site, page):
    lose_one_answer = """() => {
        const send = fetch;
        window.fetch = async (path, options) => {
            const answer = await send(path, options);
            if (path !== "v1/commands") return answer;
            window.fetch = send;
            throw new TypeError("the connection was lost");
        };
    }"""
    site.open(page, "events")
    page.evaluate(lose_one_answer)
    press(page, "Raise Noise")
    confirm(page, "Raise", comment="first")
    expect(problem(page)).to_contain_text("will not do it twice")
    expect(page.get_by_label("Comment")).to_be_disabled()
    assert len(site.get("events/Noise")) == 1
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert [each["comment"] for each in site.get("events/Noise")] == ["first"]


def test_a_late_answer_leaves_the_next_dialog_alone(site, page):
    held = []
    page.route("**/v1/commands", lambda route: held.append(route))
    site.open(page, "events")
    for comment, outcome in (("slow", "Done: Raise Parcel"), ("x" * 100_000, "Not done: Raise Parcel")):
        press(page, "Raise Parcel")
        confirm(page, "Raise", key="k", comment=comment)
        expect(page.get_by_role("dialog")).to_contain_text("Sending…")
        press(page, "Close")
        press(page, "Raise Never")
        page.get_by_label("Comment").fill("half typed")
        held.pop().continue_()
        expect(notices(page)).to_contain_text(outcome)
        expect(page.get_by_role("dialog", name="Raise Never").get_by_label("Comment")).to_have_value("half typed")
        expect(problem(page)).to_have_count(0)
        press(page, "Go back")


def test_a_trigger_links_to_what_it_made_or_says_why_it_made_nothing(site, page):
    site.open(page)
    press(page, "Trigger schedule Monthly")
    confirm(page, "Trigger")
    notices(page).get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text(f"Audit#{site.get('runs', workflow='Audit')[0]['id']}")

    site.visit(page, "")
    for schedule, reason in (("Monthly", "open"), ("Bygone", "Obsolete")):
        press(page, f"Trigger schedule {schedule}")
        confirm(page, "Trigger")
        expect(problem(page)).to_contain_text(reason)
        press(page, "Go back")


def test_a_scoped_operator_is_offered_only_what_will_be_allowed(site, page):
    id = site.finished("Flaky")
    token = site.token("operator", "Flaky")["token"]
    site.open(page, "", token)
    expect(page.get_by_role("button", name=f"Restart Flaky #{id}")).to_be_visible()
    expect(page.get_by_role("region", name="Alerts")).to_be_visible()
    expect(page.get_by_role("button", name="Pause the engine")).to_have_count(0)
    with site.server.http(token) as http:
        alert = http.get("/v1/summary").json()["alerts"][0]["id"]
    press(page, f"Acknowledge alert {alert}")
    confirm(page, "Acknowledge")
    expect(page.get_by_role("button", name=f"Acknowledge alert {alert}")).to_have_count(0)


def test_what_a_job_waits_for_comes_with_buttons_and_links_in_one_zone(site, page):
    id = site.do("job.submit", job="Blocked", at="2090-01-01T00:00:00Z", hold=True, request_id="r-1")["id"]
    site.open(page, f"jobs/{id}")
    waiting = page.get_by_role("region", name="Waiting for")
    expect(waiting).to_contain_text("2090-01-01 09:00:00")
    expect(waiting.get_by_role("button")).to_have_text(["Start now", "Release", "Waive"])
    expect(page.locator("main")).not_to_contain_text(re.compile("UTC|latchlog|request.id|r-1"))
    waiting.get_by_role("button", name="Release").click()
    confirm(page, "Release")
    expect(waiting.get_by_role("button")).to_have_text(["Start now", "Waive"])
    waiting.get_by_role("link", name="raise Never").click()
    expect(page.locator("h1")).to_contain_text("Never")

    site.visit(page, "log")
    expect(page.locator("tbody")).to_contain_text("sent job.release")
    expect(page.locator("tbody")).not_to_contain_text(re.compile(r'UTC|request.id|r-1|\w="|"type":'))
    site.visit(page, "events?name=Nevr")
    expect(page.get_by_role("alert").locator("p").first).to_have_text(re.compile(r"Never\W*\?$"))
