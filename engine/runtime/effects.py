"""Turning what the log asks for into calls on the runner and the notifier."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from latchlog.engine.model.entries import UNSTAMPED, NotificationRequested, TaskEnded, TaskRequested
from latchlog.engine.model.launches import Launch, TaskLaunch
from latchlog.engine.model.private import key_ids_of
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import ACTIVE
from latchlog.engine.ports import Launcher, Notifier
from latchlog.engine.rules.jobs.tasks import chains_of
from latchlog.engine.rules.text.scope import events_of, is_within
from latchlog.engine.runtime.unmoved_files import unmoved_files
from latchlog.projections.agents import is_agent
from latchlog.projections.phases import is_live, live_tasks, phase_index
from latchlog.projections.state import State


class Stop(NamedTuple):
    task_id: str


Call = Launch | Stop | NotificationRequested


def perform(state: State, runner: Launcher, notifier: Notifier, calls: list[Call] | None = None) -> None:
    """Launches, stops and notifies as the last commit asked. Call it only when that commit is durable.

    `calls` is what `calls_for` gave, if that was worked out while the commit was being written.
    """
    if calls is None:
        calls = calls_for(state)
    state.effects = []
    for call in calls:
        if isinstance(call, Launch):
            runner.launch(call)
        elif isinstance(call, Stop):
            runner.stop(call.task_id)
        else:
            _send(state, notifier, call)


def calls_for(state: State) -> list[Call]:
    """The calls that the state's effects ask for, in order. It changes nothing."""
    calls: list[Call] = []
    chained, chains = None, {}
    for effect in state.effects:
        if isinstance(effect, NotificationRequested):
            calls.append(effect)
            continue
        job = state.jobs.get(effect.job)
        if job is None or job.attempt != effect.attempt:  # It was abandoned within the same commit.
            continue
        index = phase_index(job, effect.phase)
        task, spec = job.phases[index].tasks[effect.task], job.spec.phases[index]
        if not isinstance(effect, TaskRequested):
            calls.append(Stop(task.id or ""))
        elif spec.tasks[effect.task].input_from is None and is_live(task):
            if len(spec.tasks) > 1 and spec is not chained:
                chained, chains = spec, {chain[0]: chain for chain in chains_of(spec)}
            calls.append(launch_of(state, job, index, chains[effect.task] if spec is chained else [effect.task]))
    return calls


def resume(state: State, runner: Launcher, notifier: Notifier) -> None:
    """Asks again for the stops and notifications that the log shows no end of."""
    for job in _active(state):
        for _, _, task in live_tasks(job):
            if task.stopping is not None:
                runner.stop(task.id or "")
    for notification in state.notifications.values():
        _send(state, notifier, notification)


def open_launches(
    state: State, node: str | None = None, jobs: Iterable[Job] | None = None
) -> tuple[list[Launch], set[str]]:
    """The launches with a task that has no end in the log, oldest first, and the ids of those tasks.

    Given a node, only its own: any other may already have launched what it asked for. Given jobs, only theirs.
    """
    launches, ids = [], set()
    for job in _active(state) if jobs is None else jobs:
        for index, phase in enumerate(job.phases):
            for chain in chains_of(job.spec.phases[index]) if phase.tasks else ():
                if node is not None and phase.tasks[chain[0]].node != node:
                    continue
                if live := [phase.tasks[name].id or "" for name in chain if is_live(phase.tasks[name])]:
                    launches.append(launch_of(state, job, index, chain))
                    ids.update(live)
    return sorted(launches, key=lambda launch: launch.requested_at), ids


def lost_elsewhere(state: State, node: str, now: datetime) -> list[TaskEnded]:
    """Ends for the open tasks of other nodes, when those have no way to report to this log."""
    error = "whether it ran is not known: it was started from another home"
    return [
        TaskEnded(*UNSTAMPED, job.id, job.attempt, phase.name, name, now, error=error, lost=True)
        for job in _active(state)
        for phase, name, task in live_tasks(job)
        if task.node != node and not is_agent(task.node)
    ]


def launch_of(state: State, job: Job, index: int, chain: list[str]) -> Launch:
    spec, phase = job.spec, job.phases[index]
    specs, runs = spec.phases[index].tasks, phase.tasks
    tasks = []
    for name in chain:
        task, run = specs[name], runs[name]
        if spec.shell is not None and task.shell is None:
            task = replace(task, shell=spec.shell)
        tasks.append(TaskLaunch(run.id or "", name, task, run.arguments, run.env, run.templates))
    launch = Launch(
        tuple(tasks),
        job.id,
        job.definition,
        job.attempt,
        phase.name,
        job.date,
        spec.directory,
        runs[chain[0]].requested_at,
        job.parameters,
        events_of(state, job),
        spec.agent,
        spec.run_as,
    )
    for event in launch.events:
        if type(event.data) is dict and "digest" in event.data:
            launch = replace(launch, unmoved_files=unmoved_files(state, job, launch.events, index))
            break
    return _within_scope(launch, spec.scope) if spec.scope else launch


def _within_scope(launch: Launch, scope: tuple[str, ...]) -> Launch:
    """A deployer's job may wait for any event, but can read a private one only if its token could."""
    for event in launch.events:
        if not is_within(scope, event.event) and key_ids_of([event]):
            return replace(launch, error=f"it took {event.event}, which is private and outside its scope")
    return launch


def _active(state: State) -> Iterator[Job]:
    return (job for job in state.jobs.values() if job.status in ACTIVE)


def _send(state: State, notifier: Notifier, notification: NotificationRequested) -> None:
    notifier.send(notification, f"{state.incarnation}-{notification.position}")
