"""What is on show is true, whole and within reach, on a night with many and long names."""

import json
import re
from datetime import UTC, date, datetime, timedelta
from itertools import count

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.console.site import confirm, press, region, rows, settle, type_filter, type_in
from tests.waiting import eventually

LONG = "Finance.Europe.Settlement.EndOfDay.Reconciliation.{}.Statements.Inbound"
UNTIL_GO = "until [ -e go ]; do sleep 0.05; done"
FAN = [f"Fan{n}" for n in range(30)]
LABELS = {"owner": LONG.format("Team"), "tags": [LONG.format("Tag")], "description": "word " * 60}
DEFINITIONS = json.dumps(
    {
        "queues": {f"Queue{n}": {} for n in range(55)},
        "resources": {LONG.format("Ledger"): {}},
        "events": {"Key": {"keyed": True}, "Plain": {}, "Never": {}, "File": {}}
        | {LONG.format(bank): {} for bank in ("North", "South")}
        | {f"Event{n}": {} for n in range(120)},
        "jobs": {
            "Slow": {"run": "sleep 600", "planned_end": "1s", "late_to_finish_after": "0s"},
            "Broken": {"run": "exit 1"},
            "Import": {
                "run": '[ "$LATCHLOG_EVENT_COMMENT" = good ]',
                "wait": [{"event": "File", "auto_submit": "always", "clears": True}],
            },
            "Payments.Settle": {"wait": ["Never"]},
            "Überweisung": {},
            "Join": {},
            "Quick": {},
            "Link": {},
            "Snapped": {"run": "exit 1"},
            "Needy": {"wait": [f"Event{n}" for n in range(30)]},
            "Shared": {},
            "A": {"triggers": [{"status": "FinishedOk", "command": "$JOB:RELEASE,,,Überweisung"}]},
            "B": {},
            "Loud": {
                "phases": [
                    {"name": "main", "tasks": {"bad": {"run": "echo the cause; exit 1"}, "loud": {"run": "seq 50000"}}}
                ],
                "retries": {"count": 1, "delay": "1h"},
            },
            "Ticker": {"run": f"seq 50000; {UNTIL_GO}; seq 50000; echo the newest; sleep 600"},
        }
        | {name: {"wait": ["Never"]} for name in FAN}
        | {LONG.format(bank): {"wait": [LONG.format(bank)]} | LABELS for bank in ("North", "South")}
        | {LONG.format("Payout"): {"approval": {}, "uses": {LONG.format("Ledger"): 1}}},
        "workflows": {
            "Short": {"jobs": {"Überweisung": {}, "Broken": {"after": ["Überweisung"]}}},
            "Wide": {"jobs": {name: {} for name in FAN} | {"Join": {"after": FAN}}},
            "Chain": {
                "jobs": {"Link0": {"job": "Link"}, "Last": {"job": "Snapped", "after": ["Link11"]}}
                | {f"Link{n + 1}": {"job": "Link", "after": [f"Link{n}"]} for n in range(11)}
            },
            "Brief": {"jobs": {"Quick": {}}},
            "One": {"jobs": {"A": {}, "Shared": {"after": ["A"]}}},
            "Two": {"jobs": {"Shared": {}, "B": {"after": ["Shared"]}}},
        },
        "schedules": {f"Schedule{n}": {"cron": f"{n} 3 1 6 *", "submit": "Payments.Settle"} for n in range(55)},
    },
    indent=1,
)
PHONE = {"width": 390, "height": 700}
_years = count(2090)


def test_a_late_job_is_still_running_and_a_killed_one_says_so(site, page):
    id = site.do("job.submit", job="Slow")["id"]
    site.open(page)
    expect(region(page, "Late")).to_contain_text("Slow")
    expect(region(page, "Running")).to_contain_text("Late to finish")
    site.do("job.kill", job=id)
    expect(region(page, "Failed")).to_contain_text(f"Slow #{id}killed")


def test_a_count_agrees_with_its_list_though_jobs_end_between_the_two_reads(site, page):
    def as_it_was_just_before(route):
        route.fulfill(json=route.fetch().json() | {"job_counts": {"Running": 4}})

    page.route("**/v1/summary*", as_it_was_just_before)
    site.open(page)
    expect(region(page, "Running")).to_contain_text("No job is running.")
    expect(page.get_by_role("link", name="Running 0")).to_be_visible()
    page.unroute_all(behavior="ignoreErrors")


