"""Causes, obstacles and past states."""

from datetime import timedelta

import msgspec
import pytest

from latchlog.engine.explain.causes import MOST_DEPTH, MOST_REASONS
from latchlog.engine.explain.explanations import Why, within_scope
from latchlog.engine.model import entries as e
from latchlog.engine.model.commands import ApproveJob
from latchlog.engine.model.errors import Refused
from latchlog.projections.views import status_view
from tests.audit.logs import asking
from tests.audit.reasons import line, told, walk
from tests.audit.sample import every_kind_of_entry
from tests.rules.harness import Bench, goes

PAYMENT = """
properties: {Mode: live}
events: {Statement: {}, Loaded: {}, Approval: {}}
jobs:
  Load:
    run: "true"
    wait: [{event: Statement, auto_submit: always, clears: true, when: "properties.Mode == 'live'"}]
    raise: [{event: Loaded, when: "job.exit_code == 0"}]
  Pay: {run: "true", wait: [{event: Loaded, auto_submit: only_one, clears: true}, Approval]}
"""


@pytest.fixture
def why(tmp_path_factory):
    async def ask(sim, subject):
        async with asking(sim, tmp_path_factory.mktemp("home")) as queries:
            answer = await queries.why(subject)
        assert msgspec.json.decode(msgspec.json.encode(answer), type=Why) == answer
        return answer

    return ask


def paid():
    sim = Bench(PAYMENT, outcomes={"Pay": goes(3)})
    sim.report(e.FileArrived(*e.UNSTAMPED, "Statement", "a", "1", {"path": "/in/a.csv"}))
    sim.wait("2m")
    sim.raises("Approval", comment="checked by treasury")
    sim.wait("2m")
    sim.act("mark_ok", "Pay", comment="paid by hand")
    return sim


async def test_a_job_leads_back_to_the_file_and_the_person(why):
    answer = await why(paid(), "Pay")
    assert (answer.kind, answer.status, answer.waiting_for, answer.origin) == ("job", "FinishedOk", [], None)
    assert line(answer.cause) == [
        *("job.status_changed", "job.submitted", "event.raised", "trigger.fired", "job.status_changed"),
        *("job.submitted", "event.raised", "file.arrived"),
    ]
    for text in ("/in/a.csv", 'by operator: "checked by treasury"', 'properties.Mode = "live"', "job.exit_code = 0"):
        assert text in told(answer.cause)
    assert 'was made FinishedOk by operator (marked): "paid by hand"' in told(answer.outcomes[-1])
    assert line(answer.outcomes[-1]) == ["job.status_changed", "command.accepted"]


async def test_a_scope_hides_other_names_and_all_behind_them(why):
    shown = msgspec.json.encode(within_scope(await why(paid(), "Pay"), {"Pay", "Loaded"}.__contains__)).decode()
    assert "paid by hand" in shown
    assert [secret for secret in ("treasury", "a.csv", "Load ", "Statement", "Approval") if secret in shown] == []


async def test_a_job_of_a_run_leads_to_its_schedule_and_predecessor(why):
    sim = Bench("""
        jobs: {A: {run: "true"}, B: {run: "true"}}
        workflows: {W: {jobs: {A: {}, B: {after: [A]}}}}
        schedules: {Ten: {cron: "0 10 * * *", build: W}}
    """)
    sim.wait("1h")
    (obstacle,) = (await why(sim, "B")).waiting_for
    assert (obstacle.kind, obstacle.ids) == ("predecessor", (sim.job("A").id,))
    run = await why(sim, sim.job("A").run)
    assert (run.kind, run.status, [each.name for each in run.waiting_for]) == ("run", "Open", ["A", "B"])
    sim.wait("5m")
    answer = await why(sim, "B")
    assert line(answer.cause) == ["job.status_changed", "job.submitted", "run.built", "schedule.fired"]
    assert "became FinishedOk" in answer.cause.because[1].text
    assert (await why(sim, run.id)).status == "Completed"


