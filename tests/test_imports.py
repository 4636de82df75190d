"""The rules about imports hold, and each of them can be broken. `make lint` checks those in pyproject.toml."""

import os
import shutil
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter

import grimp
import pytest

from tests.checkout import CHECKOUT

LINT = "import sys; from importlinter.cli import lint_imports; sys.exit(lint_imports(no_cache=True))"


def order_modules(graph):
    """The contracts compare siblings, so they miss a circle through a package's own `__init__.py`."""
    TopologicalSorter({name: graph.find_modules_directly_imported_by(name) for name in graph.modules}).prepare()


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("latchlog", cache_dir=None)
    order_modules(graph)
    graph.add_import(importer="latchlog.adapters.cli.program", imported="latchlog.adapters.cli")
    with pytest.raises(CycleError):
        order_modules(graph)


@pytest.mark.parametrize(
    ("file", "added", "contract"),
    [
        ("engine/rules/decide.py", "import uuid", "The core is pure"),
        ("engine/model/entries/jobs.py", "from secrets import token_hex", "The core is pure"),
        ("projections/state.py", "import latchlog.engine.runtime.listeners", "The core is pure"),
        ("projections/state.py", "import latchlog.engine.rules.text.scope", "Layers"),
        ("engine/ports.py", "import latchlog.adapters.home.layout", "The engine knows no adapter"),
        ("engine/log/rebuild.py", "import latchlog.engine.runtime.listeners", "The engine has layers"),
        ("engine/unplaced.py", "", "The engine has layers"),
        # Between two modules, and between two packages whose modules form no circle.
        ("adapters/access/roles.py", "if TYPE_CHECKING: import latchlog.adapters.access.tokens", "No import circles"),
        ("adapters/system/signals.py", "def late(): import latchlog.adapters.access.roles", "No import circles"),
    ],
)
def test_an_import_breaks_its_contract(tmp_path, file, added, contract):
    package = tmp_path / "latchlog"
    shutil.copytree(CHECKOUT / "src/latchlog", package, ignore=shutil.ignore_patterns("__pycache__", "static"))
    shutil.copy(CHECKOUT / "pyproject.toml", tmp_path)
    with (package / file).open("a") as source:
        source.write(f"\n{added}\n")
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    linted = subprocess.run([sys.executable, "-c", LINT], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert linted.returncode == 1
    assert f"{contract} BROKEN" in linted.stdout
