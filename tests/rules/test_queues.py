from tests.rules.harness import at

QUEUES = """
windows: {Noon: {open: [{from: "12:00", until: "12:01"}]}, Past: {open: [{dates: [2027-02-01]}]}}
queues: {one: {limit: 1}, noon: {limit: 1, window: Noon}, never: {window: Past}}
jobs:
  Plain: {run: x}
  Low: {run: x, queue: one}
  High: {run: x, queue: one, priority: 5}
  Lunch: {run: x, queue: noon}
  Never: {run: x, queue: never}
schedules: {S: {cron: "*/10 * * * *", submit: Plain}}
"""


def test_the_default_queue_runs_thirty_two(given):
    sim = given(QUEUES)
    for _ in range(33):
        sim.submit("Plain")
    assert sim.statuses() == "Running " * 32 + "Queued"


def test_a_queue_starts_by_priority_and_then_age(given):
    sim = given(QUEUES)
    ids = [sim.submit(name) for name in ("Low", "Low", "High", "Low", "High")]
    sim.act("hold", ids[1]), sim.act("release", ids[1]), sim.wait("5m")
    assert [entry.job for entry in sim.entries("task.requested")] == [ids[index] for index in (0, 2, 4, 1, 3)]


def test_a_held_queue_starts_nothing_but_running_jobs_go_on(given):
    sim = given(QUEUES)
    sim.submit("Low"), sim.submit("Low"), sim.send("queue.hold", queue="one"), sim.stop_for("5m")
    assert sim.statuses() == "FinishedOk Queued"
    sim.send("queue.release", queue="one")
    assert sim.statuses() == "FinishedOk Running"
    assert "did you mean 'one'" in sim.refusal("queue.hold", queue="onee")


def test_a_queue_starts_jobs_only_while_its_window_is_open(given):
    sim = given(QUEUES)
    sim.submit("Lunch"), sim.submit("Lunch"), sim.wait("2d")
    assert [job.started_at for job in sim.jobs("Lunch")] == [at("2027-03-01T12:00"), at("2027-03-02T12:00")]


def test_a_window_that_never_opens_again_raises_an_alert_until_it_is_changed(given):
    sim = given(QUEUES)
    sim.submit("Never")
    assert "Past never opens again" in sim.alert_text()
    sim.define(QUEUES.replace("{window: Past}", "{}"))
    assert (sim.statuses(), sim.alerts()) == ("Running", [])


def test_raising_a_limit_starts_jobs(given):
    sim = given(QUEUES)
    sim.submit("Low"), sim.submit("Low"), sim.define(QUEUES.replace("one: {limit: 1}", "one: {limit: 2}"))
    assert sim.statuses() == "Running Running"


def test_a_paused_engine_takes_commands_but_starts_and_fires_nothing(given):
    sim = given(QUEUES)
    sim.send("engine.pause")
    job = sim.submit("Low")
    sim.wait("20m"), sim.stop_for("15m")
    assert "paused" in sim.refusal("job.start", job=job)
    assert "paused" in sim.refusal("schedule.trigger", schedule="S")
    assert sim.statuses() == "Queued"
    sim.send("engine.resume")
    assert sim.statuses() == "Running Running"
    assert (sim.job("Plain").requested, sim.entries("schedule.missed")[0].count) == (at("2027-03-01T09:10"), 2)
