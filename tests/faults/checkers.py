"""What must hold after any run. Each checker stands alone, and raises `AssertionError`."""

from collections import Counter
from datetime import timedelta

from msgspec.structs import replace

from latchlog.engine.log.event_keys import EventKeys, decrypt
from latchlog.engine.log.revealing import Revealer
from latchlog.engine.model import entries as e
from latchlog.engine.model.commands import IncrementProperty
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.private import ENCRYPTED, event_prefix, is_encrypted, key_prefix
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import ACTIVE, Status
from latchlog.engine.rules.time.windows import is_open
from latchlog.projections.evolve import evolve
from latchlog.projections.requests import command_of
from latchlog.projections.state import State
from latchlog.projections.views import job_view
from tests.faults.generating import PRIVATE_TEXT
from tests.replaying import assert_replays
from tests.rules.alert_invariants import (
    assert_deadlines_are_watched,
    assert_nothing_runs_unapproved,
    assert_trouble_is_told,
)
from tests.rules.invariants import assert_lacks_what_is_not_there
from tests.rules.turns import (
    assert_backfills_kept_their_word,
    assert_no_backfill_idles,
    assert_no_resource_was_overfilled,
    assert_turns_were_taken,
    must_take_turns,
)

DAY = timedelta(days=1)
# An hour's stall is looked at again after another hour, if a hold explained it the first time.
STALL_NOTICED_IN = timedelta(hours=2)


def nothing_acknowledged_is_lost(run):
    for command, answer, durable in run.answers:
        if not isinstance(answer, Refused):
            assert answer.position <= durable, f"{command} was acknowledged before it was durable"
            entry = run.entries[answer.position - 1]
            assert entry in _commands(run), f"{command} is not at {answer.position}"
            assert _is_logged_as(run, command, command_of(entry)), f"{command} is not at {answer.position}"


def _is_logged_as(run, given, logged):
    """Whether they are the same, once what is private is decrypted. What was erased can't be compared."""
    opened = {}
    for kind in ("comment", "data"):
        if is_encrypted(text := getattr(logged, kind, None)):
            parts = ENCRYPTED.fullmatch(text)
            if parts["id"] in run.state.erased_keys:
                opened[kind] = getattr(given, kind)
            else:
                assert parts["id"] in run.values.keys, f"the key of {given} was lost"
                opened[kind] = decrypt(run.values.keys[parts["id"]], kind, parts["ciphertext"])
    return replace(logged, **opened) == given


def what_is_private_stays_so(run):
    assert not any(PRIVATE_TEXT.encode() in commit.data for commit in run.log.commits), "private text is in the log"
    for position in run.erasures:
        erasure = run.entries[position - 1]
        prefix = event_prefix(erasure.event) if erasure.key is None else key_prefix(erasure.event, erasure.key)
        for entry in _commands(run):
            for id in (each["id"] for each in ENCRYPTED.finditer(str(entry)) if each["id"].startswith(prefix)):
                if entry.position < position:
                    assert id not in run.values.keys, f"entry {entry.position} outlived the erasure at {position}"
                else:
                    assert id not in erasure.key_ids, f"entry {entry.position} used an erased key"


def increments_add_up(run):
    given = map(command_of, _commands(run))
    total = sum(int(each.by) for each in given if isinstance(each, IncrementProperty))
    assert int(run.state.properties.get("Count", 0)) == total, "an increment was lost"


def a_held_agent_is_given_no_job(run):
    held = {}
    for entry in run.entries:
        if isinstance(entry, e.AgentHoldChanged):
            held[entry.agent] = entry.held
        elif isinstance(entry, e.JobAssigned):
            assert not held.get(entry.agent), f"job {entry.job} went to a held agent"


def a_stopped_schedule_stays_so(run):
    """Even if it is removed and put back. A hold with an end may run out meanwhile, with no entry."""
    is_stopped = {}
    for entry in run.entries:
        if isinstance(entry, e.ScheduleModeChanged):
            is_stopped[entry.schedule] = entry.suspended or (entry.held and entry.until is None)
        elif isinstance(entry, e.ScheduleFired) and entry.scheduled is not None:
            assert not is_stopped.get(entry.schedule), f"a stopped schedule fired at {entry.position}"


