"""Ids in rising order, which mostly join at the back and leave at the front."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator

from msgspec import Struct


class OrderedIds(Struct, array_like=True):
    """A sorted set of ids. Those before `start` have left: deleting each at once would move all the others."""

    ids: list[int] = []
    start: int = 0

    def __bool__(self) -> bool:
        return bool(self.ids)

    def __iter__(self) -> Iterator[int]:
        return iter(self.ids[self.start :])

    @property
    def first(self) -> int:
        return self.ids[self.start]

    def __len__(self) -> int:
        return len(self.ids) - self.start

    def oldest(self, count: int) -> list[int]:
        return self.ids[self.start : self.start + count]

    def first_after(self, id: int) -> int | None:
        index = bisect_right(self.ids, id, self.start)
        return self.ids[index] if index < len(self.ids) else None

    def add(self, id: int) -> None:
        insort(self.ids, id, self.start)

    def remove(self, id: int) -> None:
        if id == self.first:
            self.start += 1
        else:
            del self.ids[bisect_left(self.ids, id, self.start)]
        if 2 * self.start >= len(self.ids):
            del self.ids[: self.start]
            self.start = 0
