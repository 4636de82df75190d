"""The report that `notify` sends when a job ends."""

from latchlog.engine.model.definitions import JobDefinition, Recipient
from latchlog.engine.model.naming import alert_label
from latchlog.engine.model.quoting import quoted
from latchlog.engine.model.records import Job, OutputTail, TaskRun

MOST_OUTPUT_LINES = 1_000
MOST_OUTPUTS = 3


def recipients_of(spec: JobDefinition) -> list[Recipient]:
    return [Recipient(each) if isinstance(each, str) else each for each in spec.notify]


def output_tails(job: Job, lines: int) -> tuple[OutputTail, ...]:
    """Whose output to send: that of the tasks that went wrong or, if none did, of the last that printed anything."""
    tasks = {f"{phase.name}/{name}": task for phase in job.phases for name, task in phase.tasks.items()}
    failed = [name for name, task in tasks.items() if task.status in ("Failed", "Unknown") and task.started_at]
    printed = [name for name, task in tasks.items() if task.output is not None and task.output.size]
    chosen = failed[:MOST_OUTPUTS] or printed[-1:]
    return tuple(OutputTail(name, id, lines) for name in chosen if lines and (id := tasks[name].id))


def subject_of(job: Job) -> str:
    return f"{alert_label(job)}: {job.status}"


def report_of(job: Job) -> str:
    reason = f" ({job.reason.replace('_', ' ')})" if job.reason else ""
    lines = [f"Job {alert_label(job)} for {job.date} ended {job.status}{reason}."]
    if job.description and job.description != str(job.exit_code):
        lines.append(f"Exit description: {job.description}")
    for phase in job.phases:
        lines += ["", f"Phase {phase.name}: {phase.status}"]
        lines += [f"  {name}: {_result(task)}" for name, task in phase.tasks.items()]
    for title, items in (("Warnings", warnings_of(job)), ("Errors", errors_of(job))):
        if items:
            lines += ["", f"{title}:", *(f"  {item}" for item in items)]
    return "\n".join(lines)


def warnings_of(job: Job) -> list[str]:
    warnings = [f"retried {job.retries} time{'s' * (job.retries > 1)}"] if job.retries else []
    if job.overran:
        warnings.append("ran past its max_run_time")
    ran = [(phase, spec) for phase, spec in zip(job.phases, job.spec.phases, strict=False) if phase.status != "Skipped"]
    for index, (phase, _) in enumerate(ran):
        clearer = next((later.name for later, spec in ran[index + 1 :] if spec.clear_error), None)
        if phase.status == "Failed" and clearer is not None:
            warnings.append(f"the error in phase {phase.name} was cleared by phase {clearer}")
        for name, task in phase.tasks.items():
            if task.output is not None and task.output.dropped:
                warnings.append(f"{task.output.dropped:,} bytes were dropped from the output of {phase.name}/{name}")
    return warnings


def errors_of(job: Job) -> list[str]:
    errors = []
    for phase in job.phases:
        if phase.error is not None:
            errors.append(f"{phase.name}: {phase.error}")
        for name, task in phase.tasks.items():
            if task.status in ("Failed", "Unknown"):
                errors.append(f"{phase.name}/{name}: {_result(task)}")
    return errors


def cause_of_failure(job: Job) -> str | None:
    """Why a job is Failed, in the few words that an alert has room for."""
    reason = job.reason and job.reason.replace("_", " ")
    if job.reason in ("killed", "marked", "timeout"):
        return reason
    return next(iter(errors_of(job)), None) or job.description or reason


def _result(task: TaskRun) -> str:
    details: list[str] = [task.status, "in an earlier attempt"] if task.reused else [task.status]
    if task.exit_code is not None:
        details.append(f"exit code {task.exit_code}")
    if task.description and task.description != str(task.exit_code):
        details.append(task.description if task.exit_code is None else quoted(task.description))
    return ", ".join(details)
