"""Jobs that share a resource."""

import pytest

from latchlog.engine.audit.what_if import WhatIf
from latchlog.engine.explain.blockers import obstacles
from latchlog.engine.log.snapshots import decode_state, encode_state
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.reads.scope import TokenScope
from latchlog.engine.simulation.forecast import forecast
from latchlog.engine.simulation.simulator import Records
from latchlog.projections.views import status_view
from tests.rules.harness import at, goes, loaded

SHARED = """
resources: {Db: {capacity: 2}, Tape: 1}
windows: {Early: {open: [{from: "09:00", until: "09:05"}, {from: "11:00", until: "12:00"}]}}
queues: {side: {limit: 1}, early: {window: Early}}
jobs:
  One: {run: x, uses: {Db: 1}}
  Two: {run: x, uses: {Db: 2}}
  All: {run: x, uses: {Db: all}}
  Both: {run: x, uses: {Db: 1, Tape: 1}}
  Tape: {run: x, uses: {Tape: 1}}
  Urgent: {run: x, uses: {Db: all}, priority: 5}
  Side: {run: x, uses: {Db: all}, queue: side}
  Early: {run: x, uses: {Db: all}, queue: early}
  Filler: {run: x, queue: side}
  Flaky: {run: x, uses: {Db: all}, retries: {count: 1, delay: 30s}}
  Free: {run: x}
"""


def submit(sim, names):
    return [sim.submit(name) for name in names.split()]


def running(sim):
    return " ".join(job.definition for job in sim.jobs() if job.status == "Running")


def resize(sim, capacity):
    sim.send("resource.set_capacity", resource="Db", capacity=capacity)


def test_a_waiting_job_has_no_slot_and_holds_back_only_those_that_want_the_same(given):
    sim = given(SHARED)
    submit(sim, "One All One Free Tape")
    assert (running(sim), sim.state.queues["default"].active) == ("One Free Tape", 3)


def test_a_job_takes_all_it_uses_or_nothing_and_keeps_its_place_in_every_line(given):
    sim = given(SHARED, outcomes={"Tape": goes(takes="10m")})
    _, both, one = submit(sim, "Tape Both One")
    db = status_view(sim.state).resources["Db"]
    assert (running(sim), db.used, [each.job for each in db.waiting]) == ("Tape", 0, [both, one])
    assert [each.ids for each in obstacles(sim.state, sim.job("One"), sim.now)] == [(both,)]
    sim.wait("10m")
    assert running(sim) == "Both One"


def test_the_line_is_in_order_of_priority_and_then_age(given):
    sim = given(SHARED)
    submit(sim, "Two All Two Urgent"), sim.stop_for("10s"), sim.wait("5m")
    assert [job.definition for job in sorted(sim.jobs(), key=lambda job: job.started_at)] == [
        "Two",
        "Urgent",
        "All",
        "Two",
    ]


def test_the_first_in_line_is_not_overtaken_while_it_waits_for_a_slot(given):
    sim = given(SHARED, outcomes={"Filler": goes(takes="10m")})
    submit(sim, "One Side Filler One"), sim.wait("5m")
    assert running(sim) == "Filler"
    sim.wait("5m")
    assert running(sim) == "Side"


@pytest.mark.parametrize("action", ["hold", "cancel", "hold its queue"])
def test_a_job_that_could_not_start_anyway_holds_back_nobody(given, action):
    sim = given(SHARED)
    submit(sim, "One Side One")
    if action == "hold its queue":
        sim.send("queue.hold", queue="side")
    else:
        sim.act(action, "Side")
    assert running(sim) == "One One"


def test_a_job_holds_back_others_only_while_its_window_is_open(given):
    sim = given(SHARED, outcomes={"One": goes(takes="10m")})
    submit(sim, "One Early One"), sim.wait("4m")
    assert running(sim) == "One"
    sim.wait("1m")
    assert running(sim) == "One One"
    sim.wait("115m")
    assert running(sim) == "Early"


