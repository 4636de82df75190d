"""The commands that an embedded engine and a remote one have in common."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any

from latchlog.engine.model.commands import ClearEvent, Command, RaiseEvent, Receipt, Scalar, SubmitJob
from latchlog.engine.model.errors import Refused

CommandLike = Command | Mapping[str, Any]


class Commands(ABC):
    """Each method returns once its command is durable, and raises `Refused` if it changed nothing."""

    @abstractmethod
    def execute(self, command: CommandLike) -> Awaitable[Receipt]:
        """Carries out any command, given as an object or as a mapping with a `type`.

        await engine.execute(latchlog.KillJob(12))
        await engine.execute({"type": "queue.hold", "queue": "nightly"})
        """

    @abstractmethod
    async def execute_many(self, commands: Sequence[CommandLike]) -> list[Receipt | Refused]:
        """Carries out each command in order, and gives a receipt or a refusal for each."""

    async def raise_event(
        self,
        event: str,
        *,
        key: str | None = None,
        comment: str | None = None,
        data: Any = None,
        request_id: str | None = None,
    ) -> Receipt:
        """Raises an event, or queues it behind one that is Raised. A repeat with the same `request_id` does nothing.

        await engine.raise_event("Bank.Statement", data={"rows": 120}, request_id="statement-2027-03-01")
        """
        return await self.execute(RaiseEvent(event, key, data, comment=comment, request_id=request_id))

    async def clear_event(
        self,
        event: str,
        *,
        key: str | None = None,
        id: int | None = None,
        comment: str | None = None,
        request_id: str | None = None,
    ) -> Receipt:
        """Clears a Raised event, so that the next Pending one is raised. With `id`, only if that is the one."""
        return await self.execute(ClearEvent(event, key, id=id, comment=comment, request_id=request_id))

    async def submit(self, job: str, parameters: Mapping[str, Scalar] | None = None, **options: Any) -> int:
        """Submits a job and returns its id. `options` are the other fields of `SubmitJob`.

        id = await engine.submit("Report", {"REGION": "EU"}, hold=True)
        """
        receipt = await self.execute(SubmitJob(job, dict(parameters or {}), **options))
        assert receipt.id is not None
        return receipt.id
