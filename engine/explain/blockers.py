"""What a job, run or event waits for now, and what would release it."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from shlex import quote

from msgspec.structs import replace

from latchlog.engine.explain.explanations import Obstacle
from latchlog.engine.explain.sentences import event_label, moment
from latchlog.engine.model.definitions import Wait
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import EVENT_WAIT, FINISHED, MISSED_LATEST_START, QUEUED, TROUBLED
from latchlog.engine.rules.dependencies import is_met
from latchlog.engine.rules.lifecycle import label
from latchlog.engine.rules.tasks import live_tasks
from latchlog.engine.rules.time.windows import is_open, next_change
from latchlog.projections.agents import members
from latchlog.projections.events import index_of
from latchlog.projections.outcomes import is_handled, is_not_needed
from latchlog.projections.state import State
from latchlog.projections.waiters import key_for, lacking

MOST_LISTED = 20


def obstacles(state: State, waiter: Job | Run, now: datetime) -> list[Obstacle]:
    """In the order of its gates, so the first is where it stands."""
    if isinstance(waiter, Run):
        found = _of_open_run(state, waiter) if waiter.gate is None else _at_run_gates(state, waiter)
        return list(islice(found, MOST_LISTED)) if waiter.status == "Open" else []
    if waiter.status is MISSED_LATEST_START:
        release = f"latchlog job start {waiter.id}, or skip or cancel it"
        return [Obstacle("missed_latest_start", "an operator, since it missed its latest start", release)]
    if waiter.status in FINISHED:
        return []
    return list(_of_active_job(state, waiter) if waiter.gate is None else _at_job_gates(state, waiter, now))


def place_in_queue(state: State, name: str, key: str, id: int) -> Obstacle | None:
    """For an event that is Pending."""
    status = state.events.get(name)
    pending = None if status is None else status.pending.get(key)
    if status is None or not pending or (ahead := index_of(pending, id)) == len(pending) or pending[ahead].id != id:
        return None
    head = status.raised.get(key)
    ids = () if head is None else (head.id, *islice(head.takers, MOST_LISTED))
    text = f"its turn, behind {'the Raised event ' + str(head.id) if head else 'no Raised event'} and {ahead:,} Pending"
    return Obstacle("event", text, f"clearing each event ahead of it: latchlog clear {_event_words(name, key)}", ids)


def _at_job_gates(state: State, job: Job, now: datetime) -> Iterator[Obstacle]:
    run = state.runs.get(job.run or 0)
    if job.due is not None:
        time = "its retry" if job.retries else "its requested time"
        yield Obstacle("time", f"{time}, {moment(job.due)}", f"that time, or latchlog job start {job.id}")
    if job.held:
        yield Obstacle("hold", "the release of its hold", f"latchlog job release {job.id}")
    if run is not None and (run.held or run.gate is not None):
        yield from _at_run_gates(state, run)
    if run is not None and job.gate is not EVENT_WAIT and job.gate is not QUEUED and not job.retries:
        yield from islice(_predecessors(state, job), MOST_LISTED)
    for wait in lacking(job):
        waiver = f", or latchlog job waive {job.id} --event {quote(wait.event)}"
        yield replace(_event(state, job, wait, waiver), name=wait.event)
    yield from _in_queue(state, job, now)
    if state.paused:
        yield Obstacle("pause", "the engine, which is paused", "latchlog resume")
    if not state.ready:
        yield Obstacle("engine", "the engine, which is not running", "latchlog serve")


def _at_run_gates(state: State, run: Run) -> Iterator[Obstacle]:
    name, ids = f"the run of {run.definition} ({run.id})", (run.id,)
    if run.due is not None:
        yield Obstacle("time", f"the requested time of {name}, {moment(run.due)}", "that time", ids)
    if run.held:
        release = f"latchlog workflow release {quote(run.definition)} --date {run.date}"
        yield Obstacle("hold", f"the release of the hold on {name}", release, ids)
    for wait in lacking(run):
        yield replace(_event(state, run, wait, f", which {name} takes"), name=wait.event)


def _of_open_run(state: State, run: Run) -> Iterator[Obstacle]:
    if run.held:
        yield from _at_run_gates(state, run)
    for job in (state.jobs[id] for id in run.jobs):
        if job.status not in FINISHED or (job.status in TROUBLED and not is_handled(job)):
            yield Obstacle("job", f"{label(job)}, which is {job.status}", _way_on(job), (job.id,), job.definition)


def _of_active_job(state: State, job: Job) -> Iterator[Obstacle]:
    if (child := state.jobs.get(job.child or 0)) is not None:
        text = f"{label(child)}, which it started and which is {child.status}"
        yield Obstacle("child", text, _way_on(child), (child.id,), child.definition)
    if job.id in state.queues[job.spec.queue].returning:
        yield _limit(state, job)
    if (target := job.spec.agent) is not None and job.id in state.unassigned.get(target, ()):
        names = members(state.definitions, target)
        text = f"the agent {' or '.join(names)} to connect and take it"
        yield Obstacle("task", text, f"latchlog agent --name {names[0]}, or latchlog job kill {job.id}")
        return
    if job.agent is not None and not state.agents[job.agent].connected:
        text = f"the agent {job.agent}, which has it and is silent"
        yield Obstacle("task", text, f"starting the agent with its home, or latchlog job abandon {job.id}")
        return
    for _, name, task in live_tasks(job):
        agent = f" on the agent {job.agent}" if job.agent else ""
        text = f"its task {name} to {'start' if task.started_at is None else 'end'}{agent}"
        yield Obstacle("task", text, f"the task itself, or latchlog job kill {job.id}")


def _predecessors(state: State, job: Job) -> Iterator[Obstacle]:
    for dependency in job.after:
        other = state.jobs[dependency.job]
        if not is_not_needed(other) and not is_met(other, dependency.outcome):
            outcome = {"ok": "succeed", "failed": "fail", "any": "end"}[dependency.outcome]
            text = f"{label(other)} to {outcome}; it is {other.status}"
            yield Obstacle("predecessor", text, _way_on(other), (other.id,), other.definition)


def _way_on(job: Job) -> str:
    if job.status in TROUBLED:
        return f"latchlog job restart {job.id}, or mark it OK, fix it or skip it"
    if job.status in FINISHED:
        return f"latchlog job restart {job.id}"
    return f"the end of that job; see latchlog why {job.id}"


def _event(state: State, waiter: Job | Run, wait: Wait, other_way: str) -> Obstacle:
    status = state.events.get(wait.event)
    if status is None:
        return Obstacle("event", f"the event {wait.event}, which is no longer defined", other_way.removeprefix(", or "))
    key = key_for(state, waiter, wait.event)
    text, words, head = (
        f"the event {event_label(wait.event, key)}",
        _event_words(wait.event, key),
        status.raised.get(key),
    )
    if wait.event not in waiter.checked and (wait.when or wait.window):
        window = f"the window {wait.window.name} is {wait.window.state}" if wait.window else None
        text += f" (if {' and '.join(filter(None, (wait.when, window)))} when it reaches that gate)"
    if head is not None and wait.clears and waiter.owner in head.claims:
        text += (
            f": the Raised one ({head.id}) is taken by an older job, and {len(status.pending.get(key, ())):,} follow"
        )
        release = f"the next event, once that job starts and clears this one{other_way}"
        return Obstacle("event", text, release, (head.id, *islice(head.takers, MOST_LISTED)))
    if head is not None:
        release = "reaching the event gate while it is still Raised"
        return Obstacle("event", f"{text}, which is Raised ({head.id}) but not yet taken", release, (head.id,))
    files = "".join(f", or a file {rule.pattern} in {rule.directory}" for rule in status.spec.files)
    return Obstacle("event", f"{text}, which is NotRaised", f"latchlog raise {words}{files}{other_way}")


def _in_queue(state: State, job: Job, now: datetime) -> Iterator[Obstacle]:
    name = job.spec.queue
    queue = state.queues[name]
    if queue.held:
        yield Obstacle("queue_hold", f"the queue {name}, which is held", f"latchlog queue release {quote(name)}")
    if (window := queue.spec.window) is not None and not is_open(state.definitions, window, now):
        opening = next_change(state.definitions, window, now)
        release = "no opening is in sight" if opening is None else f"its opening at {moment(opening)}"
        text = f"the window {window} of the queue {name}, which is closed"
        yield Obstacle("window", text, f"{release}; or latchlog job start {job.id}")
    if queue.active >= queue.spec.limit:
        yield _limit(state, job)


def _limit(state: State, job: Job) -> Obstacle:
    name = job.spec.queue
    queue = state.queues[name]
    holders = tuple(islice((o.id for o in state.jobs.values() if o.has_slot and o.spec.queue == name), MOST_LISTED))
    text = f"a slot in the queue {name}, which has {queue.active:,} active and a limit of {queue.spec.limit:,}"
    if job.gate is QUEUED:
        place = (-job.spec.priority, job.id)
        ahead = {id for order, id in queue.ready if (order, id) < place and id in state.jobs}
        text += f", with {sum(state.jobs[id].gate is QUEUED for id in ahead):,} queued ahead of it"
    release = f"the end of an active job ({', '.join(map(str, holders))}), or a higher limit"
    return Obstacle("limit", text, release + f", or latchlog job start {job.id}" * (job.gate is not None), holders)


def _event_words(name: str, key: str) -> str:
    return quote(name) + (f" --key {quote(key)}" if key else "")
