"""The types of `latchlog.sync` keep in step with the async classes. mypy's view of them is tested with the Apps."""

import inspect

import pytest

import latchlog
from latchlog.adapters.python import blocking_types
from latchlog.adapters.python.export import Export


def parameters_by_method(kind):
    methods = inspect.getmembers(kind, inspect.isfunction)
    return {name: list(inspect.signature(method).parameters) for name, method in methods if not name.startswith("_")}


@pytest.mark.parametrize("kind", [latchlog.Engine, latchlog.Client, Export])
def test_every_method_is_typed(kind):
    typed = getattr(blocking_types, kind.__name__)
    assert parameters_by_method(typed) == parameters_by_method(kind)


def test_the_types_can_be_named_in_an_annotation():
    def report(engine: latchlog.sync.Engine, live: latchlog.sync.LiveProjection[latchlog.Projection]): ...

    assert list(inspect.get_annotations(report)) == ["engine", "live"]
