"""Keeps a projection's state in a file, so that only what is new must be folded."""

import logging
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, Generic, Literal

import msgspec
from msgspec import Struct

from latchlog.adapters.system.durable_files import make_folder, write_atomically
from latchlog.adapters.user_projections.projection import P, ProjectionFailed

logger = logging.getLogger("latchlog")


class _Checkpoint(Struct, kw_only=True):
    format: Literal["latchlog-projection-1"]
    projection: str
    version: int | str
    # A digest of all else that the state depends on: its fields, the entry types and the token's scope.
    shape: str
    cursor: str
    state: msgspec.Raw


class CheckpointFile(Generic[P]):
    """A projection's state together with its cursor, as JSON. They are written as one, so no entry counts twice."""

    def __init__(self, path: Path, kind: type[P], scope: Sequence[str]) -> None:
        self.path = path
        self._kind = kind
        try:
            shape = [msgspec.json.schema(kind), list(kind.types), list(scope)]
        except (TypeError, NameError) as error:
            raise ProjectionFailed(f"the fields of {kind.__name__} cannot be kept as JSON: {error}") from None
        self._identity: dict[str, Any] = {
            "projection": kind.__name__,
            "version": kind.version,
            "shape": sha256(msgspec.json.encode(shape)).hexdigest()[:16],
        }

    def load(self) -> tuple[P, str] | None:
        """The state and its cursor, unless there is no file or it was written by other code."""
        try:
            content = self.path.read_bytes()
            if not content:
                return None
            stored = msgspec.json.decode(content, type=_Checkpoint)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ProjectionFailed(f"the checkpoint {self.path} cannot be read: {error.strerror}") from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise ProjectionFailed(
                f"{self.path} is not a projection's checkpoint, and was left as it is; delete it or name another file"
            ) from None
        if any(getattr(stored, name) != value for name, value in self._identity.items()):
            logger.info("%s is rebuilt, since it has changed since %s was written", self._kind.__name__, self.path)
            return None
        try:
            return msgspec.json.decode(stored.state, type=self._kind), stored.cursor
        except msgspec.DecodeError as error:
            logger.warning("%s is rebuilt, since %s cannot be read: %s", self._kind.__name__, self.path, error)
            return None

    def save(self, state: P, cursor: str) -> None:
        encoded = msgspec.Raw(self._encoded(state))
        checkpoint = _Checkpoint(format="latchlog-projection-1", cursor=cursor, state=encoded, **self._identity)
        try:
            make_folder(self.path.parent)
            write_atomically(self.path, msgspec.json.encode(checkpoint), replace=True)
        except OSError as error:
            raise ProjectionFailed(f"the checkpoint {self.path} cannot be written: {error.strerror}") from None

    def _encoded(self, state: P) -> bytes:
        """A state that came back changed would give other answers after a restart than before it."""
        try:
            encoded = msgspec.json.encode(state)
            if msgspec.json.decode(encoded, type=self._kind) == state:
                return encoded
            fault = "it would be read back changed"
        except (msgspec.MsgspecError, TypeError, ValueError, OverflowError, RecursionError) as error:
            fault = str(error)
        raise ProjectionFailed(
            f"the state of {self._kind.__name__} cannot be checkpointed: {fault}; "
            "give each field the exact type of what it holds, such as dict[int, datetime]"
        )
