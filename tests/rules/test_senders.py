"""Over weeks of files from senders with many habits, one for each job is not held, and a correction is."""

from itertools import product
from random import Random

import pytest

from tests.replaying import assert_replays
from tests.rules.invariants import assert_consistent, assert_rebuilds
from tests.rules.senders import HABITS, HOUR, MISHAPS, NAMES, SITES, Weeks

# A file that comes many hours earlier than the few before it looks like a correction, so some of these are held.
ERRATIC = {"any time of day", "around the job"}


def some(seed, count, *choices):
    return Random(seed).sample(list(product(*choices)), count)


@pytest.mark.parametrize("site", SITES)
def test_one_file_for_each_job_is_not_held(site):
    habits = [habit for habit in HABITS if habit not in ERRATIC]
    for case in some(site, 8, habits, NAMES, MISHAPS):
        habit, names, mishap = case
        # Two files of one day then have its date in their names, and the second is seen only on a later day.
        if "midnight" in habit and "written" in names and mishap == "outage":
            continue
        sim = Weeks(site, *case).play()
        assert not sim.entries("file.held"), case


@pytest.mark.parametrize("site", SITES)
def test_no_other_dates_job_takes_a_correction(site):
    for case in some(site, 6, HABITS, NAMES):
        weeks = Weeks(site, *case, runs=8)
        file = weeks.files[4]
        weeks.correct(file, after=weeks.random.uniform(0.1, 3) * HOUR)
        sim = weeks.play()
        taken = {job.date: job.taken["Feed"].data["digest"] for job in sim.jobs() if job.taken}
        assert all(digest == str(day) for day, digest in taken.items()), case
        assert "file_repeated" in sim.alerts(), case
    assert_consistent(sim)
    assert_rebuilds(sim)
    assert_replays(sim.log)


@pytest.mark.parametrize("site", ["daily", "weekdays", "weekly", "monthly", "job on Mondays"])
@pytest.mark.parametrize("names", ["undated", "time written", "a day ahead"])
def test_a_job_that_always_waits_for_its_file_does_not_take_a_correction_of_the_next_morning(site, names):
    weeks = Weeks(site, "the job waits", names, runs=8)
    file = weeks.files[4]
    weeks.correct(file, after=14 * HOUR)
    sim = weeks.play()
    assert [each.date for each in sim.entries("file.held")] == [file.date]
