"""Signing in and out, and text that would like to be markup."""

import json
import os
import subprocess
from urllib.parse import quote

import httpx2
import pytest
from playwright.sync_api import Error, expect

from latchlog.adapters.console.codes import LIFETIME_S, MOST_PER_TOKEN, SignInCodes
from latchlog.engine.model.errors import Refused
from tests.console.deployments import ProxiedServer
from tests.console.site import press, settle
from tests.program import PROGRAM
from tests.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)><b>\"'&amp;?#%2F/.."
TEXT = f"</pre><script>alert(2)</script>{MARKUP}"
DEFINITIONS = json.dumps(
    {
        "queues": {MARKUP: {}},
        "events": {MARKUP: {}, "..": {}, "__proto__": {}},
        "jobs": {
            MARKUP: {
                "run": 'printf "\\033[31m%s" "$TEXT"; printf %s "$TEXT" > "$LATCHLOG_DESCRIPTION_FILE"; exit 1',
                "parameters": {"TEXT": TEXT},
                "queue": MARKUP,
                "wait": [MARKUP],
            },
            "constructor": {"wait": ["__proto__", ".."]},
        },
        "workflows": {MARKUP: {"jobs": {MARKUP: {}}}},
        "schedules": {MARKUP: {"cron": "0 3 1 6 *", "build": MARKUP}},
    },
    indent=1,
)


def console_command(server, *options, **env):
    command = [*PROGRAM, "console", *options]
    env |= server.client_env if isinstance(server, ProxiedServer) else {"LATCHLOG_HOME": str(server.home)}
    return subprocess.run(command, env=server.env | env, capture_output=True, text=True, check=True).stdout.strip()


def test_hostile_text_stays_text(site, page):
    event = site.do("event.raise", event=MARKUP, comment=TEXT, data={MARKUP: TEXT})["id"]
    run = site.do("workflow.build", workflow=MARKUP)["id"]
    (job,) = site.get("jobs", run=run)
    site.get(f"jobs/{job['id']}", wait=50)
    of_definitions = ["runs", "schedules", "reports", "definitions", f"definitions?kind=job&name={quote(MARKUP)}"]
    site.open(page)
    for place in (
        "jobs",
        f"jobs?run={run}",
        *of_definitions,
        f"why/{run}",
        f"runs/{run}",
        "graph",
        "log",
        "",
        f"jobs/{job['id']}",
    ):
        site.visit(page, place)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main :is(img, script, b)")).to_have_count(0)
    expect(page.get_by_role("group", name="Output")).to_have_text(TEXT)

    for name in ("..", "__proto__", MARKUP):
        site.visit(page, "events")
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator("h1 bdi")).to_have_text(name)
    expect(page.get_by_role("region", name="Queue")).to_contain_text(TEXT)
    press(page, f"Clear {MARKUP} #{event}")
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text(f"Clear {MARKUP} #{event}")


def test_the_policy_stops_markup_that_a_fault_would_let_in(browser, server):
    page = browser.new_page(ignore_https_errors=True)
    policy = page.goto(server.url).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    with pytest.raises(Error, match=r"TrustedHTML|Sink type mismatch"):
        page.evaluate("document.body.innerHTML = '<b>'")
    page.close()


def test_the_command_opens_the_console_signed_in_once(site, page, tmp_path):
    opener = tmp_path / "browser"
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > "{tmp_path}/opened"\n')
    opener.chmod(0o700)
    console_command(site.server, "--no-browser", BROWSER=str(opener))
    assert not (tmp_path / "opened").exists()
    # The minute for which the page is kept ends when this test says.
    (tmp_path / "sleep").write_text(f'#!/bin/sh\ntimeout "$1" cat "{tmp_path}/minute"\n')
    (tmp_path / "sleep").chmod(0o700)
    os.mkfifo(tmp_path / "minute")
    path = f"{tmp_path}:{os.environ['PATH']}"
    url = console_command(site.server, BROWSER=str(opener), TMPDIR=str(tmp_path), PATH=path)
    opened = (tmp_path / "opened").read_text()
    (redirect,) = tmp_path.glob("latchlog-*.html")
    assert opened == redirect.as_uri() and redirect.stat().st_mode & 0o077 == 0

    asked = [url]
    page.on("request", lambda request: asked.append(request.url))
    page.goto(opened)
    page.wait_for_url(f"{site.server.url}/**")
    settle(page)
    assert "code" not in page.url and not any(site.server.token in each for each in asked)
    assert page.context.cookies() == [] and page.evaluate("localStorage.length") == 0
    os.close(os.open(tmp_path / "minute", os.O_WRONLY | os.O_NONBLOCK))
    eventually(lambda: not redirect.exists())

    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    page.goto(url)
    expect(page.get_by_role("alert")).to_contain_text("has been used or has expired")