async def test_a_run_is_told_of_once_however_many_of_its_jobs_are(why):
    sim = Bench("""
        jobs: {A: {}, B: {}, C: {}}
        workflows: {W: {jobs: {A: {}, B: {after: [A]}, C: {after: [B]}}}}
    """)
    sim.build()
    reasons = walk((await why(sim, "C")).cause)
    assert [each.names[0] for each in reasons if each.type in ("job.submitted", "run.built")] == ["C", "W", "B", "A"]
    assert not any(each.repeated for each in reasons)


async def test_a_waiting_job_lists_every_obstacle_and_its_release(why):
    sim = Bench(
        """
        windows: {Night: {open: [{from: "22:00", until: "06:00"}]}}
        queues: {q: {limit: 1, window: Night}}
        events: {Go Ahead: {keyed: true}}
        jobs: {First: {run: "true", queue: q}, J: {run: "true", queue: q, wait: [Go Ahead], latest_start_after: 1h}}
        """,
        outcomes={"First": goes(takes="9h")},
    )
    sim.act("start", first := sim.submit("First"))
    id = sim.submit("J", key="k", hold=True, at=sim.now + timedelta(hours=1))
    sim.send("queue.hold", queue="q")
    sim.send("engine.pause")
    found = {each.kind: each for each in (await why(sim, id)).waiting_for}
    assert list(found) == ["time", "hold", "event", "queue_hold", "window", "limit", "pause"]
    assert found["event"].release.startswith("latchlog raise 'Go Ahead' --key k")
    assert "2027-03-01 22:00:00" in found["window"].release and found["limit"].ids == (first,)
    assert [each.kind for each in (await why(sim, first)).waiting_for] == ["task"]
    sim.wait("3h")
    assert [each.kind for each in (await why(sim, id)).waiting_for] == ["missed_latest_start"]


async def test_why_an_event_did_or_did_not_submit(why):
    sim = Bench(PAYMENT)
    first = sim.raises("Statement")
    sim.wait("2m")
    assert "it submitted Load" in told(*(await why(sim, first)).outcomes)
    assert (await why(sim, first)).status == "Cleared"

    sim.send("property.set", name="Mode", value="dry")
    declined, pending, withdrawn = (sim.raises("Statement") for _ in range(3))
    answer = await why(sim, declined)
    assert answer.status == "Raised" and 'was false, with properties.Mode = "dry"' in told(*answer.outcomes)
    answer = await why(sim, withdrawn)
    assert answer.status == "Pending" and f"Raised event {declined} and 1 Pending" in answer.waiting_for[0].text
    sim.send("event.withdraw", event="Statement")
    for id in (pending, withdrawn):
        answer = await why(sim, id)
        assert answer.status == "Withdrawn" and "never became Raised" in answer.notes[0]

    sim.clears("Loaded")
    assert "put off: another of its definition" in (await why(sim, sim.raises("Loaded"))).waiting_for[0].text
    sim.act("cancel", "Pay")
    sim.act("cancel", sim.job("Pay").id)
    assert "Pay now waits for Approval with auto_submit: never" in (await why(sim, sim.raises("Approval"))).notes[1]


async def test_a_chain_a_thousand_deep_is_bounded_and_names_its_origin(why):
    sim = Bench("jobs: {Again: {triggers: [{status: FinishedOk, command: {type: job.submit, job: Again}}]}}")
    sim.submit("Again", comment="the first")
    answer = await why(sim, "Again")
    assert len(line(answer.cause)) == MOST_DEPTH + 1 and len(walk(answer.cause)) <= MOST_REASONS + 1
    assert walk(answer.cause)[-1].more
    assert answer.steps > 1_000 and "the first" in answer.origin.text


async def test_many_predecessors_do_not_crowd_out_the_origin(why):
    parts = [f"P{number}" for number in range(MOST_REASONS)]
    members = {**{name: {"job": "Part"} for name in parts}, "Last": {"after": parts}}
    sim = Bench(f"jobs: {{Part: {{}}, Last: {{}}}}\nworkflows: {{W: {{jobs: {members}}}}}")
    sim.build()
    answer = await why(sim, "Last")
    assert line(answer.cause)[-1] == "command.accepted" and len(walk(answer.cause)) <= MOST_REASONS + 1


