"""What streams need of the engine that they run in."""

from typing import Protocol

from latchlog.engine.log.following import Source
from latchlog.engine.model.commands import Command, Receipt
from latchlog.engine.model.errors import Refused
from latchlog.engine.ports import SharedValues, Vault
from latchlog.engine.runtime.commit_loop import Runtime

# A stream is the subject of its alerts under this prefix.
SUBJECT_PREFIX = "stream:"


class StreamHost(Source, Protocol):
    runtime: Runtime
    shared: SharedValues
    vault: Vault

    async def execute_admitted(self, commands: list[Command | Refused], actor: str) -> list[Receipt | Refused]: ...
