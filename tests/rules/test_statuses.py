"""Every status, every operator action in each, and every line of the transition table."""

import re

import pytest

from latchlog.engine.model.commands import ApproveJob
from latchlog.engine.model.statuses import TRANSITIONS, Status
from tests.checkout import CHECKOUT
from tests.rules.harness import goes

PAGE = CHECKOUT / "docs/reference/statuses.md"
# What a job with an approval may do is in test_approvals.py.
STATUSES = [each for each in Status if each != "ApprovalWait"]
ON_EVERY_STATUS = ", ".join(f"{{status: {each}, command: '$CONSOLE:DISPLAY,{each}'}}" for each in STATUSES)
DEFINITIONS = f"""
events: {{A: {{}}}}
queues: {{q: {{}}}}
jobs:
  First: {{run: x}}
  J:
    run: x
    queue: q
    wait: [A]
    late_to_start_after: LATE
    latest_start_after: 2h
    planned_end: 3h
    late_to_finish_after: 0s
    retries: {{count: RETRIES, delay: 1h}}
    triggers: [{ON_EVERY_STATUS}]
workflows: {{W: {{jobs: {{First: {{}}, J: {{after: [First]}}}}}}}}
"""
APPROVED = """
events: {A: {}}
jobs: {First: {run: x}, J: {run: x, wait: [A], approval: {}, LATE}}
workflows: {W: {jobs: {First: {}, J: {after: [First]}}}}
"""
ACTIONS = "hold release start waive cancel skip mark_ok mark_failed kill abandon restart review fix"
ALLOWED = {
    "Scheduled Held DependencyWait EventWait Queued LateToStart MissedLatestStartTime": (
        "hold release start waive cancel skip mark_ok mark_failed"
    ),
    "StartAttempted StillAttemptingStart Running LateToFinish": "kill abandon",
    "Failed Unknown UnderReview": "restart mark_ok mark_failed review fix skip cancel",
    "FinishedOk Fixed": "restart mark_failed",
    "Skipped Cancelled": "restart",
}
RESULTS = {"cancel": "Cancelled", "skip": "Skipped", "mark_ok": "FinishedOk", "mark_failed": "Failed", "kill": "Failed"}
RESULTS |= {"abandon": "Unknown", "review": "UnderReview", "fix": "Fixed", "start": "StartAttempted"}
# What these actions lead to depends on the status. Any that is not listed stays as it was.
CHANGES = {
    "hold": dict.fromkeys(["DependencyWait", "EventWait", "Queued"], "Held"),
    "release": {"Held": "DependencyWait"},
    "waive": {"EventWait": "Queued"},
    "restart": dict.fromkeys(["Failed", "Unknown", "UnderReview", "Fixed"], "DependencyWait")
    | {"FinishedOk": "Queued", "Skipped": "Scheduled", "Cancelled": "Scheduled"},
}
# Steps: a duration to wait, an event to raise, or an action.
PATHS = {
    "Scheduled": "",
    "Held": "hold 1m",
    "DependencyWait": "1m",
    "EventWait": "2m",
    "Queued": "A 2m",
    "LateToStart": "61m",
    "MissedLatestStartTime": "121m",
    "StartAttempted": "start",
    "StillAttemptingStart": "start 5m",
    "Running": "start 10m",
    "LateToFinish": "start 181m",
    "FinishedOk": "start 5h",
    "Failed": "start kill",
    "Unknown": "start abandon",
    "UnderReview": "start kill review",
    "Fixed": "start kill fix",
    "Skipped": "skip",
    "Cancelled": "cancel",
}


def brought_to(given, status, retries=0, late="1h"):
    definitions = DEFINITIONS.replace("RETRIES", str(retries)).replace("LATE", late)
    sim = given(definitions, "2027-03-01T23:59", {"J": goes(takes="4h", starts_after="10m")})
    sim.send("queue.hold", queue="q"), sim.build(date="NEXT")
    follow(sim, PATHS[status])
    assert sim.job("J").status == status
    return sim


def follow(sim, steps):
    for step in steps.split():
        sim.wait(step) if step[0].isdigit() else sim.raises(step) if step == "A" else sim.act(step, sim.job("J").id)


@pytest.mark.parametrize("status", STATUSES)
def test_each_status_is_reached_and_fires_its_trigger_once(given, status):
    messages = brought_to(given, status).messages()
    assert messages[-1] == status and messages.count(status) == 1


@pytest.mark.parametrize(("status", "allowed"), [(each, ALLOWED[row]) for row in ALLOWED for each in row.split()])
def test_each_action_in_each_status(given, status, allowed):
    for action in ACTIONS.split():
        sim = brought_to(given, status)
        job = sim.job("J").id
        if action not in allowed.split():
            named = sim.refusal(f"job.{action}", job=job).partition("allowed: ")[2]
            assert set(named.replace("-", "_").split(", ")) == set(allowed.split())
        elif (status, action) == ("Queued", "waive"):
            assert "lacks no event" in sim.refusal("job.waive", job=job)
        else:
            sim.act(action, job)
            after = sim.job("J")
            assert after.status == (RESULTS.get(action) or CHANGES[action].get(status, status)), action
            assert (after.attempt, after.held) == (
                1 + (action == "restart"),
                action == "hold" or (status == "Held" and action != "release"),
            )
            assert action != "waive" or after.excused == ("A",)


