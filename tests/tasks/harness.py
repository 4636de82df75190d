"""A stand-in for the engine, and launches to give it."""

import asyncio
import fcntl
import os
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import count

import psutil

from latchlog.adapters.tasks.runner import LocalRunner
from latchlog.adapters.tasks.spool.layout import KEEPER_LOCK, output_path
from latchlog.engine.model.definitions import Task
from latchlog.engine.model.entries import TaskEnded, TaskStarted
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.launches import Launch, TaskLaunch, task_id
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.records import Secret
from tests.waiting import until

PASSWORD = "s3cr3t-pa55word"
SECRET = Secret("Password", "1")
# Runs until a file named `go` appears in the job's directory, or the directory is removed.
UNTIL_GO = 'while [ ! -e go ] && [ -d "$PWD" ]; do sleep 0.02; done'

_jobs = count(1)


class Vault:
    def reveal(self, text):
        return text if isinstance(text, str) else "".join(map(self._piece, text))

    def values(self):
        return [PASSWORD]

    def _piece(self, piece):
        if isinstance(piece, str):
            return piece
        if piece != SECRET:
            raise LatchlogError(f"the secret {piece.name!r} is missing")
        return PASSWORD


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def ids(*launches):
    return [task.id for launch in launches for task in launch.tasks]


def ends(reports):
    return [report for report in reports if isinstance(report, TaskEnded)]


def make_launch(directory, *specs, env=None, arguments=None, job=None, **fields):
    job = job or next(_jobs)
    specs = [spec if isinstance(spec, Task) else Task(run=spec) for spec in specs]
    tasks = tuple(
        TaskLaunch(
            task_id("test", job, 1, 0, index),
            f"task{index}",
            spec,
            arguments or (spec.run if isinstance(spec.run, tuple) else None),
            env,
        )
        for index, spec in enumerate(specs)
    )
    return Launch(tasks, job, "Job", 1, "main", date(2027, 3, 1), str(directory), datetime.now(UTC), **fields)


class Site:
    """A spool, a job directory and the reports made so far. While not `durable`, no report is acknowledged."""

    def __init__(self, root):
        self.spool = root / "home" / "spool"
        self.directory = root / "job"
        self.directory.mkdir(exist_ok=True)
        self.reports = []
        self.durable = True

    def runner(self, limits=None, **options):
        return LocalRunner(self.spool, self.report, Vault(), limits or Limits(), **options)

    def report(self, report):
        self.reports.append(report)
        receipt = asyncio.get_running_loop().create_future()
        if self.durable:
            receipt.set_result(None)
        return receipt

    def launch(self, *specs, directory=None, **fields):
        return make_launch(directory or self.directory, *specs, **fields)

    def find(self, kind, launch, index=0):
        wanted = (kind, launch.job, launch.tasks[index].name)
        return next((each for each in self.reports if (type(each), each.job, each.task) == wanted), None)

    async def started(self, launch):
        return await until(lambda: self.find(TaskStarted, launch))

    async def ended(self, launch, index=0):
        return await until(lambda: self.find(TaskEnded, launch, index))

    async def run(self, runner, launch):
        runner.launch(launch)
        return await self.ended(launch)

    async def recover(self, runner, *launches):
        known = await runner.recover(launches, ids(*launches))
        self.reports += known
        runner.recovered()
        return known

    def output(self, launch, index=0):
        path = output_path(self.spool, launch.tasks[index].id)
        return path.read_bytes() if path.exists() else b""

    def read(self, name):
        path = self.directory / name
        return path.read_text() if path.exists() else ""

    async def pid_in(self, name):
        return int(await until(lambda: self.read(name).strip()))

    def go(self):
        (self.directory / "go").touch()

    def keeper_is_gone(self):
        with suppress(FileNotFoundError), open(self.spool / KEEPER_LOCK) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    def spool_bytes(self):
        files = [path for path in self.spool.rglob("*") if path.is_file()]
        return b"".join(os.fsencode(path) + path.read_bytes() for path in files)