def test_a_long_run_opens_at_its_failure_and_can_be_seen_whole(site, page):
    run = site.do("workflow.build", workflow="Chain")["id"]
    eventually(lambda: site.get("jobs", run=run, status="Failed"))
    site.open(page, f"runs/{run}")
    expect(page.locator(".node.bad")).to_be_in_viewport(ratio=0.9)
    expect(page.locator(".node").first).not_to_be_in_viewport()
    page.get_by_role("link", name="Fit to view").click()
    for node in page.locator(".node").all():
        expect(node).to_be_in_viewport(ratio=0.9)
    site.do("workflow.cancel", workflow="Chain")


def test_a_failure_is_not_counted_as_progress_nor_hidden_by_a_later_success(site, page):
    site.do("workflow.build", workflow="Short")
    site.do_many([{"type": "event.raise", "event": "File", "comment": comment} for comment in ("bad", "good")])
    site.open(page, "jobs?definition=Import")
    expect(rows(page)).to_contain_text(["Finished OK", "Failed"])
    site.visit(page, "")
    expect(region(page, "Open runs")).to_contain_text("1 of 2 jobs done, 1 failed")
    for kind, name in (("Job", "Import"), ("Workflow", "Short")):
        site.visit(page, f"graph?focus={kind.lower()}:{name}")
        expect(page.get_by_role("link", name=f"{kind} {name} Failed")).to_be_visible()


def test_a_status_and_an_action_that_the_console_never_heard_of_take_their_places(site, page):
    id = site.do("job.submit", job="Payments.Settle")["id"]

    def with_novelties(route):
        route.fulfill(json=route.fetch().json() | {"status": "WeatherWait", "actions": ["check_sky"]})

    page.route(f"**/v1/jobs/{id}", with_novelties)
    page.route("**/v1/me/commands", lambda route: route.fulfill(json=["job.check_sky"]))
    site.open(page, f"jobs/{id}")
    expect(page.locator("h1")).to_contain_text("Weather wait")
    expect(page.locator("main button")).to_have_text(["Check sky"])
    page.unroute_all(behavior="ignoreErrors")


def test_at_the_moment_of_a_clear_the_queue_still_holds_what_is_pending(site, page):
    site.do_many([{"type": "event.raise", "event": "Plain", "comment": text} for text in ("ahead", "behind")])
    position = site.do("event.clear", event="Plain")["position"]
    site.open(page, f"events?name=Plain&at={position}")
    expect(region(page, "Queue").get_by_role("listitem")).to_have_text([re.compile("^Pending.*behind")])


def test_every_list_shows_its_total_and_reaches_its_last_item(site, page):
    site.do_many([{"type": "event.raise", "event": "Key", "key": f"key-{n}"} for n in range(62)])
    site.open(page, "graph")
    for place, name, total, last in [
        ("", "Next scheduled", 55, "Schedule54"),
        ("", "Queues", 56, "Queue54"),
        ("events?name=Key", "Queue", 62, "key-61"),
    ]:
        site.visit(page, place)
        expect(region(page, name)).to_contain_text(f"1 to 50 of {total}")
        region(page, name).get_by_role("button", name="Next").click()
        expect(region(page, name)).to_contain_text(last)
    type_filter(page, "Key", "KEY-17")
    expect(region(page, "Queue").get_by_role("listitem")).to_contain_text(["key-17"])

    site.do("workflow.build", workflow="Wide")
    site.visit(page, f"jobs/{site.get('jobs', definition='Join')[0]['id']}")
    expect(region(page, "Waiting for")).to_contain_text("10 more jobs")
    page.get_by_text("10 in the way").click()
    expect(region(page, "Waiting for").get_by_role("link", name=re.compile(r"^#\d+$"))).to_have_count(30)


def test_a_job_with_thirty_waits_and_an_event_with_thirty_waiters_list_them_all(site, page):
    site.open(page, f"jobs/{site.do('job.submit', job='Needy')['id']}")
    expect(region(page, "Waiting for").get_by_role("link", name=re.compile("^raise Event"))).to_have_count(30)
    site.visit(page, "definitions?kind=event&name=Never")
    expect(region(page, "Leads to").get_by_role("link", name=re.compile("^Fan"))).to_have_count(30)


