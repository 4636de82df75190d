"""The keeper: one process per spool that is the parent of every task, so that tasks and outcomes outlive the engine.

It serves the engine that connected last, and exits when it has neither an engine nor a task. Each step of a task is
written to the journal before the engine hears of it:

claimed    Just before the spawn. A `Start` for a claimed task is answered with what is known, and never runs it again.
started    With its PID and birth, by which a later keeper can find its processes if this one dies. Until then, it can
           find them by their environment or their output (`output_stamps.py`).
ended      With its outcome, which stays until the engine says that the log has it.
forgotten  The journal drops it at the next compaction.

An App's functions take the same steps, but are called in warm workers (`worker_pool.py`). Other Python
tasks are forked from a warm parent (`fork_client.py`). The loop never touches a job's own files, which may be on a
mount that hangs (`spawner.py`).

Where it can't tell whether a task ran, it reports the task as lost. It is callbacks on bare asyncio, since nothing in
it is cancelled and the first launch waits for its imports. Any fault ends it, and the next starts from the journal.
"""

import asyncio
import os
import resource
import signal
import socket
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from latchlog.adapters.tasks.keeper.fork_client import ForkServer, can_fork
from latchlog.adapters.tasks.keeper.output_stamps import fill_in_pids, ticks_since_boot
from latchlog.adapters.tasks.keeper.processes import look_up
from latchlog.adapters.tasks.keeper.spawner import Spawner
from latchlog.adapters.tasks.keeper.spawning import Account, Child, ForkedProcess, Invocation, collect_files, explain
from latchlog.adapters.tasks.keeper.supervision import ChildTask, ExitPoller, OrphanTask, StartingTask
from latchlog.adapters.tasks.keeper.worker_pool import WorkerPool
from latchlog.adapters.tasks.keeper.worker_process import OpenCall, WorkerOwner, start_worker
from latchlog.adapters.tasks.keeper_protocol import (
    KEEPER_VERSION,
    STOPPED_EARLY,
    Call,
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
    WorkerSpec,
)
from latchlog.adapters.tasks.spool import private_output
from latchlog.adapters.tasks.spool.capture import describe
from latchlog.adapters.tasks.spool.journal import Forgotten, Journal, Record
from latchlog.adapters.tasks.spool.layout import DESCRIPTIONS, KEEPER_LOG
from latchlog.engine.model.errors import LatchlogError

_FULL_DISK_RETRY_S = 5
# A start that takes this long is reported as made, since a job's time limits count only from then.
_SLOW_START_S = 3
_DESCRIPTORS_PER_TASK = 3
# Killing a task needs some too.
_SPARE_DESCRIPTORS = 64

# What calls must have in common to share workers. The number counts the environments that engines have brought.
PoolKey = tuple[WorkerSpec, bytes, str | None, int]


