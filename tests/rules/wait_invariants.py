"""What must hold of `any`, a wait's own key and `in_order`, worked out from the records and the log."""

from collections import Counter

from latchlog.engine.model.statuses import FINISHED, TROUBLED
from latchlog.projections.evolve import evolve
from latchlog.projections.state import State


def assert_one_of_each_any(sim):
    """A job that was given another definition may hold what its earlier one took."""
    redefined = {entry.job for entry in sim.entries("job.redefined")}
    for waiter in sim.all_records():
        waits = [wait for wait in waiter.spec.wait if wait.event in waiter.taken and waiter.id not in redefined]
        assert max(Counter(wait.group for wait in waits if wait.group).values(), default=1) == 1
        for wait in waits:
            assert wait.key is None or waiter.taken[wait.event].key in (None, waiter.wait_keys[wait.event])


def has_earlier_date(sim, job):
    others = (other for other in sim.jobs(job.definition) if other.date < job.date)
    is_open = any(other.status not in FINISHED or other.status in TROUBLED for other in others)
    return job.spec.in_order and (is_open or _is_behind_backfill(sim.state, job, f"workflow:{job.workflow}"))


def has_earlier_run(state, run):
    others = (other for other in state.runs.values() if other.definition == run.definition)
    return run.spec.in_order and (any(other.date < run.date for other in others) or _is_behind_backfill(state, run))


def _is_behind_backfill(state, waiter, other_owner=None):
    backfills = (each for each in state.backfills.values() if each.owner in (waiter.owner, other_owner))
    return any(day < waiter.date for each in backfills for day in each.dates[each.begun :])


def assert_dates_went_in_order(log):
    """The engine never began a job while an earlier date's was unfinished, or had failed in its open run."""
    applied = (entry.definitions for entry in log if entry.type == "definitions.applied")
    if not any(job.in_order for definitions in applied for job in definitions.jobs.values()):
        return
    state = State()
    for entry in log:
        evolve(state, [entry])
        if entry.type == "job.status_changed" and entry.status == "StartAttempted" and entry.actor == "engine":
            job = state.jobs[entry.job]
            earlier = (each for each in state.jobs.values() if each.owner == job.owner and each.date < job.date)
            for other in earlier if job.spec.in_order and not job.retries else ():
                is_done = other.status in FINISHED and other.id not in state.runs[other.run].troubled
                assert is_done or not other.spec.in_order, f"job {job.id} started before job {other.id}"