def nothing_is_shown_before_it_is_durable(run):
    for position, durable in run.shown:
        assert position <= durable, f"a read showed position {position} when {durable} was durable"


def a_standby_shows_all_that_was_durable(run):
    for position, durable in run.shown_by_standbys:
        assert position >= durable, f"a standby showed position {position} when {durable} was durable"


def a_retried_command_counts_once(run):
    earlier = {}
    for entry in _commands(run):
        command = command_of(entry)
        if (first := earlier.get(command.request_id)) is not None:
            between = run.entries[first.position : entry.position]
            assert any(age > DAY for age in _ages(first, between)), f"{command} was carried out twice"
        earlier[command.request_id] = entry


def _ages(first, later):
    """How old an entry is at each later one. Setting the clock makes it no older or younger."""
    born = first.time
    for entry in later:
        if isinstance(entry, e.TimersShifted):
            born += timedelta(seconds=entry.seconds)
        elif not isinstance(entry, e.ClockJumped):
            yield entry.time - born


def no_attempt_launches_twice(run):
    for names, count in Counter(process.names for process in run.processes).items():
        assert count == 1, f"{names} was launched {count} times"


def no_effect_comes_before_it_is_durable(run):
    requested = {_names(entry): entry.position for entry in _of(run, e.TaskRequested)}
    for process in run.processes:
        assert requested.get(process.names, float("inf")) <= process.durable, f"{process.names} was launched early"
    for position, _, durable in run.sent:
        assert position <= durable, f"notification {position} was sent early"


def no_effect_is_lost(run):
    processes = {process.names: process for process in run.processes}
    ends = {_names(entry): entry for entry in _of(run, e.TaskEnded)}
    stopped = set(map(_names, _of(run, e.TaskStopRequested)))
    for names in map(_names, _of(run, e.TaskRequested)):
        process, end = processes.get(names), ends.get(names)
        if end is None:
            assert process is not None, f"{names} was never launched"
            assert process.ended is None, f"the end of {names} was never logged"
            # It takes up to ten seconds to die, which the end of the run can cut short.
            assert names not in stopped or process.is_stopping, f"{names} was never stopped"
        elif not end.lost and end.cause is None:  # The rules themselves end a task that no agent had taken.
            assert end.exit_code == process.ended.exit_code, f"{names} has an outcome that is not its own"
    stable_ids = {(position, id) for position, id, _ in run.sent}
    asked = [entry.position for entry in _of(run, e.NotificationRequested)]
    assert sorted(position for position, _ in stable_ids) == asked, "a notification was not sent, or changed its id"


def no_event_is_stranded_without_an_alert(run):
    state = run.state
    alerted = {entry.subject for entry in _of(run, e.AlertRaised)}
    assert not state.backlog, "a cascade was left unfinished"
    assert not [*_of(run, e.InputSetAside), *_of(run, e.StepSetAside)], "the rules failed"
    for name, event in state.events.items():
        for key in event.pending:
            head = event.raised.get(key)
            assert head is not None, f"{name} has Pending events and none Raised"
            if _has_stalled(run, name, key) and not _is_held_back(run, head):
                assert f"event:{head.id}" in alerted, f"{name} ({head.id}) has stalled with no alert"
    for occurrence in state.occurrences.values():
        for owner in occurrence.owed:
            assert _may_be_put_off(state, occurrence, owner), f"event {occurrence.id} never submitted {owner}"
    for job in state.jobs.values():
        _check_waits_for_a_reason(state, job, run.entries[-1].time)


def trouble_is_told_and_approvals_hold(run):
    assert_trouble_is_told(run.state, run.entries, run.state.jobs.values())
    assert_deadlines_are_watched(run.state)
    assert_nothing_runs_unapproved(run.state)


def jobs_take_turns(run):
    assert_turns_were_taken(run.entries)
    assert_backfills_kept_their_word(run.entries)
    assert_no_backfill_idles(run.state)
    assert_no_resource_was_overfilled(run.entries)


