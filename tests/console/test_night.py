"""Runs, definitions, schedules, resources, approvals and reports, on one engine."""

import re
import subprocess
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

import latchlog
from tests.console.site import confirm, press, region, rows, type_filter
from tests.program import PROGRAM
from tests.waiting import eventually

DUE = datetime.now(UTC) + timedelta(hours=2)
DEFINITIONS = f"""
day_starts: "{datetime.now(UTC) - timedelta(hours=6):%H:%M}"
resources: {{ledger: {{capacity: 2}}}}
events: {{Go: {{}}, Booked: {{owner: finance}}, Feed: {{keyed: date}}}}
jobs:
  Split:
    run: |
      echo '{{"accounts": ["north", "south", "west"]}}' > "$LATCHLOG_RESULT_FILE"
  Statement: {{run: 'true', parameters: {{ACCOUNT: null}}}}
  Aside: {{}}
  Book: {{run: 'true', raise: [{{event: Booked}}], description: Books the day's statements., tags: [audited]}}
  Gate: {{wait: [Go]}}
  Export: {{run: '[ "$REGION" != nowhere ]', parameters: {{REGION: null, FORMAT: csv}}, owner: sales}}
  Pay: {{approval: {{count: 2}}, parameters: {{AMOUNT: "100"}}, owner: treasury}}
  Post: {{run: sleep 600, uses: {{ledger: 2}}}}
  Grind: {{run: sleep $PAUSE, parameters: {{PAUSE: "600"}}}}
  Wrap: {{run: 'true'}}
  Tidy: {{}}
  Ingest: {{wait: [{{event: Feed, clears: true}}]}}
  Tardy: {{wait: [Go], late_to_start_after: 0s}}
workflows:
  Day:
    owner: finance
    jobs:
      Split: {{}}
      Aside: {{}}
      Statement: {{after: Split, for_each: {{job: Split, result: accounts, as: ACCOUNT}}}}
      Book: {{after: [Statement, Aside]}}
  Promised: {{due: "{DUE:%H:%M}", jobs: {{Grind: {{}}, Wrap: {{after: Grind}}}}}}
schedules:
  Daily: {{cron: "{DUE.minute} {DUE.hour} * * *", submit: Tidy, tags: [chores]}}
  Exports: {{cron: "{DUE.minute} {DUE.hour} * * *", submit: Export, parameters: {{REGION: nowhere}}}}
  Rare: {{cron: "0 3 29 2 *", build: Day}}
"""


def closed_run(site, page, date):
    run = site.do("workflow.build", workflow="Day", date=date)["id"]
    site.open(page, f"runs/{run}")
    expect(page.locator("h1")).to_contain_text("Completed")
    return run


def preview(page):
    return page.get_by_role("group", name="Preview")


def downloaded(page, label, downloads):
    """Watches the folder, since Playwright is not told of the files that Firefox saves."""

    def saved():
        new = set(downloads.iterdir()) - before
        is_whole = len(new) == 1 and all(each.suffix not in (".part", ".crdownload") for each in new)
        return is_whole and new.pop().read_bytes()

    before = set(downloads.iterdir())
    press(page, label)
    return eventually(saved).decode()


def test_a_run_folds_its_fan_out_and_marks_its_critical_path(site, page):
    run = closed_run(site, page, "2020-01-01")
    expect(page.locator(".node")).to_have_count(4)
    expect(page.locator(".node.critical .title bdi")).to_have_text(["Split", "Statement", "Book"])
    expect(page.locator("g.critical")).to_have_count(2)
    expect(rows(page)).to_have_count(4)
    expect(rows(page).filter(has_not_text="critical")).to_contain_text(["Aside"])
    expect(rows(page).filter(has_text="Statement")).to_contain_text("3/3 done")
    region(page, "Timeline").get_by_role("link", name="Statement").click()
    expect(page.locator("tr.nested")).to_contain_text(["north", "south", "west"])

    page.get_by_role("link", name="Its jobs").click()
    expect(rows(page).filter(has_text="south")).to_contain_text(re.compile("Statement.*2020-01-01"))
    page.go_back()
    region(page, "Timeline").get_by_role("link", name="Split").click()
    expect(region(page, "Result")).to_contain_text('{"accounts":["north","south","west"]}')
    page.get_by_role("link", name="Day", exact=True).click()
    expect(page.locator("h1")).to_contain_text(f"Day#{run}")


