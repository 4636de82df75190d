"""Request ids: what each command that carried one held, and what it was answered."""

from collections.abc import Iterator
from datetime import timedelta
from hashlib import blake2b
from heapq import merge
from itertools import islice, takewhile
from typing import Any

import msgspec
from msgspec.structs import replace

from latchlog.engine.model.commands import (
    BackfillSchedule,
    BuildWorkflow,
    ClearEvent,
    Command,
    RaiseEvent,
    RescheduleJob,
    RestartJob,
    SubmitJob,
    TriggerSchedule,
)
from latchlog.engine.model.entries import BaseEntry, CommandAccepted, EventCleared, EventEntered
from latchlog.engine.model.records import NO_KEY
from latchlog.projections.state import Request, State

REMEMBERED_FOR = timedelta(hours=24)
MOST_REMEMBERED = 1_000_000
# Forgetting many at once costs each request far less than looking for one to forget.
ENTRIES_BETWEEN_SWEEPS = 16_384
DIGEST_BYTES = 12
# Content of up to this many bytes is its own fingerprint. That takes little more room, and saves the hashing.
MOST_BYTES_UNHASHED = 80

# How far after a command the entry stands whose position is the id of what it made.
_DISTANCES: dict[type, int] = {SubmitJob: 1, BuildWorkflow: 1, BackfillSchedule: 1, TriggerSchedule: 2}

_encode = msgspec.json.Encoder(order="deterministic").encode
# Copying a hasher is quicker than making one with options.
_new_hasher = blake2b(digest_size=DIGEST_BYTES).copy


def fingerprint_of(command: Command) -> bytes:
    """What tells a repeat of a command from a different command with the same request id."""
    if type(command) is RaiseEvent:
        content = _encode((command.event, command.key, command.data, command.comment))
    elif type(command) is RestartJob or type(command) is RescheduleJob:
        # The scope is no part of what was sent, and may have changed by a retry.
        content = _encode(replace(command, token_scope=()))
    else:
        content = _encode(command)
    return content if len(content) <= MOST_BYTES_UNHASHED else _digest(content)


def _digest(content: bytes) -> bytes:
    hasher = _new_hasher()
    hasher.update(content)
    return hasher.digest()


def command_of(entry: CommandAccepted | EventEntered | EventCleared) -> Command:
    """The command from outside that an input entry stands for."""
    if isinstance(entry, CommandAccepted):
        return entry.command
    comment = None if entry.defaulted else entry.comment
    if type(entry) is EventCleared:
        id = entry.id if entry.by_id else None
        return ClearEvent(entry.event, entry.key, entry.data, id, comment=comment, request_id=entry.request_id)
    return RaiseEvent(entry.event, entry.key, entry.data, comment=comment, request_id=entry.request_id)


def remember_clear(state: State, entry: EventCleared, request_id: str) -> None:
    remember(state, entry, request_id, entry.id, command_of(entry))


def remember_command(state: State, entry: CommandAccepted, request_id: str) -> None:
    command = entry.command
    distance = _DISTANCES.get(type(command))
    made = None if distance is None else entry.position + distance
    if isinstance(command, ClearEvent):
        made = state.events[command.event].raised[command.key or NO_KEY].id
    remember(state, entry, request_id, made, command)


def remember(state: State, entry: Any, request_id: str, made: int | None, command: Command | None) -> None:
    """Remembers the request that an entry stands for. A raise needs no `command`, whose making would slow it."""
    if command is None:
        content = _encode((entry.event, entry.key, entry.data, None if entry.defaulted else entry.comment))
        fingerprint = content if len(content) <= MOST_BYTES_UNHASHED else _digest(content)
    else:
        fingerprint = fingerprint_of(command)
    if entry.position >= state.next_request_sweep:
        _sweep(state, entry)
    try:
        requests = state.requests[entry.actor]
    except KeyError:
        requests = state.requests[entry.actor] = _table_that_keeps_hashes()
    request = Request(fingerprint, entry.time, entry.position, made)
    if requests.setdefault(request_id, request) is not request:  # It had expired, and is now the newest.
        del requests[request_id]
        requests[request_id] = request


def _table_that_keeps_hashes() -> dict[str, Request]:
    """Python leaves the hashes out of a dict that has only ever had text keys, and reads each key that collides.

    With a day's request ids, that is a cache miss at most lookups.
    """
    table: dict[Any, Request] = dict.fromkeys([None])  # type: ignore[assignment]
    del table[None]
    return table


def _sweep(state: State, entry: BaseEntry) -> None:
    """Forgets the requests that have expired, and then the oldest of any that are too many."""
    tables = state.requests
    earliest = entry.time - REMEMBERED_FOR
    for requests in tables.values():
        for id, _ in list(takewhile(lambda item: item[1].time < earliest, requests.items())):
            del requests[id]
    count = sum(map(len, tables.values()))
    if count > MOST_REMEMBERED:
        oldest_first = merge(*map(_by_position, tables.values()))
        for _, id, requests in list(islice(oldest_first, count - MOST_REMEMBERED)):
            state.requests_crowded_out_at = requests.pop(id).time
    state.requests = {actor: requests for actor, requests in tables.items() if requests}
    state.request_count = min(count, MOST_REMEMBERED)
    state.next_request_sweep = entry.position + ENTRIES_BETWEEN_SWEEPS


def _by_position(requests: dict[str, Request]) -> Iterator[tuple[int, str, dict[str, Request]]]:
    return ((request.position, id, requests) for id, request in requests.items())