def test_finished_jobs_and_runs_and_the_log_s_matches_have_a_total_that_follows_the_log(site, page):
    def build(days):
        dates = (str(date(2001, 1, 1) + timedelta(day)) for day in days)
        site.do_many([{"type": "workflow.build", "workflow": "Brief", "date": each} for each in dates])

    build(range(210))
    pager = page.locator(".pager")
    site.open(page, "jobs?definition=quick&show=done")
    expect(pager).to_contain_text("100 of 210 jobs")
    press(page, "Older")
    build([210])
    expect(pager).to_contain_text("100 of 211 jobs")
    site.visit(page, "runs?workflow=brief")
    expect(pager).to_contain_text("100 of 211 runs")
    site.visit(page, "log?type=job.submitted&job=quick")
    expect(pager).to_contain_text("200 of 211 entries")
    build([211])
    expect(pager).to_contain_text("200 of 212 entries")
    press(page, "Older")
    expect(pager).to_contain_text("12 of 212 entries")


def test_the_graph_reaches_every_match_and_every_link(site, page):
    site.open(page, "graph")
    page.get_by_label("Find a definition").fill("schedule")
    expect(page.locator(".matches")).to_contain_text("50 of 55")
    press(page, "Show more")
    expect(page.locator(".matches a")).to_have_count(55)
    page.get_by_label("Find a definition").clear()
    site.visit(page, "graph?focus=job:Payments.Settle")
    expect(region(page, "All its links")).to_contain_text("1 to 50 of 56")


def test_the_graph_has_all_the_true_links_and_no_others(site, page):
    site.open(page)
    links = page.evaluate(
        """async (definitions) => {
            const graph = (await import("./console/graph/model.js")).buildGraph(definitions);
            const label = (node) => (node.isShared ? `${node.name} in ${node.workflow}` : node.name);
            return [...graph.values()].flatMap((node) =>
                [...node.next.keys()].map((id) => [label(node), label(graph.get(id))]));
        }""",
        site.get("definitions"),
    )
    assert sorted(link for link in links if link[0].split()[0] in ("One", "Two", "A", "B", "Shared")) == [
        ["A", "Shared in One"],
        ["A", "Überweisung"],
        ["One", "A"],
        ["Shared in Two", "B"],
        ["Two", "Shared in Two"],
    ]
    site.visit(page, "graph?focus=job:Shared")
    expect(page.locator(".node.centre")).to_contain_text("in One")


def test_back_returns_to_the_same_rows(site, page):
    site.open(page, "events")
    link = page.get_by_role("link", name="Event80", exact=True)
    link.scroll_into_view_if_needed()
    top = link.bounding_box()["y"]
    link.click()
    expect(page.locator("h1")).to_contain_text("Event80")
    page.go_back()
    expect(link).to_be_in_viewport()
    assert link.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_jobs_are_filtered_by_part_of_a_name_and_by_date(site, page):
    dates = ("2020-01-01", "2020-01-02", "2020-01-03")
    live = [site.do("job.submit", job="Payments.Settle", date=date)["id"] for date in dates]
    ended = [site.do("job.submit", job="Überweisung", date=date)["id"] for date in dates]
    site.finished("Broken")
    site.server.restart()  # Those that ended are now found only in the index.
    site.open(page, "jobs")
    type_in(page, "Job definition", "settle")
    page.get_by_role("link", name="Failed").click()
    expect(page).to_have_url(re.compile("definition=settle&show=failed"))
    expect(page.get_by_text("No job matches.")).to_be_visible()

    page.get_by_role("link", name="All", exact=True).click()
    page.get_by_label("Business date from").fill(dates[1])
    page.get_by_label("Business date to").fill(dates[1])
    expect(rows(page)).to_have_text([re.compile(f"Payments.Settle #{live[1]}")])
    type_filter(page, "Job definition", "üBERW")
    expect(rows(page)).to_have_text([re.compile(f"Überweisung #{ended[1]}")])
    for text in ("*", "[", '"Pay"'):
        site.visit(page, f"jobs?definition={text}")
        expect(rows(page)).to_have_count(0)


