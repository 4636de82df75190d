"""Which file system a folder is on."""

import os

import psutil

REMOTE_TYPES = ("nfs", "cifs", "smb", "afp", "webdav", "9p", "ceph", "lustre", "fuse.", "macfuse", "virtiofs")


def mount_point(directory: str) -> str:
    path = os.path.realpath(directory)
    while not os.path.ismount(path):
        path = os.path.dirname(path)
    return path


def is_remote(directory: str) -> bool:
    types = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    return types.get(mount_point(directory), "").startswith(REMOTE_TYPES)
