"""Which refusals reach the log."""

from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from latchlog.engine.model.commands import Command, SetProperty
from latchlog.engine.model.entries import UNSTAMPED, CommandRefused
from latchlog.engine.model.errors import Refused

WINDOW = timedelta(minutes=1)
MOST_IN_A_WINDOW = 20
MOST_COMMAND_BYTES = 2**17


class RefusalLog:
    """Lets auditors see refused actions without letting a caller in a loop fill the disk."""

    def __init__(self) -> None:
        self._windows: dict[str, tuple[datetime, int]] = {}

    def report(self, actor: str, refusal: Refused, command: Command | None, now: datetime) -> CommandRefused | None:
        since, count = self._windows.get(actor, (now, 0))
        unlogged = 0
        if abs(now - since) >= WINDOW:
            since, count, unlogged = now, 0, max(0, count - MOST_IN_A_WINDOW)
        self._windows[actor] = (since, count + 1)
        if count >= MOST_IN_A_WINDOW:
            return None
        if isinstance(command, SetProperty):  # It may be a secret that was sent without saying so.
            command = replace(command, value="")
        if len(msgspec.json.encode(command)) > MOST_COMMAND_BYTES:
            command = None
        return CommandRefused(0, UNSTAMPED[1], actor, None, refusal.reason, str(refusal)[:4096], command, unlogged)
