"""The definitions in force, and the properties set over them."""

from datetime import timedelta
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from latchlog.engine.model.definitions import DEFAULT_QUEUE, Definitions, QueueDefinition, Wait
from latchlog.engine.model.entries import DefinitionsApplied, DefinitionsConfirmed, PropertyDeleted, PropertySet
from latchlog.engine.model.owners import job_owner, workflow_owner
from latchlog.engine.model.records import Secret
from latchlog.projections.calendars import outliving, with_changes
from latchlog.projections.date_order import follow_definitions
from latchlog.projections.events import STALLED_AFTER, arm_expiries, queue_name
from latchlog.projections.file_dates import consumers_of
from latchlog.projections.folds import fold
from latchlog.projections.projects import applied_by, definitions_of, replace_project, source_key
from latchlog.projections.removed_settings import note_removed_settings
from latchlog.projections.state import Consumers, EventStatus, QueueStatus, ScheduleStatus, SourceFiles, State

# A schedule that is gone for longer was not removed by mistake.
REMOVED_SCHEDULES_KEPT = timedelta(days=31)
# Not counting those of the latest removal, which are all remembered.
MOST_FILES_OF_REMOVED_EVENTS = 100_000


def digest_of(definitions: Definitions) -> str:
    return sha256(msgspec.json.encode(definitions)).hexdigest()


def project_digest(state: State, project: str) -> str:
    own = definitions_of(state, project)
    return state.definitions_digest if own is state.definitions else digest_of(own)


def names_digest_of(definitions: Definitions) -> str:
    """Stands for what is defined, however its shorthands were expanded."""
    sections = msgspec.to_builtins(definitions)
    names = {section: sorted(value) if isinstance(value, dict) else value for section, value in sections.items()}
    return sha256(msgspec.json.encode(names)).hexdigest()


def names_in(definitions: Definitions) -> set[str]:
    """Every name that is defined, of whatever kind, with those of the agents that are asked for."""
    sections = (getattr(definitions, section) for section in Definitions.__struct_fields__)
    names = {name for section in sections if isinstance(section, dict) for name in section}
    names.update(*definitions.agent_groups.values())
    return names | {job.agent for job in definitions.jobs.values() if job.agent}


def automatic_waits(definitions: Definitions) -> dict[str, dict[str, Wait]]:
    """The waits that submit, by event and owner."""
    owners = [(job_owner(name), job.wait) for name, job in definitions.jobs.items()]
    owners += [(workflow_owner(name), workflow.wait) for name, workflow in definitions.workflows.items()]
    automatic: dict[str, dict[str, Wait]] = {}
    for owner, waits in owners:
        for wait in waits:
            if wait.auto_submit != "never":
                automatic.setdefault(wait.event, {})[owner] = wait
    return automatic


@fold(DefinitionsApplied)
def _applied(state: State, entry: DefinitionsApplied) -> None:
    before = state.definitions
    replace_project(state, entry.project, applied_by(state, entry))
    definitions = state.definitions
    note_removed_settings(state, before)
    state.former_names = dict.fromkeys(sorted({*state.former_names, *names_in(before)} - names_in(definitions)))
    state.has_approvals = any(job.approval is not None for job in definitions.jobs.values())
    state.definitions_position = entry.position
    state.private_events = {name: None for name, event in definitions.events.items() if event.private}
    state.has_had_private_events |= bool(state.private_events)
    state.definitions_digest = digest_of(definitions)
    state.calendar_changes = outliving(state, definitions)
    state.definitions = with_changes(definitions, state.calendar_changes)
    if entry.source is not None:
        _note_source(state, entry.source, entry)
    _update_events(state, entry)
    follow_definitions(state)

    specs = {DEFAULT_QUEUE: QueueDefinition()} | definitions.queues
    for name in state.queues.keys() - specs.keys():
        state.timers.cancel("hold", f"queue:{name}")
        state.timers.cancel("queue_starvation", name)
    state.queues = {name: state.queues.get(name) or QueueStatus(spec) for name, spec in specs.items()}
    for name, spec in specs.items():
        state.queues[name].spec = spec

    _update_schedules(state, entry)

    kept = {(name, stream.direction): state.streams[name] for name, stream in before.streams.items()}
    state.streams = {name: kept.get((name, new.direction), entry.position) for name, new in definitions.streams.items()}

    # A value edited in the definitions is newer than one set by command.
    state.capacities = {
        name: capacity
        for name, capacity in state.capacities.items()
        if before.resources[name] == definitions.resources.get(name)
    }
    for name, value in definitions.properties.items():
        if before.properties.get(name) != value and isinstance(state.properties.get(name), str):
            del state.properties[name]