def test_an_open_run_shows_its_expected_end_against_its_due(site, page):
    earlier = site.do("job.submit", job="Grind", parameters={"PAUSE": 0})["id"]
    site.get(f"jobs/{earlier}", wait=50)
    run = site.do("workflow.build", workflow="Promised")["id"]
    site.open(page, "runs")
    page.get_by_role("link", name=f"Promised #{run}").click()
    expect(page.locator(".facts")).to_contain_text(re.compile(f"Expected end.*Due.*{DUE:%H:%M}.* [12]h.* to spare"))
    expect(page.locator(".summary")).to_contain_text("No recent duration is known for 1 job")
    expect(page.locator(".track .expected")).to_have_count(2)
    grind = site.get("jobs", run=run)[0]["id"]
    site.do("job.kill", job=grind)
    expect(page.locator("h1")).to_contain_text("Failed")
    # The estimate supposes a restart. The job's own row keeps to what happened.
    expect(page.locator(".facts")).to_contain_text("if what failed is restarted now")
    started = datetime.fromisoformat(site.get(f"jobs/{grind}")["started_at"])
    shown = datetime.fromisoformat(rows(page).filter(has_text="Grind").locator("time").get_attribute("datetime"))
    assert abs(shown - started) < timedelta(milliseconds=1)


def test_running_again_shows_what_will_run_and_stops_if_that_changes(site, page):
    run = closed_run(site, page, "2020-01-02")
    ids = {job["definition"]: job["id"] for job in site.get("jobs", run=run)}
    press(page, f"Run again from here Aside #{ids['Aside']}")
    expect(preview(page)).to_contain_text(f"It runs 2 jobs, and reopens run #{run}It may raise again: Booked")
    expect(preview(page).get_by_role("listitem")).to_contain_text(["Aside", "Book"])

    site.do("job.mark_failed", job=ids["Book"])
    confirm(page, "Run again from here")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("has changed")
    assert site.get(f"jobs/{ids['Aside']}")["attempt"] == 1
    confirm(page, "Run again from here")
    expect(page.get_by_role("dialog")).to_be_hidden()
    again = [job["definition"] for job in site.get("jobs", run=run) if job["attempt"] == 2]
    assert sorted(again) == ["Aside", "Book"]


def test_a_restart_takes_a_corrected_file_only_when_asked_to(site, page):
    site.do("event.raise", event="Feed", key="2020-01-03", data="first")
    job = site.do("job.submit", job="Ingest", date="2020-01-03")["id"]
    site.get(f"jobs/{job}", wait=50)
    corrected = site.do("event.raise", event="Feed", key="2020-01-03", data="corrected")["id"]
    site.open(page, f"jobs/{job}")
    press(page, f"Restart Ingest #{job}")
    confirm(page, "Restart")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("sent again")
    page.get_by_label("Take events that have come since").check()
    confirm(page, "Restart")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert [event["id"] for event in site.get(f"jobs/{job}", wait=50)["events"]] == [corrected]


def test_a_waiting_job_is_offered_a_corrected_file(site, page):
    site.do("queue.hold", queue="default")
    try:
        site.do("event.raise", event="Feed", key="2020-01-06", data="first")
        job = site.do("job.submit", job="Ingest", date="2020-01-06")["id"]
        corrected = site.do("event.raise", event="Feed", key="2020-01-06", data="corrected")["id"]
        site.open(page, f"jobs/{job}")
        press(page, f"Take new events Ingest #{job}")
        confirm(page, "Take new events")
        expect(page.get_by_role("dialog")).to_be_hidden()
    finally:
        site.do("queue.release", queue="default")
    ended = site.get(f"jobs/{job}", wait=50)
    assert ([event["id"] for event in ended["events"]], ended["attempt"]) == ([corrected], 1)


def test_a_definition_shows_its_labels_links_and_changes(site, page):
    changed = site.get("definitions", project="default")
    changed["jobs"]["Book"]["priority"] = 7
    site.http.put("/v1/definitions", json=changed, params={"comment": "books first"}).raise_for_status()
    site.open(page, "definitions")
    page.get_by_role("link", name="Book", exact=True).click()
    expect(page.locator(".summary")).to_contain_text("Books the day's statements.OwnerfinanceTagsaudited")
    expect(region(page, "Waits for or is started by").locator(".title")).to_have_text(["Statement", "Aside"])
    expect(region(page, "Leads to").locator(".title")).to_have_text(["Booked"])
    expect(region(page, "Changes").locator(".items > li")).to_contain_text(["priority: nothing → 7", "Added by"])
    site.visit(page, "definitions?kind=job&name=Tidy")
    expect(region(page, "Next 7 days").get_by_role("listitem")).to_contain_text([f"{DUE:%H:%M}"] * 7)
    site.visit(page, "definitions?kind=job&name=Nonesuch")
    expect(page.locator("main")).to_contain_text("It is not among the definitions in force.")


