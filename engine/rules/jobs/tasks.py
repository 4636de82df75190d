"""Asking for tasks to be launched and stopped."""

from functools import partial

from msgspec.structs import replace

from latchlog.engine.model.definitions import Phase, Task
from latchlog.engine.model.entries import ENGINE, TaskEnded, TaskNotLaunched, TaskRequested, TaskStopRequested
from latchlog.engine.model.records import Job, Resolved, StopReason
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.text.scope import Scope, scope_of
from latchlog.engine.rules.text.tokens import expand
from latchlog.engine.rules.text.variables import names_variables, resolve_value
from latchlog.projections.phases import live_tasks

Values = tuple[tuple[Resolved, ...] | None, dict[str, Resolved] | None, tuple[str, ...]]


def chains_of(phase: Phase) -> list[list[str]]:
    """Each task that reads no other's output, followed by the tasks that its output is piped on to."""
    tasks = phase.tasks
    if len(tasks) < 2:
        return [[*tasks]] if tasks else []
    readers = {task.input_from: reader for reader, task in tasks.items()}
    chains = [[name] for name, task in tasks.items() if task.input_from is None]
    for chain in chains:
        while chain[-1] in readers:
            chain.append(readers[chain[-1]])
    return chains


def succeeded_tasks(job: Job) -> tuple[str, ...]:
    """What a restart from failure leaves out: steps, and whole chains but not services, that have succeeded."""
    names = list(job.succeeded)
    for phase, spec in zip(job.phases, job.spec.phases, strict=False):
        for chain in chains_of(spec) if phase.tasks else ():
            if all(phase.tasks[name].status == "FinishedOk" and not spec.tasks[name].service for name in chain):
                names += (f"{phase.name}/{name}" for name in chain)
    return tuple(dict.fromkeys(names))


def request_tasks(d: Decision, job: Job, phase: Phase) -> None:
    for chain in chains_of(phase):
        unresolved = [_describe(job, name) for name in job.unresolved] if job.unresolved else []
        values = {}
        for name in chain:
            values[name] = _values(d, job, phase.tasks[name], unresolved)
        reused = job.succeeded and f"{phase.name}/{chain[0]}" in job.succeeded
        for name, (arguments, env, templates) in values.items():
            if reused:
                d.emit(TaskNotLaunched, job.id, job.attempt, phase.name, task=name)
            elif unresolved:
                error = f"could not resolve {', '.join(dict.fromkeys(unresolved))}"
                d.emit(TaskNotLaunched, job.id, job.attempt, phase.name, task=name, error=error)
            else:
                position = d.state.position + 1
                d.record(
                    TaskRequested(
                        position,
                        d.now,
                        ENGINE,
                        d.cause,
                        job.id,
                        job.attempt,
                        phase.name,
                        name,
                        arguments,
                        env,
                        templates,
                    )
                )


def stop_tasks(d: Decision, job: Job, reason: StopReason, only: str | None = None) -> None:
    for phase, name, task in list(live_tasks(job)):
        if task.stopping is None and only in (None, name):
            d.emit(TaskStopRequested, job.id, job.attempt, phase.name, task=name, reason=reason)
            if job.spec.agent is not None and job.agent is None and task.started_at is None:
                d.emit(TaskEnded, job.id, job.attempt, phase.name, task=name, at=d.now, error="no agent had taken it")
                d.steps.append(Advance(d.because, job.id))


def _describe(job: Job, parameter: str) -> str:
    return f"the parameter {parameter} ({job.parameters[parameter]}: a token has no value, or is a secret)"


def _values(d: Decision, job: Job, task: Task, unresolved: list[str]) -> Values:
    """A task's arguments and environment, with their tokens resolved, and which variables are templates."""
    arguments = task.run if isinstance(task.run, tuple) else None
    if task.download is not None:
        arguments = (task.download, task.to or "")
    if arguments is None and not task.env and not job.spec.env:
        return None, None, ()
    scope = scope_of(d.state, d.now, job, finished=d.finished)
    if job.approved_properties:
        scope = replace(scope, parameters=job.approved_properties | job.parameters)
    resolved = partial(_resolved, scope, unresolved)
    resolved_arguments = None if arguments is None else tuple(map(resolved, arguments))
    written = job.spec.env | task.env
    env = {name: resolve_value(value, resolved) for name, value in written.items()}
    return resolved_arguments, env or None, tuple(name for name, value in written.items() if names_variables(value))


def _resolved(scope: Scope, unresolved: list[str], text: str) -> Resolved:
    expansion = expand(text, scope)
    unresolved += expansion.unresolved
    return expansion.text