class Keeper:
    _settings = Settings({}, output_bytes=0, kill_grace_s=0)

    def __init__(self, spool: Path, listener: socket.socket) -> None:
        self._spool = spool
        self._listener = listener
        self._descriptions = os.fsencode(spool / DESCRIPTIONS)
        self._loop = asyncio.get_running_loop()
        self._journal = Journal(spool)
        self._poller = ExitPoller()
        self._no_input = os.open(os.devnull, os.O_RDONLY)
        self._engine: Channel | None = None
        self._connections: set[asyncio.Task[None]] = set()
        self._maybe_idle = asyncio.Event()
        self._spawner = Spawner()
        self._start_watch: asyncio.TimerHandle | None = None
        self._starting_since_s: dict[str, float] = {}
        self._fork_server: ForkServer | None = None
        self._pools: dict[PoolKey, WorkerPool] = {}
        self._environments = 0
        fill_in_pids(self._journal.records.values())
        self._tasks: dict[str, StartingTask | ChildTask | OrphanTask | OpenCall] = {
            record.id: OrphanTask(record, spool, self._poller, self.note_ended)
            for record in self._journal.records.values()
            if record.outcome is None
        }
        self._private_ids = {id for id in self._journal.records if private_output.is_marked(spool, id)}

    async def serve(self) -> None:
        # The engine must hear of tasks that died with the last keeper before it judges their deadlines.
        self._poller.end_those_gone()
        self._maybe_idle.clear()  # The engine that started this keeper has yet to be accepted.
        self._loop.add_signal_handler(signal.SIGCHLD, self._spawner.reap)
        # At shutdown everything gets TERM. Staying until the tasks are gone keeps their true outcomes.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            self._loop.add_signal_handler(number, self._maybe_idle.set)
        # Hundreds of exits at once fill the wake-up pipe, which is harmless: one wake-up reaps them all.
        signal.set_wakeup_fd(signal.set_wakeup_fd(-1), warn_on_full_buffer=False)
        self._listener.setblocking(False)
        self._loop.add_reader(self._listener, self._accept)
        self._journal.compact()
        while True:
            await self._maybe_idle.wait()
            self._maybe_idle.clear()
            if not self._tasks and not self._engine:
                self._journal.compact()
                if not self._journal.behind or not self._journal.path.exists():
                    return
                self._loop.call_later(_FULL_DISK_RETRY_S, self._maybe_idle.set)

    def _accept(self) -> None:
        with suppress(OSError):
            connection, _ = self._listener.accept()
            if self._engine:
                self._engine.close()
            self._engine = Channel(self._receive, flush=self._journal.flush)
            serving = self._loop.create_task(self._serve_engine(self._engine, connection))
            self._connections.add(serving)
            serving.add_done_callback(self._connections.remove)

    async def _serve_engine(self, channel: Channel, connection: socket.socket) -> None:
        await self._loop.connect_accepted_socket(lambda: channel, connection)
        await channel.closed.wait()
        self._journal.flush()
        if self._engine is channel:
            self._engine = None
            self._maybe_idle.set()

    def _receive(self, message: KeeperMessage) -> None:
        match message:
            case Start():
                self._adopt(message)
            case Forget():
                self._journal.note_soon(Forgotten(message.id))
            case Stop() if task := self._tasks.get(message.id):
                task.stop(self._settings.kill_grace_s)
            case Settings():
                self._environments += message.environment != self._settings.environment
                self._settings = message
            case Sync():
                if message.open_ids is not None:
                    for task_id in self._journal.records.keys() - message.open_ids - self._tasks.keys():
                        self._journal.note(Forgotten(task_id))
                self._send(Sync(version=KEEPER_VERSION))

    def _adopt(self, start: Start) -> None:
        records = self._journal.records
        may_have_run = (
            start.doubtful
            or len(start.open_ids) < len(start.commands)
            or any(task_id in records for task_id in start.open_ids)
            or (start.inherited and self._journal.has_passed(start.open_ids[0], start.requested_at))
        )
        if not may_have_run:
            if start.private:
                self._private_ids.update(start.open_ids)
            if call := start.commands[0].call:
                self._call(start, call)
            else:
                self._start(start)
            self._start_watch = self._start_watch or self._loop.call_later(0, self._watch_starts)
            return
        for task_id in start.open_ids:
            if record := records.get(task_id):
                self._send(TaskUpdate(task_id, record.started_at, record.outcome))
            else:
                error = "whether it ran is not known: the machine restarted, or the spool is not the log's"
                self.note_ended(Record(task_id), Outcome(lost=True, error=error))

    def _watch_starts(self) -> None:
        now_s = self._loop.time()
        self._starting_since_s = {
            task_id: self._starting_since_s.get(task_id, now_s)
            for task_id, task in self._tasks.items()
            if isinstance(task, StartingTask) or (isinstance(task, OpenCall) and task.worker is None)
        }
        for task_id, since_s in self._starting_since_s.items():
            record = self._journal.records.get(task_id)
            if record and record.started_at is None and now_s - since_s >= _SLOW_START_S:
                self._publish(replace(record, started_at=datetime.now(UTC)))
        self._start_watch = self._loop.call_later(1, self._watch_starts) if self._tasks else None

    def _call(self, start: Start, call: Call) -> None:
        key = (call.workers, start.directory, start.run_as, self._environments)
        if (pool := self._pools.get(key)) is None:
            spawn = partial(self._spawn_worker, call.workers, start.directory, start.run_as)
            pool = self._pools[key] = WorkerPool(self, spawn, on_empty=partial(self._pools.pop, key, None))
        task_id = start.open_ids[0]
        self._journal.claim_soon([Record(task_id)], start.requested_at)
        waiting = self._tasks[task_id] = OpenCall(task_id, call, start.masked, pool)
        pool.add(waiting)

    def _spawn_worker(self, workers: WorkerSpec, directory: bytes, run_as: str | None, owner: WorkerOwner) -> None:
        command = ProcessSpec("", list(workers.argv), env={b"PYTHONUNBUFFERED": b"1"})
        try:
            self._reserve_descriptors(2 * self._spawner.count + 2)
            account = Account(run_as, self._settings.environment)
            mark = account.description_file(self._descriptions, f"worker-{os.urandom(8).hex()}")
            invocation = Invocation(command, directory, account, mark, stdin=self._no_input)
            start_worker(invocation, self._spool, self._settings, self._spawner, self._poller, owner)
        except LatchlogError as error:
            owner.worker_failed(str(error).encode(errors="replace"))
        except OSError as error:
            owner.worker_failed(explain(error, command, directory))

    def note_given(self, records: list[Record]) -> str | None:
        for record in records:
            self._journal.note_soon(record)
        error = self._journal.flush()
        return None if error is None else _unrecorded(error)

    def _start(self, start: Start) -> None:
        records = [Record(command.id, partial_file=command.partial_file) for command in start.commands]
        try:
            if start.error:
                raise LatchlogError(start.error)
            self._reserve_descriptors(len(self._tasks) + len(records))
            account = Account(start.run_as, self._settings.environment)
            for record in records:
                record.description_file = account.description_file(self._descriptions, record.id)
                record.claimed_ticks = ticks_since_boot()
            self._journal.claim(records, start.requested_at)
        except LatchlogError as error:
            self._fail(records, str(error).encode(errors="replace"), start)
        except OSError as error:
            self._fail(records, _unrecorded(error).encode(), start)
        else:
            first = None
            for command, record in reversed(list(zip(start.commands, records, strict=True))):
                first = self._tasks[record.id] = StartingTask(start, command, record, account, consumer=first)
            self._spawn(first)

    def _spawn(self, task: StartingTask | None, *, may_fork: bool = True) -> None:
        """Starts a task, and the rest of its pipe once it has a process."""
        if task is None:
            return
        if task.stop_grace_s is not None:
            self._could_not_start(task, STOPPED_EARLY.encode())
            return
        assert task.record.description_file
        task.spawned_at = datetime.now(UTC)
        invocation = Invocation(
            task.command,
            task.start.directory,
            task.account,
            task.record.description_file,
            stdin=self._no_input if task.input is None else task.input,
            pipes=task.consumer is not None,
        )
        if may_fork and not task.start.run_as and (server := self._fork_server_for(task.command)):
            with suppress(OSError):
                child = invocation.spawn(partial(server.fork, invocation))
                assert isinstance(child.process, ForkedProcess)
                server.when_answered(child.process, partial(self._forked, task, child))
                return
        task.spawn = self._spawner.start(
            invocation, started=partial(self._supervise, task), failed=partial(self._could_not_start, task)
        )

    def _forked(self, task: StartingTask, child: Child, pid: int | None) -> ChildTask | None:
        if pid is not None:
            return self._supervise(task, child, pid)
        child.close()
        self._spawn(task, may_fork=False)
        return None

    def _could_not_start(self, task: StartingTask, reason: bytes) -> None:
        task.close_input()
        self._fail([task.record], reason, task.start)
        if task.stop_grace_s is None:
            reason = b"an earlier task in its pipe could not start"
        self._fail(task.later_records(), reason, task.start)

    def _supervise(self, task: StartingTask, child: Child, pid: int) -> ChildTask:
        task.spawn = None
        task.close_input()
        if task.consumer:
            task.consumer.input = child.piped
        record = task.record
        record.started_at = task.spawned_at
        record.pid = pid
        if process := look_up(pid):
            record.birth = process.birth
        running = self._tasks[record.id] = ChildTask(
            record, child, self._spool, self._settings.output_bytes, task.start.masked, self._poller, self.note_ended
        )
        self._publish(record)
        if task.stop_grace_s is not None:
            running.stop(task.stop_grace_s)
        self._spawn(task.consumer)
        return running

    def _fork_server_for(self, command: ProcessSpec) -> ForkServer | None:
        environment = self._settings.environment
        if not can_fork(command, environment):
            return None
        server = self._fork_server
        if server and server.is_open:
            if (server.argv, server.environment) == (command.fork_server, environment):
                return server
            server.close()
        try:
            server = self._fork_server = ForkServer(command.fork_server, environment)
        except OSError:
            return None
        self._spawner.supervisors[server.pid] = server
        return server

    def _reserve_descriptors(self, tasks: int) -> None:
        """Makes room for that many tasks' open files. Tasks inherit the soft limit, so it rises only when it must."""
        lowest_free = os.dup(self._no_input)
        os.close(lowest_free)
        # Background processes of tasks that have ended hold descriptors too.
        needed = max(_DESCRIPTORS_PER_TASK * tasks, lowest_free + tasks) + _SPARE_DESCRIPTORS
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < needed:
            try:
                resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
            except (ValueError, OSError):
                raise LatchlogError("too many tasks are running for the hard limit on open files") from None

    def _fail(self, records: list[Record], reason: bytes, start: Start) -> None:
        for record in records:
            collect_files(record)
            self.note_ended(record, Outcome(error=describe(reason, start.masked)))

    def note_ended(self, record: Record, outcome: Outcome) -> None:
        if record.id in self._private_ids:
            self._private_ids.remove(record.id)
            outcome = private_output.fit_to_log(self._spool, record.id, outcome)
        self._tasks.pop(record.id, None)
        self._publish(Record(record.id, started_at=record.started_at, outcome=outcome))
        if not self._engine:
            self._maybe_idle.set()

    def note_started(self, record: Record) -> None:
        self._publish(record)

    def _publish(self, record: Record) -> None:
        self._journal.note_soon(record)
        if self._engine and not self._engine.closed.is_set():
            self._engine.send(TaskUpdate(record.id, record.started_at, record.outcome))
        else:
            self._journal.flush()

    def _send(self, message: KeeperMessage) -> None:
        if self._engine:
            self._engine.send(message)


def _unrecorded(error: OSError) -> str:
    return f"cannot record its start in the spool: {error.strerror}"


def _crash(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Logs where a fault happened, and exits. The exception's text is left out, as it could hold a secret."""
    try:
        if error := context.get("exception"):
            print(datetime.now(UTC), type(error).__name__, file=sys.stderr)
            traceback.print_tb(error.__traceback__)
    finally:
        os._exit(1)


async def _serve(spool: Path, listener: socket.socket) -> None:
    asyncio.get_running_loop().set_exception_handler(_crash)
    await Keeper(spool, listener).serve()
    # A thread that a mount holds can keep the process from ending, and that must not keep the spool's lock.
    os.closerange(3, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    os._exit(0)


def main() -> None:
    """Takes the spool and a listening socket. It also inherits the spool's lock, which it holds by never closing it."""
    spool = Path(sys.argv[1])
    listener = socket.socket(fileno=int(sys.argv[2]))
    log = os.open(spool / KEEPER_LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    if os.fork():
        os._exit(0)
    os.dup2(log, sys.stderr.fileno())
    os.close(log)
    os.chdir("/")
    # Tasks inherit the signal mask, and the engine's thread may have had one.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    asyncio.run(_serve(spool, listener))
