"""Thousands of definitions and jobs: what is drawn stays bounded, and a refresh disturbs nobody."""

import json
from itertools import combinations

from playwright.sync_api import expect

LINKS = 1_500
DEFINITIONS = json.dumps(
    {
        "events": {"Hub": {}, "Noise": {}} | {f"E{n}": {} for n in range(LINKS)},
        "jobs": {
            f"J{n}": {"wait": ["Hub", f"E{n}"], "raise": [{"event": f"E{(n + 1) % LINKS}"}]} for n in range(LINKS)
        },
    },
    indent=1,
)


def test_the_graph_is_bounded_and_no_nodes_overlap(site, page):
    def check():
        boxes = page.locator(".node").evaluate_all("nodes => nodes.map(node => node.getBoundingClientRect().toJSON())")
        assert 5 < len(boxes) <= 80
        for a, b in combinations(boxes, 2):
            assert (
                max(a["left"] - b["right"], b["left"] - a["right"], a["top"] - b["bottom"], b["top"] - a["bottom"]) > 0
            )

    site.open(page, "graph")
    expect(page.locator(".pager")).to_contain_text("of 3,002 definitions")
    check()
    page.get_by_label("Find a definition").press_sequentially("j1234\n")
    expect(page.locator(".node.centre")).to_contain_text("J1234")
    expect(page.locator(".node.centre")).to_be_in_viewport()
    expect(page.get_by_role("link", name="Event E1235")).to_be_attached()
    check()


def test_a_long_list_is_paged(site, page):
    site.open(page, "events?skip-events=1400")
    expect(page.locator("tbody tr")).to_have_count(100)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("1,501 to 1,502 of 1,502")
    expect(page.get_by_role("link", name="Noise")).to_be_in_viewport()


def test_new_jobs_move_neither_focus_nor_the_rows_in_sight(site, page):
    site.do_many([{"type": "job.submit", "job": f"J{n}"} for n in range(300)])
    site.open(page, "jobs")
    page.get_by_role("link", name="J299 ").focus()
    for _ in range(40):
        page.keyboard.press("ArrowDown")
    link = page.get_by_role("link", name="J259 ")
    expect(link).to_be_focused()
    top = link.bounding_box()["y"]
    site.do_many([{"type": "job.submit", "job": "J0"}] * 30)
    expect(page.locator("tbody tr").nth(70)).to_contain_text("J259 ")
    expect(link).to_be_focused()
    assert link.bounding_box()["y"] == top
    page.get_by_role("button", name="Older").click()
    expect(page.locator("tbody tr").first).to_contain_text("J229 ")


def test_the_log_follows_a_flood_without_reading_it(site, page):
    page.clock.install()
    site.open(page, "log")
    page.get_by_label("Actor").press_sequentially("half typ")
    received = []
    page.on("response", lambda response: "log/recent" in response.url and received.append(response))
    for _ in range(5):
        site.do_many([{"type": "event.raise", "event": "Noise"}] * 5_000)
    site.do("message", text="the last word")
    expect(page.locator("tbody tr").first).to_contain_text("the last word")
    assert 0 < max(len(each.json()["entries"]) for each in received) <= 200
    expect(page.get_by_label("Actor")).to_have_value("half typ")
    expect(page.get_by_label("Actor")).to_be_focused()

    page.get_by_label("Actor").clear()
    page.locator("tbody button").first.focus()
    site.do("message", text="an afterthought")
    follow = page.get_by_role("button", name="Paused while you read")
    expect(follow).to_be_visible()
    # With the page's timers stopped, only the press itself can bring the new entry.
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
    follow.click()
    expect(page.locator("tbody tr").first).to_contain_text("an afterthought")
