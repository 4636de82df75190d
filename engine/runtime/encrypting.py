"""Encrypting a command for a private event as it is about to be decided, so that the rules never see its text.

That moment is the one at which it is certain whether the event is private, and which keys are erased. A command whose
key is not ready waits at the front of the inbox while the commit loop fetches it.
"""

from contextlib import suppress

from msgspec.structs import replace

from latchlog.engine.log.event_keys import EventKeys
from latchlog.engine.model.commands import ClearEvent, Command, RaiseEvent, WithdrawEvent
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.private import key_prefix
from latchlog.engine.rules.events.lifecycle import find_pending
from latchlog.engine.rules.time.date_keys import stored_key
from latchlog.projections.state import State

_ABOUT_AN_EVENT = (RaiseEvent, ClearEvent, WithdrawEvent)


def prefix_for(state: State, command: Command | Refused) -> str | None:
    """Says which key encrypts the command, if it has anything private."""
    if not isinstance(command, _ABOUT_AN_EVENT) or not _private_parts(command):
        return None
    event, key = _subject(state, command)
    return key_prefix(event, key) if event is not None and event in state.private_events else None


def encrypted(state: State, keys: EventKeys, command: Command) -> Command:
    if (prefix := prefix_for(state, command)) is None:
        return command
    occasion = command.request_id or str(state.position)
    parts = {kind: keys.encrypt(prefix, kind, value, occasion) for kind, value in _private_parts(command).items()}
    return replace(command, **parts)


def fit_to_log(state: State, command: Command | None) -> Command | None:
    """A refused command, less what may be private. An event that is unknown may be a private one, mistyped."""
    if state.private_events and isinstance(command, _ABOUT_AN_EVENT):
        event, _ = _subject(state, command)
        if event in state.private_events or event not in state.events:
            return replace(command, **dict.fromkeys(_private_parts(command)))
    return command


def _private_parts(command: Command) -> dict[str, object]:
    parts: dict[str, object] = {}
    # A blank comment stays blank, so that it can't pass for a required one.
    if (command.comment or "").strip():
        parts["comment"] = command.comment
    if (data := getattr(command, "data", None)) is not None:
        parts["data"] = data
    return parts


def _subject(state: State, command: RaiseEvent | ClearEvent | WithdrawEvent) -> tuple[str | None, str | None]:
    with suppress(Refused):  # The rules will refuse it too.
        if command.event is None:
            return find_pending(state, getattr(command, "id", None) or 0)
        if command.key and command.event in state.events:
            return command.event, stored_key(state.definitions, command.event, command.key)
    return command.event, command.key
