"""Collects problems, and words each one with the place it is in."""

from collections.abc import Collection

from latchlog.engine.model.definitions import MAIN
from latchlog.engine.model.errors import Problem, suggestion
from latchlog.engine.model.projects import SECTIONS
from latchlog.engine.rules.text.walking import KeyPath

# What one member of each collection is called.
NOUNS = {
    **{
        f"{noun}s": noun
        for noun in (
            *("target", "calendar", "window", "queue", "event", "job", "profile", "workflow", "schedule", "stream"),
            *("trigger", "phase", "task", "parameter", "step", "outcome", "resource"),
        )
    },
    "properties": "property",
    "frequencies": "frequency",
    "files": "file rule",
    "open": "opening",
    "on_clear": "on_clear command",
    "on_completion": "on_completion command",
    "env": "env variable",
}
_ONLY_TASK = ("phases", 0, "tasks", MAIN)
# How many names may be compared in all, so that thousands of wrong names among thousands stay quick.
_COMPARISONS = 100_000


class UnknownName(Problem, frozen=True):
    """A reference to something that is not defined, which another project might define."""


class ProblemReport:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._comparisons_left = _COMPARISONS

    def error(self, path: KeyPath, message: str | None) -> None:
        """Records an error. With no message it does nothing, so it takes the result of a `..._problem` function."""
        if message:
            self.problems.append(Problem(self.sentence(path, message), path))

    def warn(self, path: KeyPath, message: str) -> None:
        self.problems.append(Problem(self.sentence(path, message), path, warning=True))

    def known(self, path: KeyPath, noun: str, name: str, names: Collection[str]) -> bool:
        if name in names:
            return True
        message = self.sentence(path, f"there is no {noun} named {name[:256]!r}{self.suggestion(name, names)}")
        kind = UnknownName if f"{noun}s" in SECTIONS else Problem
        self.problems.append(kind(message, path))
        return False

    def suggestion(self, name: str, names: Collection[str]) -> str:
        if self._comparisons_left <= 0:
            return ""
        self._comparisons_left -= len(names) * (1 + len(name) // 32) ** 2
        return suggestion(name, names)

    @staticmethod
    def sentence(path: KeyPath, message: str) -> str:
        """Starts `message` with its place: `job 'Load', trigger 2, command: ...`."""
        if path[2:6] == _ONLY_TASK:
            path = path[:2] + path[6:]
        words = []
        steps = list(reversed(path))
        while steps:
            step = steps.pop()
            if steps and isinstance(steps[-1], int):
                words.append(f"{NOUNS.get(str(step), step)} {int(steps.pop()) + 1}")
            elif steps and step in NOUNS:
                words.append(f"{NOUNS[str(step)]} {str(steps.pop())[:256]!r}")
            else:
                text = str(step)[:256]
                words.append(text if text.isidentifier() else repr(text))
        return f"{', '.join(words)}: {message}" if words else message
