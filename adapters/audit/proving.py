"""Making proofs of a log that this process can read.

Nothing is done as entries are written. The tree is brought up to date when a proof is asked for, and kept in a file
that can be deleted at any time. The signing key is made on first use, among the values that every node shares.
"""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from hashlib import sha256
from pathlib import Path

import anyio
import msgspec
from anyio import to_thread

from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.choosing import COPYING, FROM_EXPORT, open_log, open_values
from latchlog.adapters.system.durable_files import write_atomically
from latchlog.engine.audit import merkle
from latchlog.engine.audit.chain import pages_between, slices
from latchlog.engine.audit.merkle import Tree
from latchlog.engine.audit.notes import SEED_BYTES, Signer
from latchlog.engine.audit.proofs import SignedCheckpoint, entry_proof, extension_proof
from latchlog.engine.log.chain import Chain
from latchlog.engine.log.reading import includes
from latchlog.engine.model.commits import CorruptLog
from latchlog.engine.model.errors import LatchlogError, Refused
from latchlog.engine.ports import LogReader, SharedValues

SIGNING = "signing"
# Fewer entries than this are hashed again about as quickly as the tree is written.
WORTH_SAVING = 5_000


class Prover:
    """Signs checkpoints and makes proofs. Without `shared` it has no key, and must be given signed checkpoints."""

    def __init__(self, log: LogReader, shared: SharedValues | None = None, cache: Path | None = None) -> None:
        self._log = log
        self._shared = shared
        self._cache = cache
        self._tree = Tree()
        self._saved_position = 0
        self._lock = anyio.Lock()

    async def public_key(self) -> str:
        """The key that checks this log's proofs. It is no secret."""
        return str((await self._signer()).key)

    async def signed_checkpoint(self, position: int | None = None) -> str:
        """The hash of the log up to a position, or all of it, signed with the log's key."""
        async with self._up_to_date():
            return str((await self._sign(position)).note)

    async def prove(self, position: int, checkpoint: str | None = None) -> str:
        """A proof that holds one entry and reveals no other, against a signed checkpoint or a new one."""
        async with self._up_to_date():
            signed = await self._given_or_new(checkpoint)
            if not 1 <= position <= signed.size:
                within = "the log" if checkpoint is None else "the checkpoint"
                raise Refused("not_found", f"there is no entry {position}: {within} goes from 1 to {signed.size}")
            index = position - 1
            path = await self._hashes(merkle.inclusion_spans(index, signed.size))
            (line,) = await self._lines((index, position))
        if not merkle.is_included(merkle.leaf_hash(line), index, path, size=signed.size, root=signed.root):
            raise _changed(position)
        return entry_proof(line, index, path, signed)

    async def prove_extension(self, earlier: str, checkpoint: str | None = None) -> str:
        """A proof that a signed checkpoint, or a new one, covers all that an `earlier` one did, unchanged."""
        async with self._up_to_date():
            old = await self._matching(earlier, "the earlier checkpoint")
            new = await self._given_or_new(checkpoint)
            if old.size > new.size:
                raise Refused("invalid", f"the earlier checkpoint has more entries: {old.size} against {new.size}")
            path = await self._hashes(merkle.consistency_spans(old.size, new.size))
        if not merkle.is_consistent(path, old_size=old.size, old_root=old.root, size=new.size, root=new.root):
            raise _changed(old.size)
        return extension_proof(old.size, path, new)

    async def _given_or_new(self, checkpoint: str | None) -> SignedCheckpoint:
        return await (self._sign(None) if checkpoint is None else self._matching(checkpoint, "the checkpoint"))

    async def _sign(self, position: int | None) -> SignedCheckpoint:
        end = self._tree.head.position
        size = end if position is None else position
        if not 1 <= size <= end:
            raise Refused("not_found", f"there is no entry {size}: the log ends at {end}")
        (root,) = await self._hashes([(0, size)])
        return SignedCheckpoint.sign(await self._signer(), size, root)

    async def _matching(self, text: str, what: str) -> SignedCheckpoint:
        signed = SignedCheckpoint.parse(text, what)
        end = self._tree.head.position
        if not 1 <= signed.size <= end:
            raise Refused("conflict", f"{what} covers {signed.size} entries, but this log ends at position {end}")
        if await self._hashes([(0, signed.size)]) != [signed.root]:
            raise Refused(
                "conflict",
                f"the log does not match {what}: history up to position {signed.size} was rewritten or lost in a "
                "restore, or the checkpoint is of another log",
            )
        return signed

    async def _signer(self) -> Signer:
        if self._shared is None or FROM_EXPORT in await self._shared.items(COPYING):
            raise Refused("not_allowed", "an export holds no key; give a signed checkpoint to prove against")
        if not await self._shared.items(SIGNING):
            await self._shared.initialize(SIGNING, "seed", secrets.token_bytes(SEED_BYTES))
        seed = (await self._shared.items(SIGNING)).get("seed", b"")
        if len(seed) != SEED_BYTES:
            raise LatchlogError("the key that signs checkpoints is damaged; put it back from a backup")
        return Signer(f"latchlog/{sha256(b'name' + seed).hexdigest()[:16]}", seed)

    async def _hashes(self, spans: list[merkle.Span]) -> list[bytes]:
        tree = self._tree
        tiles = {tree.head.position - len(tree.tail): tree.tail}
        for start, end in spans:
            if (end - start) % merkle.TILE_LEAVES and (tile := merkle.tile_around(end - 1))[0] not in tiles:
                leaves = tiles[tile[0]] = [merkle.leaf_hash(line) for line in await self._lines(tile)]
                if merkle.root_of(leaves) != tree.hash_of(tile, tiles):
                    raise _changed(end)
        return [tree.hash_of(span, tiles) for span in spans]

    async def _lines(self, span: merkle.Span) -> list[bytes]:
        start, end = span
        lines: list[bytes] = []
        while (after := start + len(lines)) < end:
            # Entries are rarely shorter than this, so little is read beyond the span.
            page = await self._log.read(after, 100 * (end - after))
            if not page or not page[0].first - 1 <= after < page[0].last:
                raise _changed(after + 1)
            more = b"".join(commit.data for commit in page).split(b"\n")[after - page[0].first + 1 : -1]
            if not more:
                raise _changed(after + 1)
            lines += more
        return lines[: end - start]

    @asynccontextmanager
    async def _up_to_date(self) -> AsyncIterator[None]:
        async with self._lock:
            if not self._tree.head.position and self._cache is not None:
                self._tree = await to_thread.run_sync(_load, self._cache)
                self._saved_position = self._tree.head.position
            if not await includes(self._log, self._tree.head):
                self._tree = Tree()
                self._saved_position = 0
            tree = self._tree
            chain = Chain(tree.head)
            end = await self._log.head()
            async for commits in slices(pages_between(self._log, tree.head.position, end.position)):
                for commit in commits:
                    chain.add(commit)
                    tree.add(commit)
            if self._cache is not None and tree.head.position - self._saved_position >= WORTH_SAVING:
                await to_thread.run_sync(_save, self._cache, msgspec.msgpack.encode(tree))
                self._saved_position = tree.head.position
            yield


@asynccontextmanager
async def open_prover(home: Home, store: str | None = None) -> AsyncIterator[Prover]:
    """Proves from a log that no engine in this home is running on."""
    async with open_log(home, store) as log:
        with open_values(home, store) as values:
            yield Prover(log, values, home.tree)


def _changed(position: int) -> CorruptLog:
    return CorruptLog(f"the entries around position {position} changed after they were hashed; run `latchlog verify`")


def _load(path: Path) -> Tree:
    """The saved tree, unless it is damaged: a wrong hash in it would be signed."""
    with suppress(OSError, msgspec.DecodeError):
        content = path.read_bytes()
        digest, encoded = content[: merkle.HASH_BYTES], content[merkle.HASH_BYTES :]
        if digest == sha256(encoded).digest():
            return msgspec.msgpack.decode(encoded, type=Tree)
    return Tree()


def _save(path: Path, encoded: bytes) -> None:
    with suppress(OSError):  # A home on read-only media still gives proofs.
        write_atomically(path, sha256(encoded).digest() + encoded, replace=True)
