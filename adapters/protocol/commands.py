"""The commands that an embedded engine and a remote one have in common."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar, overload

from latchlog.adapters.apps.functions import job_function
from latchlog.adapters.protocol.job_failed import JobFailed
from latchlog.engine.model.commands import ClearEvent, Command, RaiseEvent, Receipt, SubmitJob
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.statuses import FINISHED_OK
from latchlog.engine.model.views import JobView

CommandLike = Command | Mapping[str, Any]
P = ParamSpec("P")
R = TypeVar("R")


class Commands(ABC):
    """What an engine can be told to do. Each returns once durable, and raises `Refused` if it changed nothing."""

    @abstractmethod
    def execute(self, command: CommandLike) -> Awaitable[Receipt]:
        """Carries out any command, given as an object or as a mapping with a `type`.

        await engine.execute(latchlog.KillJob(12))
        await engine.execute({"type": "queue.hold", "queue": "nightly"})
        """

    @abstractmethod
    async def execute_many(self, commands: Sequence[CommandLike]) -> list[Receipt | Refused]:
        """Carries out each command in order, and gives a receipt or a refusal for each."""

    @abstractmethod
    async def wait(self, job: int) -> JobView:
        """Returns the job once it has finished."""

    def _begin(self, command: CommandLike) -> Awaitable[Receipt]:
        """`execute` for a caller that awaits at once, which an engine can serve without another coroutine."""
        return self.execute(command)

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
        return await self._begin(RaiseEvent(event, key, data, comment=comment, request_id=request_id))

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
        return await self._begin(ClearEvent(event, key, id=id, comment=comment, request_id=request_id))

    async def submit(
        self, /, job: str | Callable[..., Any], parameters: Mapping[str, Any] | None = None, **options: Any
    ) -> int:
        """Submits a job and returns its id. `options` are the other fields of `SubmitJob`.

        id = await engine.submit("Report", {"REGION": "EU"}, hold=True)
        id = await engine.submit(total, {"prices": [1, 2]}, request_id="order-17")
        """
        if callable(job):
            function = job_function(job)
            job, parameters = function.name, function.parameters((), parameters or {})
        receipt = await self._begin(SubmitJob(job, dict(parameters or {}), **options))
        assert receipt.id is not None
        return receipt.id

    @overload
    async def run(self, function: Callable[P, Coroutine[Any, Any, R]], /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    @overload
    async def run(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    async def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Runs an App's function as a job, and returns its result or raises `JobFailed`. If cancelled, the job goes on.

        await engine.run(total, prices=[1, 2])
        """
        job = job_function(function)
        receipt = await self._begin(SubmitJob(job.name, job.parameters(args, kwargs)))
        assert receipt.id is not None
        view = await self.wait(receipt.id)
        if view.status is not FINISHED_OK:
            raise JobFailed(view)
        return job.typed_result(view.id, view.result)
