"""A scenario can expect every kind of alert that the rules raise in a simulation, and no other."""

import ast
import importlib
import inspect
import pkgutil

from latchlog.adapters.scenarios.expectations import ALERT_KINDS
from latchlog.engine import rules

# These need an agent, a watched folder, a backup or a fault in the rules.
OUT_OF_REACH = {"agent_silent", "file_repeated", "restored", "set_aside"}


def kinds_raised_in(module):
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        match node:
            case ast.Call(func=ast.Name("alert" | "add_cause" | "add_causes"), args=[_, ast.Constant(kind), *_]):
                yield kind
            case ast.Call(func=ast.Name("alert" | "add_cause" | "add_causes"), args=[_, ast.Name(name), *_]) if (
                name.isupper()
            ):
                yield getattr(module, name)


def test_the_list_follows_the_rules():
    modules = (
        importlib.import_module(each.name) for each in pkgutil.walk_packages(rules.__path__, f"{rules.__name__}.")
    )
    assert {kind for module in modules for kind in kinds_raised_in(module)} - OUT_OF_REACH == set(ALERT_KINDS)