def test_the_form_says_why_a_token_will_not_do(site, page):
    page.goto(site.server.url)
    for token, reason in (("llt_wrong", "not known"), (site.token("producer")["token"], "may not read")):
        page.get_by_label("Token").fill(token)
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_contain_text(reason)


def test_revoking_the_token_ends_the_session(site, page):
    token = site.token("operator")
    site.open(page, "events", token["token"])
    site.http.delete(f"/v1/tokens/{token['name']}").raise_for_status()
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    expect(page.locator("body")).not_to_contain_text("__proto__")
    assert page.evaluate("sessionStorage.length") == 0


def test_tabs_share_a_session_and_its_end(site, page):
    slow_to_answer = """() => {
        const post = BroadcastChannel.prototype.postMessage;
        BroadcastChannel.prototype.postMessage = function (message) { setTimeout(() => post.call(this, message), 400) };
    }"""
    site.open(page)
    page.evaluate(slow_to_answer)
    other = page.context.new_page()
    other.goto(f"{site.server.url}/#/events")
    expect(other.locator("h1")).to_have_text("Events")
    press(other, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()


def sign_in_link(site):
    return f"{site.server.url}/#code={site.http.post('/v1/sign-in-codes').json()['code']}"


def test_signing_out_ends_every_tab_s_session_even_one_brought_back(site, page):
    site.open(page, "", site.token("auditor")["token"])
    admin, away = page.context.new_page(), page.context.new_page()
    for tab in (admin, away):
        tab.goto(sign_in_link(site))
        settle(tab)
    away.goto(f"{site.server.url}/console/logo.svg")
    press(page, "Sign out")
    away.go_back()
    for tab in (page, admin, away):
        expect(tab.get_by_label("Token")).to_be_visible()
        assert "llt_" not in tab.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_a_used_link_says_so_in_a_tab_that_is_signed_in(site, page):
    link = sign_in_link(site)
    page.goto(link)
    settle(page)
    page.goto(link)
    expect(page.locator(".notices")).to_contain_text("has been used or has expired")


def test_a_shared_address_outlasts_signing_in_by_link(site, page):
    page.goto(f"{site.server.url}/#/events?name=__proto__")
    expect(page.get_by_label("Token")).to_be_visible()
    for tab in (page.context.new_page(), page):
        tab.goto(sign_in_link(site))
        expect(tab.locator("h1 bdi")).to_have_text("__proto__")


def test_a_code_is_worthless_once_its_token_is_revoked(site):
    token = site.token("operator")
    with site.server.http(token["token"]) as http:
        first, second = (http.post("/v1/sign-in-codes").json()["code"] for _ in range(2))
    with httpx2.Client(base_url=site.server.url, trust_env=False, verify=False) as nobody:
        assert nobody.post("/v1/sign-in", json={"code": first}).json() == {"token": token["token"]}
        site.http.delete(f"/v1/tokens/{token['name']}")
        assert nobody.post("/v1/sign-in", json={"code": second}).status_code == 401
        assert nobody.post("/v1/sign-in", content=b"[").status_code == 400
        assert nobody.post("/v1/sign-in", content=b" " * 2_000).status_code == 413
        assert nobody.get("/console/%2E%2E/codes.py").status_code == 404


def test_codes_expire_and_are_bounded():
    now_s = 0
    codes = SignInCodes(lambda: now_s)
    issued = [codes.issue("token") for _ in range(MOST_PER_TOKEN)]
    with pytest.raises(Refused, match="unused"):
        codes.issue("token")
    now_s = LIFETIME_S - 1
    assert codes.redeem(issued[0]) == "token"
    now_s = LIFETIME_S
    assert codes.redeem(issued[1]) is None
