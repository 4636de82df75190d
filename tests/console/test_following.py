"""What is slow to work out still follows the log and the filters."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.console.site import region, type_filter

SOON = datetime.now(UTC) + timedelta(hours=2)
DAILY = f"{SOON.minute} {SOON.hour} * * *"
DEFINITIONS = f"""
calendars: {{Office: {{weekend: []}}}}
events: {{Never: {{}}}}
jobs:
  Tidy: {{}}
  Pay: {{approval: {{count: 1}}}}
  Invoice: {{wait: [Never], late_to_start_after: 1m, owner: sales}}
  Audit: {{wait: [Never], late_to_start_after: 1m, owner: finance}}
schedules:
  Workdays: {{cron: "{DAILY}", calendar: Office, non_working: skip, submit: Tidy}}
  Invoices: {{cron: "{DAILY}", submit: Invoice, owner: sales}}
  Audits: {{cron: "{DAILY}", submit: Audit, owner: finance}}
"""


def test_the_forecast_follows_commands_and_its_alerts_follow_the_filters(site, page):
    site.open(page, "schedules")
    expect(region(page, "Coming days")).to_contain_text("Tidy")
    site.do("calendar.add", calendar="Office", dates=[f"{SOON:%Y-%m-%d}"])
    expect(region(page, "Coming days")).to_contain_text("Nothing is expected to start.")

    alerts = region(page, "Expected alerts").get_by_role("listitem")
    expect(alerts).to_have_count(2)
    type_filter(page, "Owner", "sales")
    expect(alerts).to_have_count(1)
    expect(alerts).to_contain_text("Invoice")


def test_a_report_follows_commands(site, page):
    site.open(page, "reports")
    site.do("engine.pause", comment="for the fire drill")
    expect(page.locator("tbody")).to_contain_text("for the fire drill")
    site.do("engine.resume")


def test_an_approver_sees_who_asked(site, page):
    asker = site.token("operator")
    with site.server.http(asker["token"]) as http:
        id = http.post("/v1/commands", json={"type": "job.submit", "job": "Pay"}).json()["id"]
    site.open(page, "approvals")
    expect(page.locator("main").get_by_role("listitem")).to_contain_text(f"Asked for by {asker['name']}")
    site.visit(page, f"jobs/{id}")
    page.get_by_role("button", name=f"Approve Pay #{id}").first.click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Asked for by {asker['name']}")
