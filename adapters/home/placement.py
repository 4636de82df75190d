"""Where a home may be."""

from latchlog.adapters.home.layout import Home
from latchlog.adapters.system.mounts import file_system_type
from latchlog.engine.model.errors import LatchlogError

NETWORK_TYPES = ("nfs", "cifs", "smb", "afp", "webdav", "davfs", "ceph", "lustre", "glusterfs", "sshfs", "s3fs")


def refuse_network_home(home: Home) -> None:
    """SQLite's write-ahead log relies on locks and shared memory that a network file system does not honour."""
    for path in (home.log, home.history):  # Either may be a link to somewhere else.
        kind = file_system_type(str(path))
        if kind.removeprefix("fuse.").startswith(NETWORK_TYPES):
            raise LatchlogError(
                f"{path} is on a network file system ({kind}), where SQLite's write-ahead log can be corrupted; "
                "move the home to a local disk. Backups and archives may stay on the network"
            )
