"""Setting, incrementing and deleting properties by command."""

import re

from latchlog.engine.model.commands import DeleteProperty, IncrementProperty, SetProperty, as_text
from latchlog.engine.model.entries import PropertyDeleted, PropertySet
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.rules.decision import Decision

_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,30}")


def set_property(d: Decision, command: SetProperty) -> None:
    if command.secret and d.source is not None:
        raise Refused("denied", "a fired command cannot set a secret")
    if not command.secret and not isinstance(d.state.properties.get(command.name, ""), str):
        raise Refused("not_allowed", f"{command.name!r} is a secret; set it as one, or delete it first")
    d.accept(command)
    d.act(PropertySet, command.name, value=as_text(command.value), secret=command.secret)


def increment_property(d: Decision, command: IncrementProperty) -> None:
    properties = d.state.properties
    value = properties.get(command.name, d.state.definitions.properties.get(command.name))
    if value is None:
        raise unknown("property", command.name, [*properties, *d.state.definitions.properties])
    if not (isinstance(value, str) and _WHOLE_NUMBER.fullmatch(value)):
        raise Refused("not_allowed", f"{command.name!r} is not a whole number; set it to one first")
    if not _WHOLE_NUMBER.fullmatch(str(command.by)):
        raise Refused("invalid", f"{str(command.by)[:80]!r} is not a whole number to add to {command.name!r}")
    d.accept(command)
    d.act(PropertySet, command.name, value=str(int(value) + int(command.by)))


def delete_property(d: Decision, command: DeleteProperty) -> None:
    value = d.state.properties.get(command.name)
    if value is None and command.name in d.state.definitions.properties:
        raise Refused("not_allowed", f"{command.name} comes from the definitions; remove it there")
    if value is None:
        raise unknown("property", command.name, d.state.properties)
    if d.source is not None and not isinstance(value, str):
        raise Refused("denied", "a fired command cannot delete a secret")
    d.accept(command)
    d.act(PropertyDeleted, command.name)
