"""A throwaway copy of the state that costs only what a decision touches."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, MutableMapping, MutableSequence
from copy import copy
from itertools import chain, islice
from types import MethodType
from typing import Any, cast

from msgspec import Struct

from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import Status
from latchlog.engine.rules.decision import FinishedJobs
from latchlog.projections.state import PendingEvent, State

# A container this small is quicker to copy than to overlay.
SMALL = 8
# Folds replace these whole, and entries quote them.
_NEVER_CHANGED = frozenset({"data", "parameters", "enabled"})
_GONE = object()


class Copier:
    """Copies on first use. What is one object in the original is one in the copy. `adapt` may edit each copy."""

    def __init__(self, adapt: Callable[[Any], None]) -> None:
        self._adapt = adapt
        # Each original is held too, so that its id is not used again.
        self._copies: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any, whole: bool = False) -> Any:
        kind = type(value)
        if kind is dict:
            return {k: self(v, whole) for k, v in value.items()} if whole or len(value) <= SMALL else _Dict(value, self)
        if kind is list:
            return [self(item, whole) for item in value] if value and _is_mutable(value[0]) else value.copy()
        if kind is deque:
            return value.copy() if len(value) <= SMALL else _Queue(value)
        if not _is_mutable(value):
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = value, (twin := copy(value))
            for name in value.__struct_fields__:
                if name not in _NEVER_CHANGED and type(field := getattr(value, name)) in (dict, list, deque):
                    # A job or a closed run may be written into an entry, where an overlay can't go.
                    is_stored = kind is Job or (kind is Run and value.status != "Open")
                    setattr(twin, name, self(field, whole or is_stored))
            self._adapt(twin)
        return self._copies[id(value)][1]

    def overlay(self, original: Mapping[Any, Any]) -> MutableMapping[Any, Any]:
        return _Dict(original, self)


class Draft:
    """Stands in for a `State`, which it never changes."""

    def __init__(self, state: State, copier: Copier) -> None:
        self._state = state
        self._copier = copier

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._state, name)
        value = MethodType(value.__func__, self) if isinstance(value, MethodType) else self._copier(value)
        setattr(self, name, value)
        return value


class DraftHistory:
    """Stands in for the jobs and runs that have left memory, with copies that are adapted like the draft's own."""

    def __init__(self, finished: FinishedJobs, copier: Callable[[Any], Any]) -> None:
        self._finished = finished
        self._copier = copier

    def job(self, id: int) -> Job | None:
        return cast(Job | None, self._copier(self._finished.job(id)))

    def jobs(self, ids: Collection[int]) -> dict[int, Job]:
        return {id: self._copier(job) for id, job in self._finished.jobs(ids).items()}

    def run(self, id: int) -> Run | None:
        return cast(Run | None, self._copier(self._finished.run(id)))

    def newest(self, definition: str, statuses: Collection[Status]) -> Iterator[Job]:
        return map(self._copier, self._finished.newest(definition, statuses))


def _is_mutable(value: Any) -> bool:
    return isinstance(value, Struct) and not value.__struct_config__.frozen and type(value) is not PendingEvent


class _Dict(MutableMapping[Any, Any]):
    """A dict that keeps its changes apart from the original, and its keys in the order that a dict would."""

    def __init__(self, original: Mapping[Any, Any], copier: Copier) -> None:
        self._original = original
        self._copier = copier
        self._own: dict[Any, Any] = {}
        self._appended: dict[Any, None] = {}
        self._growth = 0

    def __contains__(self, key: object) -> bool:
        return self._own[key] is not _GONE if key in self._own else key in self._original

    def __getitem__(self, key: Any) -> Any:
        if key not in self._own:
            self._own[key] = self._copier(self._original[key])
        if (value := self._own[key]) is _GONE:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        if key not in self:
            self._growth += 1
            self._appended.pop(key, None)
            self._appended[key] = None
        self._own[key] = value

    def __delitem__(self, key: Any) -> None:
        if key not in self:
            raise KeyError(key)
        self._growth -= 1
        self._own[key] = _GONE

    def __iter__(self) -> Iterator[Any]:
        return filter(self.__contains__, chain(self._in_place(self._original), list(self._appended)))

    def __reversed__(self) -> Iterator[Any]:
        newest_first = chain(list(reversed(self._appended)), self._in_place(reversed(self._original)))
        return filter(self.__contains__, newest_first)

    def __or__(self, other: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**self, **other}

    def __ror__(self, other: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**other, **self}

    def __len__(self) -> int:
        return len(self._original) + self._growth

    def _in_place(self, original_keys: Iterable[Any]) -> Iterator[Any]:
        return (key for key in original_keys if key not in self._appended)


class _Queue(MutableSequence[Any]):
    """A deque of unchanging items. It is copied only for a change other than an append or a pop."""

    def __init__(self, original: deque[Any]) -> None:
        self._original = original
        self._popped = 0
        self._added: deque[Any] = deque()

    def popleft(self) -> Any:
        if self._popped == len(self._original):
            return self._added.popleft()
        self._popped += 1
        return self._original[self._popped - 1]

    def append(self, value: Any) -> None:
        self._added.append(value)

    def extendleft(self, values: Iterable[Any]) -> None:
        if values := list(values):
            self._copied().extendleft(values)

    def clear(self) -> None:
        self._popped = len(self._original)
        self._added.clear()

    def insert(self, index: int, value: Any) -> None:
        self._copied().insert(index, value)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index] + self._popped
        return self._original[index] if index < len(self._original) else self._added[index - len(self._original)]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._copied()[index] = value

    def __delitem__(self, index: Any) -> None:
        if index == 0:
            self.popleft()
        elif index == -1 and self._added:
            self._added.pop()
        else:
            del self._copied()[index]

    def __iter__(self) -> Iterator[Any]:
        return chain(islice(self._original, self._popped, None), self._added)

    def __len__(self) -> int:
        return len(self._original) - self._popped + len(self._added)

    def _copied(self) -> deque[Any]:
        self._added, self._popped = deque(self), len(self._original)
        return self._added
