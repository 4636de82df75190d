"""Auto-submits: making the job or run that a Raised event owes a definition.

When an event becomes Raised, `waits.py` writes `event.owed` for each definition that has an `auto_submit` wait for it
and no waiter to take it. The auto-submit then stands in `state.auto_submits`, oldest first, until a job or run of that
definition takes the event. It outlasts another job's clear, so none is lost to a race. An operator's clear, an expiry
or the removal of the wait drops it.

An `AutoSubmit` step makes the oldest that is not postponed, and queues itself again. Whatever may end a postponement
queues the step too: a change in one of the definition's jobs, the close of its run, an apply, or a timer. What stands
still for an hour with no deliberate cause raises an alert (`check_stall`).
"""

from datetime import date, datetime, timedelta
from itertools import chain
from typing import Final

from latchlog.engine.model.entries import BuildResumed, SubmitPostponed, TimerSet
from latchlog.engine.model.naming import event_label
from latchlog.engine.model.owners import about_owner, definition_of, is_workflow, workflow_owner
from latchlog.engine.model.records import NO_KEY, Job, Origin, Run
from latchlog.engine.model.statuses import HELD
from latchlog.engine.model.steps import AutoSubmit, Execute, ResumePostponed
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.blocking.blockers import current_blockers
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.lifecycle import STALLED
from latchlog.engine.rules.events.waits import take
from latchlog.engine.rules.firing.conditions import window_allows
from latchlog.engine.rules.firing.loops import step_from
from latchlog.engine.rules.jobs.gates import advance
from latchlog.engine.rules.jobs.submits import create_job
from latchlog.engine.rules.parameters import parameters_for, resolve_parameters
from latchlog.engine.rules.runs.builds import create_run, has_jobs, open_run_for
from latchlog.engine.rules.runs.workflows import advance_run
from latchlog.engine.rules.time.date_keys import date_of_event
from latchlog.engine.rules.time.days import business_date, day_start
from latchlog.engine.rules.time.windows import next_change
from latchlog.projections.events import STALLED_AFTER
from latchlog.projections.runs import date_name
from latchlog.projections.state import Occurrence
from latchlog.projections.waiters import clears, lacking

EMPTY_BUILD = "empty_build"
# The stored name of the timer that tries a definition's auto-submits again.
RETRY_TIMER: Final = "debts"


def submit_next(d: Decision, owner: str, key: str) -> None:
    """Makes the definition's oldest auto-submit under the key that is not postponed."""
    state = d.state
    by_event = state.auto_submits.get(owner)
    if by_event is None:
        return
    oldest = []
    for by_key in by_event.values():
        if ids := by_key.get(key) or by_key.get(NO_KEY):
            oldest.append(ids[0])
    oldest.sort()
    for id in oldest:
        occurrence = state.occurrences[id]
        day = date_of_event(state.definitions, occurrence, d.now)
        reason = _reason_to_postpone(d, owner, occurrence, day)
        if reason is None:
            d.cause = id
            if occurrence.origin is None:
                origin = Origin(id, 1, None, d.requesters(occurrence.actor))
            else:
                origin = step_from(occurrence.origin, None)
            _submit(d, owner, occurrence, origin, day)
            if owner in state.auto_submits:
                d.steps.append(AutoSubmit(id, owner, key))
            return
        if owner not in occurrence.postponed:
            d.emit(SubmitPostponed, occurrence.event, id, owner, reason=reason)


def resume_postponed(d: Decision, workflow: str, day: date) -> None:
    """Starts the next postponed build or auto-submit for a date whose run has closed. Only one can take its place."""
    state = d.state
    owner = workflow_owner(workflow)
    again = ResumePostponed(d.because, workflow, day)
    if open_run_for(d, workflow, day) is not None:
        return
    if builds := state.postponed_builds.get(date_name(workflow, day)):
        d.steps += Execute(builds[0].position, builds[0].command, builds[0].source), again
        d.emit(BuildResumed, workflow, day)
        return
    for by_key in state.auto_submits.get(owner, {}).values():
        for key, ids in by_key.items():
            occurrence = state.occurrences[ids[0]]
            if _reason_to_postpone(d, owner, occurrence, date_of_event(state.definitions, occurrence, d.now)) is None:
                submit_next(d, owner, key)
                d.steps.append(again)
                return


