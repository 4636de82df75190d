"""Writes a batch of jobs and runs to the history index's `records` table.

It takes one statement, since a statement a row would fight the event loop for the interpreter lock at each. The
records go as one text, with a list that gives each one's columns and place in it: for SQLite to parse the records
themselves would take longer than to store them.
"""

import sqlite3
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import msgspec

from latchlog.engine.log.event_data import Separator
from latchlog.engine.model.records import Job, Run

_ID, _KIND, _DEFINITION, _STATUS, _RUN, _DATE, _START, _SIZE = (f"json_extract(value, '$[{i}]')" for i in range(8))
# `key` is a row's number, and so counts the newlines before it.
_ADD_RECORDS = f"""
INSERT OR REPLACE INTO records
SELECT {_ID}, {_KIND}, {_DEFINITION}, {_STATUS}, {_RUN}, {_DATE},
    CAST(substr(:lines, {_START} + key, {_SIZE}) AS TEXT)
FROM json_each(CAST(:columns AS TEXT))
"""
_encoder = msgspec.json.Encoder()


class EncodedRecords(NamedTuple):
    """Records as they were at one moment, which another thread can write."""

    lines: bytes
    columns: bytes
    payloads: list[tuple[int, bytes]]

    def write(self, connection: sqlite3.Connection) -> None:
        connection.execute(_ADD_RECORDS, {"lines": self.lines, "columns": self.columns})
        connection.executemany("INSERT OR IGNORE INTO payloads VALUES (?, ?)", self.payloads)


def encode_records(records: Iterable[Job | Run]) -> EncodedRecords:
    separator = Separator()
    light = [separator.without_payloads(record) for record in records]
    lines = _encoder.encode_lines(light)
    sizes = list(map(len, lines.split(b"\n")))
    columns = [
        (each.id, "job", each.definition, each.status, each.run, each.date, start, size)
        if isinstance(each, Job)
        else (each.id, "run", each.definition, each.status, None, each.date, start, size)
        for each, size, start in zip(light, sizes, accumulate(sizes, initial=1), strict=False)
    ]
    payloads = [(id, _encoder.encode(payload)) for id, payload in separator.payloads.items()]
    return EncodedRecords(lines, _encoder.encode(columns), payloads)
