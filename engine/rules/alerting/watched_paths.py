"""Which event an alert about a watched folder or file belongs to, so that it reaches that event's team."""

from fnmatch import fnmatchcase
from posixpath import normpath, split

from latchlog.engine.model.definitions import Definitions, FileRule


def about_path(definitions: Definitions, subject: str) -> str | None:
    """Like `events.Feed`, for a subject like `file:/in/a.csv` or `file:AGENT:/in`. If several watch it, the first."""
    if subject.startswith("file:"):
        for name, event in definitions.events.items():
            if any(_watches(rule, subject) for rule in event.files):
                return f"events.{name}"
    return None


def _watches(rule: FileRule, subject: str) -> bool:
    folder = "file:" + (f"{rule.agent}:" if rule.agent else "") + normpath(rule.directory)
    parent, name = split(subject)
    return subject == folder or (parent == folder and fnmatchcase(name.lower(), rule.pattern.lower()))
