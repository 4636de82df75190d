import pytest

from tests.rules.harness import at, goes

WINDOWS = """
windows:
  Morning: {open: [{from: "08:00", until: "10:00"}]}
  Noon: {open: [{from: "12:00", until: "13:00"}]}
  Past: {open: [{dates: [2027-02-01]}]}
"""


def waiting(*waits, job="", more=""):
    return f"""{WINDOWS}
events: {{A: {{}}, B: {{}}, K: {{keyed: true}}}}
jobs:
  J: {{run: x, wait: [{", ".join(waits)}], {job}}}
  Clearer: {{wait: [{{event: A, clears: true}}]}}
  First: {{run: x}}
{more}"""


CLEARS_A, CLEARS_B = "{event: A, clears: true}", "{event: B, clears: true}"
ALWAYS = "{event: A, auto_submit: always, clears: true}"


def test_a_job_passes_its_gates_in_order_and_takes_events_only_at_the_event_gate(given):
    sim = given(waiting("A", more="workflows: {W: {jobs: {First: {}, J: {after: [First]}}}}"))
    sim.build(date="NEXT"), sim.act("hold", "J"), sim.raises("A"), sim.wait("15h")
    sim.act("release", "J"), sim.clears("A"), sim.wait("1m")
    assert sim.taken("J") == [[]]
    sim.raises("A"), sim.wait("1m")
    history = " ".join(entry.status for entry in sim.entries("job.status_changed") if entry.definition == "J")
    assert history == "Held DependencyWait EventWait Queued StartAttempted Running FinishedOk"


def test_a_job_needs_all_its_events_and_takes_those_already_raised(given):
    sim = given(waiting("A", "B"))
    sim.raises("A"), sim.submit("J")
    assert sim.statuses() == "EventWait"
    sim.clears("A"), sim.raises("B")
    assert sim.statuses() == "Running"


@pytest.mark.parametrize(("wait", "expected"), [("A", "Running Running"), (CLEARS_A, "Running EventWait")])
def test_only_the_oldest_job_takes_an_event_that_it_clears(given, wait, expected):
    sim = given(waiting(wait))
    sim.submit("J"), sim.submit("J"), sim.raises("A")
    assert sim.statuses() == expected


def test_two_jobs_never_split_a_pair(given):
    sim = given(waiting(CLEARS_A, CLEARS_B))
    older = sim.submit("J")
    a = sim.raises("A")
    sim.act("hold", older), sim.submit("J")
    b = sim.raises("B")
    assert sim.taken("J") == [[a], [b]]
    sim.act("release", older)
    assert (sim.statuses(), sim.taken("J")) == ("Running EventWait", [[a, b], []])


def test_a_younger_job_that_comes_back_with_half_a_pair_yields_it(given):
    sim = given(waiting(CLEARS_A, CLEARS_B))
    older, younger = sim.submit("J", hold=True), sim.submit("J")
    sim.raises("B"), sim.act("hold", younger), sim.act("release", older), sim.raises("A")
    sim.act("release", younger)
    assert sim.statuses() == "Running EventWait"


def test_a_job_waits_only_once(given):
    sim = given(waiting("A"))
    sim.send("queue.hold", queue="default")
    job = sim.submit("J")
    sim.raises("A"), sim.clears("A"), sim.act("hold", job), sim.stop_for("1h"), sim.act("release", job)
    sim.send("queue.release", queue="default"), sim.wait("1m"), sim.act("restart", job)
    assert (sim.statuses(), sim.job("J").attempt) == ("Running", 2)


def test_a_job_that_clears_never_robs_one_that_waited_or_is_submitted(given):
    sim = given(waiting("{event: A, auto_submit: always}", more="  Plain: {wait: [A]}"))
    sim.submit("Clearer"), sim.submit("Plain")
    a = sim.raises("A")
    assert sim.taken(None) == [[a]] * 3
    assert sim.entries("event.taken")[-1].position < sim.entries("event.cleared")[0].position


