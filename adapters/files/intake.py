"""Reads the files that are ready, a batch at a time, and works out what each is to raise and where it is to go."""

import os
import secrets
from collections import deque

from anyio.from_thread import check_cancelled
from msgspec import Struct

from latchlog.adapters.files.index import FolderIndex
from latchlog.adapters.files.moves import Destination, Move
from latchlog.adapters.files.reading import Changed, Stamp, digest_of, unchanged
from latchlog.adapters.files.rules import Place, Unusable
from latchlog.adapters.files.selection import Candidate
from latchlog.adapters.files.writers import Writers
from latchlog.engine.model.entries import FileArrived

BATCH_FILES = 1000
BATCH_BYTES = 64 * 2**20


class Arrival(Struct):
    """The report of a file that stays where it is."""

    place: Place
    candidate: Candidate
    report: FileArrived


class Intake(Struct):
    arrivals: list[Arrival] = []
    moves: list[Move] = []
    failures: dict[str, Exception] = {}


def read_batch(directory: str, ready: deque[Candidate], index: FolderIndex) -> Intake:
    """Takes the next batch off `ready`."""
    intake = Intake()
    writers = Writers(directory)
    files = size = 0
    while ready and files < BATCH_FILES and (not files or size + ready[0].stamp.size <= BATCH_BYTES):
        check_cancelled()
        candidate = ready.popleft()
        files += 1
        size += candidate.stamp.size
        try:
            digest = _digest(directory, candidate, writers, index)
            if candidate.stale_marker is None:
                _add(intake, candidate, digest, index)
        except (OSError, Unusable, Changed) as error:
            intake.failures[candidate.name] = error
    return intake


def marker_move(name: str, stamp: Stamp, move_to: str) -> Move:
    return Move(secrets.token_hex(12), name, stamp, "", [Destination(move_to, [])])


def _digest(directory: str, candidate: Candidate, writers: Writers, index: FolderIndex) -> str:
    name = candidate.name
    stamp = candidate.stamp
    with unchanged(f"{directory}/{name}", stamp) as descriptor:
        if writers.hold(name, descriptor):
            raise Changed
        digest = index.digest(name, stamp) or digest_of(descriptor)
    index.note_digest(name, stamp, digest)
    return digest


def _add(intake: Intake, candidate: Candidate, digest: str, index: FolderIndex) -> None:
    name = candidate.name
    stamp = candidate.stamp
    rules = [rule for rule in candidate.rules if not index.has_raised(rule.place, name, stamp)]
    destinations = {rule.move_to: Destination(rule.move_to, []) for rule in rules if rule.move_to}
    if destinations:
        for rule in rules:
            destinations[rule.move_to or next(iter(destinations))].events.append(rule.event_for(name))
        move = Move(secrets.token_hex(12), name, stamp, digest, list(destinations.values()), candidate.markers)
        intake.moves.append(move)
        return
    for rule in rules:
        path = os.path.join(rule.place.directory, name)
        report = rule.event_for(name).report(rule.place.source(name), stamp.signature(digest), path, stamp.size, digest)
        intake.arrivals.append(Arrival(rule.place, candidate, report))
