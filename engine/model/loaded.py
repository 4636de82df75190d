"""Definitions that have been read. This is apart from the YAML reader, which most callers never need to import."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import InvalidDefinitions, Problem
from latchlog.engine.model.views import Changes


class Loaded(Struct, frozen=True):
    """Definitions, and where they came from.

    `files` holds the SHA-256 of each file that the definitions came from, by its absolute path.
    `settings` names those that were written. `locate` gives its file and line to a problem that is found later.
    `source` and `overlay` are the paths that the log will name."""

    definitions: Definitions
    warnings: list[Problem] = []
    files: dict[str, str] = {}
    settings: list[str] = []
    locate: Callable[[Problem], Problem] = lambda problem: problem
    source: str | None = None
    overlay: str | None = None

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Gives their files and lines to the faults that are found inside it."""
        try:
            yield
        except InvalidDefinitions as error:
            raise type(error)(self.located(error.problems)) from None

    def located(self, problems: Iterable[Problem]) -> list[Problem]:
        return sorted(map(self.locate, problems), key=lambda problem: (problem.file or "", problem.line or 0))

    def with_warnings(self, changes: Changes) -> Changes:
        return replace(changes, warnings=self.located([*self.warnings, *changes.warnings]))
