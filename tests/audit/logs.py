"""Stored logs made from simulated ones."""

from contextlib import asynccontextmanager
from itertools import pairwise

from msgspec.structs import replace

from latchlog.adapters.app import open_read_only
from latchlog.adapters.audit import replaying
from latchlog.adapters.stores.sqlite.log import open_store
from latchlog.engine.audit.exports import exported
from latchlog.engine.model.commits import Commit, Head, chained, encode_lines


def commits_of(entries):
    """A commit for each decision, with sound hashes whatever the entries say."""
    starts = [index for index, entry in enumerate(entries) if entry.cause is None or not index]
    return rechained(encode_lines(entries[start:end]) for start, end in pairwise([*starts, len(entries)]))


def rechained(bodies):
    commits, head = [], Head()
    for data in bodies:
        commits.append(Commit(head.position + 1, head.position + data.count(b"\n"), chained(head.hash, data), data))
        head = commits[-1].head
    return commits


def renumbered(entries):
    return [replace(entry, position=position) for position, entry in enumerate(entries, 1)]


async def pages(commits):
    yield commits


async def replayed(entries, definitions=None, **options):
    return await replaying.replay(pages(commits_of(entries)), definitions, **options)


async def store(commits, home):
    home.mkdir(exist_ok=True)
    async with open_store(home / "log.db") as log:
        await log.append_all(commits)
    return home


@asynccontextmanager
async def asking(sim, home):
    """The reads of a home that holds the simulation's log, at its time."""
    async with open_read_only(await store(commits_of(sim.log), home)) as queries:
        queries._reader.service.present.now = lambda: sim.now
        yield queries


def export_of(sim, folder):
    (path := folder / "log.jsonl").write_bytes(exported(commits_of(sim.log)))
    return path