def test_fifty_raises_give_fifty_jobs_in_order(given):
    sim = given(waiting(ALWAYS))
    events = [sim.raises("A") for _ in range(50)]
    sim.wait("5m")
    assert sim.taken("J") == [[id] for id in events]


def test_a_twice_then_b_gives_one_job_and_the_second_a_survives(given):
    sim = given(waiting(CLEARS_A, "{event: B, auto_submit: always, clears: true}"))
    first, second, b = sim.raises("A"), sim.raises("A"), sim.raises("B")
    assert (sim.taken("J"), sim.queue("A")) == ([[first, b]], (second, []))


def test_a_job_already_waiting_settles_the_debt(given):
    sim = given(waiting(ALWAYS))
    sim.submit("J"), sim.raises("A")
    assert sim.statuses() == "Running"


def test_never_submits_nothing(given):
    sim = given(waiting("A"))
    sim.raises("A")
    assert sim.statuses() == ""


def test_only_one_pays_its_debts_in_turn_though_another_job_cleared_the_events(given):
    sim, events = given(waiting("{event: A, auto_submit: only_one}")), []
    for _ in range(3):
        events.append(sim.raises("A"))
        sim.submit("Clearer")
    assert sim.statuses("J") == "Running"
    sim.wait("3m")
    assert sim.taken("J") == [[id] for id in events]


def test_only_one_counts_by_key(given):
    sim = given(waiting("{event: K, auto_submit: only_one, clears: true}"))
    for key in "xxy":
        sim.raises("K", key=key)
    assert [job.key for job in sim.jobs()] == ["x", "y"]


def test_an_operators_clear_ends_a_debt(given):
    sim = given(waiting("{event: A, auto_submit: always, window: {name: Noon}}"))
    sim.raises("A"), sim.clears("A"), sim.wait("1d")
    assert sim.statuses() == ""


def test_a_window_puts_a_submit_off_until_it_allows_it(given):
    sim = given(waiting("{event: A, auto_submit: always, clears: true, window: {name: Noon}}"))
    sim.raises("A"), sim.raises("A"), sim.wait("4h")
    assert [job.requested for job in sim.jobs()] == [at("2027-03-01T12:00")] * 2
    assert not sim.entries("alert.raised")
    assert "Noon" in sim.entries("submit.postponed")[0].reason


def test_a_submit_that_its_window_will_never_allow_raises_an_alert(given):
    sim = given(waiting("{event: A, auto_submit: always, window: {name: Past}}"))
    sim.raises("A")
    assert "never" in sim.alert_text()


def test_a_job_takes_the_oldest_event_owed_even_if_cleared(given):
    sim = given(waiting("{event: A, auto_submit: only_one}"))
    sim.raises("A"), sim.submit("Clearer")
    owed = sim.raises("A")
    sim.submit("Clearer"), sim.raises("A"), sim.submit("J")
    assert sim.taken("J")[1] == [owed]


@pytest.mark.parametrize("together", [False, True])
def test_a_job_of_an_open_run_gets_the_event_instead_of_a_new_job(given, together):
    triggers = [f"{{status: FinishedOk, command: '{text}'}}" for text in ("$SCHEDULE:BUILD,,W", "$EVENT:RAISE,A")]
    more = f"  Go: {{triggers: [{', '.join(triggers)}]}}\n"
    more += "workflows: {W: {jobs: {First: {}, J: {after: [First]}}}}"
    sim = given(waiting(ALWAYS, more=more))
    sim.submit("Go") if together else (sim.build(), sim.raises("A"))
    sim.wait("2m")
    assert (sim.statuses("J"), sim.runs()) == ("FinishedOk", "Completed")


def test_a_run_for_tomorrow_does_not_put_a_submit_off(given):
    sim = given(waiting(ALWAYS, more="workflows: {W: {jobs: [J]}}"))
    sim.build(date="NEXT"), sim.raises("A")
    assert sim.statuses() == "Scheduled Running"