def test_a_change_of_many_fields_shows_them_a_page_at_a_time(site, page):
    changed = site.get("definitions", project="default")
    changed["jobs"]["Roomy"] = {"parameters": {f"P{number:02}": "x" for number in range(60)}}
    site.http.put("/v1/definitions", json=changed).raise_for_status()
    site.open(page, "definitions?kind=job&name=Roomy")
    changes = region(page, "Changes")
    changes.get_by_text("As it stood").click()
    expect(changes.locator("details li")).to_have_count(50)
    changes.get_by_role("button", name="Next").click()
    expect(changes.get_by_text("parameters.P59")).to_be_visible()
    expect(changes.locator("details li")).to_have_count(10)


def test_submit_offers_the_parameters_and_the_plot_shows_each_outcome(site, page):
    site.open(page, "jobs")
    press(page, "Submit a job")
    page.get_by_role("dialog").get_by_label("Job definition").fill("xpo")
    expect(page.locator("dialog option")).to_have_attribute("value", "Export")
    page.get_by_role("dialog").get_by_label("Job definition").fill("Export")
    expect(page.get_by_label("FORMAT")).to_have_attribute("placeholder", "csv")
    page.get_by_label("REGION").fill("nowhere")
    confirm(page, "Submit", parameters="REGION=twice")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("given twice")
    confirm(page, "Submit", parameters="")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert site.get("jobs", definition="Export")[0]["parameters"] == {"REGION": "nowhere", "FORMAT": "csv"}

    site.visit(page, "definitions?kind=job&name=Export")
    press(page, "Submit a job")
    page.get_by_label("REGION").fill("EU")
    confirm(page, "Submit")
    bars = region(page, "Durations and outcomes").locator(".bars a")
    expect(bars.first).to_have_accessible_name(re.compile("Failed"))
    expect(bars.nth(1)).to_have_accessible_name(re.compile("Finished OK"))


def test_a_backfill_shows_the_dates_that_failed_or_were_cancelled(site, page):
    site.do("schedule.backfill", schedule="Exports", first="2020-03-01", last="2020-03-02")
    site.open(page, "schedules?find=Exports")
    schedules = region(page, "Soonest first")
    expect(schedules).to_contain_text("blocked: 0 of 2 dates done · 2020-03-01 failed")
    site.do("job.cancel", job=site.get("jobs", definition="Export", status="Failed")[-1]["id"])
    expect(schedules).to_contain_text("0 of 2 dates done · 2020-03-02 failed · cancelled 2020-03-01")
    press(page, "Cancel backfill schedule Exports")
    confirm(page, "Cancel backfill")
    expect(schedules).to_contain_text("cancelled: 0 of 2 dates done")
    site.do("job.cancel", job=site.get("jobs", definition="Export", status="Failed")[-1]["id"])


def test_the_coming_days_follow_a_hold_and_a_backfill_shows_its_dates(site, page):
    site.open(page, "schedules?tag=chores")
    expect(region(page, "Soonest first").get_by_role("listitem")).to_contain_text(["Daily"])
    starts = region(page, "Coming days").get_by_role("listitem")
    expect(starts).to_contain_text(["Tidy"])
    page.get_by_role("link", name="7 days").click()
    expect(starts).to_have_count(7)

    press(page, "Backfill schedule Daily")
    page.get_by_label("First business date").fill("2020-03-01")
    page.get_by_label("Last business date").fill("2020-03-03")
    expect(preview(page)).to_contain_text("It runs 3 dates: 2020-03-01, 2020-03-02, 2020-03-03")
    confirm(page, "Backfill", max_open="2")
    expect(region(page, "Soonest first")).to_contain_text("3 of 3 dates done")
    assert [job["date"] for job in site.get("jobs", definition="Tidy")] == ["2020-03-01", "2020-03-02", "2020-03-03"]

    press(page, "Hold schedule Daily")
    confirm(page, "Hold")
    expect(region(page, "Coming days")).to_contain_text("Nothing is expected to start.")
    site.do("schedule.release", schedule="Daily")
    site.do("schedule.hold", schedule="Daily", until="2099-01-01T06:00:00Z")
    expect(region(page, "Soonest first")).to_contain_text("Helduntil 2099-01-01 06:00")
    site.do("schedule.release", schedule="Daily")


