"""Approvals: who counts, and that nothing else gets a job past them."""

from datetime import UTC, datetime

import pytest

from latchlog.engine.model.commands import COMMAND_TYPES, ApproveJob, RaiseEvent
from latchlog.engine.model.errors import Refused
from latchlog.engine.rules import decide
from latchlog.engine.simulation.simulator import SimulatedOutcome
from latchlog.projections.views import job_view
from tests.rules.harness import errors_in, goes

PAY = """
targets: {ops: 'json://localhost'}
events: {Go: {}, Auto: {}}
jobs:
  Pay: {run: x, approval: {count: 2, by: ["t-*"]}, notify: [ops], parameters: {SUM: "9"}, retries: 1}
  Waits: {run: x, approval: {}, wait: [{event: Go, clears: true}], late_to_start_after: 1h, latest_start_after: 2h}
  Fed: {run: x, approval: {}, wait: [{event: Auto, auto_submit: always, clears: true}]}
  Load: {run: x}
workflows: {W: {jobs: {Load: {}, Pay: {after: Load}}}}
schedules: {Build: {cron: "0 0 1 1 *", build: W}, Submit: {cron: "0 0 1 1 *", submit: Pay}}
"""


def as_(sim, actor, type, **fields):
    return sim.do(COMMAND_TYPES[type](**fields), actor).id


def approve(sim, job, *actors):
    for actor in actors:
        as_(sim, actor, "job.approve", job=job, comment="checked")


def refusal(sim, job, actor):
    with pytest.raises(Refused) as caught:
        approve(sim, job, actor)
    return str(caught.value)


def test_a_job_starts_once_enough_different_approvers_agree(given):
    sim = given(PAY)
    id = as_(sim, "t-sam", "job.submit", job="Pay")
    (asked,) = sim.entries("notification.requested")
    assert "2 approvals from t-*" in asked.text and "SUM: 9" in asked.text
    approve(sim, id, "t-ann")
    assert "already" in refusal(sim, id, "t-Ann")
    assert "submitted" in refusal(sim, id, "t-sam")
    assert "not among" in refusal(sim, id, "bob")
    assert "comment" in sim.refusal("job.approve", job=id, comment=" ")
    assert (sim.statuses(), job_view(sim.job("Pay")).approvals_lacking) == ("ApprovalWait", 1)
    approve(sim, id, "t-bob")
    assert sim.statuses() == "Running"


@pytest.mark.parametrize(
    ("type", "fields", "job"),
    [
        ("workflow.build", {"workflow": "W"}, "Pay"),
        ("schedule.trigger", {"schedule": "Build"}, "Pay"),
        ("schedule.trigger", {"schedule": "Submit"}, "Pay"),
        ("event.raise", {"event": "Auto"}, "Fed"),
    ],
)
def test_whoever_brought_the_job_about_has_submitted_it(given, type, fields, job):
    sim = given(PAY)
    as_(sim, "t-sam", type, **fields), sim.wait("2m")
    assert "submitted" in refusal(sim, job, "t-sam")


CHAINS = """
events: {Start: {}, Auto: {}}
jobs:
  Pay: {run: x, approval: {}, wait: [{event: Auto, auto_submit: always, clears: true}]}
  Direct: {run: x, approval: {}}
  Fires: {run: x, triggers: [{status: FinishedOk, command: {type: job.submit, job: Direct}}]}
  Builds: {run: x, triggers: [{status: FinishedOk, command: {type: workflow.build, workflow: W}}]}
  Calls: {phases: [{name: p, before: [{run_job: Direct}]}]}
  Raises: {run: x, raise: [Auto], wait: [{event: Start, auto_submit: always, clears: true}]}
workflows: {W: {jobs: [Direct]}}
schedules: {Daily: {cron: "0 0 * * *", submit: Direct}}
"""


@pytest.mark.parametrize(
    ("type", "fields", "job"),
    [
        ("job.submit", {"job": "Fires"}, "Direct"),
        ("job.submit", {"job": "Fires", "at": datetime(2027, 3, 1, 9, 5, tzinfo=UTC)}, "Direct"),
        ("job.submit", {"job": "Builds"}, "Direct"),
        ("job.submit", {"job": "Calls"}, "Direct"),
        ("event.raise", {"event": "Start"}, "Pay"),
    ],
)
def test_whoever_began_the_chain_that_led_to_the_job_has_submitted_it(given, type, fields, job):
    sim = given(CHAINS)
    as_(sim, "sam", type, **fields), sim.wait("10m")
    assert "submitted" in refusal(sim, job, "sam")
    approve(sim, job, "ann")
    assert sim.statuses(job) == "Running"