async def test_everything_in_the_sample_can_be_explained(tmp_path):
    sim = every_kind_of_entry()
    async with asking(sim, tmp_path) as queries:
        for entry in sim.log:
            if entry.type in ("job.submitted", "run.built", "event.raised", "event.queued"):
                answer = await queries.why(entry.position)
                origins = {"command.accepted", "file.arrived", "event.raised", "event.queued", "schedule.fired"}
                assert line(answer.cause)[-1] in origins | {"event.cleared"}


@pytest.mark.parametrize(
    ("subject", "message"),
    [(1, "of type engine.started"), (0, "no job, run or event"), (2**70, "no job"), ("Pya", "did you mean 'Pay'")],
)
async def test_what_cannot_be_explained(why, subject, message):
    with pytest.raises(Refused, match=message):
        await why(Bench(PAYMENT), subject)


async def test_status_and_definitions_at_a_position_or_a_time(tmp_path):
    sim = Bench(PAYMENT)
    seen = []
    for act in (
        lambda: sim.raises("Statement"),
        lambda: sim.define(PAYMENT.replace("live}", "dry}")),
        lambda: (sim.jump(timedelta(days=3650)), [sim.raises("Approval") for _ in range(50)]),
        lambda: sim.jump(timedelta(days=-3650)),
        lambda: sim.raises("Statement"),
    ):
        sim.wait("10m")
        act()
        seen.append((sim.now, status_view(sim.state), sim.state.definitions))
    async with asking(sim, tmp_path) as queries:
        for time, status, definitions in seen:
            for at in (status.position, time) if time.year == 2027 else (status.position,):
                assert (await queries.status(at=at), await queries.definitions(at=at)) == (status, definitions)
        assert [(await queries.status(at=at)).position for at in range(20)] == list(range(20))
        assert (await queries.status(at=sim.now - timedelta(days=1))).position == 0
        with pytest.raises(Refused, match="the log ends at"):
            await queries.status(at=len(sim.log) + 1)


CHAIN = """
events: {Feed: {files: [{directory: /in, pattern: "*.csv", marker: "{stem}.done"}]}}
jobs:
  Load: {run: load, wait: [Feed]}
  Sum: {run: sum}
  Pay: {run: pay, approval: {}, parameters: {FILE: "[[$EVENT COMMENT]]"}, wait: [Feed]}
  Close: {run: close}
workflows:
  W: {jobs: {Load: {}, Sum: {after: Load}, Pay: {after: Sum}, Close: {after: [Pay, Sum]}}}
"""


async def test_a_job_at_the_end_of_a_chain_names_the_one_that_holds_it_up(why):
    sim = Bench(CHAIN, outcomes={"Load": goes(1)})
    sim.build()
    assert "with its marker {stem}.done" in (await why(sim, "Load")).waiting_for[0].release
    sim.raises("Feed"), sim.wait("1h")
    load = sim.job("Load").id
    *_, furthest = (await why(sim, "Close")).waiting_for
    assert furthest.text == f"further up, Load ({load}), which is Failed"
    assert f"job restart {load}" in furthest.release


async def test_a_job_tells_of_each_approval_and_the_values_it_ran_with(why):
    sim = Bench(CHAIN)
    sim.raises("Feed", comment="a.csv"), (pay := sim.submit("Pay"))
    sim.do(ApproveJob(pay, comment="agreed"), actor="ann"), sim.wait("1h")
    sim.act("restart", pay)
    story = told(*(await why(sim, pay)).outcomes)
    assert "approved by ann" in story
    assert 'got the parameters {"FILE":"a.csv"}' in story


async def test_a_workflow_stands_for_its_newest_run(why):
    sim = Bench(CHAIN)
    for name, refusal in ("W", "has no run yet"), ("Feed", "is an event"), ("Laod", "Load"):
        with pytest.raises(Refused, match=refusal):
            await why(sim, name)
    sim.build(date="2027-02-26")
    newest = sim.build()
    assert (await why(sim, "W")).id == newest