def test_the_log_is_filtered_by_parts_of_names_and_by_date(site, page):
    alice = site.http.post("/v1/tokens", json={"name": "alice", "role": "operator"}).json()["token"]
    with site.server.http(alice) as http:
        http.post("/v1/commands", json={"type": "event.raise", "event": "Event119"}).raise_for_status()
    id = site.finished("Broken")
    today = datetime.now(UTC).date()
    site.open(page, "log")
    type_filter(page, "Actor", "Alic")
    expect(rows(page)).to_have_text([re.compile("Event119.* by alice")])
    site.visit(page, f"log?event=vent119&type=Raised&from={today - timedelta(1)}&to={today + timedelta(1)}")
    expect(rows(page)).to_have_count(1)
    for dates in (f"from={today + timedelta(2)}", f"to={today - timedelta(2)}"):
        site.visit(page, f"log?{dates}")
        expect(page.get_by_text("No entry matches.")).to_be_visible()
    site.visit(page, "log?job=broken&type=task.ended")
    expect(rows(page).first).to_contain_text(f"of job {id} ended")


def test_the_failure_comes_first_while_a_job_waits_to_retry_and_when_it_has_failed(site, page):
    id = site.do("job.submit", job="Loud")["id"]
    site.open(page, f"jobs/{id}")
    expect(page.locator(".facts")).to_contain_text("Attempt2")
    expect(page.get_by_role("group", name="Output")).to_have_text("the cause")
    site.do("job.start", job=id)
    expect(page.locator("h1")).to_contain_text("Failed")
    expect(page.get_by_label("Attempt")).to_have_value("2")
    expect(page.get_by_role("group", name="Output")).to_have_text("the cause")
    page.get_by_label("Task", exact=True).select_option("All tasks")
    expect(page.get_by_role("group", name="Output")).to_contain_text("50000")


def test_live_output_says_when_it_is_paused(site, page):
    id = site.do("job.submit", job="Ticker")["id"]
    site.open(page, f"jobs/{id}")
    output = page.get_by_role("group", name="Output")
    expect(output).to_contain_text("50000")
    output.evaluate("box => new Promise(done => { box.addEventListener('scroll', done); box.scrollTop = 0 })")
    (site.server.home.parent / "go").touch()
    expect(page.get_by_text("Paused while you read")).to_be_visible()
    expect(page.get_by_text("This is the end of it.")).to_be_hidden()
    press(page, "Follow")
    expect(output).to_contain_text("the newest")
    site.do("job.kill", job=id)
    site.get(f"jobs/{id}", wait=50)


def test_the_clock_and_ages_count_from_the_time_asked_for(site, page):
    site.do("event.raise", event="Event100")
    written = datetime.fromisoformat(site.get("events/Event100")[0]["time"])
    asked = written.replace(microsecond=0) + timedelta(seconds=2)
    site.open(page, "events?name=Event100")
    expect(region(page, "Queue")).to_contain_text(re.compile(r"([3-9]|\d\d)s ago"))
    page.get_by_title("Go to a time").click()
    confirm(page, "Go", time=f"{asked:%Y-%m-%dT%H:%M:%S}".removesuffix(":00"))
    expect(page.get_by_text(f"how things stood at {asked:%Y-%m-%d %H:%M:%S}")).to_be_visible()
    expect(region(page, "Queue")).to_contain_text("2s ago")


def places_of_every_view(site):
    """Puts long names and a long comment in each."""
    for bank in ("North", "South"):
        site.do("event.raise", event="Key", key=LONG.format(bank), comment="word " * 120)
        job = site.do("job.submit", job=LONG.format(bank), comment="word " * 120)["id"]
    run = site.do("workflow.build", workflow="Short", date=f"{next(_years)}-01-01")["id"]
    site.do("job.submit", job=LONG.format("Payout"))
    graph = f"graph?focus=job:{LONG.format('South')}"
    return [
        "jobs",
        f"jobs/{job}",
        f"jobs?run={run}",
        f"why/{run}",
        "events",
        "events?name=Key&key=Fin",
        graph,
        "runs",
        f"runs/{run}",
        "definitions?find=Fin",
        f"definitions?kind=job&name={LONG.format('South')}",
        "schedules?find=Schedule5",
        "approvals?show=all",
        "resources",
        "reports?show=jobs",
        "",
        "log",
    ]


