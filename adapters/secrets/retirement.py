"""Destroys the versions of secrets that nothing can use any more.

A version is in use while it is a property's value, or belongs to a task that has not ended or a notification that has
not been sent. A retry or a restart resolves its tokens again, so a job that has ended needs none.
"""

import logging
import time
from contextlib import suppress

import anyio

from latchlog.adapters.secrets.vault import FileVault
from latchlog.engine.model.backoff import Backoff
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.model.records import Resolved, Secret
from latchlog.engine.runtime.host import Runtime
from latchlog.projections.phases import live_tasks
from latchlog.projections.state import State

logger = logging.getLogger("latchlog")

LOOK_EVERY_S = 2.0
# While a long task holds an old version, each look goes through all the jobs.
_LONGEST_PAUSE_S = 60.0


async def destroy_unused_secrets(runtime: Runtime, vault: FileVault) -> None:
    """Runs on every node, until it is cancelled."""
    pauses = Backoff.doubling(first_s=LOOK_EVERY_S, longest_s=_LONGEST_PAUSE_S)
    while True:
        await anyio.sleep(pauses.next_delay_s())
        try:
            with suppress(Unavailable):
                if not await _sweep(runtime, vault):
                    pauses.reset()
        except OSError as error:
            logger.warning("Cannot destroy old versions of secrets: %s", error)


async def _sweep(runtime: Runtime, vault: FileVault) -> bool:
    """Returns whether a task or a notification still holds an old version."""
    began_s = time.monotonic()
    settled = await vault.settled_versions(began_s)
    # A restored log starts paused, and the operator may yet go back to the newer one.
    if not settled or not runtime.is_readable or runtime.state.paused:
        return False
    old = settled - _current_versions(runtime.state)
    if not old:
        return False
    if not runtime.leads:
        used = _used_versions(runtime.state)
        await vault.destroy_copies(old - used, began_s)
        return not old.isdisjoint(used)
    head = await runtime.log.head()
    # In its turn, so that every command sent before now has been decided.
    used, position = await runtime.transact(lambda turn: (_used_versions(turn.state), turn.state.position))
    # A longer log means that another node leads, and may have set secrets that this one knows nothing of.
    if head.position <= position:
        await vault.destroy(old - used, began_s)
    return not old.isdisjoint(used)


def _current_versions(state: State) -> set[str]:
    return {value.version for value in state.properties.values() if isinstance(value, Secret)}


def _used_versions(state: State) -> set[str]:
    texts: list[Resolved] = [notification.url for notification in state.notifications.values()]
    for job in state.jobs.values():
        for _, _, task in live_tasks(job):
            texts += (*(task.arguments or ()), *(task.env or {}).values())
    pieces = (piece for text in texts if not isinstance(text, str) for piece in text)
    return _current_versions(state) | {piece.version for piece in pieces if isinstance(piece, Secret)}
