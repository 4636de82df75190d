"""An alert about a team's work names the definition, or that team's scope and filters would leave it out."""

import pytest

from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.engine.reads.scope import TokenScope
from latchlog.projections.views import status_view
from tests.rules.harness import Bench

ERRS = "\"int('x') > 0\""
REFUSED = "{type: job.restart, job: Other}"
SUBMITS = "event: Go, auto_submit: always"
NO_MONDAY = "{frequencies: [{name: F, days: [tue]}]}"


def defined(go="{}", job="{}", more=""):
    return Bench(f"events: {{Go: {go}, Never: {{}}}}\njobs: {{J: {job}, Other: {{}}}}\n{more}")


def assert_shown_to(sim, kind, about):
    status = status_view(sim.state)
    for scope, expected in ((about.partition(".")[2], [about]), ("Other", [])):
        shown = TokenScope((scope,)).narrow_status(status, jobs=[]).alerts
        assert [each.about for each in shown if each.kind == kind] == expected


@pytest.mark.parametrize(
    ("kind", "about", "definitions"),
    [
        ("event_expired", "events.Go", {"go": "{expire_after: 1m}"}),
        ("queue_stalled", "events.Go", {"job": f"{{wait: [{{{SUBMITS}}}]}}"}),
        ("queue_stalled", "events.Go", {"job": f"{{wait: [{{{SUBMITS}, clears: true, when: '1 > 2'}}]}}"}),
        ("condition_failed", "jobs.J", {"job": f"{{wait: [{{{SUBMITS}, when: {ERRS}}}]}}"}),
        (
            "empty_build",
            "workflows.W",
            {"job": NO_MONDAY, "more": f"workflows: {{W: {{wait: [{{{SUBMITS}}}], jobs: [J]}}}}"},
        ),
    ],
)
def test_trouble_with_an_event(kind, about, definitions):
    sim = defined(**definitions)
    sim.raises("Go")
    if kind == "queue_stalled":
        sim.raises("Go")
    sim.wait("2h")
    assert_shown_to(sim, kind, about)


@pytest.mark.parametrize(
    ("kind", "job"),
    [
        ("condition_failed", f"{{raise: [{{event: Go, when: {ERRS}}}]}}"),
        ("condition_failed", f"{{triggers: [{{expression: {ERRS}, command: {REFUSED}}}]}}"),
        ("command_refused", f"{{triggers: [{{status: FinishedOk, command: {REFUSED}}}]}}"),
    ],
)
def test_trouble_with_what_a_job_fires(kind, job):
    sim = defined(job=job)
    sim.submit("J")
    assert_shown_to(sim, kind, "jobs.J")


@pytest.mark.parametrize(
    ("kind", "setting"),
    [("command_refused", f"on_completion: [{REFUSED}]"), ("condition_failed", f"wait: [{{event: Go, when: {ERRS}}}]")],
)
def test_trouble_with_a_run(kind, setting):
    sim = defined(more=f"workflows: {{W: {{jobs: [J], {setting}}}}}")
    sim.build()
    assert_shown_to(sim, kind, "workflows.W")


def test_a_command_that_a_clear_fires():
    sim = defined(go=f"{{on_clear: [{REFUSED}]}}")
    sim.raises("Go")
    sim.clears("Go")
    assert_shown_to(sim, "command_refused", "events.Go")


def test_an_event_that_a_job_gave_back():
    sim = defined(job=f"{{wait: [{{{SUBMITS}, clears: true}}, Never]}}")
    sim.raises("Go")
    sim.act("cancel", "J")
    assert_shown_to(sim, "event_returned", "jobs.J")


def test_a_window_that_never_opens_again():
    more = "windows: {Past: {open: [{dates: [2027-02-01]}]}}\nqueues: {q: {window: Past}}"
    sim = defined(job=f"{{wait: [{{{SUBMITS}, window: Past}}]}}", more=more)
    sim.raises("Go")
    assert_shown_to(sim, "window_closed", "jobs.J")
    sim = defined(job="{queue: q}", more=more)
    sim.submit("J")
    assert_shown_to(sim, "window_closed", "queues.q")


@pytest.mark.parametrize(
    ("subject", "about"),
    [
        ("file:/in", "events.Orders"),
        ("file:/in/ORDERS_1.csv", "events.Orders"),
        ("file:/in/rates.xml", "events.Rates"),
        ("file:edge:/in/rates.xml", "events.Remote"),
        ("file:/in/deeper/rates.xml", None),
        ("agent:edge", None),
    ],
)
def test_trouble_with_a_watched_folder_or_file(subject, about):
    sim = Bench("""
        events:
          Orders: {files: [{directory: /in, pattern: "orders_*"}]}
          Rates: {files: [{directory: /in/, pattern: "*.xml"}]}
          Remote: {files: [{directory: /in, agent: edge}]}
    """)
    sim.report(TroubleReported(*UNSTAMPED, "file_unusable", subject, "it can't be read"))
    assert [each.about for each in sim.state.alerts.values()] == [about]
    if about:
        assert_shown_to(sim, "file_unusable", about)