def test_a_restart_earlier_in_the_chain_bars_both_people(given):
    sim = given(CHAINS, outcomes={"Fires": goes(1)})
    id = as_(sim, "sam", "job.submit", job="Fires")
    sim.wait("2m")
    as_(sim, "ann", "job.restart", job=id), sim.wait("2m"), sim.act("mark_ok", id)
    assert "submitted" in refusal(sim, "Direct", "sam") and "submitted" in refusal(sim, "Direct", "ann")


def test_whoever_began_a_backfill_has_submitted_each_date(given):
    sim = given(CHAINS)
    as_(sim, "sam", "schedule.backfill", schedule="Daily", first="2027-02-01", last="2027-02-02")
    approve(sim, "Direct", "ann"), sim.wait("2m")
    assert sim.statuses("Direct") == "FinishedOk ApprovalWait"
    assert "submitted" in refusal(sim, "Direct", "sam")


@pytest.mark.parametrize("first", [None, "mark_failed"])
def test_no_action_runs_it_or_passes_it_off_as_done(given, first):
    sim = given(PAY)
    id = sim.submit("Pay")
    if first:
        sim.act(first, id)
    for action in "start", "waive", "skip", "mark_ok", "fix":
        assert sim.refusal(f"job.{action}", job=id)
        assert action not in job_view(sim.job("Pay")).actions


def test_a_retry_keeps_the_approvals_and_a_restart_needs_them_anew(given):
    sim = given(PAY, outcomes={"Pay": goes(1)})
    id = as_(sim, "t-sam", "job.submit", job="Pay")
    approve(sim, id, "t-ann", "t-bob"), sim.wait("5m")
    assert (sim.statuses(), sim.job("Pay").attempt) == ("Failed", 2)
    as_(sim, "t-ann", "job.restart", job=id)
    assert "restarted" in refusal(sim, id, "t-ann") and "submitted" in refusal(sim, id, "t-sam")
    approve(sim, id, "t-bob")
    assert sim.statuses() == "ApprovalWait"


def test_rerunning_what_comes_before_voids_the_approvals(given):
    sim = given(PAY)
    sim.build(), sim.wait("2m"), approve(sim, "Pay", "t-ann")
    sim.act("restart", "Load", downstream=True), sim.wait("2m"), approve(sim, "Pay", "t-bob")
    assert sim.statuses("Pay") == "ApprovalWait"


def test_a_rejection_fails_the_job_for_good_and_says_why(given):
    sim = given(PAY)
    id = sim.submit("Pay")
    assert "not among" in sim.refusal("job.reject", job=id, comment="no")
    as_(sim, "t-ann", "job.reject", job=id, comment="wrong sum"), sim.wait("5m")
    assert (sim.statuses(), sim.job("Pay").reason) == ("Failed", "rejected")
    assert "rejected by t-ann: “wrong sum”" in sim.alert_text()


def test_approval_comes_after_the_events_and_holds_for_a_late_job(given):
    sim = given(PAY)
    id = sim.submit("Waits")
    sim.wait("90m")
    assert "not waiting for approval" in refusal(sim, id, "ann")
    sim.act("waive", id), sim.wait("1h")
    assert "needs 1 approval" in sim.refusal("job.start", job=id)
    approve(sim, id, "ann"), sim.act("start", id)
    assert sim.statuses() == "Running"


def test_a_fired_command_is_no_approver(given):
    text = "jobs: {J: {run: x, approval: {}, triggers: [{status: ApprovalWait, command: COMMAND}]}}"
    assert "only a person" in errors_in(text.replace("COMMAND", "{type: job.approve, comment: ok}"))
    sim = given(text.replace("COMMAND", "{type: job.start}"))
    sim.submit("J")
    assert (sim.statuses(), sim.alerts()) == ("ApprovalWait", ["command_refused"])


@pytest.mark.parametrize(
    ("approval", "error"), [("{count: 0}", "at least 1"), ("{count: 2, by: [ann]}", "never start")]
)
def test_an_approval_that_cannot_work_is_refused(approval, error):
    assert error in errors_in(f"jobs: {{J: {{run: x, approval: {approval}}}}}")


def test_a_restart_as_built_cannot_escape_an_approval_added_since(given):
    sim = given("jobs: {J: {run: x}}")
    id = sim.submit("J")
    sim.wait("1m"), sim.define("jobs: {J: {run: x, approval: {}}}")
    assert "approval" in sim.refusal("job.restart", job=id, as_built=True)
    sim.act("restart", id)
    assert sim.statuses() == "ApprovalWait"


def test_each_item_of_a_fan_out_needs_approval_and_not_from_the_builder(given):
    sim = given(
        "jobs: {Split: {run: x}, J: {run: x, approval: {}, parameters: {N: null}}}\n"
        "workflows: {W: {jobs: {Split: {}, J: {after: Split, for_each: {job: Split, result: n, as: N}}}}}",
        outcomes={"Split": SimulatedOutcome(result={"n": [1, 2]})},
    )
    as_(sim, "sam", "workflow.build", workflow="W"), sim.wait("2m")
    assert sim.statuses("J") == "ApprovalWait ApprovalWait"
    assert all("submitted" in refusal(sim, job.id, "sam") for job in sim.jobs("J"))


