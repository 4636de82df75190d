"""The class that users write a projection as."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from msgspec import Struct

from latchlog.engine.model.entries import Entry
from latchlog.engine.model.errors import LatchlogError


class Projection(Struct):
    """A view of your own over the log. Its fields are its state, and `apply` folds one entry into them.

    class Failures(latchlog.Projection):
        version = 1
        types = ["job.status_changed"]
        by_job: dict[str, int] = {}

        def apply(self, entry: latchlog.Entry) -> None:
            if isinstance(entry, latchlog.entries.JobStatusChanged) and entry.status is latchlog.Status.FAILED:
                self.by_job[entry.definition] = self.by_job.get(entry.definition, 0) + 1

    Change `version` when you change what `apply` does, and its checkpoint is rebuilt. `types` are globs for the entry
    types that it needs. With none, it is given every entry.
    """

    version: ClassVar[int | str] = 1
    types: ClassVar[Sequence[str]] = ()

    def apply(self, entry: Entry) -> None:
        raise NotImplementedError("a projection needs an `apply` method")


P = TypeVar("P", bound=Projection)


class ProjectionFailed(LatchlogError):
    """A projection's own code raised, or its state cannot be checkpointed. The engine is unaffected."""
