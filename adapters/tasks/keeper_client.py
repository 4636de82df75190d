"""The engine's side of the tasks that run under the keeper."""

import asyncio
import logging
import os
from contextlib import suppress
from pathlib import Path

from latchlog.adapters.tasks.capture import describe_text
from latchlog.adapters.tasks.command_lines import prepare
from latchlog.adapters.tasks.keeper_connection import connect
from latchlog.adapters.tasks.keeper_protocol import (
    Channel,
    Command,
    Forget,
    Message,
    Outcome,
    Settings,
    Start,
    Status,
    Stop,
    Sync,
)
from latchlog.adapters.tasks.ledger import Ledger
from latchlog.adapters.tasks.masking import secret_bytes
from latchlog.adapters.tasks.processes import boot_id
from latchlog.adapters.tasks.spool import BOOT, KEEPER_LOG
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.launches import Launch
from latchlog.engine.ports import Vault

logger = logging.getLogger(__name__)

_FIRST_RETRY_S = 0.05
_LONGEST_RETRY_S = 5


class KeptTasks:
    """Every connection repeats all open launches and stops. The keeper's journal makes that harmless."""

    def __init__(self, spool: Path, settings: Settings, ledger: Ledger, vault: Vault) -> None:
        self._spool, self._settings, self._ledger, self._vault = spool, settings, ledger, vault
        self._starts: dict[str, Start] = {}
        self._unsent: set[str] = set()
        self._stopping: set[str] = set()
        self._secret_values: tuple[str, ...] = ()
        self._secrets: tuple[bytes, ...] = ()
        self._channel: Channel | None = None
        self._connection: asyncio.Task[None] | None = None
        self._unanswered = 0
        self._synced = asyncio.Event()
        self._synced.set()
        self._knows_all_open = False
        # The journal is complete if the spool was marked in this boot: nothing written since can have been lost.
        self._journal_complete = False
        with suppress(OSError):
            self._journal_complete = (spool / BOOT).read_bytes() == boot_id().encode()

    def launch(self, launch: Launch, open_ids: list[str], *, inherited: bool = False) -> None:
        start = Start([], open_ids, launch.requested_at, run_as=launch.run_as, inherited=inherited)
        start.doubtful = inherited and not self._journal_complete
        try:
            if (values := tuple(self._vault.values())) != self._secret_values:
                self._secret_values, self._secrets = values, secret_bytes(values)
            start.secrets = self._secrets
            start.directory = os.fsencode(os.path.abspath(launch.directory))
            start.commands = [prepare(launch, task, self._vault) for task in launch.tasks]
        except (LatchlogError, OSError, ValueError) as error:
            # The keeper has the last word: this may be a task that is already running.
            start.commands = [Command(task.id) for task in launch.tasks]
            start.error = describe_text(str(error), self._secrets)
        for task_id in open_ids:
            self._starts[task_id] = start
        if self._channel:
            self._channel.send(start)
            return
        if not inherited:
            self._unsent.update(open_ids)
        if not self._connection:
            self._synced.clear()
            self._connection = asyncio.create_task(self._stay_connected())

    def stop(self, task_id: str) -> None:
        if task_id in self._starts:
            self._stopping.add(task_id)
            if self._channel:
                self._channel.send(Stop(task_id))

    def forget(self, task_id: str) -> None:
        if start := self._starts.pop(task_id, None):
            start.open_ids = [other for other in start.open_ids if other != task_id]
            self._stopping.discard(task_id)
            if self._channel:
                self._channel.send(Forget(task_id))

    def took_up_all(self) -> None:
        """Every open launch has been given to `launch`, so whatever else the keeper remembers is stale."""
        self._knows_all_open = True
        if not self._starts:
            self._mark_boot()

    async def sync(self, timeout_s: float) -> None:
        """Waits until the keeper has answered everything sent so far, or is found to be out of reach."""
        if self._channel:
            self._ask(self._channel)
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._synced.wait()

    async def close(self) -> None:
        if connection := self._connection:
            connection.cancel()
            await asyncio.wait([connection])

    async def _stay_connected(self) -> None:
        retry_s = 0.0
        while self._starts:
            try:
                await self._converse()
                problem = f"it stopped; see {self._spool / KEEPER_LOG}"
            except OSError as error:
                problem = str(error)
                self._give_up_unsent(problem)
                self._unanswered = 1
            retry_s = min(2 * retry_s or _FIRST_RETRY_S, _LONGEST_RETRY_S) if self._unanswered else 0
            if retry_s > _FIRST_RETRY_S:
                logger.error("Cannot reach the keeper of %s: %s", self._spool, problem)
                self._synced.set()
            await asyncio.sleep(retry_s)
        self._connection = None
        self._synced.set()

    async def _converse(self) -> None:
        connection = await asyncio.to_thread(connect, self._spool, self._settings.environment)
        channel = Channel(self._receive)
        try:
            await asyncio.get_running_loop().create_unix_connection(lambda: channel, sock=connection)
            self._channel, self._unanswered = channel, 0
            self._unsent.clear()
            channel.send(self._settings)
            for task_id, start in self._starts.items():
                if task_id == start.open_ids[0]:
                    channel.send(start)
            for task_id in self._stopping:
                channel.send(Stop(task_id))
            self._ask(channel)
            await channel.closed.wait()
        finally:
            self._channel = None
            channel.close()

    def _give_up_unsent(self, problem: str) -> None:
        """Only a task that no keeper can have heard of is certain not to be running."""
        unsent, self._unsent = self._unsent, set()
        error = describe_text(f"cannot start the keeper process: {problem}", ())
        for task_id in unsent:
            self.forget(task_id)
            self._ledger.end(self._ledger.open[task_id], Outcome(error=error))

    def _ask(self, channel: Channel) -> None:
        self._unanswered += 1
        self._synced.clear()
        channel.send(Sync(list(self._starts) if self._knows_all_open else None))

    def _receive(self, message: Message) -> None:
        if isinstance(message, Sync):
            self._unanswered -= 1
            if not self._unanswered:
                self._mark_boot()
                self._synced.set()
        elif isinstance(message, Status) and (task := self._ledger.open.get(message.id)):
            if message.started_at:
                self._ledger.start(task, message.started_at)
            if message.outcome:
                self._ledger.end(task, message.outcome)

    def _mark_boot(self) -> None:
        """Called once every task from before this boot has its verdict in the journal."""
        if self._knows_all_open and not self._journal_complete:
            with suppress(OSError):
                (self._spool / BOOT).write_text(boot_id())
                self._journal_complete = True
