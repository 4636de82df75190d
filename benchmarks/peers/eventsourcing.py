"""eventsourcing on SQLite, with an aggregate for each event definition, held in memory between commands.

It has one caller, since SQLite takes one commit at a time and eventsourcing doesn't group them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid5

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event

from benchmarks.engines import BATCH, EVENTS
from benchmarks.histories import flat_batches
from benchmarks.load import drive
from benchmarks.trial import Trial, check_count


class Definition(Aggregate):
    def __init__(self, name: str) -> None:
        self.live = 0

    @staticmethod
    def create_id(name: str) -> UUID:
        return uuid5(NAMESPACE_OID, name)

    @event("Raised")
    def raise_event(self, data: str) -> None:
        self.live += 1

    @event("Cleared")
    def clear_event(self) -> None:
        self.live -= 1


async def write(trial: Trial, batch: int = 1, *, clearing: bool = False) -> None:
    """With `clearing`, each batch of raises is followed by one of clears."""
    file, payload = trial.folder / "events.db", trial.payload
    with _application(file) as application:
        definitions = [Definition(name) for name in EVENTS]
        application.save(*definitions)
        turns = cycle(definitions)

        async def call(caller: int) -> None:
            # A batch on one aggregate is quicker for it than a batch spread over them all.
            definition = next(turns)
            for _ in range(batch):
                definition.raise_event(payload)
            application.save(definition)
            if clearing:
                for _ in range(batch):
                    definition.clear_event()
                application.save(definition)

        written = await drive(trial, call, each=2 * batch if clearing else batch)
    with closing(sqlite3.connect(file)) as database:
        (rows,) = database.execute("SELECT count(*) FROM stored_events").fetchone()
    check_count("events", found=rows - len(EVENTS), expected=written)
    trial.record_size([file], rows)


async def prepare_flat(trial: Trial) -> None:
    if not _flat_file(trial).exists():
        with _application(file := trial.folder / "events.db") as application:
            for name in _flat_names(trial):
                definition = Definition(name)
                for _ in range(BATCH):
                    definition.raise_event(trial.payload)
                for _ in range(BATCH):
                    definition.clear_event()
                application.save(definition)
        file.rename(_flat_file(trial))


async def rebuild(trial: Trial) -> None:
    with _application(_flat_file(trial)) as application:
        with trial.timed():
            definitions = [application.repository.get(Definition.create_id(name)) for name in _flat_names(trial)]
        _record_reading(trial, sum(definition.version for definition in definitions))


async def read(trial: Trial) -> None:
    with _application(_flat_file(trial)) as application:
        count, decode = 0, application.mapper.to_domain_event
        with trial.timed():
            while page := application.recorder.select_notifications(count + 1, BATCH):
                count += len([decode(notification) for notification in page])
        _record_reading(trial, count)


@contextmanager
def _application(file: Path) -> Iterator[Any]:
    application: Any = Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(file)})
    with closing(application):
        yield application


def _flat_file(trial: Trial) -> Path:
    return trial.kept / f"eventsourcing-{flat_batches(trial)}-{trial.settings.payload_bytes}b.db"


def _flat_names(trial: Trial) -> list[str]:
    return [f"Event{number}" for number in range(flat_batches(trial))]


def _record_reading(trial: Trial, count: int) -> None:
    check_count("events", found=count, expected=flat_batches(trial) * (2 * BATCH + 1))
    trial.record_rate(count)
    trial.record_memory()
