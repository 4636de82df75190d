"""Text commands as OpCon's users write them, and the rules behind those that only they brought."""

from datetime import timedelta

import pytest

from latchlog.engine.model import commands as c
from latchlog.engine.model.entries import UNSTAMPED, AgentConnected, JobAssigned
from latchlog.engine.model.errors import Refused
from latchlog.engine.rules.jobs.agents import assignments
from latchlog.engine.rules.text.commands import parse_text_command
from latchlog.projections.agents import agent_views
from tests.rules.harness import at, goes

VERBS = {
    "CALENDAR": "ADD DEL",
    "CONSOLE": "DISPLAY",
    "JOB": "ADD ADDHLD BAD CANCEL DELETE FIXED GOOD HOLD KILL MACHGRP MAXRUNTIME PRIORITY QUESTATE QUEUED RELEASE "
    "RESCHEDHLD RESCHEDULE RESTART RESTARTHLD REVIEW SKIP START TAGADD TAGDEL TRACK USER",
    "JOBMASTER": "BUILDSTATE TAGADD TAGDEL",
    "MACHINE": "MAXJOBS STATUS",
    "NOTIFY": "COMMAND EMAIL LOG NETSEND SNMP SPOAL SPOCO TASKS TEXTMSG",
    "PROPERTY": "ADD DELETE SET",
    "RESOURCE": "DEL RENAME SET",
    "SCHEDULE": "BUILD BUILDHLD CANCEL CHECK CHECKALL DELETE HOLD RELEASE START",
    "THRESHOLD": "DEL RENAME SET",
}


def send(sim, text):
    return sim.do(parse_text_command(text))


def test_each_is_known_or_refused_by_name():
    for word in (f"${noun}:{verb}" for noun, verbs in VERBS.items() for verb in verbs.split()):
        try:
            parse_text_command(word)
        except Refused as refusal:
            assert str(refusal).startswith(f"{word} is not supported: ") or "it is blank" in str(refusal)


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("$JOB:ADD,,W,J,,NumRecs=100,Y", c.SubmitJob("J", {"NumRecs": "100"}, workflow="W", alone_if_closed=True)),
        ("$JOB:ADD,,W,J,,A=1,2 , n,N", c.SubmitJob("J", {"A": "1,2"}, workflow="W")),
        ("$JOB:ADD,,W,J,,A=[[$DATE(+1d,%Y)]],,", c.SubmitJob("J", {"A": "[[$DATE(+1d,%Y)]]"}, workflow="W")),
        ("$JOB:ADD,,W,J,,,y", c.SubmitJob("J", workflow="W", alone_if_closed=True)),
        ("$JOB:RESTART,,W,J,N,", c.RestartJob("J", "W")),
        ("$JOB:RESTARTHLD,,W,J", c.RestartJob("J", "W", hold=True)),
        ("$JOB:RESCHEDULE,,,,t,90", c.RescheduleJob(delay=timedelta(minutes=90), since="end")),
        ("$SCHEDULE:BUILD,,W,,Y,A=1;B=2,", c.BuildWorkflow("W", force=True, properties={"A": "1", "B": "2"})),
        ("$JOB:RESCHEDULE,,W,J,T,-5", c.RescheduleJob("J", "W", delay=timedelta(minutes=-5), since="due")),
        ("$CALENDAR:DEL,Bank,2027-12-24; next", c.RemoveHolidays("Bank", ("2027-12-24", "NEXT"))),
        ("$PROPERTY:ADD,A,1", c.SetProperty("A", "1")),
        ("$THRESHOLD:SET,A,-[[N]]", c.IncrementProperty("A", "-[[N]]")),
        ("$THRESHOLD:DEL,A", c.DeleteProperty("A")),
        ("$RESOURCE:SET,Db,0", c.SetResourceCapacity("Db", 0)),
        ("$MACHINE:STATUS,db-1,l", c.HoldAgent("db-1")),
        ("$NOTIFY:EMAIL,a@x,,,Late,one, two,,Y", c.Notify("a@x", "Late", "one, two")),
        ("$NOTIFY:EMAIL,a@x,,,Late,answer, Y", c.Notify("a@x", "Late", "answer, Y")),
        ("$NOTIFY:LOG,E,17,one, two,Batch,N", c.Message("one, two", "error", "17", comment="Batch")),
        ("$NOTIFY:TEXTMSG,a@x,one, two,Y", c.Notify("a@x", text="one, two")),
    ],
)
def test_forms(text, command):
    assert parse_text_command(text) == command


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("$JOB:ADD,,W,J,,A=1,N,Y", "no exceptions"),
        ("$JOB:ADD,,W,J,,A=1,Y,N,batch,hunter2", "remove the comma"),
        ("$SCHEDULE:BUILD,,W,,Y,A=1,batch,hunter2", "remove the comma"),
        ("$SCHEDULE:BUILD,,W,,Y,,InstanceName=A", "no named instances"),
        ("$CALENDAR:ADD,Bank,01/02/2027", "the day or the month first"),
        ("$TOKEN:SET,A,1", r"use \$PROPERTY:SET"),
        ("$JOB:RESTART,,W,J,N,STEP2", "from_failed"),
        ("$JOB:RESCHEDULE,,W,J,N,1.5", "the delay field"),
        (r"$NOTIFY:EMAIL,a@x,,,Late,See it,\\server\report", "no file can be attached"),
        ("$THRESHOLD:SET,A,many", "not a whole number"),
        ("$MACHINE:STATUS,db-1,X", "not U or D or L"),
    ],
)
def test_what_has_no_meaning_here_is_refused(text, cause):
    with pytest.raises(Refused, match=cause) as caught:
        parse_text_command(text)
    assert "hunter2" not in str(caught.value)


