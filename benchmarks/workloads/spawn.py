import shutil
import subprocess

from benchmarks.jobs import run_processes
from benchmarks.load import drive
from benchmarks.trial import Trial
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.engine.model.definitions import Task

TRUE = (shutil.which("true") or "/bin/true",)


async def bare(trial: Trial) -> None:
    async def call(caller: int) -> None:
        subprocess.run(TRUE, check=True)

    await drive(trial, call)


WORKLOAD = Workload(
    "Jobs a second from raise to finish, 32 in flight, each running `true`",
    {OURS: Side(lambda trial: run_processes(trial, Task(run=TRUE), trial.callers(32))), "subprocess.run": Side(bare)},
    [Target("rate", "subprocess.run", at_least=0.3)],
    takes_rate=True,
)