def replay_agrees(run):
    assert_replays(run.entries)
    state = State()
    evolve(state, run.entries)
    jobs = sorted((id, job) for id, job in (state.retired | state.jobs).items() if isinstance(job, Job))
    revealer = Revealer(EventKeys(lambda: state), run.values.keys)
    views = [job_view(job) for _, job in jobs]
    expected = revealer.value(views) if state.has_had_private_events else views
    assert run.listed == expected, "the jobs listed are not those in the log"
    state.retired.clear()
    state.effects.clear()
    differing = [name for name in State.__struct_fields__ if getattr(state, name) != getattr(run.state, name)]
    assert not differing, f"the live state is not the fold of the log, in {differing}"


def the_engine_meets_no_fault_of_its_own(run):
    assert not run.errors, run.errors[0]


CHECKERS = (
    the_engine_meets_no_fault_of_its_own,
    nothing_acknowledged_is_lost,
    nothing_is_shown_before_it_is_durable,
    a_standby_shows_all_that_was_durable,
    a_retried_command_counts_once,
    what_is_private_stays_so,
    increments_add_up,
    a_held_agent_is_given_no_job,
    a_stopped_schedule_stays_so,
    no_attempt_launches_twice,
    no_effect_comes_before_it_is_durable,
    no_effect_is_lost,
    no_event_is_stranded_without_an_alert,
    trouble_is_told_and_approvals_hold,
    jobs_take_turns,
    replay_agrees,
)


def _of(run, kind):
    return (entry for entry in run.entries if type(entry) is kind)


def _names(entry):
    return entry.job, entry.attempt, entry.phase, entry.task


def _commands(run):
    kinds = (e.CommandAccepted, e.EventEntered, e.EventCleared)
    return [entry for entry in run.entries if entry.cause is None and isinstance(entry, kinds)]


def _has_stalled(run, name, key):
    event = run.state.events[name]
    since = max(event.raised[key].raised_at, event.pending[key][0].queued_at)
    return any(wait.clears for wait in event.automatic.values()) and run.clock.now() - since > STALL_NOTICED_IN


def _is_held_back(run, head):
    """By a hold, or by a window that is closed or has only lately opened."""
    state, now = run.state, run.clock.now()
    if any(state.events[head.event].automatic[owner].window for owner in head.owed):
        return True
    is_shut = not all(is_open(state.definitions, "Mornings", moment) for moment in (now, now - timedelta(hours=1)))
    return any(
        each.gate is Status.HELD
        or (each.held and not isinstance(each, Job))
        or (is_shut and isinstance(each, Job) and each.gate == "Queued" and state.queues[each.spec.queue].spec.window)
        for each in (*state.jobs.values(), *state.runs.values())
        if each.id in head.takers or each.owner in head.owed
    )


def _may_be_put_off(state, occurrence, owner):
    wait = state.events[occurrence.event].automatic[owner]
    if wait.window is not None or any(run.owner == owner for run in state.runs.values()):
        return True
    return any(
        (wait.auto_submit == "only_one" and _is_under_way(job))
        or (job.run is not None and job.gate in (Status.HELD, Status.DEPENDENCY_WAIT))
        for job in state.jobs.values()
        if job.owner == owner
    )


def _is_under_way(job):
    return (
        job.status in ACTIVE
        or job.gate in (Status.EVENT_WAIT, Status.APPROVAL_WAIT, Status.QUEUED)
        or (job.retries and job.ended_at is None)
    )


def _check_waits_for_a_reason(state, job, now):
    if job.gate is Status.QUEUED:
        queue = state.queues[job.spec.queue]
        running = sum(other.has_slot for other in state.jobs.values() if other.spec.queue == job.spec.queue)
        may_wait = queue.spec.window or running >= queue.spec.limit or must_take_turns(state, job, now)
        assert may_wait, f"job {job.id} is Queued beside a free slot"
    elif job.gate is Status.EVENT_WAIT:
        assert_lacks_what_is_not_there(state, job)
