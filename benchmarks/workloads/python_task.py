import subprocess
import sys

from benchmarks.jobs import run_processes
from benchmarks.load import drive
from benchmarks.trial import Trial
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.engine.model.definitions import Task

BARE = "python -c pass"
TASK = Task(python="benchmarks.no_op:do_nothing")


async def bare(trial: Trial) -> None:
    async def call(caller: int) -> None:
        subprocess.run([sys.executable, "-c", "pass"], check=True)

    await drive(trial, call)


WORKLOAD = Workload(
    "Jobs a second from raise to finish, 32 in flight, each a `python:` function in its own process",
    {OURS: Side(lambda trial: run_processes(trial, TASK, trial.callers(32))), BARE: Side(bare)},
    [Target("rate", BARE, at_least=5)],
    takes_rate=True,
)
