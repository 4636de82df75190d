"""A job that took a file and has yet to start gives it up for a correction, and nothing sees a failure."""

import pytest

from latchlog.engine.explain.blockers import place_in_queue
from latchlog.engine.model.commands import ApproveJob, RestartJob
from latchlog.engine.model.errors import Refused
from latchlog.engine.rules.jobs.actions import checked_target
from latchlog.engine.rules.jobs.restarts import preview_restart
from tests.audit.logs import replayed
from tests.rules import harness
from tests.rules.harness import goes
from tests.rules.test_repeated_files import DATE, repeats, send

CLEARS = "wait: [{event: Feed, clears: true}]"
READS = "wait: [Feed]"
APPROVED = "approval: {count: 1}"
JOB = 'run: x, uses: {Db: 1}, parameters: {FILE: "[[$EVENT FILE]]"}'


def definitions(key, load=CLEARS, other="", run="", members="Load: {}"):
    return f"""
        resources: {{Db: 3}}
        events: {{Feed: {{{"keyed: date" if key else ""}}}, Rates: {{}}}}
        jobs:
          Load: {{{JOB}, triggers: [{{status: Failed, command: {{type: message, text: failed}}}}], {load}}}
          Other: {{{JOB}, {other}}}
          Total: {{run: x}}
        workflows:
          W: {{jobs: {{{members}}}, {run}}}
        schedules: {{Nightly: {{cron: '0 18 * * *', build: W}}}}
        """


class Night:
    """The run has been built on the file `first`, and Db keeps its jobs from starting."""

    def __init__(self, given, key, outcomes=None, **parts):
        self.key = key
        self.sim = sim = given(definitions(key, **parts), start=f"{DATE} 17:00", outcomes=outcomes)
        sim.send("resource.set_capacity", resource="Db", capacity=0)
        self.send("first"), sim.wait("2h")

    def send(self, name):
        return send(self.sim, name, self.key)

    def correct(self, job="Load", **options):
        self.sim.act("restart", self.sim.job(job).id, new_events=True, **options)

    def refusal(self, job="Load", **options):
        return self.sim.refusal("job.restart", job=self.sim.job(job).id, new_events=True, **options)

    def approve(self, job):
        self.sim.do(ApproveJob(self.sim.job(job).id, comment="seen"), "ann")

    def go(self):
        """Lets the jobs start, and gives the file that each ran with."""
        self.sim.send("resource.set_capacity", resource="Db", capacity=3), self.sim.wait("10m")
        return " ".join(job.parameters["FILE"][4:-4] if job.started_at else "-" for job in self.sim.jobs())


@pytest.fixture(params=[None, DATE], ids=["no key", "keyed by date"])
def night(given, request):
    return lambda **parts: Night(given, request.param, **parts)


@pytest.mark.parametrize("parts", [{}, {"load": "", "run": CLEARS}], ids=["taken by the job", "by its run"])
@pytest.mark.parametrize("is_held", [False, True], ids=["queued", "held"])
def test_it_takes_the_correction_at_the_same_attempt_and_status(night, parts, is_held):
    night = night(**parts)
    sim = night.sim
    if is_held:
        sim.act("hold", "Load")
    night.send("second")
    assert repeats(sim) == 1
    changes = len(sim.entries("job.status_changed"))
    night.correct()
    assert (len(sim.entries("job.status_changed")), repeats(sim)) == (changes, 0)
    if is_held:
        sim.act("release", "Load")
    assert (night.go(), sim.job("Load").attempt, sim.runs()) == ("second", 1, "Completed")
    assert (sim.queue("Feed", night.key or ""), sim.messages(), sim.alerts()) == ((None, []), [], [])


def test_a_correction_can_be_corrected(night):
    night = night()
    night.send("second"), night.correct(), night.send("third")
    assert repeats(night.sim) == 1
    night.correct()
    assert (night.go(), night.sim.alerts()) == ("third", [])


def test_it_needs_exactly_one_to_take(night):
    night = night()
    assert "no event has come" in night.refusal()
    second, third = night.send("second"), night.send("third")
    assert f"({second}, {third})" in night.refusal()
    night.sim.send("event.withdraw", id=second), night.correct()
    assert night.go() == "third"


@pytest.mark.parametrize("taker", ["job", "run"])
@pytest.mark.parametrize("is_approved", [False, True])
def test_it_needs_approval_anew_and_not_from_whoever_changed_its_file(night, taker, is_approved):
    night = night(load=f"{CLEARS}, {APPROVED}") if taker == "job" else night(load=APPROVED, run=CLEARS)
    sim = night.sim
    if is_approved:
        night.approve("Load")
    night.send("second"), night.correct(start=True)
    assert (sim.statuses(), sim.job("Load").parameters, night.go()) == ("ApprovalWait", {"FILE": "/in/second.csv"}, "-")
    assert "restarted it" in sim.refusal("job.approve", job="Load", comment="mine")
    night.approve("Load")
    assert night.go() == "second"


@pytest.mark.parametrize("wait", [CLEARS, READS], ids=["clears", "reads"])
@pytest.mark.parametrize("named", ["Load", "Other"])
def test_the_waiting_jobs_of_its_run_that_took_the_same_file_change_with_it(night, wait, named):
    night = night(other=f"{wait}, {APPROVED}", members="Load: {}, Other: {}")
    night.approve("Other"), night.send("second"), night.correct(named)
    assert (night.go(), night.sim.statuses("Other")) == ("second -", "ApprovalWait")
    night.approve("Other")
    assert (night.go(), night.sim.alerts()) == ("second second", [])


