"""Text signed with Ed25519, and its keys, as c2sp.org/signed-note lays them out."""

import re
from base64 import b64decode, b64encode
from contextlib import suppress
from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct

from latchlog.engine.model.errors import Refused

SEED_BYTES = 32

_ED25519 = b"\x01"
_KEY_ID_BYTES = 4
_KEY = re.compile(r"([^+\s]+)\+([0-9a-fA-F]{8})\+([A-Za-z0-9+/]{44})")
_SIGNATURE = re.compile(r"\N{EM DASH} (\S+) (\S+)")


class Note(Struct, frozen=True):
    """`text` ends in a newline. Each signature is a key's name, and its id followed by what it signed with."""

    text: str
    signatures: list[tuple[str, bytes]]

    @classmethod
    def parse(cls, text: str, signature_lines: list[str]) -> "Note":
        signatures = []
        for line in signature_lines:
            if (found := _SIGNATURE.fullmatch(line)) is None:
                raise ValueError(f"{line[:40]!r} should be a signature: a long dash (U+2014), a name and base64")
            signatures.append((found[1], from_base64(found[2])))
        return cls(text, signatures)

    def __str__(self) -> str:
        lines = [f"\N{EM DASH} {name} {to_base64(signature)}\n" for name, signature in self.signatures]
        return f"{self.text}\n{''.join(lines)}"


class VerifierKey(Struct, frozen=True):
    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> "VerifierKey":
        if found := _KEY.fullmatch(text.strip()):
            typed = from_base64(found[3])
            key = cls(found[1], typed[1:])
            if typed[:1] == _ED25519 and key.id.hex() == found[2].lower():
                return key
        raise Refused("invalid", "the key is mistyped, or is not NAME+ID+KEY as `checkpoint --public-key` prints it")

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(_ED25519 + self.public)}"

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + _ED25519 + self.public).digest()[:_KEY_ID_BYTES]

    def has_signed(self, note: Note) -> bool:
        """Signatures by other keys, such as a witness's, are ignored. Each by this one must hold."""
        own = [each for name, each in note.signatures if name == self.name and each[:_KEY_ID_BYTES] == self.id]
        with suppress(InvalidSignature):
            for signature in own:
                Ed25519PublicKey.from_public_bytes(self.public).verify(signature[_KEY_ID_BYTES:], note.text.encode())
            return bool(own)
        return False


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.key = VerifierKey(name, self._private.public_key().public_bytes_raw())

    def sign(self, text: str) -> Note:
        return Note(text, [(self.key.name, self.key.id + self._private.sign(text.encode()))])


def to_base64(content: bytes) -> str:
    return b64encode(content).decode()


def from_base64(text: str) -> bytes:
    try:
        return b64decode(text, validate=True)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not whole base64; a line may have been cut or wrapped") from None
