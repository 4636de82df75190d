"""Taking back a bad deploy while a run that was built from it is still open."""

import pytest

from latchlog.engine.model.commands import ApproveJob
from latchlog.engine.rules.definitions.applying import changes_for
from tests.rules.harness import goes, loaded


def night(run="good", b=""):
    return f"""
    events: {{E: {{}}}}
    queues: {{shut: {{limit: 1}}}}
    resources: {{Db: {{}}}}
    jobs: {{A: {{run: {run}}}, B: {{run: {run}, {b}}}, C: {{run: {run}}}}}
    workflows: {{W: {{jobs: {{A: {{}}, B: {{after: A}}, C: {{after: B}}}}}}}}"""


def commands(sim):
    return [sim.job(name).spec.phases[0].tasks["main"].run for name in "ABC"]


@pytest.mark.parametrize(
    ("options", "runs"), [({}, "good"), ({"downstream": True}, "good"), ({"as_built": True}, "bad")]
)
def test_a_restart_gives_the_correction_to_the_jobs_that_wait_after_it(given, options, runs):
    sim = given(night("bad"), outcomes={"A": goes(exit=1)})
    sim.build()
    sim.wait("5m")
    sim.outcomes.clear()
    sim.define(night())
    sim.act("restart", sim.job("A").id, **options)
    sim.wait("5m")
    assert (commands(sim), sim.runs()) == ([runs] * 3, "Completed")


def test_apply_names_the_waiting_jobs_that_it_leaves_as_they_were(given):
    sim = given(night("bad"))
    sim.build()
    (note,) = changes_for(sim.state, loaded(night())).notes
    assert f"old definition: B ({sim.job('B').id}), C ({sim.job('C').id}); `latchlog job restart ID`" in note
    sim.define(night())
    assert changes_for(sim.state, loaded(night("bad"))).notes == []


@pytest.mark.parametrize(
    ("mistake", "status"),
    [
        ("wait: [E]", "EventWait"),
        ("queue: shut, uses: {Db: 1}", "Queued"),
        ("approval: {count: 1}", "ApprovalWait"),
        ("wait: [E], late_to_start_after: 2m, latest_start_after: 6m, due: '23:00'", "LateToStart"),
    ],
)
def test_a_waiting_job_takes_the_correction_at_any_gate(given, mistake, status):
    sim = given(night("bad", mistake))
    sim.send("queue.hold", queue="shut")
    sim.build()
    sim.wait("5m")
    b = sim.job("B")
    assert b.status == status
    assert "restart does not apply" in sim.refusal("job.restart", job=b.id)
    sim.define(night())
    assert "restart does not apply" in sim.refusal("job.restart", job=b.id, as_built=True)
    sim.act("restart", b.id)
    sim.wait("1d")
    assert (commands(sim), sim.runs(), sim.alerts()) == (["bad", "good", "good"], "Completed", [])


def test_an_approval_does_not_carry_over_to_the_edited_job(given):
    gated = "queue: shut, approval: {count: 1}"
    sim = given(night("bad", gated))
    sim.send("queue.hold", queue="shut")
    sim.build()
    sim.wait("5m")
    sim.do(ApproveJob(sim.job("B").id, comment="fine"), actor="ann")
    assert sim.statuses("B") == "Queued"
    sim.define(night("good", gated))
    sim.act("restart", sim.job("B").id)
    assert sim.statuses("B") == "ApprovalWait"


def test_a_waiting_job_is_held_to_its_new_deadlines(given):
    sim = given(night(b="wait: [E]"))
    sim.build()
    sim.wait("5m")
    sim.define(night(b="wait: [E], latest_start_after: 1h"))
    sim.act("restart", sim.job("B").id)
    sim.wait("1h")
    assert "for 2027-03-01 missed its latest start while it was EventWait" in sim.alert_text()


