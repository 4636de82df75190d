"""Copying a log between stores, commit by commit, so that its hashes and every checkpoint of it still hold."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from latchlog.adapters.audit.files import read_export
from latchlog.adapters.home.layout import Home
from latchlog.adapters.secrets import shared_vault
from latchlog.adapters.stores.choosing import ADMINS, COPYING, FROM_EXPORT, REPORTS, allow_running
from latchlog.adapters.stores.home_values import HomeValues
from latchlog.adapters.stores.sqlite import log as sqlite
from latchlog.engine.log.chain import Chain
from latchlog.engine.log.reading import includes
from latchlog.engine.log.rebuild import pages
from latchlog.engine.model.commits import Commit
from latchlog.engine.model.errors import Refused
from latchlog.engine.ports import LogReader, SharedValues

Spaces = dict[str, dict[str, bytes]]


class Copied(Struct, frozen=True):
    """What one run of a copy did. It is `finished` unless an engine was still writing the source."""

    entries: int
    position: int
    hash: str
    finished: bool


class _Target(LogReader, Protocol):
    async def append_all(self, commits: list[Commit]) -> None: ...


class _Values(SharedValues, Protocol):
    async def spaces(self) -> list[str]: ...


async def copy_log(source: str, target: str, progress: Callable[[float], None] = lambda share: None) -> Copied:
    """Copies a log between homes or PostgreSQL URLs, going on where an earlier copy ended.

    Until it has `finished`, no engine starts on the target. The copy of an export is never finished."""
    if not _is_url(source) and Path(source).is_file():
        return await _copy_export(Path(source), target, progress)
    async with _reading(source) as (log, in_use, spaces), _writing(target) as (copy, values, home):
        chain = Chain(start := await copy.head())
        if not await includes(log, start):
            raise Refused("conflict", "the target has history that the source lacks; copy into an empty one")
        await values.put(COPYING, "unfinished", b"")
        end = await log.head()
        async for page in pages(log, start.position):
            for commit in page:
                chain.add(commit)
            await copy.append_all(page)
            progress(min(chain.head.position / max(end.position, 1), 1))
            if chain.head.position >= end.position:
                break
        if home is not None:
            shared_vault.add_encrypted_secrets(home.path, spaces.pop(shared_vault.SPACE, {}))
        await _mirror(spaces, values)
        if finished := not in_use and await log.head() == chain.head:
            await allow_running(values)
            if home is not None:
                home.store.unlink(missing_ok=True)
    return Copied(chain.head.position - start.position, chain.head.position, chain.head.hash, finished)


async def _copy_export(source: Path, target: str, progress: Callable[[float], None]) -> Copied:
    """Makes a log that is only for reading. An engine started on it would repeat whatever ran since the export."""
    size = max(source.stat().st_size, 1)
    async with _writing(target) as (copy, values, _):
        chain = Chain(await copy.head())
        if chain.head.position:
            raise Refused("conflict", "the target has a log already; copy an export into an empty one")
        await values.put(COPYING, FROM_EXPORT, b"")
        async for page in read_export(source, lambda done: progress(done / size)):
            for commit in page:
                chain.add(commit)
            await copy.append_all(page)
    return Copied(chain.head.position, chain.head.position, chain.head.hash, finished=False)


@asynccontextmanager
async def _reading(place: str) -> AsyncIterator[tuple[LogReader, bool, Spaces]]:
    if _is_url(place):
        from latchlog.adapters.stores.postgres import log as postgres
        from latchlog.adapters.stores.postgres import values as postgres_values

        async with postgres.open_reader(place) as database:
            with closing(postgres_values.PostgresValues(database.address)) as values:
                yield database, await database.vacant_epoch() is None, await _everything(values)
        return
    home = Home(place)
    if home.store.exists():
        raise Refused("invalid", f"the log of {home.path} is in {home.store.read_text().strip()}; copy from there")
    async with sqlite.open_reader(home.log) as file:
        secrets = {shared_vault.SPACE: shared_vault.encrypted_secrets(home.path)}
        yield file, home.is_locked(), await _everything(HomeValues(home.shared)) | secrets


@asynccontextmanager
async def _writing(place: str) -> AsyncIterator[tuple[_Target, _Values, Home | None]]:
    if _is_url(place):
        from latchlog.adapters.stores.postgres import log as postgres
        from latchlog.adapters.stores.postgres import values as postgres_values

        async with postgres.open_store(place) as database:
            if not await database.claim_if_vacant():
                raise Refused("conflict", f"an engine or another copy is writing {database.address}; stop it first")
            with closing(postgres_values.PostgresValues(database.address)) as values:
                yield database, values, None
            await database.resign()
        return
    home = Home(place)
    with home.locked():
        async with sqlite.open_store(home.log) as file:
            yield file, HomeValues(home.shared), home


def _is_url(place: str) -> bool:
    # A connection string that is not a URL may hold a password, and must not become the name of a folder.
    return "://" in place or "password=" in place or place.lower().startswith(("postgres:", "postgresql:"))


async def _everything(values: _Values) -> Spaces:
    spaces = {space: await values.items(space) for space in await values.spaces() if space not in (REPORTS, ADMINS)}
    if spaces.pop(COPYING, None):
        raise Refused("conflict", "the source is itself a copy that was not finished")
    return spaces


async def _mirror(spaces: Mapping[str, dict[str, bytes]], values: _Values) -> None:
    """Makes the target's values the same. What went since an earlier copy, such as a revoked token, goes too."""
    for space in {*spaces, *await values.spaces()} - {COPYING}:
        wanted, there = spaces.get(space, {}), await values.items(space)
        for key in there.keys() - wanted.keys():
            await values.delete(space, key)
        for key, value in wanted.items() - there.items():
            await values.put(space, key, value)
