"""The runner's side of the tasks that run under the keeper.

It remembers each launch until its end is durable, and connects, starting a keeper if need be, only once there is one.
Every connection begins by repeating all open launches and stops. The keeper's journal makes that harmless, so a broken
connection or a dead keeper needs no more than connecting again.

The journal is not fsynced, so it proves that a task never ran only within the boot that the spool is marked with. After
a reboot, inherited launches are sent as `doubtful`, and the mark is renewed once all of them have their verdict.

A keeper from before an upgrade is used while it has tasks. Then the connection is closed, which lets it exit, and the
next launch starts a new one.
"""

import asyncio
import logging
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import anyio
from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.tasks.client.connection import connect
from latchlog.adapters.tasks.client.old_keeper_results import OldKeeperResults
from latchlog.adapters.tasks.client.old_keeper_space import OldKeeperSpace
from latchlog.adapters.tasks.command_lines import prepare, prepare_call
from latchlog.adapters.tasks.keeper.processes import boot_id
from latchlog.adapters.tasks.keeper_protocol import (
    KEEPER_VERSION,
    Channel,
    Forget,
    KeeperMessage,
    Outcome,
    ProcessSpec,
    Settings,
    Start,
    Stop,
    Sync,
    TaskUpdate,
)
from latchlog.adapters.tasks.masking.masker import all_forms, secret_bytes
from latchlog.adapters.tasks.spool.capture import describe_text
from latchlog.adapters.tasks.spool.layout import BOOT, KEEPER_LOG
from latchlog.adapters.tasks.tracker import TaskTracker
from latchlog.engine.model.backoff import Backoff
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.launches import Launch
from latchlog.engine.ports import Vault

logger = logging.getLogger(__name__)


def _absolute(directory: str) -> bytes:
    return os.fsencode(directory if directory.startswith("/") else os.path.abspath(directory))


