"""Lets the children of a fork server find and compile a task's module once, for all that will import it.

Only the search and the compiling are saved: each child runs the module's code itself. For each task, the files and
folders that the search depended on are checked, so an edit is used by the very next one.

The server must not touch those files, which may be on a mount that hangs. So a child does the checking and any new
search, which it sends to the server for later children to inherit.
"""

import marshal
import os
import socket
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module, machinery
from importlib.util import module_from_spec, spec_from_file_location
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from latchlog.adapters.tasks.programs.bytecode import is_settled

_MOST_REMEMBERED = 256
# The system may allow less. Each child then makes that search itself.
_LARGEST_SEARCH_BYTES = 2**20
# In the order that Python tries them.
_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)

Stamp = tuple[int, ...]


class Precompiled(NamedTuple):
    """A module that was found in `folder`. `attributes` are those that it has before its `code` is run."""

    attributes: dict[str, Any]
    code: CodeType
    folder: str


def import_precompiled(modules: Sequence[Precompiled], name: str) -> ModuleType:
    """Imports `name`. `modules` lead to it from its outermost package, and Python imports whatever they leave out."""
    for attributes, code, folder in modules:
        module_name = attributes["__name__"]
        package, _, last_name = module_name.rpartition(".")
        # A package's own code may have imported it already, or said that it is elsewhere.
        if module_name in sys.modules or (package and getattr(sys.modules[package], "__path__", None) != [folder]):
            break
        # Made here, since what a child inherits is not freed when it ends.
        module = sys.modules[module_name] = ModuleType(module_name)
        vars(module).update(attributes)
        exec(code, vars(module))
        if package:
            setattr(sys.modules[package], last_name, sys.modules[module_name])
    return sys.modules.get(name) or import_module(name)


class _Search(NamedTuple):
    """What was found of a module and its packages. It holds for as long as each path has its stamp."""

    modules: list[Precompiled]
    stamps: dict[str, Stamp]


class _Unsettled(Exception):
    pass


class Precompiler:
    """The server calls `receive` when `inbox` can be read, and each child calls `modules_for` and `close`."""

    def __init__(self) -> None:
        self._searches: dict[tuple[str, str], _Search] = {}
        receiver, sender = socket.socketpair(type=socket.SOCK_DGRAM)
        with suppress(OSError):
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _LARGEST_SEARCH_BYTES)
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _LARGEST_SEARCH_BYTES)
        sender.setblocking(False)
        self.inbox = receiver.detach()
        self._outbox = sender.detach()

    def modules_for(self, directory: str, name: str) -> list[Precompiled]:
        """What an import of `name` is sure to find now, with `directory` first on its path."""
        try:
            search = self._searches.get((directory, name))
            if search is None or not _holds(search):
                search = _search(directory, name)
                self._send(directory, name, search)
        except (OSError, ValueError, _Unsettled):
            return []
        return search.modules

    def close(self) -> None:
        os.close(self.inbox)
        os.close(self._outbox)

    def _send(self, directory: str, name: str, search: _Search) -> None:
        modules = [(each["__name__"], each["__file__"], code, folder) for each, code, folder in search.modules]
        message = marshal.dumps((directory, name, modules, search.stamps))
        if len(message) <= _LARGEST_SEARCH_BYTES:
            with suppress(OSError):
                os.write(self._outbox, message)

    def receive(self) -> None:
        directory, name, modules, stamps = marshal.loads(os.read(self.inbox, _LARGEST_SEARCH_BYTES))
        if len(self._searches) >= _MOST_REMEMBERED:
            self._searches.clear()
        self._searches[directory, name] = _Search([_precompiled(*module) for module in modules], stamps)


def _precompiled(name: str, path: str, code: CodeType, folder: str) -> Precompiled:
    spec = spec_from_file_location(name, path)
    assert spec
    return Precompiled(vars(module_from_spec(spec)), code, folder)


def _holds(search: _Search) -> bool:
    try:
        for path, stamp in search.stamps.items():
            if _stamp_of(os.stat(path)) != stamp:
                return False
    except FileNotFoundError:
        return False
    return True


def _stamp(path: str) -> Stamp:
    status = os.stat(path)
    if not is_settled(status.st_mtime):
        raise _Unsettled
    return _stamp_of(status)


def _stamp_of(status: os.stat_result) -> Stamp:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _search(directory: str, dotted_name: str) -> _Search:
    """Follows the name for as long as it leads to plain source files in the directory."""
    search = _Search(modules=[], stamps={directory: _stamp(directory)})
    folder = os.path.realpath(directory)
    name = ""
    for part in dotted_name.split("."):
        name = f"{name}.{part}" if name else part
        # If it is not a package, it would be one as soon as it had an `__init__.py`.
        subfolder = os.path.join(folder, part)
        with suppress(FileNotFoundError):
            search.stamps[subfolder] = _stamp(subfolder)
        spec = (
            machinery.BuiltinImporter.find_spec(name)
            or machinery.FrozenImporter.find_spec(name)
            or machinery.FileFinder(folder, *_LOADERS).find_spec(name)
        )
        if spec is None or not isinstance(spec.loader, machinery.SourceFileLoader):
            break
        search.stamps[spec.loader.path] = _stamp(spec.loader.path)
        if (code := _compile(spec.loader)) is None:
            break
        search.modules.append(_precompiled(name, spec.loader.path, code, folder))
        if spec.submodule_search_locations is None:
            break
        folder = subfolder
    return search


def _compile(loader: machinery.SourceFileLoader) -> CodeType | None:
    """Gives None if there is an error or a warning, which the task must meet for itself."""
    with suppress(Exception), warnings.catch_warnings(action="error"):
        return loader.get_code(loader.name)
    return None
