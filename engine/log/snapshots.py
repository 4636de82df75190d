"""State as bytes, and when a snapshot is worth taking."""

from collections import deque
from functools import cache
from hashlib import sha256
from itertools import chain
from typing import Any, get_args

import msgspec

from latchlog.engine.log.event_data import Payload, Separator, put_back
from latchlog.projections.state import State

LEAST_ENTRIES_APART = 50_000
# Raise it when a fold changes its meaning. A change of shape is noticed without it.
_FOLDS_VERSION = 7


def _deque_from(kind: Any, items: Any) -> deque[Any]:
    return deque(msgspec.convert(items, list[get_args(kind)[0]]))  # type: ignore[misc]


class _Snapshot(msgspec.Struct):
    state: State
    payloads: dict[int, Payload]


_encode = msgspec.json.Encoder(enc_hook=list).encode
_decode = msgspec.json.Decoder(_Snapshot, dec_hook=_deque_from).decode


def encode_state(state: State) -> bytes:
    separator = Separator()
    lighten = separator.without_payloads
    light = msgspec.structs.replace(
        state,
        jobs={id: lighten(job) if job.taken or job.run_events else job for id, job in state.jobs.items()},
        runs={id: lighten(run) for id, run in state.runs.items()},
    )
    return _encode(_Snapshot(light, separator.payloads))


def decode_state(encoded: bytes) -> State:
    snapshot = _decode(encoded)
    state = snapshot.state
    put_back(chain(state.jobs.values(), state.runs.values()), snapshot.payloads)
    # A Raised event is one object in two places, and JSON has made it two.
    for status in state.events.values():
        status.raised = {key: state.occurrences[copy.id] for key, copy in status.raised.items()}
    return state


@cache
def layout() -> str:
    """Names the shape of snapshots and records, so that a release never reads a cache made by another shape."""
    shapes: dict[type, Any] = {}
    _collect_shapes(_Snapshot, shapes)
    return sha256(repr((_FOLDS_VERSION, list(shapes.values()))).encode()).hexdigest()


def is_snapshot_due(state: State, last_position: int) -> bool:
    """Snapshots grow further apart as state grows, so that they cost a fixed share of each entry."""
    apart = state.position - last_position
    if apart < LEAST_ENTRIES_APART:
        return False
    size = state.live_events + state.request_count + 8 * len(state.jobs) + 4 * len(state.definitions.jobs)
    return apart >= 0.75 * size


def _collect_shapes(kind: Any, shapes: dict[type, Any]) -> None:
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        if kind not in shapes:
            shapes[kind] = (kind.__name__, kind.__struct_encode_fields__)
            for field in msgspec.structs.fields(kind):
                _collect_shapes(field.type, shapes)
    else:
        for argument in get_args(kind):
            _collect_shapes(argument, shapes)