def test_a_threshold_counts(given):
    sim = given(
        "properties: {N: 1, Word: x}\njobs: {J: {triggers: [{status: FinishedOk, command: '$THRESHOLD:SET,N,+[[N]]'}]}}"
    )
    sim.submit("J"), sim.submit("J"), send(sim, "$THRESHOLD:SET,N,-5")
    assert sim.state.properties["N"] == "-1"
    assert "not a whole number" in sim.refusal("property.increment", name="Word")
    assert "not a whole number" in sim.refusal("property.increment", name="N", by="1.5")


@pytest.mark.parametrize("limit", ["queue: one", "uses: {Db: 1}"])
def test_a_priority_moves_a_waiting_job_both_ways(given, limit):
    sim = given(f"queues: {{one: {{limit: 1}}}}\nresources: {{Db: 1}}\njobs: {{J: {{run: x, {limit}}}}}")
    running, lowered, plain, raised = (sim.submit("J") for _ in range(4))
    send(sim, f"$JOB:PRIORITY,,,{raised},5"), sim.act("set_priority", lowered, priority=-1)
    assert "does not apply" in sim.refusal("job.set_priority", job=running, priority=1)
    sim.wait("10m")
    assert [entry.job for entry in sim.entries("task.requested")] == [running, raised, plain, lowered]


@pytest.mark.parametrize(("since", "start"), [("S", "09:30"), ("T", "09:40"), ("N", "09:50")])
def test_a_finished_job_is_rescheduled_from_its_start_its_end_or_now(given, since, start):
    sim = given("jobs: {J: {run: x}}", outcomes={"J": goes(takes="10m")})
    sim.submit("J"), sim.wait("20m"), send(sim, f"$JOB:RESCHEDULE,,,J,{since},30"), sim.wait("1h")
    assert [entry.time for entry in sim.entries("task.requested")][1:] == [at(f"2027-03-01T{start}")]


def test_rescheduling_begins_a_hold_that_ends_and_a_restart_one_that_does_not(given):
    sim = given("jobs: {J: {run: x}}")
    sim.submit("J", at=at("2027-03-01T09:05")), send(sim, "$JOB:RESCHEDULE,,,J,,15"), sim.wait("1h")
    send(sim, "$JOB:RESTARTHLD,,,J"), sim.wait("1h")
    assert [entry.time for entry in sim.entries("task.requested")] == [at("2027-03-01T09:15")]
    assert sim.statuses() == "Held"