@fold(DefinitionsConfirmed)
def _confirmed(state: State, entry: DefinitionsConfirmed) -> None:
    if entry.unchanged:
        key = source_key(entry.project, entry.source)
        state.source_files[key] = replace(state.source_files[key], fingerprint=entry.fingerprint, overlay=entry.overlay)
    else:
        _note_source(state, entry.source, entry)


@fold(PropertySet)
def _property_set(state: State, entry: PropertySet) -> None:
    state.properties[entry.name] = Secret(entry.name, entry.value) if entry.secret else entry.value


@fold(PropertyDeleted)
def _property_deleted(state: State, entry: PropertyDeleted) -> None:
    del state.properties[entry.name]


def _note_source(state: State, source: str, entry: DefinitionsApplied | DefinitionsConfirmed) -> None:
    key = source_key(entry.project, source)
    state.sources[key] = project_digest(state, entry.project)
    state.source_files[key] = SourceFiles(
        names_digest=names_digest_of(definitions_of(state, entry.project)),
        overlay=entry.overlay,
        fingerprint=entry.fingerprint,
        time=entry.time,
    )


def _update_schedules(state: State, entry: DefinitionsApplied) -> None:
    specs = state.definitions.schedules
    removed = {
        name: due
        for name, due in state.removed_schedules.items()
        if name not in specs and entry.time - due < REMOVED_SCHEDULES_KEPT
    }
    for name, status in state.schedules.items():
        if name not in specs:
            state.timers.cancel("schedule", name)
            state.timers.cancel("hold", f"schedule:{name}")
            if status.next is not None and not status.held and not status.suspended:
                removed[name] = status.next
    state.removed_schedules = removed
    state.schedules = {name: state.schedules.get(name) or ScheduleStatus() for name in specs}


def _update_events(state: State, entry: DefinitionsApplied) -> None:
    specs = state.definitions.events
    automatic = automatic_waits(state.definitions)
    consumers = consumers_of(state.definitions)
    state.removed_events |= {name: last for name, last in state.last_named().items() if name not in specs}
    if any(name in state.files for name in state.events.keys() - specs.keys()):
        _forget_oldest_files(state)
    state.events = {name: state.events.get(name) or EventStatus(spec) for name, spec in specs.items()}
    for name, status in state.events.items():
        status.spec = specs[name]
        status.consumers = consumers.get(name, Consumers())
        was_automatic = bool(status.automatic)
        status.automatic = automatic.get(name, {})
        for key in status.pending if bool(status.automatic) is not was_automatic else ():
            if status.automatic:
                state.timers.set("stall", queue_name(name, key), entry.time + STALLED_AFTER)
            else:
                state.timers.cancel("stall", queue_name(name, key))
    arm_expiries(state)


def _forget_oldest_files(state: State) -> None:
    """A removed event's files are remembered, or a revert would raise them again. This bounds the earlier removals'."""
    removed_earlier = state.files.keys() - state.events.keys() - state.definitions.events.keys()
    count = 0
    for name in sorted(removed_earlier, key=state.removed_events.__getitem__, reverse=True):
        count += len(state.files[name])
        if count > MOST_FILES_OF_REMOVED_EVENTS:
            del state.files[name]
