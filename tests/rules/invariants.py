"""What must hold of any state and any log, worked out from the records and not with the engine's indexes."""

from collections import Counter, defaultdict, deque

from latchlog.engine.explain.blockers import in_brief, obstacles
from latchlog.engine.log.snapshots import decode_state, encode_state
from latchlog.engine.model.commits import decode, encode_lines
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import ACTIVE, FINISHED, SUCCEEDED, TROUBLED
from latchlog.engine.rules.blocking.blockers import current_blockers
from latchlog.engine.rules.firing.conditions import window_allows
from latchlog.projections.clock_changes import on_present_clock
from latchlog.projections.evolve import evolve
from latchlog.projections.state import State
from tests.rules.alert_invariants import (
    assert_deadlines_are_watched,
    assert_nothing_runs_unapproved,
    assert_trouble_is_told,
)
from tests.rules.items import assert_no_item_is_lost_or_doubled
from tests.rules.turns import (
    assert_backfills_kept_their_word,
    assert_no_backfill_idles,
    assert_no_resource_was_overfilled,
    assert_semaphore_indexes,
    assert_turns_were_taken,
    has_run_ahead,
    is_stopped,
    must_take_turns,
)
from tests.rules.wait_invariants import (
    assert_dates_went_in_order,
    assert_one_of_each_any,
    has_earlier_date,
    has_earlier_run,
)


def assert_consistent(sim):
    state = sim.state
    _assert_event_indexes(state)
    _assert_waiter_indexes(state)
    _assert_queue_counts(state)
    _assert_run_counts(state)
    assert_no_item_is_lost_or_doubled(sim)
    assert_semaphore_indexes(state)
    assert_no_backfill_idles(state)
    _assert_timers(state)
    assert_trouble_is_told(state, sim.log, [each for each in sim.all_records() if isinstance(each, Job)])
    assert_deadlines_are_watched(state)
    assert_nothing_runs_unapproved(state)
    assert_one_of_each_any(sim)
    if not state.backlog:
        for job in state.jobs.values():
            _assert_job_cannot_move(sim, job)
        for run in state.runs.values():
            _assert_run_cannot_move(state, run)
        _assert_nothing_stranded(sim)
        _assert_waits_are_explained(sim)


def assert_rebuilds(sim, snapshot=None):
    """From the whole log, from a snapshot of now, and from an earlier snapshot and the entries since."""
    entries = decode(encode_lines(sim.log))
    assert [entry.position for entry in entries] == list(range(1, len(entries) + 1))
    assert all(entry.cause is None or 0 < entry.cause < entry.position for entry in entries)
    for state in [State(), decode_state(encode_state(sim.state)), *([decode_state(snapshot)] if snapshot else [])]:
        evolve(state, entries[state.position :])
        assert all(sim.records[id] == record for id, record in state.retired.items())
        state.retired.clear()
        state.effects.clear()
        for field in State.__struct_fields__:
            assert getattr(state, field) == getattr(sim.state, field), field
        assert encode_state(state) == encode_state(sim.state)
    _assert_event_history(sim)
    assert_turns_were_taken(sim.log)
    _assert_only_restarts_took_held_files(sim.log)
    assert_dates_went_in_order(sim.log)
    assert_backfills_kept_their_word(sim.log)
    assert_no_resource_was_overfilled(entries)
    assert len(set(sim.world.launched)) == len(sim.world.launched)


def assert_memory_is_empty(state):
    indexes = "auto_submits", "owned", "busy", "upstream", "partial_holders", "partial_waiters"
    indexes += "semaphores", "holding", "queued_by_schedules", "working", "started_runs", "run_dates"
    for field in ("jobs", "runs", "occurrences", "postponed_builds", "backlog", *indexes):
        assert not getattr(state, field), field
    assert not (state.alerts or state.alerted or state.notifications or state.live_events or state.at_risk)
    assert not any(event.raised or event.pending or event.waiters for event in state.events.values())
    assert not any(queue.active or queue.queued or queue.ready or queue.returning for queue in state.queues.values())
    assert {name.partition(":")[0] for name in state.timers.live} <= {
        "schedule",
        "debts",
        "queue_window",
        "queue_starvation",
        "announce",
        "event_expected",
    }


