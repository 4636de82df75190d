"""Signed checkpoints and proofs as text, and checking a proof with nothing but a key.

The formats are C2SP's: tlog-checkpoint, tlog-proof for an entry, and for an extension the request of tlog-witness.
A proof is a block of lines, an empty line, and a signed checkpoint.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Struct

from latchlog.engine.audit import merkle
from latchlog.engine.audit.notes import Note, Signer, VerifierKey, from_base64, to_base64
from latchlog.engine.model.errors import Refused

ENTRY_HEADER = "c2sp.org/tlog-proof@v1"


class SignedCheckpoint(Struct, frozen=True):
    """The hash of the tree over the first `size` entries of the log named `origin`."""

    origin: str
    size: int
    root: bytes
    note: Note

    @classmethod
    def sign(cls, signer: Signer, size: int, root: bytes) -> "SignedCheckpoint":
        origin = signer.key.name
        return cls(origin, size, root, signer.sign(f"{origin}\n{size}\n{to_base64(root)}\n"))

    @classmethod
    def parse(cls, text: str, what: str = "the checkpoint") -> "SignedCheckpoint":
        """Reads a signed checkpoint, alone or at the end of a proof."""
        with _reading(what):
            blocks = _blocks(text)
            return _checkpoint_in(blocks[1:] if _is_proof(blocks) else blocks)


class ProofCheck(Struct, frozen=True):
    """What a proof shows, if it is `ok`, about the log that had `size` entries when the checkpoint was signed.

    That is either the `entry` at `position`, or that the log began with the `extends` entries of an earlier checkpoint.
    """

    ok: bool
    fault: str | None = None
    size: int | None = None
    position: int | None = None
    entry: dict[str, Any] | None = None
    extends: int | None = None


def entry_proof(line: bytes, index: int, path: list[bytes], checkpoint: SignedCheckpoint) -> str:
    return _proof([ENTRY_HEADER, f"extra {to_base64(line)}", f"index {index}"], path, checkpoint)


def extension_proof(old_size: int, path: list[bytes], checkpoint: SignedCheckpoint) -> str:
    return _proof([f"old {old_size}"], path, checkpoint)


def verify_proof(proof: str, key: str, earlier: str | None = None) -> ProofCheck:
    """Checks a proof against a log's public key. A proof of an extension also needs the `earlier` checkpoint.

    Text that is no proof, key or checkpoint is `Refused`.

    check = latchlog.verify_proof(Path("payment.tlog-proof").read_text(), key)
    print(check.ok, check.entry)
    """
    verifier = VerifierKey.parse(key)
    with _reading("the proof"):
        blocks = _blocks(proof)
        if not _is_proof(blocks):
            raise ValueError(f"it should begin with the line {ENTRY_HEADER}, or with `old` and a size")
        lines = blocks[0]
        checkpoint = _checkpoint_in(blocks[1:])
        if lines[0] == ENTRY_HEADER:
            if earlier is not None:
                raise Refused("invalid", "this is a proof of one entry, which is checked without an earlier checkpoint")
            check = _check_entry(lines[1:], checkpoint)
        elif earlier is None:
            raise Refused("invalid", "this proves that a checkpoint extends an earlier one, so give that one too")
        else:
            old = SignedCheckpoint.parse(earlier, "the earlier checkpoint")
            if fault := _signature_fault(old, verifier, "the earlier checkpoint"):
                return ProofCheck(ok=False, fault=fault)
            check = _check_extension(lines, old, checkpoint)
    if fault := _signature_fault(checkpoint, verifier, "the proof's checkpoint"):
        return ProofCheck(ok=False, fault=fault)
    return check


def _check_entry(lines: list[str], checkpoint: SignedCheckpoint) -> ProofCheck:
    line = from_base64(_field(lines, 0, "extra"))
    index = _number(_field(lines, 1, "index"))
    path = [_hash(each) for each in lines[2:]]
    if not merkle.is_included(merkle.leaf_hash(line), index, path, size=checkpoint.size, root=checkpoint.root):
        return ProofCheck(ok=False, fault="the entry is not in the log that was signed, or the proof was changed")
    entry = msgspec.json.decode(line, type=dict[str, Any])
    return ProofCheck(ok=True, size=checkpoint.size, position=index + 1, entry=entry)


def _check_extension(lines: list[str], old: SignedCheckpoint, new: SignedCheckpoint) -> ProofCheck:
    old_size = _number(_field(lines, 0, "old"))
    path = [_hash(each) for each in lines[1:]]
    if old_size != old.size:
        return ProofCheck(ok=False, fault=f"the proof is for a checkpoint of {old_size} entries, not of {old.size}")
    if not merkle.is_consistent(path, old_size=old.size, old_root=old.root, size=new.size, root=new.root):
        return ProofCheck(ok=False, fault="the later log does not begin with the earlier one, or the proof was changed")
    return ProofCheck(ok=True, size=new.size, extends=old.size)


def _signature_fault(checkpoint: SignedCheckpoint, key: VerifierKey, what: str) -> str | None:
    if checkpoint.origin != key.name:
        return f"{what} is of the log {checkpoint.origin[:80]!r}, and the key is that of {key.name!r}"
    if not key.has_signed(checkpoint.note):
        return f"{what} was not signed with this key, or was changed since"
    return None


def _proof(opening: list[str], path: list[bytes], checkpoint: SignedCheckpoint) -> str:
    return "\n".join([*opening, *map(to_base64, path), "", str(checkpoint.note)])


def _blocks(text: str) -> list[list[str]]:
    """The runs of lines between empty ones. The spaces and line ends that mail and editors change count for nothing."""
    tidy = "\n".join(line.strip() for line in text.removeprefix("\ufeff").splitlines()).strip()
    return [block.split("\n") for block in re.split("\n\n+", tidy)]


def _is_proof(blocks: list[list[str]]) -> bool:
    return blocks[0][0] == ENTRY_HEADER or blocks[0][0].startswith("old ")


def _checkpoint_in(blocks: list[list[str]]) -> SignedCheckpoint:
    if len(blocks) != 2 or len(blocks[0]) < 3:
        raise ValueError(
            "it should hold one signed checkpoint, as `checkpoint --signed` prints it: "
            "a name, a size and a hash, an empty line, and a signature"
        )
    lines, signatures = blocks
    note = Note.parse("\n".join(lines) + "\n", signatures)
    return SignedCheckpoint(origin=lines[0], size=_number(lines[1]), root=_hash(lines[2]), note=note)


def _field(lines: list[str], index: int, name: str) -> str:
    if index >= len(lines) or not lines[index].startswith(f"{name} "):
        raise ValueError(f"its `{name}` line is missing or out of place; a long line may have been wrapped")
    return lines[index].removeprefix(f"{name} ")


def _number(text: str) -> int:
    if not re.fullmatch("0|[1-9][0-9]{0,17}", text):
        raise ValueError(f"{text[:40]!r} should be a number")
    return int(text)


def _hash(text: str) -> bytes:
    if len(hash := from_base64(text)) != merkle.HASH_BYTES:
        raise ValueError(f"{text[:40]!r} should be a SHA-256 hash")
    return hash


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise Refused("invalid", f"{what} cannot be read: {error}") from None