def test_a_queue_that_stands_for_an_hour_raises_an_alert_until_it_moves(given):
    sim = given(waiting(ALWAYS, "B", more="  Bystander: {wait: [A, B]}"))
    bystander = sim.submit("Bystander")
    sim.raises("A"), sim.raises("A"), sim.act("hold", bystander), sim.wait("59m")
    assert sim.alerts() == []
    sim.wait("1m")
    assert f"J ({sim.job('J').id}) is EventWait" in sim.alert_text()
    sim.raises("B")
    assert sim.alerts() == []


@pytest.mark.parametrize(("type", "fields"), [("queue.hold", {"queue": "default"}), ("engine.pause", {})])
def test_a_hold_explains_a_standing_queue(given, type, fields):
    sim = given(waiting(ALWAYS))
    sim.send(type, **fields), sim.raises("A"), sim.raises("A"), sim.wait("5h")
    assert sim.alerts() == []


def test_a_job_clears_at_its_start_whatever_its_outcome(given):
    sim = given(waiting("{event: A, clears: true, clear_comment: 'by [[$JOB NAME]]'}"), outcomes={"J": goes(1)})
    sim.submit("J"), sim.raises("A")
    assert [entry.comment for entry in sim.entries("event.cleared")] == ["by J"]
    sim.wait("1m")
    assert (sim.statuses(), sim.queue("A")) == ("Failed", (None, []))


def test_a_job_never_clears_the_next_event(given):
    sim = given(waiting(CLEARS_A, "B"))
    sim.submit("J"), sim.raises("A")
    second = sim.raises("A")
    sim.clears("A"), sim.raises("B")
    assert (sim.statuses(), sim.queue("A")) == ("Running", (second, []))


def test_a_job_clears_all_its_events_before_any_successor_is_raised(given):
    sim = given(waiting(CLEARS_A, CLEARS_B))
    for event in "AABB":
        sim.raises(event)
    job = sim.submit("J")
    types = [entry.type for entry in sim.log[job:] if entry.type in ("event.raised", "event.cleared")]
    assert types == ["event.cleared"] * 2 + ["event.raised"] * 2


@pytest.mark.parametrize(("action", "cleared"), [("skip", 1), ("mark_ok", 1), ("cancel", 0), ("mark_failed", 0)])
def test_ending_before_the_start_clears_the_event_or_gives_it_back(given, action, cleared):
    sim = given(waiting(ALWAYS, "B"))
    a = sim.raises("A")
    sim.act(action, "J")
    failed = ["job_failed"] * (action == "mark_failed")
    assert (sim.queue("A")[0], sim.alerts()) == ((None, []) if cleared else (a, [*failed, "event_returned"]))
    assert len(sim.jobs()) == 1


def test_after_giving_an_event_back_a_restart_waits_again(given):
    sim = given(waiting(CLEARS_A, "B", more="  Plain: {wait: [A]}"))
    job = sim.submit("J")
    sim.raises("A"), sim.act("cancel", job), sim.submit("Plain")
    assert sim.alerts() == ["event_returned"]
    sim.clears("A"), sim.raises("B"), sim.act("restart", job)
    assert (sim.statuses("J"), sim.alerts()) == ("EventWait", [])


def test_an_event_given_back_goes_to_the_next_job_waiting(given):
    sim = given(waiting(CLEARS_A, "B"))
    first, _, a = sim.submit("J"), sim.submit("J"), sim.raises("A")
    sim.act("cancel", first)
    assert sim.taken("J") == [[], [a]]