def _assert_waits_are_explained(sim):
    """Whatever stands at a gate has a blocker there, and `why` and `forecast` have words for all its blockers."""
    for waiter in _waiters(sim.state):
        words = obstacles(sim.state, waiter, sim.now)
        if waiter.gate is not None:
            assert current_blockers(sim.state, waiter, sim.now), f"nothing keeps {waiter.id} at {waiter.gate}"
            assert words and in_brief(sim.state, waiter, sim.now)


def _waiters(state):
    return sorted([*state.jobs.values(), *state.runs.values()], key=lambda waiter: waiter.id)


def _listed(lines):
    return {name: list(line) for name, line in lines.items()}


def _lacking(waiter):
    met = {wait.group for wait in waiter.spec.wait if wait.event in waiter.taken} - {None}
    open_waits = (wait for wait in waiter.spec.wait if wait.group not in met)
    return [wait for wait in open_waits if wait.event not in (*waiter.taken, *waiter.excused)]


def _is_shared(state, waiter, event):
    (wait,) = (each for each in waiter.spec.wait if each.event == event)
    return wait.clears and wait.auto_submit == "never" and not _key(state, waiter, event)


def _wanted(state, waiter):
    unkeyed = [wait for wait in _lacking(waiter) if not _key(state, waiter, wait.event)]
    has_unkeyed_choice = {wait.group for wait in unkeyed} - {None}
    lacks_keyed = any(wait not in unkeyed and wait.group not in has_unkeyed_choice for wait in _lacking(waiter))
    return [wait for wait in _lacking(waiter) if not (lacks_keyed and _is_shared(state, waiter, wait.event))]


def _key(state, waiter, event):
    return (waiter.wait_keys or {}).get(event, waiter.key) if state.events[event].spec.keyed else ""


def _succeeded(job):
    return job.status in SUCCEEDED or (job.status == "Skipped" and job.reason != "not_needed")


def _handlers(state, run, job):
    members = (state.jobs[id] for id in run.jobs)
    return [each for each in members if any(edge.job == job.id and edge.outcome == "failed" for edge in each.after)]


def _assert_event_history(sim):
    """First in, first out, one Raised at a time, nothing lost, and no event submits a definition twice."""
    pending, raised, owed = defaultdict(deque), {}, set()
    for entry in sim.log:
        queue = getattr(entry, "event", None), getattr(entry, "key", None) or ""
        if entry.type == "event.queued":
            assert queue in raised or pending[queue]
            pending[queue].append(entry.position)
        elif entry.type == "event.raised":
            assert queue not in raised
            assert entry.id == (pending[queue].popleft() if pending[queue] else None)
            raised[queue] = entry.id or entry.position
        elif entry.type == "event.cleared":
            assert queue in raised or entry.expired
            assert entry.id == (raised.pop(queue) if queue in raised else pending[queue].popleft())
        elif entry.type == "event.withdrawn":
            kept = deque(id for id in pending[queue] if entry.id not in (None, id))
            assert entry.count == len(pending[queue]) - len(kept)
            pending[queue] = kept
        elif entry.type == "event.owed":
            assert (entry.id, entry.owner) not in owed
            owed.add((entry.id, entry.owner))
        elif entry.type == "debt.ended":
            owed.remove((entry.id, entry.owner))
        elif entry.type == "event.taken":
            owed.discard((entry.id, (sim.state.waiter(entry.waiter) or sim.records[entry.waiter]).owner))
    for name, key in {*pending, *raised}:
        if name in sim.state.events:
            assert sim.queue(name, key) == (raised.get((name, key)), list(pending[name, key]))
        else:
            assert (name, key) not in raised and not pending[name, key]
    assert owed == {(id, owner) for id, each in sim.state.occurrences.items() for owner in each.owed}
    launched_for = Counter(
        (job.owner, job.taken[wait.event].id)
        for job in sim.jobs()
        for wait in job.spec.wait
        if wait.clears and wait.event in job.taken and job.started_at
    )
    assert max(launched_for.values(), default=1) == 1