def test_approvers_see_the_result_that_the_job_will_run_with(given):
    sim = given(
        """
        jobs: {Sum: {run: x}, Pay: {run: x, approval: {count: 1}, parameters: {AMOUNT: "[[$RESULT(Sum,total)]]"}}}
        workflows: {W: {jobs: {Sum: {}, Pay: {after: Sum}}}}
        """,
        outcomes={"Sum": SimulatedOutcome(result={"total": 10})},
    )
    sim.build()
    sim.wait("1m")
    assert sim.job("Pay").parameters == {"AMOUNT": "10"}
    for total, downstream in (20, True), (30, False):
        sim.outcomes["Sum"] = SimulatedOutcome(result={"total": total})
        sim.act("restart", "Sum", downstream=downstream)
        sim.wait("1m")
        assert sim.job("Pay").parameters == {"AMOUNT": str(total)}
    sim.do(ApproveJob("Pay", comment="seen"), "ann")
    assert (sim.statuses("Pay"), sim.job("Pay").parameters) == ("Running", {"AMOUNT": "30"})


def test_setting_a_property_does_not_change_what_an_approved_job_runs(given):
    sim = given("""
        properties: {Payee: acme, Bank: north}
        jobs: {Pay: {run: [pay, "[[Payee]]"], env: {BANK: "[[Bank]]"}, approval: {count: 2}}}
    """)
    id = sim.submit("Pay")
    approve(sim, id, "ann")
    sim.send("property.set", name="Payee", value="other")
    sim.send("property.set", name="Bank", value="south")
    approve(sim, id, "bob")
    sim.wait("5m")
    sim.act("restart", id)
    approve(sim, id, "ann", "bob")
    launched = [(entry.arguments, entry.env) for entry in sim.entries("task.requested")]
    assert launched == [(("pay", "acme"), {"BANK": "north"}), (("pay", "other"), {"BANK": "south"})]


def test_a_job_that_missed_its_latest_start_follows_a_corrected_result(given):
    sim = given(
        """
        jobs:
          Sum: {run: x}
          Pay: {run: x, approval: {}, latest_start_after: 1h, parameters: {AMOUNT: "[[$RESULT(Sum,total)]]"}}
        workflows: {W: {jobs: {Sum: {}, Pay: {after: Sum}}}}
        """,
        outcomes={"Sum": SimulatedOutcome(result={"total": 10})},
    )
    sim.build(), sim.wait("2h")
    approve(sim, "Pay", "ann")
    sim.outcomes["Sum"] = SimulatedOutcome(result={"total": 20})
    sim.act("restart", "Sum", downstream=True), sim.wait("1m")
    assert "needs 1 approval" in sim.refusal("job.start", job="Pay")
    approve(sim, "Pay", "ann")
    assert sim.job("Pay").parameters == {"AMOUNT": "20"}
    sim.act("start", "Pay")
    assert sim.statuses("Pay") == "Running"


@pytest.mark.parametrize(("action", "status"), [("start", "Running"), ("skip", "Skipped"), ("mark_ok", "FinishedOk")])
def test_a_job_that_is_approved_between_slices_can_be_acted_on_at_once(monkeypatch, given, action, status):
    sim = given("events: {Go: {}}\njobs: {Pay: {run: x, approval: {}}, Wide: {run: x, wait: [Go]}}")
    id = sim.submit("Pay")
    for _ in range(10):
        sim.submit("Wide")
    monkeypatch.setattr(decide, "STEPS_PER_SLICE", 2)
    for command in RaiseEvent("Go"), ApproveJob(id, comment="seen"), COMMAND_TYPES[f"job.{action}"](id):
        decide.decide(sim._decision, command, "ann", sim.now)
    assert sim.state.backlog
    sim.wait("0s")
    assert sim.statuses("Pay") == status


def test_running_an_earlier_job_again_does_not_change_what_an_approved_job_runs(given):
    sim = given(
        """
        jobs: {Sum: {run: x}, Pay: {run: [pay, "[[$RESULT(Sum,total)]]"], approval: {count: 2}}, Check: {}}
        workflows: {W: {jobs: {Sum: {}, Check: {after: Sum}, Pay: {after: Check}}}}
        """,
        outcomes={"Sum": SimulatedOutcome(result={"total": 10})},
    )
    sim.build(), sim.wait("1m"), approve(sim, "Pay", "ann")
    sim.outcomes["Sum"] = SimulatedOutcome(result={"total": 9_000})
    sim.act("restart", "Sum"), sim.wait("1m"), approve(sim, "Pay", "bob")
    assert sim.entries("task.requested")[-1].arguments == ("pay", "10")
