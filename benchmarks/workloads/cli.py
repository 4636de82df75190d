import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from benchmarks.load import drive
from benchmarks.servers import counting_raises, server_to_raise_on
from benchmarks.trial import Failed, Trial
from benchmarks.workload import OURS, Side, Target, Workload

PROGRAM = str(Path(sysconfig.get_path("scripts"), "latchlog"))
BARE = "python -c pass"


async def run_repeatedly(trial: Trial, command: list[str], variables: dict[str, str]) -> int:
    async def call(caller: int) -> None:
        ended = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        if ended.returncode:
            raise Failed(f"it exited with {ended.returncode}: {ended.stderr}")

    sent = await drive(trial, call)
    del trial.figures["memory_bytes"]
    return sent


async def measure(trial: Trial) -> None:
    async with server_to_raise_on(trial) as server:
        command = [PROGRAM, "raise", "--data", f'"{trial.payload}"', "--", server.events[0]]
        place = {"LATCHLOG_URL": server.url} if trial.settings.url else {"LATCHLOG_HOME": str(trial.home)}
        await counting_raises(trial, server, lambda: run_repeatedly(trial, command, place))


WORKLOAD = Workload(
    "Time for one `latchlog raise`, from start to exit",
    {OURS: Side(measure), BARE: Side(lambda trial: run_repeatedly(trial, [sys.executable, "-c", "pass"], {}))},
    [Target("p50_s", BARE, at_most=10)],
    takes_url=True,
)
