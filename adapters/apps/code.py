"""Where an App's functions are, which version of them that is, and how a worker imports them."""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from types import ModuleType

from latchlog.engine.model.definitions import AppCode

SCRIPT = "__main__"
# A worker's name for a script, so that its `if __name__ == "__main__"` is false.
_IMPORTED_SCRIPT = "__latchlog_main__"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def locate(module_name: str) -> tuple[str, AppCode]:
    """The name that a worker imports a loaded module by, and its code. Raises `TypeError` if it has no file."""
    module = sys.modules.get(module_name)
    file = Path(os.path.abspath(getattr(module, "__file__", None) or ""))
    if module is None or not file.is_file():
        raise TypeError("a worker could not import it; define it in a file, not in a notebook or at a prompt")
    spec = module.__spec__
    is_script = module_name in (SCRIPT, _IMPORTED_SCRIPT)
    name = spec.name if spec and (spec.parent or not is_script) else SCRIPT
    root = file.parents[name.count(".") + (file.stem == "__init__")]
    own = root / file.relative_to(root).parts[0]
    digest = sha256()
    for source in sorted({*_sources(own, is_own=True), *_neighbours(root)}):
        if os.access(source, os.R_OK):
            digest.update(os.fsencode(source.relative_to(root)) + sha256(source.read_bytes()).digest())
    return name, AppCode(path=str(file if name == SCRIPT else root), version=digest.hexdigest()[:16])


def _neighbours(root: Path) -> Iterator[Path]:
    """The project's other modules and packages, any of which a job may import as it runs."""
    if root.name not in ("site-packages", "dist-packages"):
        for path in root.iterdir():
            yield from _sources(path, is_own=False)


def _sources(path: Path, *, is_own: bool) -> Iterator[Path]:
    if os.path.isfile(path):
        if is_own or path.suffix == ".py":
            yield path
    elif is_own or os.path.isfile(path / "__init__.py"):
        yield from filter(os.path.isfile, path.rglob("*.py"))


def import_code(path: str, name: str) -> ModuleType:
    """Imports an App's module. On a machine that lacks `path`, it is sought in the working directory."""
    if not os.path.exists(path):
        path = os.path.abspath(os.path.basename(path) if name == SCRIPT else os.curdir)
    folder = os.path.dirname(path) if name == SCRIPT else path
    if folder not in sys.path:
        sys.path.insert(0, folder)
    if name != SCRIPT:
        return import_module(name)
    for loaded in sys.modules[SCRIPT], sys.modules.get(_IMPORTED_SCRIPT):
        if loaded and os.path.abspath(getattr(loaded, "__file__", "")) == path:
            return loaded
    return _import_script(path)


def _import_script(path: str) -> ModuleType:
    """Runs a script without its main program, which is under a test of `__name__` or else follows its last `def`."""
    tree = ast.parse(Path(path).read_bytes(), path)
    name = _IMPORTED_SCRIPT
    if not any(isinstance(each, ast.If) and SCRIPT in ast.unparse(each.test) for each in tree.body):
        end = max((index + 1 for index, each in enumerate(tree.body) if isinstance(each, _DEFINITIONS)), default=0)
        tree.body[end:] = takewhile(_sets_a_constant, tree.body[end:])
    elif (stem := Path(path).stem).isidentifier() and stem not in sys.modules:
        # By this name, a process that `multiprocessing` spawns can import it too.
        name = stem
    module = sys.modules[name] = sys.modules[_IMPORTED_SCRIPT] = ModuleType(name)
    module.__file__ = path
    try:
        exec(compile(tree, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        for each in name, _IMPORTED_SCRIPT:
            sys.modules.pop(each, None)
        raise
    return module


def _sets_a_constant(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
        with suppress(ValueError, TypeError):
            ast.literal_eval(statement.value)
            return True
    return False