@pytest.mark.parametrize(
    ("condition", "applies"),
    [
        ("when: 'true'", True),
        ("when: 'false'", False),
        ("window: {name: Morning}", True),
        ("window: {name: Noon}", False),
        ("window: {name: Noon, is: closed}", True),
        ("window: {name: Noon, timezone: Europe/Moscow}", True),
        ("when: 'true', window: {name: Noon}", False),
        ("when: 'false', window: {name: Morning}", False),
    ],
)
def test_a_wait_whose_condition_is_false_neither_waits_takes_nor_clears(given, condition, applies):
    sim = given(waiting(f"{{event: A, clears: true, {condition}}}"))
    sim.submit("J")
    assert sim.statuses() == ("EventWait" if applies else "Running")
    sim.wait("2h")  # By now the windows have changed, which no longer matters.
    a = sim.raises("A")
    assert (sim.taken("J"), sim.queue("A")[0]) == (([[a]], None) if applies else ([[]], a))
    (evaluated,) = sim.entries("condition.evaluated")
    assert evaluated.result is applies
    assert bool(evaluated.values) is ("window" in condition and "false" not in condition)


def test_an_expression_may_ask_for_either_of_two_events(given):
    sim = given("""
        events: {Go: {}, MyPartition.MyEvent1: {}, MyPartition.MyEvent2: {}}
        jobs:
          J:
            wait:
              - event: Go
                auto_submit: always
                when: "=Event.isEventRaised('MyPartition.MyEvent1') || Event.isEventRaised('MyPartition.MyEvent2')"
    """)
    sim.raises("Go"), sim.clears("Go")
    assert sim.statuses() == ""
    sim.raises("MyPartition.MyEvent2"), sim.raises("Go")
    assert sim.statuses() == "FinishedOk"
    declined, accepted = sim.entries("condition.evaluated")
    assert (declined.result, accepted.result, list(declined.values.values())) == (False, True, [False, False])


def test_an_event_raised_before_the_window_serves_a_job_run_inside_it(given):
    sim = given(waiting("{event: A, window: {name: Noon}}"))
    a = sim.raises("A")
    sim.wait("3h"), sim.submit("J")
    assert (sim.statuses(), sim.taken("J")) == ("Running", [[a]])


def test_a_declined_event_raises_an_alert_once_others_queue_behind_it(given):
    sim = given(waiting("{event: A, auto_submit: always, clears: true, when: 'false'}"))
    sim.raises("A")
    assert sim.alerts() == []
    sim.raises("A"), sim.raises("A")
    assert sim.alerts() == ["queue_stalled"]
    sim.send("event.withdraw", event="A")
    assert sim.alerts() == []


def test_an_expression_that_errs_is_neither_true_nor_false(given):
    erring = 'when: "int(parameters.N) > 0"'
    sim = given(waiting(f"{{event: A, auto_submit: always, {erring}}}", job="parameters: {N: many}"))
    sim.submit("J")
    assert (sim.statuses(), sim.job("J").reason) == ("Failed", "initialization")
    sim.raises("A")
    assert (sim.statuses(), sim.alerts()) == ("Failed", ["job_failed", "condition_failed"])


def test_a_raise_list_raises_at_its_status_once_an_attempt(given):
    sim = given(
        f"""{WINDOWS}
events: {{Ok: {{}}, Bad: {{}}, Never: {{}}}}
jobs:
  J:
    run: x
    raise:
      - Ok
      - {{event: Bad, status: Failed}}
      - {{event: Never, when: 'false'}}
      - {{event: Never, window: {{name: Noon}}}}
""",
        outcomes={"J": goes(1)},
    )
    job = sim.submit("J")
    sim.wait("1m")
    for action in "fix", "mark_failed", "mark_ok", "restart":
        sim.act(action, job)
    sim.wait("1m")
    assert [entry.command.event for entry in sim.entries("trigger.fired")] == ["Bad", "Ok", "Bad"]


def test_an_event_that_nothing_clears_alerts_once_it_keeps_the_next_from_submitting(given):
    sim = given(waiting("{event: A, auto_submit: always}"))
    sim.raises("A"), sim.wait("1d")
    assert sim.alerts() == []
    sim.raises("A"), sim.wait("61m")
    assert "don't clear it" in sim.alert_text("queue_stalled")
    sim.clears("A"), sim.wait("2h")
    assert (sim.alerts(), sim.statuses()) == ([], "FinishedOk FinishedOk")