def test_job_start_may_jump_the_line_but_not_exceed_the_capacity(given):
    sim = given(SHARED)
    first, everything, second, third = submit(sim, "One All One One")
    sim.act("start", second)
    assert "the resource Db" in sim.refusal("job.start", job=third)
    assert f"{first}, {second}" in sim.refusal("job.start", job=everything)


def test_a_retry_gives_its_share_back_and_waits_for_it_again(given):
    sim = given(SHARED, outcomes={"Flaky": goes(1)})
    submit(sim, "Flaky One"), sim.wait("100s")
    assert sim.statuses() == "Queued Running"
    sim.wait("20s")
    assert running(sim) == "Flaky"


@pytest.mark.parametrize("decision", ["mark_ok", "mark_failed", "cancel", "restart"])
def test_an_unknown_job_keeps_its_share_until_an_operator_decides(given, decision):
    sim = given(SHARED)
    lost, _ = submit(sim, "All One")
    sim.act("abandon", lost), sim.stop_for("1h"), sim.act("review", lost)
    (obstacle,) = obstacles(sim.state, sim.job("One"), sim.now)
    assert (sim.statuses("One"), obstacle.ids, f"job {lost}" in obstacle.release) == ("Queued", (lost,), True)
    with pytest.raises(InvalidDefinitions, match=rf"'Db' cannot be removed while in use by .*All \({lost}\)"):
        sim.define("jobs: {}")
    sim.act(decision, lost), sim.wait("3m")
    assert sim.statuses("One") == "FinishedOk"


def test_an_operator_changes_a_capacity_until_it_is_edited(given):
    sim = given(SHARED, outcomes={"One": goes(takes="1h")})
    resize(sim, 0), submit(sim, "Two One One One"), sim.stop_for("1m")
    assert running(sim) == ""
    resize(sim, 1)
    assert running(sim) == "One"
    assert "has a capacity of only 1" in obstacles(sim.state, sim.job("Two"), sim.now)[0].text
    sim.define(SHARED + "properties: {Unrelated: edit}")
    assert status_view(sim.state).resources["Db"].capacity == 1
    sim.define(SHARED.replace("capacity: 2", "capacity: 4"))
    assert running(sim) == "Two One One"
    resize(sim, 1)
    assert running(sim) == "Two One One"
    assert "did you mean 'Db'" in sim.refusal("resource.set_capacity", resource="Dbb", capacity=1)
    assert "0 or more" in sim.refusal("resource.set_capacity", resource="Db", capacity=-1)


def test_all_stays_all_when_the_capacity_grows(given):
    sim = given(SHARED)
    submit(sim, "All One"), resize(sim, 9)
    assert running(sim) == "All"


def test_a_job_that_waits_for_its_schedule_claims_no_resource_yet(given):
    sim = given(SHARED + "schedules: {S: {cron: '*/10 * * * *', submit: One}}", outcomes={"One": goes(takes="1h")})
    sim.wait("21m"), sim.submit("Both")
    assert sim.statuses() == "Running Queued Running"


def test_a_restart_as_built_is_refused_if_its_resource_is_gone(given):
    sim = given(SHARED)
    id = sim.submit("Tape")
    sim.wait("1m"), sim.define("jobs: {Tape: {run: x}}")
    assert "resource Tape, which is gone" in sim.refusal("job.restart", job=id, as_built=True)


def test_a_forecast_knows_who_goes_when(given):
    sim = given(SHARED)
    submit(sim, "One All One")
    ahead = forecast(decode_state(encode_state(sim.state)), sim.now, at("2027-03-01T09:01:30"))
    assert [each.definition for each in ahead.starts] == ["One", "All"]
    assert [each.waiting_for for each in ahead.waiting] == ["resource Db"]


def blocking(child):
    return f"phases: [{{name: p, before: [{{run_job: {child}, blocking: true}}]}}]"


