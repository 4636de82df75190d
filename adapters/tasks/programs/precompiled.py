"""Lets a fork server find and compile a task's module once, for all the children that will import it.

Only the search and the compiling are saved: each child runs the module's code itself. For each task, the files and
folders that the search depended on are checked, so an edit is used by the very next one.
"""

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module, machinery
from importlib.util import module_from_spec
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from latchlog.adapters.tasks.programs.bytecode import is_settled

_MOST_REMEMBERED = 256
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
    def __init__(self) -> None:
        self._searches: dict[tuple[str, str], _Search] = {}

    def modules_for(self, directory: str, name: str) -> list[Precompiled]:
        """What an import of `name` is sure to find now, with `directory` first on its path."""
        try:
            search = self._searches.get((directory, name))
            if search is None or any(_stamp(path) != stamp for path, stamp in search.stamps.items()):
                if len(self._searches) >= _MOST_REMEMBERED:
                    self._searches.clear()
                search = self._searches[directory, name] = _search(directory, name)
        except (OSError, ValueError, _Unsettled):
            self._searches.pop((directory, name), None)
            return []
        return search.modules


def _stamp(path: str) -> Stamp:
    status = os.stat(path)
    if not is_settled(status.st_mtime):
        raise _Unsettled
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
        search.modules.append(Precompiled(vars(module_from_spec(spec)), code, folder))
        if spec.submodule_search_locations is None:
            break
        folder = subfolder
    return search


def _compile(loader: machinery.SourceFileLoader) -> CodeType | None:
    """Gives None if there is an error or a warning, which the task must meet for itself."""
    with suppress(Exception), warnings.catch_warnings(action="error"):
        return loader.get_code(loader.name)
    return None