def starts(sim):
    return [f"{entry.time:%H:%M}" for entry in sim.entries("task.requested")]


def test_a_signed_reschedule_moves_the_time_that_a_job_waits_for(given):
    sim = given("jobs: {J: {run: x}}")
    sim.submit("J", at=at("2027-03-01T10:00"))
    send(sim, "$JOB:RESCHEDULE,,,J,N,+45"), send(sim, "$JOB:RESCHEDULE,,,J,N,-15")
    with pytest.raises(Refused, match="start it to run it sooner"):
        send(sim, "$JOB:RESCHEDULE,,,J,N,-31")
    sim.wait("3h")
    assert starts(sim) == ["10:30"]


@pytest.mark.parametrize(("released_after", "start"), [("10m", "09:35"), ("1h", "10:05")])
def test_a_job_rescheduled_on_hold_needs_its_time_and_a_release(given, released_after, start):
    sim = given("jobs: {J: {run: x}}")
    sim.submit("J"), sim.wait("5m"), send(sim, "$JOB:RESCHEDHLD,,,J,N,30")
    assert "either hold it" in sim.refusal("job.reschedule", job="J", hold=True)
    sim.wait(released_after), send(sim, "$JOB:RELEASE,,,J"), sim.wait("2h")
    assert starts(sim) == ["09:00", start]


def test_a_forced_restart_passes_a_held_queue_but_not_a_pause(given):
    sim = given("jobs: {J: {run: x}}")
    sim.submit("J"), sim.wait("5m"), sim.send("queue.hold", queue="default")
    send(sim, "$JOB:RESTART,,,J,Y"), sim.wait("5m")
    assert (starts(sim), sim.statuses()) == (["09:00", "09:05"], "FinishedOk")
    assert "both held and started" in sim.refusal("job.restart", job="J", hold=True, start=True)
    sim.send("engine.pause"), send(sim, "$JOB:RESTART,,,J,Y")
    assert sim.statuses() == "Queued"


def test_a_forced_restart_still_needs_its_approval(given):
    sim = given("jobs: {J: {run: x, approval: {count: 1}}}")
    sim.act("cancel", sim.submit("J")), send(sim, "$JOB:RESTART,,,J,Y"), sim.wait("5m")
    assert (starts(sim), sim.statuses()) == ([], "ApprovalWait")


def test_a_job_added_to_a_closed_run_runs_only_if_asked_to(given):
    sim = given("jobs: {A: {}, J: {}}\nworkflows: {W: {jobs: [A]}}")
    sim.build()
    with pytest.raises(Refused, match="no open run"):
        send(sim, "$JOB:ADD,,W,J,,,N")
    send(sim, "$JOB:ADD,,W,J,,,Y")
    assert sim.statuses("J") == "FinishedOk"


def test_a_held_agent_is_given_no_job(given):
    sim = given(
        "agent_groups: {pool: [a, b]}\njobs: {J: {run: x, agent: pool}}", outcomes={"J": goes(starts_after="1h")}
    )
    for name in "ab":
        sim.report(AgentConnected(*UNSTAMPED, name, process=name, machine=name))
    send(sim, "$MACHINE:STATUS,a,D"), send(sim, "$MACHINE:STATUS,b,L")
    job = sim.submit("J")
    sim.report(JobAssigned(*UNSTAMPED, job, 1, "a"))
    assert not list(assignments(sim.state, "ab")) and sim.job("J").agent is None
    send(sim, "$MACHINE:STATUS,b,U")
    assert [each.agent for each in assignments(sim.state, "ab")] == ["b"]
    assert {name: view.held for name, view in agent_views(sim.state).items()} == {"a": True, "b": False}
    assert "is a group" in sim.refusal("agent.hold", agent="pool")