def _assert_only_restarts_took_held_files(log):
    held = set()
    for entry in log:
        if entry.type == "file.held":
            held.add(entry.id)
        elif entry.type in ("file.released", "event.owed"):  # An edit may have the event submit its own jobs.
            held.discard(entry.id)
        elif entry.type == "event.taken":
            assert entry.id not in held or entry.replaces or entry.donor


def _assert_event_indexes(state):
    for name, event in state.events.items():
        live = {each.id for each in (*event.raised.values(), *event.pending.get("", ()))}
        assert event.held.keys() <= live, f"{name} holds a file that is gone"
    raised = {each.id: each for event in state.events.values() for each in event.raised.values()}
    assert raised == {id: each for id, each in state.occurrences.items() if not each.cleared}
    lines = [line for event in state.events.values() for line in event.pending.values()]
    assert all(lines) and state.live_events == len(raised) + sum(map(len, lines))
    auto_submits = {}
    for id, each in sorted(state.occurrences.items()):
        assert each.owed or not each.cleared or state.timers.is_set("expiry", id) or state.expiry_suspended
        for owner in each.owed:
            auto_submits.setdefault(owner, {}).setdefault(each.event, {}).setdefault(each.key, deque()).append(id)
    assert auto_submits == state.auto_submits


def _is_being_reopened(state, run):
    return any(step.step == "reopen" and state.jobs[step.job].run == run for step in state.backlog)


def _assert_waiter_indexes(state):
    waiting, holders, waiters = defaultdict(dict), defaultdict(list), defaultdict(list)
    owned, upstream, busy = defaultdict(dict), defaultdict(dict), defaultdict(Counter)
    for each in _waiters(state):
        owned[each.owner][each.id] = None
        if isinstance(each, Job):
            is_busy = each.status in ACTIVE or each.gate in ("EventWait", "ApprovalWait", "Queued")
            is_busy |= each.retries > 0 and each.status not in FINISHED
            assert each.status not in FINISHED or each.run in state.runs or _is_being_reopened(state, each.run)
            if each.run and each.gate in ("Scheduled", "Held", "DependencyWait"):
                upstream[each.owner][each.id] = None
        else:
            is_busy = each.gate in (None, "EventWait", "Queued")
        if is_busy:
            busy[each.owner][each.key] += 1
        for event in each.taken.values():
            assert event.id not in state.occurrences or each.id in state.occurrences[event.id].takers
        missing = _wanted(state, each) if each.gate == "EventWait" else []
        for wait in missing:
            groups = waiting[wait.event].setdefault(_key(state, each, wait.event), {})
            groups.setdefault(each.owner if wait.clears else "", []).append(each.id)
        if missing and each.taken:
            untaken = (w.event for w in each.spec.wait if w.event not in (*each.taken, *each.excused))
            keyed = any(event.key for event in each.taken.values()) or any(_key(state, each, e) for e in untaken)
            for index, events in (holders, each.taken), (waiters, [wait.event for wait in missing]):
                for event in events:
                    key = each.key if keyed and not _is_shared(state, each, event) else ""
                    key = (each.wait_keys or {}).get(event, key)
                    index[f"{each.owner},{event},{key}"].append(each.id)
    by_event = {name: event.waiters for name, event in state.events.items() if event.waiters}
    assert waiting == {name: {key: _listed(lines) for key, lines in each.items()} for name, each in by_event.items()}
    assert (owned, upstream, busy) == (state.owned, state.upstream, state.busy)
    assert (holders, waiters) == (_listed(state.partial_holders), _listed(state.partial_waiters))
    alerted = defaultdict(dict)
    for id, alert in state.alerts.items():
        assert alert.kind not in alerted[alert.subject]
        alerted[alert.subject][alert.kind] = id
    assert alerted == state.alerted
    assert set(state.alert_causes) == {id for id, alert in state.alerts.items() if alert.item is not None}
    for id, causes in state.alert_causes.items():
        assert causes
        if state.alerts[id].kind == "late":
            assert all(state.record(int(cause.partition(":")[2])).ended_at is None for cause in causes)
    for topic, announcement in state.announcements.items():
        assert not announcement.untold or state.timers.is_set("announce", topic)


