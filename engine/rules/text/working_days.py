"""Which calendar a token's `wd` offset counts by."""

from latchlog.engine.model.definitions import Calendar, Definitions
from latchlog.engine.model.owners import job_owner, work_owner, workflow_owner
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.time.calendars import MONDAY_TO_FRIDAY


def calendar_of(scope: Scope) -> Calendar | None:
    """The calendar of the frequency, job, workflow or schedule, else the only one. None if that leaves several."""
    definitions = scope.state.definitions
    calendars = definitions.calendars
    if (name := _named(scope)) is not None:
        return calendars.get(name)
    if len(calendars) < 2:
        return next(iter(calendars.values()), MONDAY_TO_FRIDAY)
    # It was made by hand or by an event, and counts as it does when its schedule or workflow makes it.
    waiter = scope.run or scope.job
    choices = inherited_calendars(definitions).get((waiter and waiter.owner) or scope.owner or "", set())
    return calendars.get(choices.pop() or "") if len(choices) == 1 else None


def inherited_calendars(definitions: Definitions) -> dict[str, set[str | None]]:
    """By owner, the calendars of the schedules and workflows that make it. None stands for one that has none."""
    found: dict[str, set[str | None]] = {}
    for schedule in definitions.schedules.values():
        found.setdefault(work_owner(schedule), set()).add(schedule.calendar)
    for name, workflow in definitions.workflows.items():
        passed_on = {workflow.calendar} if workflow.calendar else found.get(workflow_owner(name), {None})
        for job in workflow.job_definitions:
            found.setdefault(job_owner(job), set()).update(passed_on)
    return found


def _named(scope: Scope) -> str | None:
    definitions = scope.state.definitions
    job, run = scope.job, scope.run
    names = [scope.calendar]
    if job is not None:
        names += [frequency.calendar for frequency in job.spec.frequencies if frequency.name == job.frequency]
        names.append(job.spec.calendar)
    workflow = run.spec if run else definitions.workflows.get((job and job.workflow) or "")
    schedule = definitions.schedules.get((job and job.schedule) or (run and run.schedule) or "")
    names += [each.calendar for each in (workflow, schedule) if each is not None]
    return next(filter(None, names), None)