def test_a_name_that_fits_several_jobs_is_refused_with_what_tells_them_apart(given):
    sim = given(night())
    first = sim.submit("A", date="2027-03-01")
    sim.outcomes["A"] = goes(exit=1)
    second = sim.submit("A", date="2027-03-02")
    sim.wait("5m")
    listed = f"({second} for 2027-03-02 is Failed, {first} for 2027-03-01 is FinishedOk)"
    assert listed in sim.refusal("job.restart", job="A")


def test_apply_tells_of_a_secret_that_nothing_has_set(given):
    sim = given("{}")
    definitions = loaded("""
    properties: {Host: h}
    jobs: {Pay: {run: [pay, "[[Host]]", "[[SUM]]", "[[$DATE]]"], parameters: {SUM: "1"}, env: {KEY: "[[BankKey]]"}}}""")
    (note,) = changes_for(sim.state, definitions).notes
    assert note.startswith("nothing has set [[BankKey]] in Pay yet")
    sim.send("property.set", name="BankKey", value="k")
    assert changes_for(sim.state, definitions).notes == []


APPROVED = "approval: {count: 1}"


def telling(keys):
    """With a trigger that posts the status, for each gate that the job can wait at."""
    gates = [
        "Held",
        "DependencyWait",
        "Queued",
        *["EventWait"] * ("wait" in keys),
        *["ApprovalWait"] * (APPROVED in keys),
    ]
    triggers = (f'{{status: {gate}, command: "$CONSOLE:DISPLAY,{gate}"}}' for gate in gates)
    return f"{keys}, triggers: [{', '.join(triggers)}]"


@pytest.mark.parametrize(
    ("before", "after", "options", "fired"),
    [
        ("queue: shut", "queue: shut, priority: 3", {}, []),
        ("queue: shut, uses: {Db: 1}", "queue: shut", {}, []),
        ("wait: [E]", "wait: [E]", {}, []),
        (APPROVED, APPROVED, {}, []),
        ("wait: [E]", "queue: shut", {}, ["Queued"]),
        ("queue: shut", "wait: [E]", {}, ["EventWait"]),
        ("queue: shut", APPROVED, {}, ["ApprovalWait"]),
        (APPROVED, "wait: [E]", {}, ["EventWait"]),
        (APPROVED, "queue: shut", {}, ["Queued"]),
        ("queue: shut", "wait: [E]", {"hold": True}, ["Held"]),
    ],
)
def test_an_update_fires_only_for_a_gate_that_the_job_newly_waits_at(given, before, after, options, fired):
    sim = given(night("bad", telling(before)))
    sim.send("queue.hold", queue="shut"), sim.build(), sim.wait("5m")
    earlier, status = sim.messages(), sim.statuses("B")
    sim.define(night("good", telling(after)))
    sim.act("restart", sim.job("B").id, **options)
    assert (sim.messages(), [sim.statuses("B")], commands(sim)[1]) == (earlier + fired, fired or [status], "good")
    sim.raises("E"), sim.send("queue.release", queue="shut"), sim.wait("5m")
    assert sim.runs() == ("Open" if after == APPROVED or options else "Completed")


@pytest.mark.parametrize("fixed", ["approval: {count: 1}, latest_start_after: 1h", "wait: [{event: E, when: 'false'}]"])
def test_a_job_that_waits_for_approval_takes_an_edit_and_can_still_be_started(given, fixed):
    sim = given(night("bad", APPROVED))
    sim.build(), sim.wait("5m"), sim.define(night("good", fixed))
    sim.act("restart", sim.job("B").id, start=True), sim.wait("5m")
    assert sim.statuses("B") == ("ApprovalWait" if "approval" in fixed else "FinishedOk")


@pytest.mark.parametrize("downstream", [False, True])
def test_a_queued_job_that_goes_back_to_wait_for_a_restarted_one_takes_the_correction(given, downstream):
    sim = given(night("bad", telling("queue: shut")))
    sim.send("queue.hold", queue="shut"), sim.build(), sim.wait("5m")
    sim.define(night("good", telling("queue: shut")))
    sim.act("restart", "A", downstream=downstream), sim.wait("5m")
    assert (commands(sim), sim.messages()) == (["good"] * 3, ["DependencyWait", "Queued"] * 2)
