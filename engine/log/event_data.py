"""Storing an event's comment and data once, however many jobs and runs took it.

In memory, all who took an event refer to the same objects. JSON would repeat them for each, so a large payload is taken
out of the records before they are encoded, and put back when they are decoded.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from latchlog.engine.model.records import Job, Run, TakenEvent

Record = TypeVar("Record", bound=Job | Run)

# Repeating a smaller one costs less than looking it up.
LEAST_SHARED_BYTES = 256
# Text with fewer characters is not worth measuring.
_SHORT_TEXT = 64
# Stands for the event's name in a copy whose payload is stored apart. No event has this name.
_APART = ""


class Payload(Struct, array_like=True, gc=False):
    event: str
    comment: str | None
    data: Any


class Separator:
    """Takes the large payloads out of records, and gathers them in `payloads` by the event's id."""

    def __init__(self) -> None:
        self.payloads: dict[int, Payload] = {}
        self._stubs: dict[int, TakenEvent | None] = {}

    def without_payloads(self, record: Record) -> Record:
        """The record itself or, if it holds a large payload, a copy that doesn't."""
        for taken in _events_in(record):
            if self._stub(taken):
                return self._with_stubs(record)
        return record

    def _with_stubs(self, record: Record) -> Record:
        record = replace(record, taken={name: self._stub(each) or each for name, each in record.taken.items()})
        if isinstance(record, Job):
            record.run_events = tuple(self._stub(each) or each for each in record.run_events)
        return record

    def _stub(self, taken: TakenEvent) -> TakenEvent | None:
        data = taken.data
        if taken.comment is None and (data is None or (type(data) is str and len(data) < _SHORT_TEXT)):
            return None
        if taken.id not in self._stubs:
            payload = Payload(taken.event, taken.comment, taken.data)
            self._stubs[taken.id] = None
            if len(msgspec.json.encode(payload)) >= LEAST_SHARED_BYTES:
                self.payloads[taken.id] = payload
                self._stubs[taken.id] = TakenEvent(taken.id, _APART, taken.key)
        return self._stubs[taken.id]


def missing_payloads(records: Iterable[Job | Run]) -> set[int]:
    return {taken.id for record in records for taken in _events_in(record) if taken.event == _APART}


def put_back(records: Iterable[Job | Run], payloads: Mapping[int, Payload]) -> None:
    def whole(taken: TakenEvent) -> TakenEvent:
        if taken.event != _APART:
            return taken
        payload = payloads[taken.id]
        return TakenEvent(taken.id, payload.event, taken.key, payload.comment, payload.data)

    for record in records if payloads else ():
        record.taken = {name: whole(each) for name, each in record.taken.items()}
        if isinstance(record, Job):
            record.run_events = tuple(map(whole, record.run_events))


def _events_in(record: Job | Run) -> Iterable[TakenEvent]:
    if isinstance(record, Job) and record.run_events:
        return (*record.taken.values(), *record.run_events)
    return record.taken.values()
