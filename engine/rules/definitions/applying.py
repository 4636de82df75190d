"""Putting new definitions in force."""

from collections.abc import Iterable, Iterator
from itertools import islice

from latchlog.engine.model.definitions import DEFAULT_QUEUE, SCHEDULE_TIMING, Definitions
from latchlog.engine.model.entries import (
    DebtEnded,
    DefinitionsApplied,
    DefinitionsConfirmed,
)
from latchlog.engine.model.errors import InvalidDefinitions, Problem
from latchlog.engine.model.naming import MOST_NAMED, first_few, label
from latchlog.engine.model.owners import definition_of, work_owner
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import FINISHED
from latchlog.engine.model.views import Changes
from latchlog.engine.rules.alerting.expected_events import plan_expected
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.definitions.projects import only_changes, refuse_what_others_own
from latchlog.engine.rules.definitions.putting_back import notes_on, put_back, settings_put_back
from latchlog.engine.rules.events.repeated_files import release_if_several_are_normal
from latchlog.engine.rules.events.waits import retry_auto_submits
from latchlog.engine.rules.jobs.queues import dispatch_all
from latchlog.engine.rules.jobs.redefining import outdated
from latchlog.engine.rules.scheduling.schedules import alert_dates_while_removed, plan_after_edit, put_mode_back
from latchlog.engine.rules.text.task_tokens import names_in_tasks
from latchlog.projections.calendars import as_applied, outliving
from latchlog.projections.definitions import automatic_waits, digest_of, project_digest
from latchlog.projections.outcomes import NOT_NEEDED
from latchlog.projections.projects import applied_by, definitions_of, source_key, with_project
from latchlog.projections.semaphores import RESOURCE
from latchlog.projections.state import Semaphore, State
from latchlog.projections.waiters import lacking


def changes_for(state: State, own: Definitions, project: str = DEFAULT_PROJECT) -> Changes:
    """Compares a project's new definitions with those in force, and refuses them if they remove what is in use."""
    refuse_what_others_own(state, project, own)
    definitions = with_project(state, project, own)
    _refuse_if_in_use(state, definitions)
    changes = Changes([], [], [], [])
    applied = as_applied(state)
    for section in Definitions.__struct_fields__:
        before, after = getattr(applied, section), getattr(definitions, section)
        if isinstance(after, dict):
            changes.added.extend(f"{section}.{name}" for name in after if name not in before)
            changes.changed.extend(
                f"{section}.{name}" for name in after if before.get(name, after[name]) != after[name]
            )
            changes.removed.extend(f"{section}.{name}" for name in before if name not in after)
        elif before != after:
            changes.changed.append(section)
    for name in filter(state.events.__contains__, definitions.events):
        if definitions.events[name].private != (name in state.private_events):
            when = "was sent with it until now" if definitions.events[name].private else "is sent with it from now on"
            changes.notes.append(f"{name} changes its privacy: what {when} is in the clear, and cannot be erased")
    for name, kept in outliving(state, definitions).items():
        if name in own.calendars:
            changes.notes.append(f"{name} keeps what commands changed: {first_few(sorted(map(str, kept.dates)))}")
    changes.notes.extend(notes_on(settings_put_back(state, definitions)))
    changes.notes.extend(_note_on_waiting_jobs(state, definitions, set(changes.changed)))
    edited = {*changes.added, *changes.changed}
    edited_jobs = [job for job in definitions.jobs if f"jobs.{job}" in edited]
    changes.notes.extend(note_on_unset_properties(state, definitions, edited_jobs))
    automatic = automatic_waits(definitions)
    for event, owners in automatic.items():
        status = state.events.get(event)
        for owner in owners:
            if status is not None and status.raised and owner not in status.automatic:
                name = definition_of(owner)
                changes.notes.append(f"{event} is already Raised and will not submit {name}; submit it by hand")
    for owner, by_event in state.auto_submits.items():
        for event in by_event:
            if owner not in automatic.get(event, ()):
                changes.notes.append(f"the submits of {definition_of(owner)} that {event} had put off are dropped")
    return changes


def apply(d: Decision, report: DefinitionsApplied) -> None:
    state = d.state
    before = d.state.definitions
    own = applied_by(state, report)
    refuse_what_others_own(state, report.project, own)
    definitions = with_project(state, report.project, own)
    if digest_of(definitions) == state.definitions_digest:
        return
    _refuse_if_in_use(state, definitions)
    removed_schedules = state.removed_schedules
    settings = settings_put_back(state, definitions)
    d.admit(only_changes(report, definitions_of(state, report.project), own))
    put_back(d, settings)
    for owner, by_event in list(state.auto_submits.items()):
        for event, by_key in list(by_event.items()):
            if owner not in state.events[event].automatic:
                for id in [id for ids in by_key.values() for id in ids]:
                    d.emit(DebtEnded, event, id, owner=owner, reason="undefined")
        if state.ready:  # Else the event may have expired in the outage. The end of the start tries again.
            retry_auto_submits(d, owner)
    same_days = (before.timezone, before.calendars) == (definitions.timezone, state.definitions.calendars)
    for name, schedule in definitions.schedules.items():
        upcoming = state.schedules[name].next
        old = before.schedules.get(name)
        same_times = old is not None and all(getattr(old, each) == getattr(schedule, each) for each in SCHEDULE_TIMING)
        # A time that is waiting to be caught up stays, unless the schedule's own times were edited.
        if not same_times or not (same_days or (upcoming is not None and upcoming <= d.now)):
            plan_after_edit(d, name)
        if name in removed_schedules:
            alert_dates_while_removed(d, name, removed_schedules[name])
        if (setting := settings.get(f"schedules.{name}")) is not None:
            put_mode_back(d, name, setting)
    plan_expected(d, before)
    release_if_several_are_normal(d)
    dispatch_all(d)


