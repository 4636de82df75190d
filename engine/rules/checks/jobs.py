"""Jobs' own settings, and the profiles they run with."""

from datetime import timedelta

from latchlog.engine.model.definitions import DEFAULT_QUEUE, Approval, JobDefinition, Retries
from latchlog.engine.rules.alerting.job_report import MOST_OUTPUT_LINES, recipients_of
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.checks.events import check_waits_and_raises
from latchlog.engine.rules.checks.phases import check_environment, check_phases
from latchlog.engine.rules.checks.triggers import check_triggers
from latchlog.engine.rules.jobs.retries import TIMEOUT
from latchlog.engine.rules.text.walking import KeyPath

_LARGEST_BACKOFF = 1000


def check_jobs(checker: Checker) -> None:
    for name, job in checker.definitions.jobs.items():
        path = ("jobs", name)
        if name.isascii() and name.isdigit():
            checker.warn(path, "commands read a name of digits alone as a job's id; add a letter")
        _check_settings(checker, path, job)
        _check_deadlines(checker, path, job)
        if job.approval is not None:
            _check_approval(checker, (*path, "approval"), job.approval)
        _check_frequencies(checker, (*path, "frequencies"), job)
        check_phases(checker, name, job)
        check_waits_and_raises(checker, path, job, job.parameters)
        check_triggers(checker, name, job)
        automatic = next((index for index, wait in enumerate(job.wait) if wait.auto_submit != "never"), None)
        if automatic is not None:
            checker.submit((*path, "wait", automatic, "auto_submit"), name)
    _check_profiles(checker)


def _check_settings(checker: Checker, path: KeyPath, job: JobDefinition) -> None:
    definitions = checker.definitions
    if job.queue != DEFAULT_QUEUE:
        checker.known((*path, "queue"), "queue", job.queue, definitions.queues)
    checker.variables((*path, "parameters"), job.parameters)
    checker.parameters((*path, "parameters"), job.parameters)
    check_environment(checker, path, job)
    checker.folder((*path, "directory"), job.directory)
    for key, value in ("agent", job.agent), ("run_as", job.run_as):
        if value is not None:
            checker.name((*path, key), value)
    if job.retries:
        _check_retries(checker, (*path, "retries"), job.retries, job)
    for index, recipient in enumerate(recipients_of(job)):
        checker.known((*path, "notify", index), "target", recipient.target, definitions.targets)
        if not 0 <= recipient.output <= MOST_OUTPUT_LINES:
            checker.error((*path, "notify", index, "output"), f"is a number of lines, up to {MOST_OUTPUT_LINES:,}")


def _check_retries(checker: Checker, path: KeyPath, retries: Retries, job: JobDefinition) -> None:
    checker.at_least((*path, "count"), retries.count, 0)
    if not 1 <= retries.backoff <= _LARGEST_BACKOFF:
        checker.error((*path, "backoff"), f"multiplies each delay, so it must be from 1 to {_LARGEST_BACKOFF}")
    elif retries.backoff > 1 and not retries.delay:
        checker.error((*path, "backoff"), "multiplies the delay, which is zero; set delay")
    if retries.max_delay is not None and retries.max_delay < retries.delay:
        checker.error((*path, "max_delay"), "is shorter than delay; lengthen it")
    if retries.on == ():
        checker.error((*path, "on"), "is empty, so nothing would be retried; list exit codes, or remove it")
    for index, code in enumerate(retries.on or ()):
        if code == TIMEOUT and job.timeout is None:
            checker.error((*path, "on", index), "the job has no timeout; set one")
        elif code != TIMEOUT and code not in range(256):
            checker.error((*path, "on", index), f"must be an exit code from 0 to 255, unquoted, or the word {TIMEOUT}")


def _check_deadlines(checker: Checker, path: KeyPath, job: JobDefinition) -> None:
    planned = job.planned_end is not None or job.planned_end_at is not None
    if job.planned_end is not None and job.planned_end_at is not None:
        checker.error((*path, "planned_end"), "the job has planned_end_at too; keep one")
    if planned and job.late_to_finish_after is None:
        checker.error((*path, "planned_end"), "does nothing without late_to_finish_after; add that, which may be 0s")
    if not planned and job.late_to_finish_after is not None:
        checker.error((*path, "late_to_finish_after"), "counts from planned_end, which the job lacks; add it")
    late, latest = job.late_to_start_after, job.latest_start_after
    if late is not None and latest is not None and late > latest:
        checker.error((*path, "late_to_start_after"), "is past latest_start_after, so it could never fire; shorten it")
    for key, limit in ("max_run_time", job.max_run_time), ("timeout", job.timeout):
        if limit == timedelta(0):
            checker.error((*path, key), "must be longer than zero; leave it out for no limit")


def _check_approval(checker: Checker, path: KeyPath, approval: Approval) -> None:
    checker.at_least((*path, "count"), approval.count, 1)
    for index, glob in enumerate(approval.by):
        checker.name((*path, "by", index), glob)
    people = {glob.casefold() for glob in approval.by}
    if 0 < len(people) < approval.count and not any(sign in glob for glob in people for sign in "*?["):
        checker.error((*path, "count"), f"is more than the {len(people)} that by names, so the job could never start")


def _check_frequencies(checker: Checker, path: KeyPath, job: JobDefinition) -> None:
    names = (frequency.name for frequency in job.frequencies)
    checker.unique(path, names, "there is already a frequency named {}; rename one")
    for index, frequency in enumerate(job.frequencies):
        checker.name((*path, index, "name"), frequency.name)
        checker.day_rule((*path, index), frequency)


def _check_profiles(checker: Checker) -> None:
    """Checks the names in each profile. It may serve several jobs, so one of them knowing a name is enough."""
    jobs = checker.definitions.jobs.values()
    phases = {phase.name for job in jobs for phase in job.phases}
    parameters = {parameter for job in jobs for parameter in job.parameters}
    for name, profile in checker.definitions.profiles.items():
        checker.parameters(("profiles", name, "parameters"), profile.parameters)
        for phase in profile.phases:
            checker.known(("profiles", name, "phases", phase), "phase", phase, phases)
        for parameter in profile.parameters:
            checker.known(("profiles", name, "parameters", parameter), "parameter", parameter, parameters)