class KeeperClient:
    def __init__(self, spool: Path, settings: Settings, tracker: TaskTracker, vault: Vault) -> None:
        self._spool = spool
        self._settings = settings
        self._tracker = tracker
        self._vault = vault
        self._starts: dict[str, Start] = {}
        self._unsent: set[str] = set()
        self._stopping: set[str] = set()
        self._secret_values: Collection[str] = ()
        self._secrets: tuple[bytes, ...] = ()
        self._channel: Channel | None = None
        # None until the keeper at the other end has said.
        self._version: int | None = None
        self._old_results = OldKeeperResults(spool)
        self._old_space = OldKeeperSpace(spool, settings.output_bytes)
        self._needed = asyncio.Event()
        self._unanswered = 0
        self._synced = asyncio.Event()
        self._synced.set()
        self._knows_all_open = False
        self._journal_complete = False
        with suppress(OSError):
            self._journal_complete = (spool / BOOT).read_bytes() == boot_id().encode()

    def launch(self, launch: Launch, open_ids: list[str], *, inherited: bool = False) -> None:
        start = Start([], open_ids, launch.requested_at, run_as=launch.run_as, inherited=inherited)
        start.doubtful = inherited and not self._journal_complete
        start.private = bool(launch.key_ids)
        try:
            # All are masked, since a task can come by a secret without being given it.
            if (values := self._vault.values()) != self._secret_values:
                self._secret_values = values
                self._secrets = secret_bytes(values)
            start.secret_values = self._secrets
            start.directory = _absolute(launch.directory)
            start.commands = self._commands_for(launch)
        except (LatchlogError, OSError, ValueError) as error:
            # The keeper has the last word: this may be a task that is already running.
            start.commands = [ProcessSpec(task.id) for task in launch.tasks]
            start.error = describe_text(str(error), self._secrets)
        for task_id in open_ids:
            self._starts[task_id] = start
        if self._channel:
            self._send_start(self._channel, start)
            return
        if not inherited:
            self._unsent.update(open_ids)
        if not self._needed.is_set():
            self._synced.clear()
            self._needed.set()

    def _commands_for(self, launch: Launch) -> list[ProcessSpec]:
        environment = self._settings.environment
        call = prepare_call(launch, self._vault, environment)
        if call and self._version:
            return [ProcessSpec(launch.tasks[0].id, call=call)]
        # A keeper from before workers gives a call a process of its own.
        commands = [prepare(launch, task, self._vault, environment) for task in launch.tasks]
        commands[0].call = call
        return commands

    def stop(self, task_id: str) -> None:
        if task_id in self._starts:
            self._stopping.add(task_id)
            if self._channel:
                self._channel.send(Stop(task_id))

    def forget(self, task_id: str) -> None:
        if start := self._starts.pop(task_id, None):
            start.open_ids = [other for other in start.open_ids if other != task_id]
            self._stopping.discard(task_id)
            self._old_results.forget(task_id)
            if self._channel:
                self._channel.send(Forget(task_id))
                if self._keeper_can_retire():
                    self._request_sync(self._channel)

    def adopted_all(self) -> None:
        """Every open launch has been given to `launch`, so whatever else the keeper remembers is stale."""
        self._knows_all_open = True
        self._old_results.keep_only(self._starts)
        if not self._starts:
            self._mark_boot()

    async def sync(self, timeout_s: float) -> None:
        """Waits until the keeper has answered everything sent so far, or is found to be out of reach."""
        if self._channel:
            self._request_sync(self._channel)
        with anyio.move_on_after(timeout_s):
            await self._synced.wait()

    async def run(self) -> None:
        """Keeps a connection whenever there are open launches, until it is cancelled."""
        while await self._needed.wait():
            await self._stay_connected()
            self._needed.clear()
            self._synced.set()

    async def _stay_connected(self) -> None:
        backoff = Backoff.doubling(first_s=0.05, longest_s=5)
        while self._starts:
            try:
                await self._run_connection()
                if not self._unanswered:
                    backoff.reset()
                    continue
                problem = f"it stopped; see {self._spool / KEEPER_LOG}"
            except OSError as error:
                problem = str(error)
                self._fail_unsent(problem)
            if backoff.failures:
                logger.error("Cannot reach the keeper of %s: %s", self._spool, problem)
                self._synced.set()
            await anyio.sleep(backoff.next_delay_s())

    async def _run_connection(self) -> None:
        connection = await to_thread.run_sync(connect, self._spool, self._settings.environment, abandon_on_cancel=True)
        channel = Channel(self._receive)
        try:
            await asyncio.get_running_loop().create_unix_connection(lambda: channel, sock=connection)
            self._channel = channel
            self._version = None
            self._unanswered = 0
            self._unsent.clear()
            channel.send(self._settings)
            for task_id, start in self._starts.items():
                if task_id == start.open_ids[0]:
                    self._send_start(channel, start)
            for task_id in self._stopping:
                channel.send(Stop(task_id))
            self._request_sync(channel)
            await channel.closed.wait()
        finally:
            self._channel = None
            channel.close()

    def _send_start(self, channel: Channel, start: Start) -> None:
        if not self._version:
            self._old_results.name_files(start)
        if self._version == 0 and not start.inherited:
            limit = self._old_space.limit_for(start.open_ids, self._starts)
            channel.send(replace(self._settings, output_bytes=limit))
        if not self._version and start.secret_values:
            start = replace(start, secrets=all_forms(start.secret_values))
        channel.send(start)

    def _keeper_can_retire(self) -> bool:
        return self._version is not None and self._version < KEEPER_VERSION and not self._starts

    def _fail_unsent(self, problem: str) -> None:
        """Fails the tasks that no keeper can have heard of, which alone are certain not to be running."""
        unsent, self._unsent = self._unsent, set()
        error = describe_text(f"cannot start the keeper process: {problem}", ())
        for task_id in unsent:
            self.forget(task_id)
            self._tracker.end(self._tracker.open[task_id], Outcome(error=error))

    def _request_sync(self, channel: Channel) -> None:
        self._unanswered += 1
        self._synced.clear()
        channel.send(Sync(list(self._starts) if self._knows_all_open else None))

    def _receive(self, message: KeeperMessage) -> None:
        if isinstance(message, Sync):
            self._version = message.version
            self._unanswered -= 1
            if not self._unanswered:
                self._mark_boot()
                self._synced.set()
                if self._channel and self._keeper_can_retire():
                    self._channel.close()
                    self._channel = None
        elif isinstance(message, TaskUpdate) and (task := self._tracker.open.get(message.id)):
            if message.started_at:
                self._tracker.start(task, message.started_at)
            if message.outcome:
                self._tracker.end(task, self._with_result(message.id, message.outcome))

    def _with_result(self, task_id: str, outcome: Outcome) -> Outcome:
        start = self._starts.get(task_id)
        # An inherited task may have ended under an old keeper that has gone since.
        if start and (start.inherited or not self._version):
            return self._old_results.add_to(outcome, task_id, start.masked)
        return outcome

    def _mark_boot(self) -> None:
        """Marks the spool with this boot, now that every task from before it has its verdict in the journal."""
        if self._knows_all_open and not self._journal_complete:
            with suppress(OSError):
                (self._spool / BOOT).write_text(boot_id())
                self._journal_complete = True
