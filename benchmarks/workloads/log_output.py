import os
import subprocess
from functools import partial

from benchmarks.histories import History, mixed_history
from benchmarks.trial import Failed, Trial, check_count
from benchmarks.workload import Side, Target, Workload
from benchmarks.workloads.cli import PROGRAM

ENTRIES = 2_000_000
JSON, CSV, EXPORT = "log --json", "log --csv", "export"


async def prepare(trial: Trial) -> History:
    return await mixed_history(trial, trial.scaled(ENTRIES))


async def measure(side: str, trial: Trial) -> None:
    history = await prepare(trial)
    written = trial.folder / "written"
    arguments = [*side.split(), *([str(written)] if side == EXPORT else []), "--home", str(history.home)]
    with open(os.devnull if side == EXPORT else written, "wb") as output, trial.timed():
        ended = subprocess.run([PROGRAM, *arguments], stdout=output, stderr=subprocess.PIPE, text=True)
    if ended.returncode:
        raise Failed(f"it exited with {ended.returncode}: {ended.stderr}")
    with written.open("rb") as lines:
        count = sum(not line.startswith((b'{"commit":', b'"position",')) for line in lines)
    written.unlink()
    check_count("entries", found=count, expected=history.entries)
    trial.record_rate(count)


WORKLOAD = Workload(
    "Entries a second that `latchlog log` writes to a file, from a log of 2,000,000 with no engine running",
    {side: Side(partial(measure, side), prepare) for side in (JSON, CSV, EXPORT)},
    [Target("rate", EXPORT, JSON, at_least=0.7), Target("rate", EXPORT, CSV, at_least=0.25)],
)
