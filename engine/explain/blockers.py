"""Blockers in words: what a job, run or event waits for now, and what would release it."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby, islice
from shlex import quote
from typing import Any, Literal

from msgspec.structs import replace

from latchlog.engine.explain.explanations import Obstacle
from latchlog.engine.explain.sentences import moment
from latchlog.engine.model.definitions import Amount, FileRule, Wait
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import event_label, first_few, label
from latchlog.engine.model.records import NO_KEY, Job, Run
from latchlog.engine.model.statuses import FINISHED, QUEUED, TROUBLED
from latchlog.engine.rules.blocking import blockers as b
from latchlog.engine.rules.blocking.semaphores import holders_of
from latchlog.engine.rules.events.wait_keys import has_key_to_resolve, resolved_key
from latchlog.engine.rules.jobs.approvals import lacking_in_words
from latchlog.engine.rules.text.scope import scope_of
from latchlog.engine.rules.time.windows import next_change
from latchlog.projections.agents import members
from latchlog.projections.events import index_of
from latchlog.projections.semaphores import capacity_of, used_of
from latchlog.projections.state import EventStatus, Occurrence, StartedRun, State
from latchlog.projections.waiters import key_for

MOST_LISTED = 20


def obstacles(state: State, waiter: Job | Run, now: datetime) -> list[Obstacle]:
    """Words everything that it waits for, in the order of its gates, so the first is where it stands."""
    found: list[Obstacle] = []
    for kind, blockers in groupby(b.all_blockers(state, waiter, now), type):
        if kind in (b.UnmetPredecessor, b.UnfinishedMember):
            found += _jobs_in_the_way(state, waiter, list(blockers), now)
            continue
        for blocker in blockers:
            if isinstance(blocker, b.RunNotStarted):
                found += [each for each in obstacles(state, blocker.run, now) if each not in found]
            elif isinstance(blocker, b.MissingEvent):
                found += _missing_events(state, waiter, blocker.waits, now)
            else:
                found.append(_obstacle(state, waiter, blocker, now))
    return found


def _jobs_in_the_way(state: State, waiter: Job | Run, blockers: list[b.Blocker], now: datetime) -> list[Obstacle]:
    """A job's predecessors or a run's jobs. Most only wait in turn, so those that really hold things up are named."""
    if isinstance(waiter, Run):
        blockers.sort(key=lambda each: bool(_unmet_predecessors(state, _job_in_the_way(each))))
    jobs = [_job_in_the_way(each) for each in blockers]
    found = [_obstacle(state, waiter, each, now) for each in blockers[:MOST_LISTED]]
    if others := tuple(job.id for job in jobs[MOST_LISTED:]):
        found.append(Obstacle(found[-1].kind, f"{len(others):,} more jobs", "the end of each", others))
    if isinstance(waiter, Job):
        for job in islice(_furthest_upstream(state, jobs), MOST_LISTED):
            found.append(_other_job("predecessor", job, f"further up, {label(job)}, which is {job.status}"))
    return found


def _job_in_the_way(blocker: Any) -> Job:
    job: Job = blocker.predecessor if isinstance(blocker, b.UnmetPredecessor) else blocker.job
    return job


def _unmet_predecessors(state: State, job: Job) -> list[Job]:
    blockers = () if job.gate is None else b.before_event_gate(state, job)
    return [each.predecessor for each in blockers if isinstance(each, b.UnmetPredecessor)]


def _furthest_upstream(state: State, jobs: list[Job]) -> Iterator[Job]:
    """The other jobs that these wait for, through any number of steps, and that wait for no job themselves."""
    seen = {job.id for job in jobs}
    ahead = [each for job in jobs for each in _unmet_predecessors(state, job)]
    while ahead:
        job = ahead.pop()
        if job.id not in seen:
            seen.add(job.id)
            if predecessors := _unmet_predecessors(state, job):
                ahead += predecessors
            else:
                yield job


def in_brief(state: State, waiter: Job | Run, now: datetime) -> str:
    """A few words on what it waits for at its present gate, for a forecast."""
    blockers = b.current_blockers(state, waiter, now)
    if b.Paused() in blockers:
        return "the engine to resume"
    match blockers[0] if blockers else None:
        case None:
            return "its turn"
        case b.MissedLatestStart():
            return "an operator to start it"
        case b.NotDue():
            return "its time"
        case b.OnHold(held):
            return "its release" if held is waiter else "the release of its run"
        case b.RunNotStarted(run):
            return f"its run, which waits for {in_brief(state, run, now)}"
        case b.UnmetPredecessor():
            names = [each.predecessor.definition for each in blockers if isinstance(each, b.UnmetPredecessor)]
            return _listed("job", names)
        case b.MissingEvent():
            needs = [each.waits for each in blockers if isinstance(each, b.MissingEvent)]
            labels = [[event_label(wait.event, _key(state, waiter, wait, now)) for wait in need] for need in needs]
            return _listed("event", [" or ".join(each) for each in labels])
        case b.EarlierDate(day=day) | b.BackfillAhead(day=day):
            return f"{waiter.definition} for {day}"
        case b.QueueOnHold(queue):
            return f"the release of queue {queue}"
        case b.WindowClosed(window=window):
            return f"window {window} to open"
        case b.FanOutLimit():
            return "its turn among the items"
        case b.NoRoom(resource=resource) | b.EarlierClaim(resource=resource):
            return f"resource {resource}"
        case b.EarlierJob() | b.EarlierRun():
            return "an earlier one of its schedule"
        case b.NoSlot(job):
            return f"a slot in queue {job.spec.queue}"
    return _obstacle(state, waiter, blockers[0], now).text


def place_in_queue(state: State, name: str, key: str, id: int) -> Obstacle | None:
    """Words what stands ahead of a Pending event. None if the event is not Pending."""
    status = state.events.get(name)
    pending = None if status is None else status.pending.get(key)
    if status is None or not pending or (ahead := index_of(pending, id)) == len(pending) or pending[ahead].id != id:
        return None
    head = status.raised.get(key)
    ids = () if head is None else (head.id, *islice(head.takers, MOST_LISTED))
    text = f"its turn, behind {'the Raised event ' + str(head.id) if head else 'no Raised event'} and {ahead:,} Pending"
    release = f"clearing each event ahead of it: latchlog clear {_event_words(name, key)}"
    may_be_a_correction = status.spec.keyed == "date" and len(pending) == 1 and not status.automatic
    if may_be_a_correction and head is not None and (job := _job_to_clear(state, head)):
        release = f"the start of {label(job)} on the one ahead, or {_correction(job.id)}"
    return Obstacle("event", text, release, ids)


def hold_on_file(state: State, name: str, id: int) -> Obstacle | None:
    """Words why no job takes an event. None if it is not held."""
    status = state.events.get(name)
    if status is None or id not in status.held:
        return None
    text = f"an operator's choice, as its file is one of several for {status.held[id].date}"
    return Obstacle("hold", text, _ways_on(state, status, name, id))


def _ways_on(state: State, status: EventStatus, name: str, id: int) -> str:
    words = f"{quote(name)} --id {id}"
    drop = f"clear {words}" if status.raised.get(NO_KEY) and status.raised[NO_KEY].id == id else f"withdraw {id}"
    others = f"latchlog {drop} to drop it, or latchlog release {words} to have it taken in turn"
    first = status.first_files.get(status.held[id].date)
    occurrence = state.occurrences.get(first.id or 0) if first else None
    if first and first.job:
        return f"{_correction(first.job)}, or {others}"
    if occurrence is not None and (job := _job_to_clear(state, occurrence)):
        return f"{_correction(job.id)}, or {others}"
    if first is None or (occurrence is not None and not occurrence.takers):
        return f"{others}, or, if it is meant for a job that has already run, {_correction('ID')}"
    return f"{_correction('ID')}, or {others}"


def _correction(job: int | str) -> str:
    restart = f"latchlog job restart {job} --new-events"
    return f"{restart} to load it as a correction (with --downstream to repeat the jobs after that one)"


def _job_to_clear(state: State, occurrence: Occurrence) -> Job | None:
    takers = (state.jobs.get(id) for id in occurrence.takers)
    return next((job for job in takers if job is not None and job.owner in occurrence.claims), None)


def _obstacle(state: State, waiter: Job | Run, blocker: b.Blocker, now: datetime) -> Obstacle:
    id = waiter.id
    match blocker:
        case b.NotDue(Job() as job, due):
            time = "its retry" if job.retries else "its requested time"
            return Obstacle("time", f"{time}, {moment(due)}", f"that time, or latchlog job start {id}")
        case b.NotDue(run, due):
            return Obstacle("time", f"the requested time of {_run_label(run)}, {moment(due)}", "that time", (run.id,))
        case b.OnHold(Job()):
            return Obstacle("hold", "the release of its hold", _hold_ends(waiter.held_until, f"job release {id}"))
        case b.OnHold(run):
            release = _hold_ends(run.held_until, f"workflow release {quote(run.definition)} --date {run.date}")
            return Obstacle("hold", f"the release of the hold on {_run_label(run)}", release, (run.id,))
        case b.UnmetPredecessor(other, outcome):
            verb = {"ok": "succeed", "failed": "fail", "any": "end"}[outcome]
            return _other_job("predecessor", other, f"{label(other)} to {verb}; it is {other.status}")
        case b.MissingApproval(job):
            given = f"; approved so far by {', '.join(each.actor for each in job.approvals)}" if job.approvals else ""
            return Obstacle("approval", lacking_in_words(job) + given, f"latchlog job approve {id} --comment TEXT")
        case b.BackfillAhead(schedule, day):
            text = f"the backfill of {schedule}, which has yet to run {day}, as its dates go in order"
            return Obstacle("earlier_date", text, "the end of those dates, or cancelling the backfill", name=schedule)
        case b.EarlierDate():
            return _earlier_date(state, blocker)
        case b.QueueOnHold(queue):
            release = _hold_ends(state.queues[queue].held_until, f"queue release {quote(queue)}")
            return Obstacle("queue_hold", f"the queue {queue}, which is held", release)
        case b.WindowClosed(queue, window):
            opening = next_change(state.definitions, window, now)
            release = "no opening is in sight" if opening is None else f"its opening at {moment(opening)}"
            text = f"the window {window} of the queue {queue}, which is closed"
            return Obstacle("window", text, f"{release}; or latchlog job start {id}")
        case b.NoSlot(job):
            return _limit(state, job)
        case b.FanOutLimit(semaphore, limit):
            active = tuple(islice(state.semaphores[semaphore].holders, MOST_LISTED))
            text = f"its turn among the items, which run {limit:,} at a time"
            return Obstacle("limit", text, f"the end of another item's job, or latchlog job start {id}", active)
        case b.EarlierJob(other=other):
            text = f"{label(other)}, which is {other.status}, as its schedule {other.schedule} allows no overlap"
            return Obstacle(
                "overlap", text, f"the end of that job, or latchlog job start {id}", (other.id,), other.definition
            )
        case b.NoRoom(resource=resource, amount=amount):
            return _no_room(state, resource, amount)
        case b.EarlierClaim(resource=resource, other=other):
            text = f"its turn at the resource {resource}, behind job {other.id}"
            return Obstacle(
                "resource", text, f"the start of that job, or latchlog job start {id}", (other.id,), resource
            )
        case b.EarlierRun(other):
            text = f"{_run_label(other)} for {other.date}, as its schedule allows no overlap"
            return Obstacle(
                "overlap",
                text,
                f"the end of that run's work; see latchlog why {other.id}",
                (other.id,),
                other.definition,
            )
        case b.Paused():
            return Obstacle("pause", "the engine, which is paused", "latchlog resume")
        case b.EngineNotReady():
            return Obstacle("engine", "the engine, which is not running", "latchlog serve")
        case b.MissedLatestStart():
            release = f"latchlog job start {id}, or skip or cancel it"
            return Obstacle("missed_latest_start", "an operator, since it missed its latest start", release)
        case b.UnfinishedChild(child):
            return _other_job("child", child, f"{label(child)}, which it started and which is {child.status}")
        case b.UnfinishedMember(job):
            return _other_job("job", job, f"{label(job)}, which is {job.status}")
        case b.NoAgent(target):
            names = members(state.definitions, target)
            if all(name in state.held_agents for name in names):
                text = f"the agent {' or '.join(names)}, which is held, to be released"
                return Obstacle("task", text, f"latchlog send {quote(f'$MACHINE:STATUS,{names[0]},U')}")
            names = tuple(name for name in names if name not in state.held_agents)
            text = f"the agent {' or '.join(names)} to connect and take it"
            return Obstacle("task", text, f"latchlog agent --name {names[0]}, or latchlog job kill {id}")
        case b.SilentAgent(agent):
            text = f"the agent {agent}, which has it and is silent"
            return Obstacle("task", text, f"starting the agent with its home, or latchlog job abandon {id}")
        case b.LiveTask(name, started, agent):
            text = f"its task {name} to {'end' if started else 'start'}" + (f" on the agent {agent}" if agent else "")
            return Obstacle("task", text, f"the task itself, or latchlog job kill {id}")
    raise NotImplementedError(f"there are no words for {type(blocker).__name__}")


def _hold_ends(until: datetime | None, command: str) -> str:
    return ("" if until is None else f"its end at {moment(until)}, or ") + f"latchlog {command}"


def _other_job(kind: Literal["predecessor", "child", "job"], job: Job, text: str) -> Obstacle:
    return Obstacle(kind, text, _remedy(job), (job.id,), job.definition)


def _run_label(run: Job | Run | StartedRun) -> str:
    return f"the run of {run.definition} ({run.id})"


def _remedy(job: Job) -> str:
    if job.status in TROUBLED:
        return f"latchlog job restart {job.id}, or mark it OK, fix it or skip it"
    if job.status in FINISHED:
        return f"latchlog job restart {job.id}"
    return f"the end of that job; see latchlog why {job.id}"


def _earlier_date(state: State, blocker: b.EarlierDate) -> Obstacle:
    waiter, id = blocker.waiter, blocker.id
    what = f"{waiter.definition} ({id}) for {blocker.day}"
    release = f"its end; see latchlog why {id}"
    if isinstance(waiter, Run):
        text = f"the run of {what}, which is still open"
    else:
        failure = state.open_dates[waiter.owner][blocker.day][id]
        text = f"{what}, which is {(failure or state.jobs[id]).status}"
        release = release if failure is None else f"latchlog job restart {id}, or mark it OK, fix it or skip it"
    return Obstacle("earlier_date", f"{text}, as its dates go in order", release, (id,), waiter.definition)


def _missing_events(state: State, waiter: Job | Run, waits: list[Wait], now: datetime) -> list[Obstacle]:
    """An obstacle for each event of an `any`, so that a token sees those in its scope."""
    found: list[Obstacle] = []
    for wait in waits:
        waiver = f", or latchlog job waive {waiter.id} --event {quote(wait.event)}"
        other_way = waiver if isinstance(waiter, Job) else f", which {_run_label(waiter)} takes"
        obstacle = _event(state, waiter, wait, other_way, now)
        lead = "" if len(waits) == 1 else "or " if found else "either "
        found.append(replace(obstacle, text=lead + obstacle.text, name=wait.event))
    return found


def _key(state: State, waiter: Job | Run, wait: Wait, now: datetime) -> str:
    """The key that it waits under or, before its event gate, would as things stand."""
    if not has_key_to_resolve(waiter, wait):
        return key_for(state, waiter, wait.event)
    try:
        return resolved_key(scope_of(state, now, waiter), wait)
    except Refused:
        return wait.key or ""


def _event(state: State, waiter: Job | Run, wait: Wait, other_way: str, now: datetime) -> Obstacle:
    status = state.events.get(wait.event)
    if status is None:
        return Obstacle("event", f"the event {wait.event}, which is no longer defined", other_way.removeprefix(", or "))
    key = _key(state, waiter, wait, now)
    text = f"the event {event_label(wait.event, key)}"
    head = status.raised.get(key)
    if wait.event not in waiter.checked and (wait.when or wait.window):
        window = f"the window {wait.window.name} is {wait.window.state}" if wait.window else None
        text += f" (if {' and '.join(filter(None, (wait.when, window)))} when it reaches that gate)"
    if head is not None and wait.clears and waiter.owner in head.claims:
        text += (
            f": the Raised one ({head.id}) is taken by an older job, and {len(status.pending.get(key, ())):,} follow"
        )
        release = f"the next event, once that job starts and clears this one{other_way}"
        return Obstacle("event", text, release, (head.id, *islice(head.takers, MOST_LISTED)))
    if head is not None and head.id in status.held:
        text += f": the Raised one ({head.id}) is held, as one of several files for {status.held[head.id].date}"
        return Obstacle("event", text, _ways_on(state, status, wait.event, head.id) + other_way, (head.id,))
    if head is not None:
        release = "reaching the event gate while it is still Raised"
        return Obstacle("event", f"{text}, which is Raised ({head.id}) but not yet taken", release, (head.id,))
    files = "".join(f", or {_file_wanted(rule)}" for rule in status.spec.files)
    release = f"latchlog raise {_event_words(wait.event, key)}{files}{other_way}"
    return Obstacle("event", f"{text}, which is NotRaised", release)


def _file_wanted(rule: FileRule) -> str:
    """All that the rule asks of a file, since the one who asks may be looking at one that it has passed over."""
    return "".join(
        [
            f"a file {rule.pattern} in {rule.directory}",
            f" on the agent {rule.agent}" if rule.agent else "",
            f" of at least {rule.min_size:,} bytes" if rule.min_size else "",
            f" with its marker {rule.marker}" if rule.marker else "",
        ]
    )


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


def _no_room(state: State, resource: str, amount: Amount) -> Obstacle:
    capacity = capacity_of(state, resource)
    wanted = f"{amount} of the resource {resource}"
    if b.exceeds_capacity(state, resource, amount):
        release = f"latchlog resource set-capacity {quote(resource)} {1 if amount == 'all' else amount}"
        return Obstacle("resource", f"{wanted}, which has a capacity of only {capacity:,}", release, name=resource)
    holders = holders_of(state, resource)
    release = f"the end of a job that holds it ({', '.join(map(str, holders))})"
    for id in holders:
        if id not in state.jobs or state.jobs[id].status in FINISHED:
            release += f"; job {id} keeps its share while its outcome is unknown, so restart it or mark it"
            break
    text = f"{wanted}, which has {used_of(state, resource):,} in use and a capacity of {capacity:,}"
    return Obstacle("resource", text, release, holders, resource)


def _event_words(name: str, key: str) -> str:
    return quote(name) + (f" --key {quote(key)}" if key else "")


def _listed(noun: str, names: list[str]) -> str:
    return f"{noun}{'s' if len(names) > 1 else ''} {first_few(names)}"