def test_the_table_allows_only_what_can_happen(given):
    seen, brief = set(), "jobs: {J: {run: x, RETRIES}}"

    def note(sim):
        last = {}
        for entry in sim.entries("job.status_changed"):
            seen.add((last.get(entry.job, "Scheduled"), entry.status))
            last[entry.job] = entry.status

    for row, allowed in ALLOWED.items():
        for status in row.split():
            for action in {*allowed.split()} - {"waive"}:
                note(sim := brought_to(given, status)), follow(sim, action), note(sim)
    for status in ("Held", "DependencyWait", "EventWait", "Queued"):
        for late in "1h", "2h":
            sim = brought_to(given, status, late=late)
            if status == "DependencyWait":
                sim.act("abandon", "First")
            sim.wait("2h"), note(sim)
        # With no earlier deadline, a job goes straight to having missed its latest start.
        definitions = DEFINITIONS.replace("RETRIES", "0").replace("late_to_start_after: LATE", "")
        sim = given(definitions.replace("status: LateToStart,", "status: Held,"), "2027-03-01T23:59")
        sim.send("queue.hold", queue="q"), sim.build(date="NEXT"), follow(sim, PATHS[status])
        if status == "DependencyWait":
            sim.act("abandon", "First")
        sim.wait("2h"), note(sim)
    for steps in "hold 2m release", "hold A 2m release", "2m A":
        follow(sim := brought_to(given, "Scheduled"), steps), note(sim)
    sim = given("events: {A: {}}\njobs: {J: {wait: [A]}}")
    sim.submit("J"), note(sim)
    for deadline in "late_to_start_after", "latest_start_after":
        sim = given(brief.replace("RETRIES", f"{deadline}: 1m"))
        sim.submit("J", at=sim.now.replace(hour=8)), note(sim)
    late = "planned_end: 1m, late_to_finish_after: 0s"
    for exit, retries in (0, 0), (1, 0), (1, 1):
        for takes, starts_after in ("30s", "0s"), ("2m", "0s"), ("0s", "1m"), ("0s", "6m"):
            sim = given(
                brief.replace("RETRIES", f"retries: {{count: {retries}}}, {late}"),
                outcomes={"J": goes(exit, takes, None, starts_after)},
            )
            sim.submit("J")
            if takes == "0s":
                sim.world.agenda.pop(0)  # Its start is never reported.
            sim.wait("1h"), note(sim)
    sim = given(
        "jobs: {A: {}, J: {run: x}, K: {run: x}}\n"
        "workflows: {W: {jobs: {A: {}, K: {}, J: {after: [{job: A, outcome: failed}]}}}}"
    )
    sim.build(), sim.act("mark_failed", "A"), note(sim)
    for status in "EventWait", "Queued":
        sim = brought_to(given, status)
        sim.act("restart", "First", downstream=True), note(sim)
    for steps in "hold release approve", "cancel", "mark_failed", "61m", "121m", "restart":
        for late in "late_to_start_after: 1h", "latest_start_after: 2h":
            sim = given(APPROVED.replace("LATE", late))
            sim.build(), sim.wait("2m"), sim.raises("A")
            for step in steps.split():
                if step == "approve":
                    sim.do(ApproveJob("J", comment="seen"), "ann")
                elif step == "restart":
                    sim.act("restart", "First", downstream=True), sim.wait("2m")
                else:
                    follow(sim, step)
            note(sim)
    (sim := given("jobs: {J: {approval: {}}}")).submit("J"), note(sim)
    for edits in ("", "wait: [A]"), ("", "approval: {}", "wait: [A]"):
        first, *later = (f"events: {{A: {{}}}}\njobs: {{J: {{{edit}}}}}" for edit in edits)
        (sim := given(first)).send("engine.pause"), sim.submit("J")
        for definitions in later:
            sim.define(definitions), sim.act("restart", sim.job("J").id), note(sim)
    assert seen == {(before, after) for before in TRANSITIONS for after in TRANSITIONS[before]}


def test_the_diagram_in_the_docs_agrees_with_the_table():
    page = PAGE.read_text()
    boxes = [(status, box) for box, text in re.findall(r'(\w+)\["(.*)"\]', page) for status in text.split("<br>")]
    assert sorted(status for status, _ in boxes) == sorted(Status)
    box_of = dict(boxes)
    moves = {(box_of[before], box_of[after]) for before in TRANSITIONS for after in TRANSITIONS[before]}
    drawn = set(re.findall(r"(\w+) \S+>\|.*\| (\w+)", page))
    restarts = {(box, "Waiting") for box in ("Succeeded", "Troubled", "Dropped")}
    told_below = restarts | {("Waiting", "Succeeded"), ("Waiting", "Troubled"), ("Succeeded", "Troubled")}
    assert drawn | told_below == {(before, after) for before, after in moves if before != after}