def confirm(d: Decision, report: DefinitionsConfirmed) -> None:
    key = source_key(report.project, report.source)
    files = d.state.source_files.get(key)
    has_new_files = files is not None and (
        report.fingerprint not in (None, files.fingerprint) or report.overlay != files.overlay
    )
    has_new_definitions = not report.unchanged and d.state.sources.get(key) != project_digest(d.state, report.project)
    if has_new_files or has_new_definitions:
        d.admit(report)


def _note_on_waiting_jobs(state: State, definitions: Definitions, changed: set[str]) -> Iterator[str]:
    """Tells of the jobs that would still run by what is being replaced, as when a bad deploy is taken back."""
    affected = (
        job
        for job in (state.jobs.values() if changed else ())
        if not changed.isdisjoint((f"jobs.{job.definition}", f"workflows.{job.workflow}", f"profiles.{job.profile}"))
    )
    names = [label(job) for job, _ in islice(outdated(definitions, affected), MOST_NAMED + 1)]
    if names:
        listed = ", ".join(names[:MOST_NAMED]) + ", …" * (len(names) > MOST_NAMED)
        yield (
            f"these waiting jobs keep their old definition: {listed}; "
            "`latchlog job restart ID` gives the new one to a job and to those that wait after it"
        )


def note_on_unset_properties(state: State, definitions: Definitions, jobs: Iterable[str]) -> Iterator[str]:
    """Tells of a secret or property that one of the jobs would fail for want of. A command may yet set it."""
    known = {*state.properties, *definitions.properties}
    known.update(name for workflow in definitions.workflows.values() for name in workflow.properties)
    known.update(name for schedule in definitions.schedules.values() if schedule.build for name in schedule.parameters)
    unset = [
        f"[[{name}]] in {job}"
        for job in jobs
        for name in dict.fromkeys(names_in_tasks(definitions.jobs[job]))
        if not name.startswith("$") and name not in known and name not in definitions.jobs[job].parameters
    ]
    if unset:
        yield f"nothing has set {first_few(unset)} yet, and a job fails without it; see `latchlog property set`"


def _refuse_if_in_use(state: State, definitions: Definitions) -> None:
    events = {
        name
        for name, status in state.events.items()
        if name not in definitions.events or definitions.events[name].keyed != status.spec.keyed
    }
    queues = state.queues.keys() - definitions.queues.keys() - {DEFAULT_QUEUE}
    groups = state.definitions.agent_groups.keys() - definitions.agent_groups.keys()
    resources = state.definitions.resources.keys() - definitions.resources.keys()
    backfills = {
        name: backfill
        for name, backfill in state.backfills.items()
        if name not in definitions.schedules or work_owner(definitions.schedules[name]) != backfill.owner
    }
    if not (events or queues or groups or resources or backfills):
        return
    users = {("schedules", name): [f"backfill {backfill.id}"] for name, backfill in backfills.items()}
    for occurrence in state.occurrences.values():
        if occurrence.event in events and (occurrence.owed or not occurrence.cleared):
            users.setdefault(("events", occurrence.event), []).append(f"event {occurrence.id}")
    for name in events:
        if count := sum(map(len, state.events[name].pending.values())):
            users.setdefault(("events", name), []).append(f"{count:,} Pending")
    for name in resources:
        # A job whose outcome is unknown holds on, finished though it is.
        for id, share in state.semaphores.get(RESOURCE + name, Semaphore()).holders.items():
            users.setdefault(("resources", name), []).append(f"{share.definition} ({id})")
    waiters: list[Job | Run] = [*state.jobs.values(), *state.runs.values()]
    for waiter in waiters:
        # A finished job is in memory only with its open run, which may yet need it.
        if isinstance(waiter, Job) and waiter.status in FINISHED and waiter.reason != NOT_NEEDED:
            continue
        # One that is waiting can still lose what it took.
        waits = waiter.spec.wait if waiter.gate is not None else lacking(waiter)
        needs = [("events", wait.event) for wait in waits if wait.event in events]
        if isinstance(waiter, Job) and waiter.spec.queue in queues:
            needs.append(("queues", waiter.spec.queue))
        if isinstance(waiter, Job) and waiter.spec.agent in groups:
            needs.append(("agent_groups", waiter.spec.agent))
        if isinstance(waiter, Job) and waiter.id not in state.holding:
            needs += [("resources", name) for name in waiter.spec.uses if name in resources]
        for need in needs:
            users.setdefault(need, []).append(label(waiter))
    if users:
        raise InvalidDefinitions([_in_use(definitions, *need, users[need]) for need in sorted(users)])


def _in_use(definitions: Definitions, section: str, name: str, users: list[str]) -> Problem:
    edit = "change whether it is keyed" if section == "events" else "change what it makes"
    change = edit if name in getattr(definitions, section) else "be removed"
    noun = section[:-1].replace("_", " ")
    message = f"the {noun} {name!r} cannot {change} while in use by {first_few(users)}"
    return Problem(message, (section, name))
