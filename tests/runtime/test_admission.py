"""A command from Python is admitted as its JSON would be, whether or not it is copied."""

from enum import StrEnum

import msgspec
import pytest

from latchlog import RaiseEvent, Refused
from latchlog.engine.model.limits import DEFAULT_LIMITS
from latchlog.engine.runtime import admission


class Named(StrEnum):
    A = "A"


class Text(str): ...


VALUES = [None, "", "A", " A", "a,b", "é", "\ud800", "\0" * 11_000, "x" * 70_000, Named.A, Text("A"), 1, b"A", ["A"]]


def alone(command):
    return admission.copy_of(command, DEFAULT_LIMITS)


def in_a_batch(command):
    return admission.copies_of([command], DEFAULT_LIMITS)[0]


def outcome(admit, command):
    try:
        admitted = admit(command)
    except Refused as refusal:
        admitted = refusal
    if isinstance(admitted, Refused):
        return admitted.reason, str(admitted)
    return [(type(value), value) for value in msgspec.structs.astuple(admitted)]


@pytest.mark.parametrize("field", RaiseEvent.__struct_fields__)
def test_a_raise_is_admitted_as_the_mapping_that_spells_it(field):
    for value in VALUES:
        fields = {"event": "A", field: value}
        expected = outcome(alone, {"type": "event.raise", **fields})
        assert outcome(alone, RaiseEvent(**fields)) == expected
        assert outcome(in_a_batch, RaiseEvent(**fields)) == expected


def test_a_batch_is_cut_loose_from_the_list_and_the_data_that_the_caller_holds():
    data = {"rows": [1]}
    plain = [RaiseEvent("A", key=""), RaiseEvent("A")]
    admission.copies_of(plain, DEFAULT_LIMITS)
    admitted = admission.copies_of([RaiseEvent("A"), RaiseEvent("A", data=data)], DEFAULT_LIMITS)
    data["rows"].append(2)
    assert plain == [RaiseEvent("A", key=""), RaiseEvent("A")]
    assert admitted[1].data == {"rows": [1]}