def _assert_queue_counts(state):
    for name, queue in state.queues.items():
        jobs = [job for job in state.jobs.values() if job.spec.queue == name]
        queued = {(-job.spec.priority, job.id) for job in jobs if job.gate == "Queued"}
        assert (queue.active, queue.queued) == (sum(job.has_slot for job in jobs), len(queued))
        ready = {place for place in queued if not queue.in_line.get(place[1])}
        assert ready <= set(queue.ready) and queue.ready[:1] == sorted(ready)[:1]
        assert all(state.jobs[id].status in ACTIVE and not state.jobs[id].has_slot for id in queue.returning)


def _assert_run_counts(state):
    for run in state.runs.values():
        jobs, troubled = [state.jobs[id] for id in run.jobs], set()
        assert run.unfinished == sum(job.status not in FINISHED for job in jobs)
        assert run.waiting == sum(job.gate == "DependencyWait" for job in jobs)
        for job in jobs:
            handlers = _handlers(state, run, job)
            left = sum(not _succeeded(each) for each in handlers)
            assert (job.handlers, job.handlers_left) == (len(handlers), left)
            assert job.unfinished_predecessors == sum(state.jobs[edge.job].status not in FINISHED for edge in job.after)
            if job.status in TROUBLED and not (job.status == "Failed" and handlers and not left):
                troubled.add(job.id)
        assert troubled == set(run.troubled)


def _assert_timers(state):
    timers = state.timers
    assert set(timers.live.values()) <= set(timers.heap) and timers.heap[:1] == sorted(timers.live.values())[:1]
    for name in timers.live:
        kind, _, subject = name.partition(":")
        if kind in ("late_to_start", "latest_start"):
            assert state.jobs[int(subject)].gate is not None
        elif kind in ("start_unconfirmed", "late_to_finish", "max_run_time", "timeout"):
            assert state.jobs[int(subject)].status in ACTIVE
    assert all((each.due is not None) is timers.is_set("due", each.id) for each in _waiters(state))
    holds = {f"{'job' if isinstance(each, Job) else 'run'}:{each.id}": each for each in _waiters(state)}
    holds |= {f"queue:{name}": each for name, each in state.queues.items()}
    holds |= {f"schedule:{name}": each for name, each in state.schedules.items()}
    ends = {f"hold:{name}": each.held_until for name, each in holds.items() if each.held and each.held_until}
    assert ends == {name: timer[0] for name, timer in timers.live.items() if name.startswith("hold:")}
    for name, schedule in state.schedules.items():
        assert schedule.next is None or schedule.held or state.paused or timers.is_set("schedule", name)


def _verdict(state, run, job):
    before = [(state.jobs[edge.job], edge.outcome) for edge in job.after]
    needed = [(each, outcome) for each, outcome in before if each.reason != "not_needed"]
    for each, outcome in before:
        if outcome == "failed" and (_succeeded(each) or each.reason == "not_needed"):
            return "not needed"
        if outcome == "ok" and each.status == "Failed" and each.id not in run.troubled:
            return "not needed"
    if job.orphaned_handler or (before and not needed):
        return "not needed"
    met = {"ok": _succeeded, "failed": lambda each: each.status == "Failed"}
    met["any"] = lambda each: met["ok"](each) or met["failed"](each)
    return "go" if all(met[outcome](each) for each, outcome in needed) else "wait"


def assert_lacks_what_is_not_there(state, waiter):
    assert _lacking(waiter) and not waiter.held
    for wait in _wanted(state, waiter):
        key = _key(state, waiter, wait.event)
        assert not state.auto_submits.get(waiter.owner, {}).get(wait.event, {}).get(key)
        head = state.events[wait.event].raised.get(key)
        is_taken = head is None or (wait.clears and waiter.owner in head.claims)
        is_taken = is_taken or head.id in state.events[wait.event].held
        assert is_taken, f"{waiter.id} waits for {wait.event}, which is Raised"


