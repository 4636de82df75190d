"""A rerun on a corrected file leaves no job of the run with results from the old one."""

import pytest

from tests.rules.harness import goes
from tests.rules.test_new_events_while_waiting import CLEARS, READS, Night
from tests.rules.test_repeated_files import DATE, repeats

pytestmark = pytest.mark.parametrize("key", [None, DATE], ids=["no key", "keyed by date"])
SIDE_BY_SIDE = "Load: {}, Other: {}"


@pytest.mark.parametrize(
    ("other", "members"),
    [(CLEARS, SIDE_BY_SIDE), (READS, SIDE_BY_SIDE), (READS, "Load: {after: [Other]}, Other: {}")],
    ids=["both clear", "one reads", "one reads first"],
)
def test_downstream_covers_each_job_that_had_the_file(given, key, other, members):
    night = Night(given, key, other=other, members=members)
    assert night.go() == "first first"
    night.send("second")
    night.correct(downstream=True)
    assert night.go() == "second second"
    assert [job.attempt for job in night.sim.jobs()] == [2, 2]
    assert (repeats(night.sim), night.sim.statuses()) == (0, "FinishedOk FinishedOk")


def test_it_covers_what_follows_those_but_no_other_job(given, key):
    members = f"{SIDE_BY_SIDE}, After: {{job: Total, after: [Other]}}, Apart: {{job: Total}}"
    night = Night(given, key, other=READS, members=members)
    night.sim.send("resource.set_capacity", resource="Db", capacity=3), night.sim.wait("10m")
    night.send("second")
    night.correct(downstream=True), night.sim.wait("10m")
    totals = {bool(job.after): job.attempt for job in night.sim.jobs("Total")}
    assert totals == {True: 2, False: 1}


def test_it_is_refused_while_one_still_works_on_the_old_file(given, key):
    night = Night(given, key, {"Other": goes(takes="5h")}, other=READS, members=SIDE_BY_SIDE)
    night.go(), night.send("second")
    assert "is Running; let it end, or kill it" in night.refusal(downstream=True)


@pytest.mark.parametrize("has_run", [False, True], ids=["waiting", "finished"])
def test_a_job_waits_for_the_check_before_it_to_see_the_correction(given, key, has_run):
    night = Night(given, key, other=READS, members="Load: {after: [Other]}, Other: {}")
    sim = night.sim
    sim.send("resource.set_capacity", resource="Db", capacity=3), sim.wait("10m" if has_run else "30s")
    sim.send("resource.set_capacity", resource="Db", capacity=0), sim.wait("10m")
    assert sim.statuses("Load") == ("FinishedOk" if has_run else "Queued")
    night.send("second"), night.correct(downstream=True)
    assert night.go() == "second second"
    assert sim.job("Load").started_at >= sim.job("Other").ended_at
