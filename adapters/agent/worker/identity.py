"""What an agent keeps on its disk about itself and the log it works for."""

import secrets
from pathlib import Path

import msgspec
from msgspec import Struct

from latchlog.adapters.agent.protocol import Welcome
from latchlog.adapters.system.durable_files import write_whole
from latchlog.engine.model.errors import LatchlogError, Unavailable


class Notes(Struct):
    """`processes` names the starts that the log may know this home by. `inode` tells a copy from the original.

    `incarnations` are those of the log, and the last is in force."""

    name: str
    inode: int
    processes: list[str] = []
    incarnations: list[str] = []
    epoch: int = 0


class Memory:
    """Use it with the home's lock held."""

    def __init__(self, folder: Path, name: str) -> None:
        self._path, self.process = folder / "agent.json", secrets.token_hex(8)
        self._saved = b""
        folder.mkdir(mode=0o700, exist_ok=True)
        inode = folder.stat().st_ino
        try:
            self._notes = notes = msgspec.json.decode(self._path.read_bytes(), type=Notes)
        except FileNotFoundError:
            self._notes = notes = Notes(name, inode)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise LatchlogError(
                f"{self._path} is damaged; remove it, and the agent's open jobs become Unknown"
            ) from None
        if notes.name != name:
            raise LatchlogError(f"the home {folder.parent} belongs to the agent {notes.name}; choose another home")
        # A copy knows nothing of what the original has launched since.
        self.earlier = notes.processes if notes.inode == inode else []
        notes.inode, notes.processes = inode, [*self.earlier, self.process]
        self._save()

    def follow(self, welcome: Welcome) -> None:
        """Raises `Unavailable` if the engine's orders may be stale. No later start obeys an older engine either."""
        notes = self._notes
        known = notes.incarnations
        if known[-1:] == [welcome.incarnation]:
            if welcome.epoch < notes.epoch:
                raise Unavailable(
                    "the engine is behind one that this agent has obeyed: it was replaced as the leader, "
                    "or its log is an older copy, which `latchlog restore` makes usable"
                )
        elif welcome.incarnation in known:
            raise Unavailable("the engine runs a log that has since been replaced by a restore")
        elif known and set(known).isdisjoint(welcome.ancestors):
            raise Unavailable("the engine runs another log than the one this home works for; choose another home")
        else:
            notes.incarnations = [*dict.fromkeys([*known, *welcome.ancestors]), welcome.incarnation]
        notes.epoch, notes.processes, self.earlier = welcome.epoch, [self.process], []
        self._save()

    def _save(self) -> None:
        if (encoded := msgspec.json.encode(self._notes)) == self._saved:
            return
        try:
            write_whole(self._path, encoded, replace=True)
            self._saved = encoded
        except OSError as error:
            raise LatchlogError(f"{self._path} cannot be written: {error.strerror}") from None