def test_restarting_a_finished_job_voids_the_approvals_given_for_its_runs_old_file(night):
    night = night(load="", other=APPROVED, run=CLEARS, members="Load: {}, Other: {}")
    night.sim.act("cancel", "Load"), night.approve("Other"), night.send("second"), night.correct()
    assert (night.go(), night.sim.statuses("Other")) == ("second -", "ApprovalWait")


def test_a_runs_file_is_not_changed_under_an_approved_job_that_waits_to_retry(night):
    other = f"{APPROVED}, retries: {{count: 1, delay: 1h}}"
    night = night(load="", other=other, run=CLEARS, members="Load: {}, Other: {}", outcomes={"Other": goes(exit=1)})
    night.sim.act("hold", "Load"), night.approve("Other"), night.go(), night.send("second")
    assert "cancel its retry" in night.refusal()


def test_a_job_outside_the_run_keeps_the_first_file_with_an_alert_until_it_is_told(night):
    night = night(other=READS)
    sim = night.sim
    sim.submit("Other"), night.send("second"), night.correct()
    assert "Other" in sim.alert_text("file_repeated") and sim.taken("Other") != sim.taken("Load")
    night.correct("Other")
    assert (sim.alerts(), night.go()) == ([], "second second")


def test_a_job_that_only_reads_the_file_does_not_clear_it_for_another(night):
    night = night(other=READS)
    night.sim.submit("Other"), night.send("second")
    assert "is Pending" in night.refusal("Other")


def test_a_run_that_still_lacks_another_event_clears_the_correction_only_as_it_starts(night):
    night = night(load="", run="wait: [{event: Feed, clears: true}, Rates]")
    second = night.send("second")
    night.correct()
    assert (night.sim.queue("Feed", night.key or ""), repeats(night.sim)) == ((second, []), 0)
    night.sim.raises("Rates")
    assert (night.go(), night.sim.queue("Feed", night.key or "")) == ("second", (None, []))


def test_downstream_repeats_what_was_done_on_the_first_file(night):
    night = night(load="", run=CLEARS, members="Load: {}, Other: {after: Load}")
    night.go(), night.sim.act("restart", night.sim.job("Load").id, hold=True), night.send("second")
    night.correct(downstream=True), night.sim.act("release", "Load")
    assert night.go() == "second second"


@pytest.mark.parametrize(("as_built", "priority"), [(False, 5), (True, 0)])
def test_it_takes_an_edit_too_unless_as_built(night, as_built, priority):
    night = night()
    night.sim.define(definitions(night.key, load=f"{CLEARS}, priority: 5"))
    night.send("second"), night.correct(as_built=as_built)
    assert (night.sim.job("Load").spec.priority, night.go()) == (priority, "second")


def test_a_job_that_is_running_or_waits_to_retry_keeps_its_file(night):
    night = night(load=f"{CLEARS}, retries: {{count: 1, delay: 1h}}", outcomes={"Load": goes(exit=1, takes="15m")})
    night.go(), night.send("second")
    assert "restart does not apply" in night.refusal()
    night.sim.wait("10m")
    assert "cancel it, and then restart it" in night.refusal()
    night.sim.act("cancel", "Load"), night.correct()
    assert night.go() == "second"


def test_the_next_dates_job_gets_its_own_file(given):
    night = Night(given, None)
    night.send("second"), night.sim.wait("22h"), night.send("tuesday"), night.correct()
    night.go(), night.sim.wait("2h")
    assert (night.go(), night.sim.alerts()) == ("second tuesday", [])


def test_an_event_that_the_next_job_waits_for_is_no_correction(given):
    sim = given("{events: {A: {}}, jobs: {J: {run: j, wait: [{event: A, clears: true}]}}}")
    sim.send("queue.hold", queue="default")
    first, _ = sim.submit("J"), sim.submit("J")
    sim.raises("A"), sim.raises("A")
    assert "no event has come" in sim.refusal("job.restart", job=first, new_events=True)


def test_why_and_the_alert_name_the_command_for_a_dated_file(given):
    night = Night(given, DATE)
    sim, second = night.sim, night.send("second")
    assert f"job restart {sim.job('Load').id} --new-events" in place_in_queue(sim.state, "Feed", DATE, second).release
    assert "job restart ID --new-events" in sim.alert_text("file_repeated")


def test_a_dry_run_lists_the_jobs_that_would_change_and_refuses_as_the_restart_would(night):
    night = night(other=READS, members="Load: {}, Other: {}")
    d, command = night.sim._decision, RestartJob(night.sim.job("Load").id, new_events=True)
    with pytest.raises(Refused, match="no event has come"):
        preview_restart(d, checked_target(d, command), command)
    night.send("second")
    position = night.sim.state.position
    preview = preview_restart(d, checked_target(d, command), command)
    assert [(job.definition, job.redefined) for job in preview.jobs] == [("Load", False), ("Other", False)]
    assert night.sim.state.position == position


async def test_it_replays_and_a_what_if_can_decide_it(night):
    night = night()
    night.send("second"), night.correct(), night.go()
    assert (await replayed(night.sim.log)).ok
    assert (await replayed(night.sim.log, harness.loaded(definitions(night.key)))).ok
    for load in READS, f"{CLEARS}, {APPROVED}", "":
        other = await replayed(night.sim.log, harness.loaded(definitions(night.key, load=load)))
        assert "undecidable" not in [each.kind for each in other.differences]