def check_stall(d: Decision, queue: str) -> None:
    """Alerts when a Raised event has kept others Pending for an hour, unless the delay is deliberate."""
    name, _, key = queue.partition(",")
    status = d.state.events[name]
    head = status.raised.get(key)
    if head is None:
        return
    stalled_at = head.raised_at + timedelta(seconds=head.shifted_s) + STALLED_AFTER
    if stalled_at > d.now:
        d.emit(TimerSet, "stall", queue, due=stalled_at)
    elif _is_delay_deliberate(d, head):
        d.emit(TimerSet, "stall", queue, due=d.now + STALLED_AFTER)
    else:
        holders = [f"{each.definition} ({id}) is {each.status}" for id in head.takers if (each := d.state.waiter(id))]
        holders += [f"the submit of {definition_of(owner)} is put off" for owner in head.owed]
        is_left_raised = not any(wait.clears for wait in status.automatic.values())
        idle = "the jobs that it submits don't clear it" if is_left_raised else "no job has taken it"
        why = "; ".join(holders[:5]) or f"{idle}; clear it to let the next through"
        event = event_label(name, key, head.id)
        text = f"{event} has stood for an hour with {len(status.pending[key]):,} Pending: {why}"
        alert(d, STALLED, f"event:{head.id}", text, about=f"events.{name}")


def _submit(d: Decision, owner: str, occurrence: Occurrence, origin: Origin, day: date) -> None:
    name = definition_of(owner)
    if not is_workflow(owner):
        job = create_job(d, name, origin, d.now, day, parameters_for(d.state.definitions, name, {}), key=occurrence.key)
        d.cause = job.id
        take(d, job, occurrence.event, occurrence.id)
        if job.unresolved:
            resolve_parameters(d, job)
        advance(d, job)
    else:
        # A run for a later date waits for that date, but not if the event that it needs came early with that key.
        is_inherited = occurrence.origin is not None and occurrence.origin.date == day
        run = create_run(d, name, origin, day, None if is_inherited else d.now, key=occurrence.key)
        take(d, run, occurrence.event, occurrence.id)
        resolve(d, owner, EMPTY_BUILD)
        advance_run(d, run)


def _reason_to_postpone(d: Decision, owner: str, occurrence: Occurrence, day: date) -> str | None:
    """Says why the auto-submit can't be made now, and sets a timer where only time will change that."""
    state = d.state
    key = occurrence.key
    definitions = state.definitions
    wait = state.events[occurrence.event].automatic[owner]
    if wait.window is not None and not window_allows(definitions, wait.window, d.now):
        reason = f"the window {wait.window.name} is not {wait.window.state}"
        if (change := next_change(definitions, wait.window.name, d.now, wait.window.timezone)) is None:
            text = f"{occurrence.event} cannot submit {definition_of(owner)}: {reason}, and never will be again"
            alert(d, "window_closed", f"event:{occurrence.id}", text, about=about_owner(owner))
        else:
            _retry_at(d, owner, change)
        return reason
    if wait.auto_submit == "only_one" and (busy := state.busy.get(owner)) and (not key or key in busy):
        return "another of its definition is waiting for events, queued or active"
    for id in state.upstream.get(owner, ()):
        job = state.jobs[id]
        is_on_its_way = key in (NO_KEY, job.key) and job.due is None and job.run in state.runs
        if is_on_its_way and any(each.event == occurrence.event for each in lacking(job)):
            return f"job {id} of an open run has yet to reach its event gate"
    if is_workflow(owner):
        name = definition_of(owner)
        if (run := open_run_for(d, name, day)) is not None:
            return f"the run for {day} ({run.id}) is still open"
        if not has_jobs(definitions, name, day):
            reason = f"no job of {name} has a frequency that matches {day}"
            text = f"{occurrence.event} ({occurrence.id}) cannot build a run yet: {reason}"
            alert(d, EMPTY_BUILD, owner, text, about=about_owner(owner))
            _retry_at(d, owner, day_start(definitions, business_date(definitions, d.now) + timedelta(days=1)))
            return reason
    return None


def _retry_at(d: Decision, owner: str, moment: datetime) -> None:
    if (due := d.state.timers.due(RETRY_TIMER, owner)) is None or moment < due:
        d.emit(TimerSet, RETRY_TIMER, owner, due=moment)


def _is_delay_deliberate(d: Decision, head: Occurrence) -> bool:
    """Whether a hold or a window accounts for the queue standing still."""
    state = d.state
    if state.paused:
        return True
    for owner in head.owed:
        window = state.events[head.event].automatic[owner].window
        if window is not None and not window_allows(state.definitions, window, d.now):
            return True
    takers = (each for id in head.takers if (each := state.waiter(id)) and clears(each, head.event))
    ahead = (state.record(id) for owner in head.owed for id in state.owned.get(owner, ()))
    return any(_is_held_back(d, each) for each in chain(takers, ahead) if head.key in (NO_KEY, each.key))


def _is_held_back(d: Decision, waiter: Job | Run) -> bool:
    if waiter.gate is HELD or (isinstance(waiter, Run) and waiter.held):
        return True
    return any(blocker.deliberate for blocker in current_blockers(d.state, waiter, d.now))
