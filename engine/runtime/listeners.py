"""Those who wait for the next time something happens."""

import asyncio

_SLACK = 64


class Listeners(list[asyncio.Future[None]]):
    """Futures that are released together. Cancelled ones are dropped, or polling an idle engine would fill memory."""

    _prune_at = _SLACK

    def add(self) -> asyncio.Future[None]:
        if len(self) >= self._prune_at:
            self[:] = [listener for listener in self if not listener.done()]
            self._prune_at = 2 * len(self) + _SLACK
        self.append(listener := asyncio.get_running_loop().create_future())
        return listener

    def release(self) -> None:
        for listener in self:
            if not listener.done():
                listener.set_result(None)
        self.clear()
        self._prune_at = _SLACK
