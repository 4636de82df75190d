"""What must hold of jobs and runs that take turns, worked out from the records and the log."""

from collections import Counter, defaultdict

from latchlog.engine.model.statuses import ACTIVE
from latchlog.engine.rules.time.windows import is_open
from latchlog.projections.evolve import evolve
from latchlog.projections.semaphores import capacity_of
from latchlog.projections.state import State
from tests.rules.items import is_at_its_limit


def assert_semaphore_indexes(state):
    held, lined, queued = defaultdict(set), set(), defaultdict(set)
    for name, semaphore in state.semaphores.items():
        assert (semaphore.holders or semaphore.line) and semaphore.line == sorted(set(semaphore.line))
        assert semaphore.used == sum(share.amount for share in semaphore.holders.values() if share.amount != "all")
        lined |= {id for _, id in semaphore.line}
        for id in semaphore.holders:
            held[id].add(name)
    assert held == {id: set(names) for id, names in state.holding.items()}
    assert lined == {id for queue in state.queues.values() for id in queue.in_line}
    assert all(state.jobs[id].gate == "Queued" for id in lined)
    for each in (*state.jobs.values(), *state.runs.values()):
        if each.schedule is not None and each.gate == "Queued":
            queued[each.owner, each.schedule].add(each.id)
    lines = state.queued_by_schedules
    assert queued == {(owner, name): set(ids) for owner in lines for name, ids in lines[owner].items()}
    dates = [(owner, *place) for owner in sorted(state.run_dates) for place in state.run_dates[owner]]
    assert dates == sorted((run.owner, run.date, run.id) for run in state.runs.values())
    started = {id for runs in state.started_runs.values() for id in runs}
    assert started & state.runs.keys() == {run.id for run in state.runs.values() if run.gate is None}
    assert started <= state.runs.keys() | state.working.keys()
    assert state.working == Counter(job.run for job in state.jobs.values() if job.run and _is_working(job))


def assert_turns_were_taken(log):
    """The engine never started a job beside another of a schedule that forbids it. An operator may."""
    applied = State()
    definitions, schedules, active, max_open = None, {}, defaultdict(set), {}
    for entry in log:
        if entry.type == "definitions.applied":
            evolve(applied, [entry])
            definitions = applied.definitions
        elif entry.type in ("backfill.started", "backfill.ended"):
            max_open[entry.schedule] = getattr(entry, "max_open", 1)
        elif entry.type == "job.submitted" and entry.schedule is not None:
            schedules[entry.position] = entry.schedule
        elif entry.type == "job.status_changed" and (name := schedules.get(entry.job)):
            if entry.status == "StartAttempted" and entry.actor == "engine":
                has_room = len(active[name]) < max_open.get(name, 1)
                assert has_room or _may_overlap(definitions, name), f"job {entry.job} overlapped"
            (active[name].add if entry.status in ACTIVE else active[name].discard)(entry.job)


def assert_no_resource_was_overfilled(log):
    """At every start, by the engine or an operator and retries too, what is then held fits the capacity."""
    state, holders = State(), {}
    for entry in log:
        if entry.type == "job.status_changed" and entry.status == "StartAttempted":
            holders[entry.job] = uses = state.jobs[entry.job].spec.uses
            for resource in uses:
                amounts = [each[resource] for each in holders.values() if resource in each]
                assert _fits(amounts, capacity_of(state, resource)), f"job {entry.job} overfilled {resource}"
        elif entry.type == "job.status_changed" and entry.status not in (*ACTIVE, "Unknown", "UnderReview"):
            holders.pop(entry.job, None)
        evolve(state, [entry])
    shares = {name: semaphore.holders for name, semaphore in state.semaphores.items() if name.startswith("resource:")}
    held = {(f"resource:{resource}", id) for id, uses in holders.items() for resource in uses}
    assert held == {(name, id) for name, ids in shares.items() for id in ids}


def assert_backfills_kept_their_word(log):
    """Each took its dates in order, none twice, and completed only after the last."""
    left = {}
    for entry in log:
        if entry.type == "backfill.started":
            assert entry.schedule not in left and list(entry.dates) == sorted(set(entry.dates))
            left[entry.schedule] = list(entry.dates)
        elif entry.type == "backfill.advanced":
            assert entry.date == left[entry.schedule].pop(0)
            assert entry.waiter is None or log[entry.waiter - 1].date == entry.date
        elif entry.type == "backfill.ended":
            assert not left.pop(entry.schedule) or entry.status == "Cancelled"


def assert_no_backfill_idles(state):
    for name, backfill in state.backfills.items():
        is_full = len(backfill.open) >= backfill.max_open or (backfill.open and backfill.begun == len(backfill.dates))
        assert is_full or state.timers.is_set("backfill", name)
        # Only a restart or a mark can open more dates than that, by opening one again.
        waiters = filter(None, map(state.waiter, backfill.open))
        assert sum(_is_first_try(state, waiter) for waiter in waiters) <= backfill.max_open


def _is_first_try(state, waiter):
    jobs = [state.jobs[id] for id in waiter.jobs] if waiter.id in state.runs else [waiter]
    return not getattr(waiter, "completed_before", False) and all(
        job.attempt == 1 and job.reason != "marked" for job in jobs
    )


def is_stopped(state, job, now):
    """Whether its queue is held, or its window closed."""
    queue = state.queues[job.spec.queue]
    return queue.held or bool(queue.spec.window and not is_open(state.definitions, queue.spec.window, now))


def must_take_turns(state, job, now):
    """Whether another job gives this Queued one a reason not to start."""
    if is_at_its_limit(state, job):
        return True
    for resource, amount in job.spec.uses.items():
        name = f"resource:{resource}"
        held = [share.amount for share in state.semaphores[name].holders.values()] if name in state.semaphores else []
        rivals = (other for other in state.jobs.values() if resource in other.spec.uses)
        if not _fits([*held, amount], capacity_of(state, resource)):
            return True
        if any(_is_ahead(state, other, job, now) for other in rivals):
            return True
    if job.schedule is None or _may_overlap(state.definitions, job.schedule):
        return False
    others = (other for other in state.jobs.values() if other.schedule == job.schedule)
    return any(other.status in ACTIVE or _is_ahead(state, other, job, now) for other in others)


def has_run_ahead(state, run):
    rivals = (other for other in state.runs.values() if other.definition == run.definition)
    ahead = [other for other in rivals if other.gate == "Queued" and other.id < run.id]
    working = {job.run for job in state.jobs.values() if _is_working(job)}
    ahead += [other for other in state.started_runs.get(run.owner, {}).values() if other.id in working]
    return not _may_overlap(state.definitions, run.schedule) and any(
        other.schedule == run.schedule or other.date == run.date for other in ahead
    )


def _fits(amounts, capacity):
    return capacity > 0 and (amounts == ["all"] or ("all" not in amounts and sum(amounts) <= capacity))


def _is_ahead(state, other, job, now):
    is_earlier = (-other.spec.priority, other.id) < (-job.spec.priority, job.id)
    return other.gate == "Queued" and is_earlier and not is_stopped(state, other, now)


def _is_working(job):
    return job.status in ACTIVE or job.gate in ("Scheduled", "Queued")


def _may_overlap(definitions, name):
    return name in definitions.schedules and definitions.schedules[name].overlap == "allow"
