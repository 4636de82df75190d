"""Choosing between two files that came for one date."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.console.site import confirm, press, region
from tests.waiting import eventually

DEFINITIONS = f"""
day_starts: "{datetime.now(UTC) - timedelta(hours=6):%H:%M}"
events:
  Feed:
    expected: {{by: "{datetime.now(UTC) + timedelta(hours=6):%H:%M}"}}
    files: [{{directory: inbox, settle: 10ms}}]
"""


def test_a_held_file_is_marked_and_can_be_released(site, page, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    tmp_path.rename(site.server.home.with_name("inbox"))
    eventually(lambda: site.get("event-queue", event="Feed")["pending_count"])
    site.open(page, "events?name=Feed")
    queue = region(page, "Queue").get_by_role("listitem")
    expect(queue).to_contain_text(["held as a repeated file"] * 2)
    press(page, f"Release Feed #{site.get('event-queue', event='Feed')['pending'][0]['id']}")
    confirm(page, "Release")
    expect(queue.first).to_contain_text("held as a repeated file")
    expect(queue.last).not_to_contain_text("held as a repeated file")
