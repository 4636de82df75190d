"""Imports inline tasks' modules, keeping those of each job directory apart from the engine's and each other's.

A directory becomes a package with a private name. Its modules get an `import` that looks there first.
"""

import builtins
import importlib
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

_LONGEST_TURN_S = 10


class _Turns:
    """Lets one thread import at a time, since two that enter a library at different modules can deadlock in it.

    An import that outlasts its turn is taken to hang, and the next goes ahead.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holder: int | None = None
        self._ends_at_s = 0.0

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._changed:
            while self._holder is not None and (left_s := self._ends_at_s - time.monotonic()) > 0:
                self._changed.wait(left_s)
            self._holder = threading.get_ident()
            self._ends_at_s = time.monotonic() + _LONGEST_TURN_S
        try:
            yield
        finally:
            with self._changed:
                if self._holder == threading.get_ident():
                    self._holder = None
                    self._changed.notify_all()


_directories: dict[str, "_Directory"] = {}
_module_locks: dict[tuple[str, str], threading.Lock] = {}
_turns = _Turns()


def import_from(directory: str, name: str) -> ModuleType:
    path = os.path.realpath(directory)
    # The tasks of a module that hangs wait at its own lock, or each would use up a whole turn.
    with _module_locks.setdefault((path, name), threading.Lock()), _turns.take():
        if path not in _directories:
            _directories[path] = _Directory(path, f"_latchlog_directory_{len(_directories)}")
        return _directories[path].import_module(name)


class _Directory:
    def __init__(self, path: str, package: str) -> None:
        self._path = path
        self._prefix = package + "."
        self._private: dict[str, bool] = {}
        self._builtins = {**vars(builtins), "__import__": self._import}
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [path]
        sys.modules[package] = module_from_spec(spec)
        sys.meta_path.insert(0, self)

    def import_module(self, name: str) -> ModuleType:
        # The file may be newer than what was last seen of the directory.
        importlib.invalidate_caches()
        self._private = {top: True for top, private in self._private.copy().items() if private}
        return importlib.import_module(self._prefix + name if self._is_private(name) else name)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(self._prefix):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self._builtins)
        return spec

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level or not self._is_private(name):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(self._prefix + name, globals, locals, fromlist)
        return module if fromlist else sys.modules[self._prefix + name.partition(".")[0]]

    def _is_private(self, name: str) -> bool:
        top = name.partition(".")[0]
        private = self._private.get(top)
        if private is None:
            private = self._private[top] = self._holds_its_own(top)
        return private

    def _holds_its_own(self, top: str) -> bool:
        """Whether a plain import would miss the directory's module. One that it finds is shared with the program."""
        local = PathFinder.find_spec(top, [self._path])
        if local is None or top == "__main__":
            return False
        try:
            usual = find_spec(top)
        except ValueError:
            usual = None
        if usual is None:
            return True
        if local.origin is None:
            # A bare folder never hides a real package.
            return usual.origin is None and os.path.join(self._path, top) not in (
                usual.submodule_search_locations or ()
            )
        return os.path.realpath(usual.origin or "") != os.path.realpath(local.origin)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, own_builtins: dict[str, Any]) -> None:
        super().__init__(name, path)
        self._builtins = own_builtins

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)
