"""A served engine, as the console's tests drive it from outside the browser."""

from itertools import count

from playwright.sync_api import expect

DEFINITIONS = """
timezone: Asia/Tokyo
queues: {payments: {limit: 1}}
events:
  Statement: {require_raise_comment: true}
  Loaded: {}
  Order: {keyed: true, require_clear_comment: true}
  Parcel: {keyed: true, require_clear_comment: true}
  Never: {}
  Noise: {}
jobs:
  Load:
    run: 'echo "loading $LATCHLOG_EVENT_COMMENT"; until [ -e go ]; do sleep 0.05; done; echo loaded'
    wait: [{event: Statement, auto_submit: always, clears: true}]
    raise: [{event: Loaded}]
  Flaky:
    run: '[ -e "tried-$LATCHLOG_JOB_ID" ] && echo second time lucky || { touch "tried-$LATCHLOG_JOB_ID"; exit 3; }'
  Paced: {run: "echo begun; until [ -e go-on ]; do sleep 0.05; done; echo ended"}
  Chatty: {run: "seq 1 200000"}
  Blocked: {wait: [Never], parameters: {REGION: EU}}
  First: {wait: [Never]}
  Second: {}
  Obsolete: {frequencies: [{name: Once, dates: [2001-01-01]}]}
  Count: {wait: [Never]}
  Remote: {run: 'true', agent: warehouse}
workflows:
  Close: {jobs: {First: {}, Second: {after: [First]}}}
  Audit: {jobs: {Count: {}}}
schedules:
  Monthly: {cron: "0 3 2 6 *", build: Audit}
  Bygone: {cron: "0 3 3 6 *", submit: Obsolete}
  Yearly: {cron: "0 3 1 6 *", build: Close}
"""

_numbers = count()


class Site:
    def __init__(self, server, http):
        self.server, self.http = server, http

    def get(self, path, **params):
        return self.http.get(f"/v1/{path}", params=params).raise_for_status().json()

    def do(self, type, **fields):
        return self.http.post("/v1/commands", json={"type": type, **fields}).raise_for_status().json()

    def do_many(self, commands):
        receipts = self.http.post("/v1/commands", json=commands).raise_for_status().json()
        assert all("position" in each for each in receipts)
        return receipts

    def finished(self, definition):
        id = self.do("job.submit", job=definition)["id"]
        self.get(f"jobs/{id}", wait=50)
        return id

    def position(self):
        return self.get("summary")["position"]

    def token(self, role, *scope):
        """Returns `{"name", "token"}`."""
        asked = {"name": f"{role}-{next(_numbers)}", "role": role, "scope": scope}
        return self.http.post("/v1/tokens", json=asked).raise_for_status().json()

    def open(self, page, place="", token=None):
        page.goto(f"{self.server.url}/#/{place}")
        page.get_by_label("Token").fill(token or self.server.token)
        page.keyboard.press("Enter")
        settle(page)

    def visit(self, page, place):
        page.evaluate(
            "to => new Promise(done => { addEventListener('hashchange', done, { once: true }); location.hash = to })",
            f"#/{place}",
        )
        settle(page)


def settle(page):
    expect(page.locator("main[aria-busy=false] .view")).to_be_visible()
    expect(page.locator("main .pending")).to_have_count(0)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def rows(page):
    return page.locator("tbody tr")


def type_in(page, label, text):
    """Key by key, since Firefox does not count what `fill` puts in a box as a change."""
    box = page.get_by_label(label, exact=True)
    box.select_text()
    box.press_sequentially(text)


def type_filter(page, label, text):
    type_in(page, label, text)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def confirm(page, label, **typed):
    dialog = page.get_by_role("dialog")
    for field, text in typed.items():
        dialog.locator(f"[name={field}]").fill(text)
    dialog.get_by_role("button", name=label, exact=True).click()
