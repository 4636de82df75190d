"""Restarting a job after its event was sent again, as a corrected file is."""

import pytest

from tests.rules.harness import goes

DATE = "2027-03-01"
NIGHT = """
events: {Feed: {keyed: date}, Rates: {}}
jobs:
  Open: {run: open}
  Load:
    run: load
    parameters: {FILE: "[[$EVENT FILE]]", COPY: "[[FILE]].bak"}
    wait: [{event: Feed, clears: true}]
  Value: {run: value, wait: [{event: Rates, clears: true}]}
workflows:
  W: {jobs: {Open: {}, Load: {after: Open}, Value: {after: Load}}}
"""


def send_file(sim, path, digest):
    return sim.raises("Feed", key=DATE, data={"path": path, "size": 1, "digest": digest})


@pytest.fixture
def sim(given):
    """The night has run on the file a.csv."""
    sim = given(NIGHT)
    send_file(sim, "a.csv", "aa"), sim.raises("Rates"), sim.build(date=DATE), sim.wait("1h")
    assert sim.runs() == "Completed"
    return sim


@pytest.mark.parametrize("first", ["Open", "Load"])
def test_a_run_goes_again_on_the_corrected_file_and_keeps_its_other_events(sim, first):
    rates = sim.taken("Value")
    corrected = send_file(sim, "a.1.csv", "bb")
    sim.act("restart", sim.job(first).id, downstream=True, new_events=True)
    sim.wait("1h")
    assert sim.job("Load").parameters == {"FILE": "a.1.csv", "COPY": "a.1.csv.bak"}
    assert (sim.taken("Load"), sim.taken("Value")) == ([[corrected]], rates)
    assert (sim.runs(), sim.job("Value").attempt, sim.queue("Feed", DATE)) == ("Completed", 2, (None, []))


@pytest.mark.parametrize("first", ["Open", "Load"])
def test_a_plain_restart_does_not_pass_over_a_corrected_file(sim, first):
    corrected = send_file(sim, "a.1.csv", "bb")
    refusal = sim.refusal("job.restart", job=sim.job(first).id, downstream=True)
    assert f"sent again with other data ({corrected})" in refusal
    sim.clears("Feed", key=DATE)
    sim.act("restart", sim.job(first).id, downstream=True)
    sim.wait("1h")
    assert (sim.job("Load").attempt, sim.job("Load").parameters["FILE"]) == (2, "a.csv")


def test_the_same_file_again_or_the_next_undated_event_stops_no_restart(sim):
    before = sim.taken("Load"), sim.taken("Value")
    send_file(sim, "a.1.csv", "aa"), sim.raises("Rates", data="tomorrow's")
    sim.act("restart", sim.job("Load").id, downstream=True)
    assert (sim.taken("Load"), sim.taken("Value")) == before


def test_new_events_needs_exactly_one_to_take(sim):
    load = sim.job("Load").id
    assert "no event has come" in sim.refusal("job.restart", job=load, new_events=True)
    duplicate, corrected = send_file(sim, "a.1.csv", "aa"), send_file(sim, "a.2.csv", "bb")
    assert f"({duplicate}, {corrected})" in sim.refusal("job.restart", job=load, new_events=True)
    sim.clears("Feed", key=DATE)
    assert "from_failed" in sim.refusal("job.restart", job=load, new_events=True, from_failed=True)
    sim.act("restart", load, new_events=True)
    assert sim.taken("Load") == [[corrected]]


def test_a_job_that_failed_on_a_bad_file_takes_the_good_one(given):
    sim = given(NIGHT, outcomes={"Load": goes(exit=1)})
    send_file(sim, "a.csv", "aa"), sim.raises("Rates"), sim.build(date=DATE), sim.wait("1h")
    send_file(sim, "a.1.csv", "bb")
    sim.outcomes["Load"] = goes()
    sim.act("restart", "Load", new_events=True)
    sim.wait("1h")
    assert (sim.runs(), sim.job("Load").parameters["FILE"], sim.alerts()) == ("Completed", "a.1.csv", [])


