"""What an agent keeps on its disk about itself and the log it works for."""

import secrets
from pathlib import Path

import msgspec
from msgspec import Struct

from latchlog.adapters.agent.protocol import Welcome
from latchlog.adapters.system.durable_files import write_atomically
from latchlog.engine.model.errors import LatchlogError, Unavailable


class SavedIdentity(Struct):
    """`processes` names the starts that the log may know this home by. `inode` tells a copy from the original.

    `incarnations` are those of the log, and the last is in force."""

    name: str
    inode: int
    processes: list[str] = []
    incarnations: list[str] = []
    epoch: int = 0


class Identity:
    """Which agent a home belongs to, and which log it works for. Use it with the home's lock held."""

    def __init__(self, folder: Path, name: str) -> None:
        self.process = secrets.token_hex(8)
        self._path = folder / "agent.json"
        self._on_disk = b""
        folder.mkdir(mode=0o700, exist_ok=True)
        inode = folder.stat().st_ino
        try:
            self._record = record = msgspec.json.decode(self._path.read_bytes(), type=SavedIdentity)
        except FileNotFoundError:
            self._record = record = SavedIdentity(name, inode)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise LatchlogError(
                f"{self._path} is damaged; remove it, and the agent's open jobs become Unknown"
            ) from None
        if record.name != name:
            raise LatchlogError(f"the home {folder.parent} belongs to the agent {record.name}; choose another home")
        # A copy knows nothing of what the original has launched since.
        self.earlier = record.processes if record.inode == inode else []
        record.inode = inode
        record.processes = [*self.earlier, self.process]
        self._save()

    def follow(self, welcome: Welcome) -> None:
        """Records the engine that answered, so that no older one is obeyed again. Raises `Unavailable` if it is one."""
        record = self._record
        known = record.incarnations
        if known[-1:] == [welcome.incarnation]:
            if welcome.epoch < record.epoch:
                raise Unavailable(
                    "the engine is behind one that this agent has obeyed: it was replaced as the leader, "
                    "or its log is an older copy, which `latchlog restore` makes usable"
                )
        elif welcome.incarnation in known:
            raise Unavailable("the engine runs a log that has since been replaced by a restore")
        elif known and set(known).isdisjoint(welcome.ancestors):
            raise Unavailable("the engine runs another log than the one this home works for; choose another home")
        else:
            record.incarnations = [*dict.fromkeys([*known, *welcome.ancestors]), welcome.incarnation]
        record.epoch = welcome.epoch
        record.processes = [self.process]
        self.earlier = []
        self._save()

    def _save(self) -> None:
        if (encoded := msgspec.json.encode(self._record)) == self._on_disk:
            return
        try:
            write_atomically(self._path, encoded, replace=True)
            self._on_disk = encoded
        except OSError as error:
            raise LatchlogError(f"{self._path} cannot be written: {error.strerror}") from None