def _assert_job_cannot_move(sim, job):
    state, run, queue = sim.state, sim.state.runs.get(job.run), sim.state.queues.get(job.spec.queue)
    assert (job.gate == "Held") is (job.gate not in (None, "Scheduled") and (job.held or bool(run and run.held)))
    if job.gate in ("EventWait", "ApprovalWait", "Queued") and run is not None and not job.retries:
        assert _verdict(state, run, job) == "go", f"{job.id} may start on an outcome that is gone"
    if job.gate == "Scheduled":
        assert job.due > sim.now
    elif job.gate == "DependencyWait":
        assert has_earlier_date(sim, job) or run.gate is not None or _verdict(state, run, job) == "wait"
    elif job.gate == "EventWait":
        assert_lacks_what_is_not_there(state, job)
    elif job.gate == "Queued" and not (queue.active >= queue.spec.limit or queue.held or state.paused):
        assert is_stopped(state, job, sim.now) or must_take_turns(state, job, sim.now)
    elif job.reason == "not_needed":
        assert _verdict(state, run, job) == "not needed"
    elif job.status in ACTIVE and job.child is not None:
        assert state.jobs[job.child].status not in FINISHED
    elif job.status in ACTIVE and not any(task.ended_at is None for each in job.phases for task in each.tasks.values()):
        assert job.id in queue.returning and queue.active >= queue.spec.limit


def _assert_run_cannot_move(state, run):
    assert run.gate != "Scheduled" or run.due is not None
    assert run.gate != "Held" or run.held
    if run.gate in ("DependencyWait", "EventWait", "Queued"):
        assert (run.gate == "DependencyWait") is has_earlier_run(state, run)
    assert run.gate != "Queued" or has_run_ahead(state, run)
    if run.gate == "EventWait":
        assert_lacks_what_is_not_there(state, run)
    assert run.gate is not None or run.unfinished or run.troubled


def _assert_nothing_stranded(sim):
    state = sim.state
    for name, ids in state.partial_waiters.items():
        assert ids.first > max(state.partial_holders.get(name, [0])), "two jobs split a set"
    open_dates = {f"{run.definition},{run.date}" for run in state.runs.values()}
    assert set(state.postponed_builds) <= open_dates
    for owner, by_event in state.auto_submits.items():
        for event, by_key in by_event.items():
            assert all(_is_put_off(sim, owner, event, key) for key in by_key), "an auto-submit could be made"
    seen = {entry.subject for entry in sim.entries("alert.raised")} if state.runs or state.live_events else ()
    for run in state.runs.values():
        if run.gate is None and run.unfinished == run.waiting:
            is_behind = any(has_earlier_date(sim, state.jobs[id]) for id in run.jobs)
            assert is_behind or any(f"job:{id}" in seen for id in run.jobs), "a run is stuck in silence"
    for name, event in state.events.items():
        assert set(event.pending) <= set(event.raised)
        for key, head in event.raised.items():
            if key in event.pending and any(wait.clears for wait in event.automatic.values()):
                assert state.timers.is_set("stall", f"{name},{key}") or f"event:{head.id}" in seen
            if event.spec.expire_after and not state.expiry_suspended:
                assert on_present_clock(state, head.queued_at, head.id) + event.spec.expire_after > sim.now


def _is_put_off(sim, owner, event, key):
    state = sim.state
    wait = state.events[event].automatic[owner]
    if wait.window and not window_allows(state.definitions, wait.window, sim.now):
        return True
    others = [each for each in _waiters(state) if each.owner == owner]
    if owner.startswith("workflow:") and (others or state.timers.is_set("debts", owner)):
        return True
    return any(
        (wait.auto_submit == "only_one" and each.busy)
        or (each.run in state.runs and each.gate in ("Scheduled", "Held", "DependencyWait") and _lacking(each))
        for each in others
        if key in ("", each.key)
    )
