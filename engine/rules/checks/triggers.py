"""Triggers, and whether a job can ever reach the status that one, or a raise, waits for."""

from latchlog.engine.model import statuses
from latchlog.engine.model.commands import JobAction
from latchlog.engine.model.definitions import Comparison, JobDefinition, Trigger
from latchlog.engine.model.statuses import APPLIES_TO, EXCEEDED_MAX_RUNTIME, Status
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.checks.commands import Firer, check_command
from latchlog.engine.rules.text.comparisons import compare
from latchlog.engine.rules.text.walking import KeyPath

_RAISE_STATUSES = dict.fromkeys(map(str, Status))
_TRIGGER_STATUSES = _RAISE_STATUSES | {EXCEEDED_MAX_RUNTIME: None}
# The setting without which a job never reaches each of these.
_NEEDS = {
    EXCEEDED_MAX_RUNTIME: "max_run_time",
    statuses.LATE_TO_START: "late_to_start_after",
    statuses.MISSED_LATEST_START: "latest_start_after",
    statuses.LATE_TO_FINISH: "late_to_finish_after",
    statuses.EVENT_WAIT: "wait",
    statuses.APPROVAL_WAIT: "approval",
}


def check_triggers(checker: Checker, name: str, job: JobDefinition) -> None:
    for index, raised in enumerate(job.raises):
        _check_status(checker, ("jobs", name, "raise", index, "status"), raised.status, job, _RAISE_STATUSES)
    frequencies = {frequency.name for frequency in job.frequencies}
    for index, trigger in enumerate(job.triggers):
        path = ("jobs", name, "triggers", index)
        comparison = trigger.exit_description
        checker.one_of(path, status=trigger.status, exit_description=comparison, expression=trigger.expression)
        _check_status(checker, (*path, "status"), trigger.status, job, _TRIGGER_STATUSES)
        checker.expression((*path, "expression"), trigger.expression, job.parameters)
        if comparison:
            checker.error((*path, "exit_description"), _comparison_problem(comparison))
        if trigger.frequency is not None and trigger.frequency not in frequencies:
            hint = checker.suggestion(trigger.frequency, frequencies) or "; name one it has, or remove frequency"
            message = f"the job has no frequency named {trigger.frequency[:256]!r}, so this could never fire{hint}"
            checker.error((*path, "frequency"), message)
        # Any job can be added to a workflow's run.
        firer = Firer(job=name, has_workflow=bool(checker.definitions.workflows))
        check_command(checker, (*path, "command"), trigger.command, firer)
        _warn_if_always_refused(checker, (*path, "command"), name, trigger)


def _check_status(
    checker: Checker, path: KeyPath, status: str | None, job: JobDefinition, known: dict[str, None]
) -> None:
    if status is None:
        return
    if status not in known:
        hint = checker.suggestion(status, known) or f"; use one of {', '.join(known)}"
        checker.error(path, f"{status[:80]!r} is not a job's status{hint}")
    elif status in _NEEDS and getattr(job, _NEEDS[status]) in (None, ()):
        checker.error(path, f"{status} could never fire, since the job has no {_NEEDS[status]}; give it one")


def _comparison_problem(comparison: Comparison) -> str | None:
    end = comparison.end
    if comparison.operator != "Range":
        return None if end is None else f"only Range takes an end, not {comparison.operator}; remove it"
    if end is None:
        return "a Range needs an end; give both bounds"
    if not compare(comparison.value, comparison):
        return "the Range ends before it starts, so it could never fire; swap value and end"
    return None


def _warn_if_always_refused(checker: Checker, path: KeyPath, name: str, trigger: Trigger) -> None:
    command = trigger.command
    status = trigger.status
    if not isinstance(command, JobAction) or command.workflow or command.date or status not in _RAISE_STATUSES:
        return
    if command.job in ("", name, "[[$JOB NAME]]", "[[$JOBID]]") and status not in APPLIES_TO[command.action]:
        checker.warn(path, f"{command.type} will be refused, since a job that is {status} doesn't allow it")
