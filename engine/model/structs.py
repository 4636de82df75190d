"""A way to make the fields of a much-changed struct quicker to set."""

from typing import TypeVar

from msgspec import Struct

S = TypeVar("S", bound=type[Struct])


def quick_to_set(kind: S) -> S:
    """Lets Python set the fields as it sets plain slots, at 20 ns less each. A job's life sets seventy.

    msgspec's own setter adds only the upkeep of the garbage collector, which does not follow a `gc=False` struct.
    """
    assert not kind.__struct_config__.gc and not kind.__struct_config__.frozen
    kind.__setattr__ = object.__setattr__  # type: ignore[method-assign]
    kind.__delattr__ = object.__delattr__  # type: ignore[method-assign]
    return kind
