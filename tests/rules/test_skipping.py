"""What follows a job that an operator skips."""

import pytest

from tests.rules.chains import chain
from tests.rules.fan_out import ONE_AT_A_TIME
from tests.rules.harness import at, giving, goes


@pytest.mark.parametrize("skipped", ["B", "BC", "CB"])
def test_skipping_a_job_ahead_of_time_keeps_the_rest_in_order(given, skipped):
    sim = given(chain(), outcomes={"A": goes(takes="30m")})
    sim.build()
    for name in skipped:
        sim.act("skip", name)
    sim.wait("29m")
    assert [job.definition for job in sim.jobs() if job.started_at] == ["A"]
    sim.wait("5m")
    assert sim.runs() == "Completed"


def test_a_failure_before_a_job_skipped_ahead_of_time_still_stops_the_rest(given):
    sim = given(chain(), outcomes={"A": goes(1)})
    sim.build(), sim.act("skip", "B"), sim.wait("1h")
    assert sim.statuses() == "Failed Skipped DependencyWait DependencyWait"
    sim.act("skip", "A"), sim.wait("1h")
    assert sim.runs() == "Completed"


def test_skipping_a_job_after_its_predecessor_has_failed_lets_the_rest_run(given):
    sim = given(chain(), outcomes={"A": goes(1)})
    sim.build(), sim.wait("1h"), sim.act("skip", "B"), sim.wait("1h")
    assert sim.statuses() == "Failed Skipped FinishedOk FinishedOk"


def test_what_follows_a_skipped_job_waits_for_every_item_before_it(given):
    sim = given(ONE_AT_A_TIME % "", outcomes={"Split": giving(items=["a", "b", "c"])})
    sim.build(), sim.act("skip", "Sum"), sim.wait("1h")
    assert sim.job("Send").started_at == at("2027-03-01T09:04")
