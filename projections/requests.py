"""Request ids: what each command that carried one held, and what it was answered."""

from datetime import timedelta
from hashlib import blake2b

import msgspec

from latchlog.engine.model.commands import (
    BackfillSchedule,
    BuildWorkflow,
    ClearEvent,
    Command,
    RaiseEvent,
    SubmitJob,
    TriggerSchedule,
)
from latchlog.engine.model.entries import CommandAccepted, EventCleared, EventEntered
from latchlog.engine.model.records import NO_KEY
from latchlog.projections.state import Request, State

REMEMBERED_FOR = timedelta(hours=24)
MOST_REMEMBERED = 1_000_000
DIGEST_BYTES = 12

# How far after a command the entry stands whose position is the id of what it made.
_DISTANCES: dict[type, int] = {SubmitJob: 1, BuildWorkflow: 1, BackfillSchedule: 1, TriggerSchedule: 2}

_encode = msgspec.json.Encoder(order="deterministic").encode
# Copying a hasher is quicker than making one with options.
_new_hasher = blake2b(digest_size=DIGEST_BYTES).copy


def request_key(actor: str, request_id: str) -> str:
    return f"{actor}\n{request_id}"


def digest_of(command: Command) -> str:
    hasher = _new_hasher()
    hasher.update(_encode(command))
    return hasher.hexdigest()


def command_of(entry: CommandAccepted | EventEntered | EventCleared) -> Command:
    """The command from outside that an input entry stands for."""
    if isinstance(entry, CommandAccepted):
        return entry.command
    comment = None if entry.defaulted else entry.comment
    if type(entry) is EventCleared:
        id = entry.id if entry.by_id else None
        return ClearEvent(entry.event, entry.key, entry.data, id, comment=comment, request_id=entry.request_id)
    return RaiseEvent(entry.event, entry.key, entry.data, comment=comment, request_id=entry.request_id)


def remember(state: State, entry: CommandAccepted | EventEntered | EventCleared, request_id: str) -> None:
    # Every command of a client comes this way, and `isinstance` is slow to say no for a struct.
    command = command_of(entry)
    if type(entry) is CommandAccepted:
        distance = _DISTANCES.get(type(command))
        made = None if distance is None else entry.position + distance
        if isinstance(command, ClearEvent):
            made = state.events[command.event].raised[command.key or NO_KEY].id
    else:
        made = entry.id if type(entry) is EventCleared else entry.position
    requests = state.requests
    order = state.request_order
    horizon = entry.time - REMEMBERED_FOR
    while order and (len(order) >= MOST_REMEMBERED or requests[order[0]].time < horizon):
        del requests[order.popleft()]
    key = request_key(entry.actor, request_id)
    if key not in requests:
        order.append(key)
    requests[key] = Request(digest_of(command), entry.time, entry.position, made)
