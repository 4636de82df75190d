"""The keys of private events, in a store that fails as the seed says, and their erasure."""

import asyncio
from collections import defaultdict

from latchlog.adapters.erasure.eraser import Eraser
from latchlog.engine.model.errors import Unavailable


class FaultyValues:
    """The values that all nodes share."""

    def __init__(self, faults):
        self.spaces = defaultdict(dict)
        self._faults = faults

    @property
    def keys(self):
        return {id: key for space in self.spaces.values() for id, key in space.items()}

    async def items(self, space):
        return dict(self.spaces.get(space, ()))

    async def update(self, space, items):
        await asyncio.sleep(self._faults.random.choice((0, 0.2)))
        self._may_fail()
        self.spaces[space] = {key: value for key, value in (self.spaces[space] | items).items() if value is not None}
        self._may_fail()

    def _may_fail(self):
        if self._faults.strikes("a failure of the store of keys", 5):
            raise Unavailable("the store of keys is away")


class KeyEraser(Eraser):
    """It destroys only keys, as a simulated node has no home and its tasks have no output."""

    async def _carry_out(self):
        await self._destroy_keys(await self._runtime.read(lambda state: set(state.erased_keys)))
