"""Checking that each commit follows from the one before it."""

from latchlog.engine.model.commits import Commit, CorruptLog, Head, chained


class Broken(CorruptLog):
    """The log is damaged somewhere from position `first` to `last`."""

    def __init__(self, first: int, last: int, text: str) -> None:
        super().__init__(text)
        self.first = first
        self.last = last


class Chain:
    """Follows commits from `head`, and raises `Broken` at the first that doesn't belong."""

    def __init__(self, head: Head | None = None) -> None:
        self.head = head or Head()
        self.commits = 0

    def add(self, commit: Commit) -> None:
        expected = self.head.position + 1
        if commit.first != expected:
            text = f"position {expected} should come next, but {label(commit)} does: commits were removed or reordered"
            raise Broken(expected, max(expected, commit.first - 1), text)
        if commit.hash != chained(self.head.hash, commit.data):
            raise Broken(commit.first, commit.last, f"{label(commit)} does not match its hash: it was changed")
        count = commit.data.count(b"\n")
        if not count or count != commit.last - commit.first + 1 or not commit.data.endswith(b"\n"):
            raise Broken(commit.first, commit.last, f"{label(commit)} holds {count} entries")
        self.head = commit.head
        self.commits += 1


def label(commit: Commit) -> str:
    if commit.first == commit.last:
        return f"the commit of position {commit.first}"
    return f"the commit of positions {commit.first} to {commit.last}"
