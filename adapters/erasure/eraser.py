"""Erasing private events.

An erasure is logged first, with the ids of the keys that it covers. From then on no node gives them out. Each node then
notes the ids in its home, and destroys the keys and the output of the tasks that they were used for. It does so again
at every start, which finishes an erasure that a crash cut short, and undoes the return of old keys from a backup.
"""

import logging
import math
import time
from contextlib import suppress
from hashlib import sha256

import anyio
from anyio import to_thread

from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.home_values import HomeValues
from latchlog.adapters.system.durable_files import make_folder, write_atomically
from latchlog.adapters.tasks.spool import private_output
from latchlog.engine.log.event_keys import in_each_space
from latchlog.engine.model.entries import EventsErased
from latchlog.engine.model.errors import Refused, Unavailable, unknown
from latchlog.engine.model.private import Erased, event_prefix, key_prefix
from latchlog.engine.rules.time.date_keys import stored_key
from latchlog.engine.rules.transaction import Transaction
from latchlog.engine.runtime import admission
from latchlog.engine.runtime.host import Runtime
from latchlog.projections.phases import live_tasks
from latchlog.projections.state import State

logger = logging.getLogger("latchlog")

LOOK_EVERY_S = 2.0
# The marks of output that was pruned are dropped this often.
TIDY_EVERY_S = 3600


def erased_in(home: Home) -> set[str]:
    """The ids of the keys that a home has seen erased."""
    return {id for path in home.erased.glob("[!.]*") for id in path.read_text(errors="replace").split()}


class Eraser:
    def __init__(self, runtime: Runtime, home: Home) -> None:
        self._runtime = runtime
        self._keys = runtime.keys
        self._home = home
        self._lock = anyio.Lock()
        self._destroyed: set[str] = set()
        self._logged_count = 0
        self._sweep_at_s = -math.inf

    async def erase(self, event: str, key: str | None, actor: str, comment: str | None) -> Erased:
        """Returns once the keys are destroyed, with the output that this node holds."""
        runtime = self._runtime
        admission.check_comment(comment, runtime.limits)
        admission.checked_text("event", event)
        if not runtime.is_writable:
            raise runtime.unavailable()
        if key is not None:
            if not admission.checked_text("key", key):
                raise Refused("invalid", "the key is empty; leave it out to erase every key")
            if event in runtime.state.events:
                with suppress(Refused):  # It may have been keyed otherwise before.
                    key = stored_key(runtime.state.definitions, event, key)
        prefix = event_prefix(event) if key is None else key_prefix(event, key)

        def work(transaction: Transaction) -> Erased:
            state = transaction.state
            found = {*stored, *(id for id in made if id.startswith(prefix))}
            if not found and not any(id.startswith(prefix) for id in (*state.erased_keys, *self._keys.erased_here)):
                raise _nothing_to_erase(state, event, key)
            ids = tuple(sorted(id for id in found if id not in state.erased_keys))
            position = state.position + 1
            transaction.record(EventsErased(0, transaction.now, actor, None, event, key, comment, ids))
            return Erased(position, len(ids))

        with self._keys.noting_new_ids() as made:
            stored = await self._keys.ids_with(prefix)
            erased = await runtime.transact(work)
        try:
            await self._carry_out()
        except OSError as error:
            raise Unavailable(f"the erasure is logged but not finished, and the engine keeps trying: {error}") from None
        return erased

    async def keep_erasing(self) -> None:
        """Runs on every node, until it is cancelled."""
        while True:
            has_news = len(self._runtime.state.erased_keys) != self._logged_count
            if has_news or time.monotonic() >= self._sweep_at_s:
                try:
                    await self._carry_out()
                except (Unavailable, OSError) as error:
                    logger.log(logging.WARNING if has_news else logging.DEBUG, "Cannot finish an erasure: %s", error)
            await anyio.sleep(LOOK_EVERY_S)

    async def _carry_out(self) -> None:
        async with self._lock:
            logged = await self._runtime.read(lambda state: set(state.erased_keys))
            if new := logged - self._keys.erased_here:
                await to_thread.run_sync(self._note, new)
                self._keys.erased_here |= new
            await self._destroy_keys(self._keys.erased_here - self._destroyed)
            spool = self._home.spool
            marks = await to_thread.run_sync(private_output.read_marks, spool)
            open_ids = await self._runtime.read(_open_task_ids) if marks else ()
            is_erased = self._keys.erased_here.__contains__
            may_print_more = await to_thread.run_sync(private_output.sweep, spool, marks, open_ids, is_erased)
            self._sweep_at_s = time.monotonic() + (0 if may_print_more else TIDY_EVERY_S)
            self._logged_count = len(logged)

    async def _destroy_keys(self, ids: set[str]) -> None:
        assert self._keys.store is not None
        stores = [self._keys.store]
        if self._home.store.exists():  # A home whose log moved to PostgreSQL still has the keys from before.
            stores.append(HomeValues(self._home.shared))

        async def destroy(space: str, doomed: set[str]) -> None:
            for store in stores:
                if present := doomed.intersection(await store.items(space)):
                    await store.update(space, dict.fromkeys(present))

        await in_each_space(ids, destroy)
        self._destroyed |= ids
        self._keys.forget_erased()

    def _note(self, ids: set[str]) -> None:
        """Each note is a file of its own, so that copying in an older backup adds to them and replaces none."""
        content = "".join(f"{id}\n" for id in sorted(ids)).encode()
        make_folder(self._home.erased)
        write_atomically(self._home.erased / sha256(content).hexdigest()[:32], content, replace=True)


def _open_task_ids(state: State) -> set[str]:
    return {task.id or "" for job in state.jobs.values() for _, _, task in live_tasks(job)}


def _nothing_to_erase(state: State, event: str, key: str | None) -> Refused:
    if event not in state.events:
        return unknown("event", event, state.events)
    if event not in state.private_events:
        return Refused("not_allowed", f"{event} is not private, so it was logged in the clear and cannot be erased")
    subject = event if key is None else f"{event} under the key {key[:256]!r}"
    return Refused("not_found", f"no data or comment was ever encrypted for {subject}, so there is nothing to erase")
