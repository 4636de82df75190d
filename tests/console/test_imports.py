"""The console's modules import each other in one direction only."""

import re
from graphlib import TopologicalSorter

from tests.checkout import CHECKOUT

STATIC = (CHECKOUT / "adapters/console/static").resolve()
IMPORT = re.compile(r"""\b(?:from|import)\s*\(?["'](\.[^"']+\.js)["']""")


def test_there_is_no_import_circle():
    imports = {
        module: {(module.parent / name).resolve() for name in IMPORT.findall(module.read_text())}
        for module in STATIC.rglob("*.js")
    }
    # Were the pattern to miss imports, some module would seem unused.
    assert set().union(*imports.values()) == imports.keys() - {STATIC / "main.js"}
    TopologicalSorter(imports).prepare()  # Raises CycleError, which names the circle.
