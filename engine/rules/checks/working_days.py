"""The `calendar` of jobs and workflows, and `wd` offsets that could mean any of several calendars."""

import msgspec
from msgspec.structs import replace

from latchlog.engine.model.definitions import JobDefinition
from latchlog.engine.model.owners import job_owner, workflow_owner
from latchlog.engine.rules.checks.checker import Checker, listed
from latchlog.engine.rules.text.tokens import working_day_token
from latchlog.engine.rules.text.walking import KeyPath, texts_of
from latchlog.engine.rules.text.working_days import inherited_calendars


def check_working_days(checker: Checker) -> None:
    definitions = checker.definitions
    for section in "jobs", "workflows":
        for name, spec in getattr(definitions, section).items():
            if spec.calendar is not None:
                checker.known((section, name, "calendar"), "calendar", spec.calendar, definitions.calendars)
    if len(definitions.calendars) < 2:
        return
    inherited = inherited_calendars(definitions)
    lacking = {name for name, job in definitions.jobs.items() if not _has_calendar(job)}
    for name, job in definitions.jobs.items():
        choices = inherited.get(job_owner(name), {None})
        is_automatic = any(wait.auto_submit != "never" for wait in job.wait)
        if name in lacking and (None in choices or (is_automatic and len(choices) > 1)):
            _refuse_tokens(checker, ("jobs", name), job, "give the job a calendar")
    for name, workflow in definitions.workflows.items():
        if workflow.calendar is None and None in inherited.get(workflow_owner(name), {None}):
            members = {job: member for job, member in workflow.jobs.items() if (member.job or job) in lacking}
            _refuse_tokens(
                checker, ("workflows", name), replace(workflow, jobs=members), "give the workflow a calendar"
            )
    for name, schedule in definitions.schedules.items():
        built = definitions.workflows.get(schedule.build or "")
        if schedule.calendar is None and (schedule.submit in lacking or (built and built.calendar is None)):
            _refuse_tokens(checker, ("schedules", name), schedule, "give its job or workflow a calendar")
    _refuse_tokens(checker, ("events",), definitions.events, "move it to a job that has a calendar")


def _has_calendar(job: JobDefinition) -> bool:
    return job.calendar is not None or (bool(job.frequencies) and all(each.calendar for each in job.frequencies))


def _refuse_tokens(checker: Checker, path: KeyPath, spec: object, remedy: str) -> None:
    calendars = listed(checker.definitions.calendars)
    for at, text in texts_of(msgspec.to_builtins(spec), path):
        if (token := working_day_token(text)) is not None:
            checker.error(at, f"{token[:80]} could count the working days of any of {calendars}; {remedy}")