def test_an_event_behind_one_that_the_job_left_raised_must_be_let_through(given):
    sim = given("{events: {A: {}}, jobs: {J: {run: j, wait: [A]}}}")
    sim.raises("A"), (id := sim.submit("J")), sim.wait("1h")
    newer = sim.raises("A")
    assert "wait until the Raised one is cleared" in sim.refusal("job.restart", job=id, new_events=True)
    sim.clears("A")
    sim.act("restart", id, new_events=True)
    assert sim.taken("J") == [[newer]]


def test_an_event_that_brings_its_own_job_is_not_a_correction(given):
    sim = given("{events: {A: {keyed: date}}, jobs: {J: {run: j, wait: [{event: A, auto_submit: always}]}}}")
    first = sim.raises("A", key=DATE, data=1)
    sim.wait("1h"), sim.raises("A", key=DATE, data=2)
    assert "no event has come" in sim.refusal("job.restart", job=sim.job("J").id, new_events=True)
    sim.act("restart", sim.job("J").id)
    assert sim.taken("J") == [[first]]


def run_on_a_file(given, wait, **options):
    return given(
        f"""
        events: {{Feed: {{keyed: date}}}}
        jobs:
          Load: {{run: load, parameters: {{FILE: "[[$EVENT FILE]]"}}}}
          Check: {{run: check, parameters: {{FILE: "[[$EVENT FILE]]"}}}}
          Side: {{run: side, parameters: {{FILE: "[[$EVENT FILE]]"}}}}
        workflows:
          W: {{wait: [{{event: Feed, {wait}}}], jobs: {{Load: {{}}, Check: {{after: Load}}, Side: {{}}}}}}
        """,
        **options,
    )


def files_of(sim):
    return [sim.job(name).parameters["FILE"] for name in ("Load", "Check", "Side")]


@pytest.mark.parametrize("exit", [0, 1], ids=["closed", "open"])
def test_a_workflows_own_event_is_replaced_for_all_that_runs_from_then_on(given, exit):
    sim = run_on_a_file(given, "clears: true", outcomes={"Load": goes(exit=exit)})
    send_file(sim, "a.csv", "aa"), sim.build(date=DATE), sim.wait("1h")
    corrected = send_file(sim, "a.1.csv", "bb")
    sim.outcomes["Load"] = goes()
    load = sim.job("Load").id
    assert f"sent again with other data ({corrected})" in sim.refusal("job.restart", job=load, downstream=True)
    sim.act("restart", load, downstream=True, new_events=True)
    sim.wait("1h")
    assert (sim.runs(), sim.queue("Feed", DATE)) == ("Completed", (None, []))
    assert files_of(sim) == ["a.1.csv", "a.1.csv", "a.csv"]
    sim.act("restart", sim.job("Side").id)
    sim.wait("1h")
    assert files_of(sim) == ["a.1.csv"] * 3


def test_a_job_that_is_running_does_not_have_its_runs_event_changed_under_it(given):
    sim = run_on_a_file(given, "clears: true", outcomes={"Load": goes(exit=1), "Side": goes(takes="2h")})
    send_file(sim, "a.csv", "aa"), sim.build(date=DATE), sim.wait("1h"), send_file(sim, "a.1.csv", "bb")
    assert "Side" in sim.refusal("job.restart", job=sim.job("Load").id, new_events=True)


def test_an_event_that_waits_to_build_the_next_run_can_mend_the_open_one_instead(given):
    sim = run_on_a_file(given, "clears: true, auto_submit: always", outcomes={"Load": goes(exit=1)})
    send_file(sim, "a.csv", "aa"), sim.wait("1h"), send_file(sim, "a.1.csv", "bb")
    sim.outcomes["Load"] = goes()
    sim.act("restart", sim.job("Load").id, new_events=True)
    sim.wait("1h")
    assert (sim.runs(), files_of(sim)[:2], sim.queue("Feed", DATE)) == ("Completed", ["a.1.csv"] * 2, (None, []))
