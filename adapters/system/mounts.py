"""Which file system a folder is on."""

import os

import psutil

REMOTE_TYPES = ("nfs", "cifs", "smb", "afp", "webdav", "9p", "ceph", "lustre", "fuse.", "macfuse", "virtiofs")


def mount_point(directory: str) -> str:
    path = os.path.realpath(directory)
    while not os.path.ismount(path):
        path = os.path.dirname(path)
    return path


def file_system_type(path: str) -> str:
    types = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    return types.get(mount_point(path), "")


def is_remote(directory: str) -> bool:
    return file_system_type(directory).startswith(REMOTE_TYPES)