@pytest.mark.parametrize(
    ("jobs", "said"),
    [
        ("J: {uses: {Db: 3}}", "more than the capacity of 2"),
        ("J: {uses: {Db: 0}}", "at least 1"),
        ("J: {uses: {Db: most}}", "a whole number or all"),
        ("J: {uses: {DB2: 1}}", "did you mean 'Db'"),
        (f"J: {{uses: {{Db: 1}}, {blocking('K')}}}, K: {{{blocking('L')}}}, L: {{uses: {{Db: 1}}}}", "can deadlock"),
        ("J: {triggers: [{status: Failed, command: {type: resource.set_capacity, resource: X, capacity: 0}}]}", "'X'"),
    ],
)
def test_what_could_never_start_is_refused_at_apply_with_its_line(jobs, said):
    with pytest.raises(InvalidDefinitions) as caught:
        loaded(f"resources: {{Db: 2}}\njobs: {{{jobs}}}")
    (problem,) = caught.value.problems
    assert (said in problem.message, problem.line) == (True, 2)


@pytest.mark.parametrize(("capacity", "differs"), [(2, False), (1, True)])
def test_a_what_if_shows_what_a_lower_capacity_would_have_blocked(given, capacity, differs):
    sim = given(SHARED)
    submit(sim, "One One One"), sim.wait("5m")
    lower = SHARED.replace("capacity: 2", f"capacity: {capacity}").replace("Db: 2", "Db: 1")
    what_if = WhatIf(Records(), 20, loaded(lower))
    what_if.feed(sim.log)
    assert {each.kind for each in what_if.differences} == ({"differs"} if differs else set())
    assert any(entry.type == "job.blocked" for each in what_if.differences for entry in each.decided) is differs


def test_a_scoped_token_sees_only_its_own_resources_and_jobs(given):
    sim = given(SHARED)
    submit(sim, "One Both Two")
    seen = TokenScope(("Db", "One")).narrow_status(status_view(sim.state), sim.state.jobs.values()).resources
    assert list(seen) == ["Db"]
    assert ([each.definition for each in seen["Db"].holders], seen["Db"].waiting) == (["One"], [])


BUSY = """
resources: {Db: 2}
jobs:
  Small: {run: x, uses: {Db: 1}, priority: %d}
  Big: {run: x, uses: {Db: 2}}
schedules: {S: {cron: "*/10 * * * *", submit: Small, overlap: allow}}
"""


def big_among_small(given, priority):
    sim = given(BUSY % priority, outcomes={"Small": goes(takes="15m")})
    sim.submit("Small"), sim.submit("Big")
    return sim


def test_smaller_jobs_of_the_same_priority_starve_nobody(given):
    sim = big_among_small(given, priority=0)
    sim.wait("3h")
    assert (sim.statuses("Big"), sim.entries("alert.raised")) == ("FinishedOk", [])


def test_a_job_that_later_ones_keep_passing_is_alerted_until_it_starts(given):
    sim = big_among_small(given, priority=1)
    sim.wait("59m")
    assert sim.alerts() == []
    sim.wait("2h")
    assert "later jobs keep passing it" in sim.alert_text("starved")
    sim.act("set_priority", "Big", priority=2), sim.wait("30m")
    assert (sim.statuses("Big"), sim.alerts()) == ("FinishedOk", [])


@pytest.mark.parametrize(("capacity", "alerts"), [(1, ["starved"]), (0, [])])
def test_a_job_that_a_lowered_capacity_shuts_out_is_alerted_while_others_may_run(given, capacity, alerts):
    sim = given(SHARED)
    sim.send("resource.set_capacity", resource="Db", capacity=capacity), sim.submit("Two"), sim.wait("3h")
    assert sim.alerts() == alerts


def test_a_long_line_that_moves_in_order_is_not_alerted(given):
    sim = given(SHARED, outcomes={"Two": goes(takes="1h")})
    submit(sim, "Two Two Two Two"), sim.wait("5h")
    assert (sim.entries("alert.raised"), sim.state.timers.live) == ([], {})
