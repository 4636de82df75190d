"""What is remembered about one folder: which files raised events, and when the log may forget them."""

import hashlib
import os
import time
from pathlib import Path

from msgspec import Struct

from latchlog.adapters.files.reading import Listing, Stamp
from latchlog.adapters.files.rules import Place, Unusable
from latchlog.adapters.system import json_files
from latchlog.adapters.system.mounts import is_remote, mount_point

# How long a file is remembered once it is out of sight, with nothing to show that it was removed.
UNSEEN_S = 30 * 86_400


class SpentMarker(Struct):
    """A marker that is still in the folder, and the names that it has released."""

    stamp: Stamp
    move_to: str
    released: set[str] = set()


class SavedIndex(Struct):
    """The index's part in the journal. Without it files are read again and forgotten later, but none raises twice."""

    identity: tuple[int, int] | None = None
    modified_ns: int = 0
    mount: str = "/"
    digests: dict[str, tuple[Stamp, str]] = {}
    unseen_since: dict[str, float] = {}
    spent: dict[str, SpentMarker] = {}
    # The markers that have released files which stay where they are, by "event/name".
    used_markers: dict[str, tuple[str, Stamp]] = {}


def index_path(journal_folder: Path, directory: str) -> Path:
    return journal_folder / f"{hashlib.sha256(os.fsencode(directory)).hexdigest()[:32]}.notes"


class FolderIndex:
    def __init__(self, directory: str, path: Path) -> None:
        self._directory = directory
        self._path = path
        self._unsaved = False
        # The log's signatures, by file name.
        self.known: dict[Place, dict[str, str]] = {}
        try:
            self.saved = json_files.load(path, SavedIndex)
        except (OSError, ValueError):
            self.saved = SavedIndex()

    def save(self) -> None:
        if self._unsaved:
            json_files.save(self._path, self.saved)
            self._unsaved = False

    def digest(self, name: str, stamp: Stamp) -> str | None:
        noted = self.saved.digests.get(name)
        return noted[1] if noted and noted[0] == stamp else None

    def note_digest(self, name: str, stamp: Stamp, digest: str) -> None:
        self.saved.digests[name] = (stamp, digest)
        self._unsaved = True

    def has_raised(self, place: Place, name: str, stamp: Stamp) -> bool:
        digest = self.digest(name, stamp)
        return digest is not None and self.known[place].get(name) == stamp.signature(digest)

    def may_have_raised(self, place: Place, name: str, stamp: Stamp) -> bool:
        """Whether only reading a file can tell it from the one that raised its event, as after a chmod."""
        return self.digest(name, stamp) is None and self.known[place].get(name, "").startswith(stamp.signature(""))

    def note_markers_used(self, place: Place, name: str, markers: dict[str, Stamp]) -> None:
        for marker, stamp in markers.items():
            self.saved.used_markers[f"{place.event}/{name}"] = (marker, stamp)
            self._unsaved = True

    def has_used_marker(self, place: Place, name: str) -> bool:
        """Whether the marker that released earlier content of this name is still in the folder."""
        return f"{place.event}/{name}" in self.saved.used_markers

    def spend(self, marker: str, stamp: Stamp, name: str, move_to: str) -> None:
        if marker not in self.saved.spent or self.saved.spent[marker].stamp != stamp:
            self.saved.spent[marker] = SpentMarker(stamp, move_to)
        self.saved.spent[marker].released.add(name)
        self._unsaved = True

    def is_spent(self, marker: str, name: str) -> bool:
        return marker in self.saved.spent and name in self.saved.spent[marker].released

    def review(self, listing: Listing) -> set[str]:
        """Takes in a listing and returns the names to forget. Raises `Unusable` if it shows a bare mount point."""
        saved = self.saved
        files = listing.files
        now = time.time()
        identity = (listing.device, listing.inode)
        mount = saved.mount
        if identity != saved.identity:
            if not files and not os.path.ismount(mount):
                raise Unusable(f"{mount} is no longer mounted")
            mount = mount_point(self._directory)
        missing = {name for names in self.known.values() for name in names.keys() - files.keys()}
        newly_missing = missing - saved.unseen_since.keys()
        gone = {name for name in missing if now - saved.unseen_since.get(name, now) > UNSEEN_S}
        if newly_missing and self._shows_removals(listing):
            # A listing can skip a name that is being replaced.
            gone |= {name for name in newly_missing if not os.path.isfile(f"{self._directory}/{name}")}
        self.saved = SavedIndex(
            identity=identity,
            modified_ns=listing.before_ns,
            mount=mount,
            digests={name: noted for name, noted in saved.digests.items() if name in files or name in missing},
            unseen_since={name: saved.unseen_since.get(name, now) for name in missing - gone},
            spent={name: spent for name, spent in saved.spent.items() if files.get(name) == spent.stamp},
            used_markers={
                released: (marker, stamp)
                for released, (marker, stamp) in saved.used_markers.items()
                if marker in files and files[marker].looks_like(stamp)
            },
        )
        self._unsaved |= self.saved != saved
        return gone

    def _shows_removals(self, listing: Listing) -> bool:
        """Files were removed, not hidden by an outage, if this is the same folder and it has been written to."""
        if (listing.device, listing.inode) != self.saved.identity or listing.after_ns == self.saved.modified_ns:
            return False
        return bool(listing.files) or not is_remote(self._directory)
