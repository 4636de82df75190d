"""The `description`, `owner`, `tags` and `scope` of definitions."""

from latchlog.engine.rules.alerting.labels import SECTIONS
from latchlog.engine.rules.checks.checker import Checker, size_bytes


def check_labels(checker: Checker) -> None:
    most_bytes = checker.limits.comment_bytes
    for section in SECTIONS:
        for name, spec in getattr(checker.definitions, section).items():
            path = (section, name)
            if spec.description and size_bytes(spec.description) > most_bytes:
                checker.error((*path, "description"), f"is longer than the limit of {most_bytes:,} bytes")
            if spec.owner is not None:
                checker.name((*path, "owner"), spec.owner)
            for index, tag in enumerate(spec.tags):
                checker.name((*path, "tags", index), tag)
            for index, glob in enumerate(spec.scope):
                if not glob or "," in glob:
                    checker.error((*path, "scope", index), "no name can match it; write each glob as an item of a list")
