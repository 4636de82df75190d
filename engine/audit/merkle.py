"""The Merkle tree of RFC 6962, over the log's stored lines. The entry at position P is the leaf with index P - 1.

A proof is a list of subtrees' hashes. Which subtrees follows from sizes alone, so the prover and the verifier both work
out the same spans of leaves: one to look their hashes up, the other to know on which side each hash goes.
"""

from collections.abc import Sequence
from hashlib import sha256

from msgspec import Struct

from latchlog.engine.model.commits import Commit, Head

# The leaves from the first index up to, but not including, the second.
Span = tuple[int, int]

HASH_BYTES = 32
# The hashes within a full tile are not kept, since a proof needs those of one tile only and the log can give them.
TILE_LEAVES = 512


def leaf_hash(line: bytes) -> bytes:
    return sha256(b"\x00" + line).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def root_of(leaves: Sequence[bytes]) -> bytes:
    """The hash of the tree over at least one leaf hash."""
    while len(leaves) > 1:
        unpaired = leaves[-1:] if len(leaves) % 2 else ()
        leaves = [*map(node_hash, leaves[::2], leaves[1::2]), *unpaired]
    return leaves[0]


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The subtrees that prove a leaf, from its sibling upwards."""
    spans = []
    start, end = 0, size
    while end - start > 1:
        middle = _split(start, end)
        if index < middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    return spans[::-1]


def consistency_spans(old_size: int, size: int) -> list[Span]:
    """The subtrees that prove that a tree begins with a smaller one, from the bottom upwards."""
    spans = []
    start, end = 0, size
    while end != old_size:
        middle = _split(start, end)
        if old_size <= middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    if start:  # Otherwise it is the old tree itself, whose hash the verifier has.
        spans.append((start, end))
    return spans[::-1]


def is_included(leaf: bytes, index: int, path: Sequence[bytes], *, size: int, root: bytes) -> bool:
    spans = inclusion_spans(index, size)
    if not 0 <= index < size or len(path) != len(spans):
        return False
    hash = leaf
    for (start, _), sibling in zip(spans, path, strict=True):
        hash = node_hash(hash, sibling) if start > index else node_hash(sibling, hash)
    return hash == root


def is_consistent(path: Sequence[bytes], *, old_size: int, old_root: bytes, size: int, root: bytes) -> bool:
    if not 0 < old_size <= size or len(path) != len(spans := consistency_spans(old_size, size)):
        return False
    old = new = old_root
    for (start, end), hash in zip(spans, path, strict=True):
        if end == old_size:
            old = new = hash
        elif start >= old_size:
            new = node_hash(new, hash)
        else:
            old = node_hash(hash, old)
            new = node_hash(hash, new)
    return (old, new) == (old_root, root)


def tile_around(index: int) -> Span:
    start = index - index % TILE_LEAVES
    return start, start + TILE_LEAVES


class Tree(Struct):
    """The upper part of the tree over the log up to `head`, which takes about a byte for every eight entries.

    `levels[k]` joins the hashes of the full subtrees of 2**k tiles. `tail` has the leaves after the last full tile."""

    head: Head = Head()
    levels: list[bytearray] = []
    tail: list[bytes] = []

    def add(self, commit: Commit) -> None:
        self.tail += map(leaf_hash, commit.data.split(b"\n")[:-1])
        while len(self.tail) >= TILE_LEAVES:
            self._add_subtree(0, root_of(self.tail[:TILE_LEAVES]))
            del self.tail[:TILE_LEAVES]
        self.head = commit.head

    def hash_of(self, span: Span, tiles: dict[int, list[bytes]]) -> bytes:
        """The hash of a subtree. `tiles` has the leaves of each tile that it covers only in part, by first index."""
        start, end = span
        count = end - start
        if count < TILE_LEAVES:
            first, _ = tile_around(start)
            return root_of(tiles[first][start - first : end - first])
        if count.bit_count() == 1:
            offset = start // count * HASH_BYTES
            return bytes(self.levels[(count // TILE_LEAVES).bit_length() - 1][offset : offset + HASH_BYTES])
        middle = _split(start, end)
        return node_hash(self.hash_of((start, middle), tiles), self.hash_of((middle, end), tiles))

    def _add_subtree(self, height: int, hash: bytes) -> None:
        if height == len(self.levels):
            self.levels.append(bytearray())
        level = self.levels[height]
        level += hash
        if len(level) % (2 * HASH_BYTES) == 0:
            self._add_subtree(height + 1, node_hash(bytes(level[-2 * HASH_BYTES : -HASH_BYTES]), hash))


def _split(start: int, end: int) -> int:
    """Where a subtree's right half begins. The left has the largest power of two that leaves something for it."""
    return start + (1 << (end - start - 1).bit_length() - 1)