def test_a_resource_shows_who_holds_it_and_who_waits(site, page):
    first, second = (site.do("job.submit", job="Post")["id"] for _ in range(2))
    site.open(page, "resources")
    ledger = region(page, "ledger")
    expect(ledger).to_contain_text(re.compile(f"2 of 2 in use.*Holding: 1Post #{first}.*Waiting: 1Post #{second}"))
    press(page, "Set capacity of ledger")
    confirm(page, "Set capacity", capacity="4")
    expect(ledger).to_contain_text(re.compile(r"4 of 4 in use \(defined as 2\).*Holding: 2.*Waiting: 0"))
    for job in (first, second):
        site.do("job.kill", job=job)
        site.get(f"jobs/{job}", wait=50)


def test_approvals_are_offered_only_to_those_who_may_give_them(site, page):
    checker = site.token("operator")
    good, bad = (site.do("job.submit", job="Pay", parameters={"AMOUNT": sum})["id"] for sum in (250, 9999))
    with site.server.http(checker["token"]) as http:
        own = http.post("/v1/commands", json={"type": "job.submit", "job": "Pay"}).json()["id"]
    site.open(page, "approvals", checker["token"])
    listed = page.locator("main").get_by_role("listitem")
    expect(listed).to_contain_text(["AMOUNT=250", "AMOUNT=9999"])
    expect(listed).to_have_count(2)
    press(page, f"Approve Pay #{good}")
    expect(page.get_by_role("dialog")).to_contain_text("AMOUNT=250")
    confirm(page, "Approve", comment="matches the invoice")
    press(page, f"Reject Pay #{bad}")
    confirm(page, "Reject", comment="too much")
    expect(page.get_by_text("Nothing waits for your approval.")).to_be_visible()
    assert site.get(f"jobs/{bad}")["status"] == "Failed"

    page.get_by_role("link", name="For anyone").click()
    expect(listed).to_contain_text([f"Approved by {checker['name']}: matches the invoice", f"Pay #{own}"])
    expect(listed.get_by_role("button")).to_have_count(0)

    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    site.open(page, "approvals", site.token("auditor")["token"])
    expect(listed).to_contain_text([f"Pay #{good}", f"Pay #{own}"])


def test_lists_are_filtered_by_owner_tag_and_project(site, page):
    closed_run(site, page, "2020-01-03")
    site.do("job.submit", job="Gate")
    site.visit(page, "definitions")
    type_filter(page, "Owner", "FINANCE")
    expect(rows(page).locator("td.main")).to_have_text(["Aside", "Book", "Booked", "Day", "Split", "Statement"])
    type_filter(page, "Tag", "audited")
    expect(rows(page).locator("td.main")).to_have_text(["Book"])
    for place, name in [
        ("jobs?tag=audited", "Book"),
        ("runs?owner=finance", "Day"),
        ("events?owner=finance", "Booked"),
    ]:
        site.visit(page, place)
        assert set(rows(page).locator("a.name bdi").all_text_contents()) == {name}, place

    shop = {"events": {"Sold": {}}, "jobs": {"Ship": {}}}
    site.http.put("/v1/definitions", json=shop, params={"project": "shop"}).raise_for_status()
    site.do("job.submit", job="Ship")
    site.visit(page, "definitions")
    type_filter(page, "Project", "shop")
    expect(rows(page).locator("td.main")).to_have_text(["Ship", "Sold"])
    site.visit(page, "jobs?project=shop")
    expect(rows(page).locator("a.name bdi")).to_have_text(["Ship"])