def test_on_a_phone_nothing_that_tells_rows_apart_is_cut_and_dialogs_fit(site, page):
    cut_off = """() => [...document.querySelectorAll("main :is(bdi, .id, button)")].filter((each) => {
        const holder = each.closest("td, li, .panel, main").getBoundingClientRect();
        const { right } = each.getBoundingClientRect();
        return !each.closest(".graph") && right > Math.min(holder.right, innerWidth) + 1;
    }).map((each) => each.textContent)"""
    page.set_viewport_size(PHONE)
    site.open(page, "graph")
    for place in places_of_every_view(site):
        site.visit(page, place)
        assert page.evaluate(cut_off) == [], place
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], place
    row = rows(page).filter(has_text="word word").first
    expect(row.locator(".actor")).to_be_visible()
    row.get_by_role("button").click()
    expect(page.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)


def test_on_a_desktop_long_names_and_comments_are_shown_whole(site, page):
    clipped = """() => [...document.querySelectorAll("main :is(td, td *, .items > li, .items > li *)")]
        .filter((each) => getComputedStyle(each).overflow !== "visible" && !each.matches("svg, .unseen"))
        .filter((each) => each.scrollWidth > each.clientWidth + 1 || each.scrollHeight > each.clientHeight + 1)
        .map((each) => each.textContent)"""
    name = LONG.format("North")
    comment = "Raised again by hand, as the file for the second of the month came in late: 7"
    site.do("event.raise", event="Key", key=f"Desk.{name}", comment=comment)
    site.do("job.submit", job=name, date="2030-01-01")
    page.set_viewport_size({"width": 1280, "height": 800})
    site.open(page, "resources")
    for place in ("jobs?from=2030-01-01&to=2030-01-01", "events?find=North", "events?name=Key&key=Desk"):
        site.visit(page, place)
        expect(page.locator("main")).to_contain_text(name)
        assert page.evaluate(clipped) == [], place
    expect(region(page, "Queue")).to_contain_text(comment)


def test_long_names_in_the_graph_keep_what_tells_them_apart(site, page):
    site.open(page, f"graph?focus=job:{LONG.format('South')}")
    expect(page.locator(".node.centre .title bdi")).to_have_text("Finance.Europe… South.Statements…")


def test_every_view_is_clean_under_axe(site, page):
    def check(where):
        found = []
        for scheme, only in (("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})):
            page.emulate_media(color_scheme=scheme)
            options = {"resultTypes": ["violations"]} | only
            found += page.evaluate("async (options) => (await axe.run(options)).violations", options)
        assert [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in found] == [], (
            where
        )

    page.goto(site.server.url)
    expect(page.get_by_label("Token")).to_be_visible()
    # Loaded once, as it is slow to load and the console never leaves the page.
    page.evaluate(Axe().axe_script)
    check("signing in")
    site.open(page, "graph")
    for place in places_of_every_view(site):
        # Short lists have the same markup as long ones, and take far less time to check.
        site.visit(page, place + {"log": "?job=North", "events": "?find=Fin", "jobs": "?show=failed"}.get(place, ""))
        check(place)
    site.visit(page, "jobs?definition=Fin")
    press(page, "Submit a job")
    check("a dialog")


def test_a_table_is_one_stop_for_tab_and_paging_keeps_the_focus(site, page):
    site.do_many([{"type": "message", "text": "filler"}] * 250)
    site.open(page, "log")
    page.get_by_role("group", name="Entries").focus()
    for _ in range(3):
        page.keyboard.press("Tab")
    older = page.get_by_role("button", name="Older")
    expect(older).to_be_focused()
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("before="))
    settle(page)
    expect(older).to_be_focused()


def test_the_focus_stays_in_the_panel_when_its_button_has_gone(site, page):
    id = site.do("job.submit", job="Payments.Settle", hold=True)["id"]
    site.open(page, f"jobs/{id}")
    release = region(page, "Waiting for").get_by_role("button", name="Release")
    release.press("Enter")
    page.keyboard.press("Enter")
    expect(release).to_be_hidden()
    expect(region(page, "Waiting for").and_(page.locator(":focus-within"))).to_be_visible()


def test_a_journey_through_the_past_is_one_step_for_back(site, page):
    site.open(page, "events")
    before = page.evaluate("history.length")
    page.get_by_role("slider").focus()
    for _ in range(5):
        page.keyboard.press("ArrowLeft")
    expect(page.get_by_text("The past, read-only.")).to_be_visible()
    assert page.evaluate("history.length") == before + 1