def test_the_overview_graph_log_approvals_and_reports_are_filtered_by_labels(site, page):
    closed_run(site, page, "2020-01-05")
    failed = site.do("job.submit", job="Export", parameters={"REGION": "nowhere"})["id"]
    site.get(f"jobs/{failed}", wait=50)
    waiting = site.do("job.submit", job="Pay")["id"]
    main = page.locator("main")
    for place, of_sales, of_others in [
        ("", f"Export #{failed}", "Pay"),
        ("graph", "Export", "Split"),
        ("log", "Export", "Pay"),
        ("reports", "Export", "Pay"),
        ("reports?show=jobs", "Export", "Split"),
    ]:
        site.visit(page, place)
        expect(main.get_by_text(of_others).first).to_be_attached()
        type_filter(page, "Owner", "Sales")
        expect(main.get_by_text(of_others)).to_have_count(0)
        expect(main).to_contain_text(of_sales)

    site.visit(page, "?owner=sales")
    count = len(site.get("jobs", definition="Export", status="Failed"))
    page.get_by_role("link", name=f"Failed {count}", exact=True).click()
    expect(page.get_by_label("Owner")).to_have_value("sales")
    site.visit(page, "approvals?show=all&owner=treasury")
    expect(main).to_contain_text(f"Pay #{waiting}")
    type_filter(page, "Owner", "sales")
    expect(main).to_contain_text("No job waits for an approval.")


def test_a_mistyped_project_is_named_and_its_box_stays(site, page):
    site.open(page, "resources")
    for view in ("", "jobs", "events", "graph", "log", "runs", "schedules", "approvals", "definitions", "reports"):
        site.visit(page, f"{view}?project=defalt")
        expect(page.locator("main [role=alert]")).to_contain_text("default")
        expect(page.get_by_label("Project")).to_have_value("defalt")


def test_runs_and_interventions_are_found_by_part_of_a_name(site, page):
    run = closed_run(site, page, "2020-01-06")
    site.visit(page, "runs?workflow=dA&from=2020-01-06&to=2020-01-06")
    expect(rows(page)).to_contain_text([f"Day #{run}"])
    expect(rows(page)).to_have_count(1)
    site.visit(page, "reports?actor=ADM")
    expect(rows(page).filter(has_text=f"Day #{run}")).to_have_count(1)
    site.visit(page, 'reports?actor="adm"')
    expect(page.get_by_text("Nothing to report.")).to_be_visible()


def test_reports_are_paged_and_download_whole_as_the_command_prints_them(site, page, downloads):
    comments = ["=1+1", ' @sum, "quoted"', "Überweisung", *["routine"] * 110]
    site.do_many([{"type": "event.raise", "event": "Booked", "comment": comment} for comment in comments])
    site.get(f"jobs/{site.do('job.submit', job='Export', parameters={'REGION': 'EU'})['id']}", wait=50)
    tardy = site.do("job.submit", job="Tardy", comment="the last")["id"]
    site.open(page, "reports", site.token("auditor")["token"])
    expect(rows(page)).to_have_count(100)
    expect(page.locator(".pager")).to_contain_text(f"100 of {len(site.get('reports/interventions'))} interventions")
    press(page, "Later")
    expect(rows(page).filter(has_text="the last")).to_have_count(1)
    for kind, wanted in (("interventions", "Tardy"), ("jobs", "Export"), ("deadlines", f"Tardy #{tardy}")):
        page.get_by_role("navigation", name="Report").get_by_role("link", name=kind).click()
        if kind != "interventions":
            expect(rows(page).filter(has_text=wanted)).to_have_count(1)
        command = [*PROGRAM, "report", kind, "--csv", "--home", site.server.home]
        printed = subprocess.run(command, env=site.server.env, capture_output=True, check=True).stdout.decode()
        assert downloaded(page, "Download CSV", downloads) == f"\N{BYTE ORDER MARK}{printed}", kind
        assert kind != "interventions" or '"\'=1+1"' in printed


def test_an_entry_leads_to_its_subject_and_has_a_proof(site, page, downloads):
    run = closed_run(site, page, "2020-01-04")
    job = site.get("jobs", run=run, definition="Book")[0]["id"]
    event = site.do("event.raise", event="Booked")["id"]
    for position, link, heading in [
        (run, f"#{run}", "Day"),
        (job, f"#{job}", "Book"),
        (event, f"why #{event}", "Booked"),
    ]:
        site.visit(page, f"log?before={position + 1}")
        rows(page).first.get_by_role("button").click()
        proof = downloaded(page, "Download proof", downloads)
        assert latchlog.verify_proof(proof, site.http.get("/v1/checkpoint/key").text).position == position
        page.get_by_role("dialog").get_by_role("link", name=link, exact=True).click()
        expect(page.locator("h1")).to_contain_text(f"{heading}#{position}")
