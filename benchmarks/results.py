"""A run's samples, the verdicts drawn from them, and their JSON form."""

import statistics
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from benchmarks.machine import Machine
from benchmarks.trial import Settings
from benchmarks.workload import Target
from latchlog import LatchlogError

Verdict = Literal["met", "short", "shown", "failed", "skipped"]


class SideResult(Struct, omit_defaults=True):
    """A side that failed in any repeat has no samples."""

    samples: list[dict[str, float]] = []
    failed: str | None = None
    skipped: str | None = None

    def figures(self, measure: str) -> list[float]:
        return [sample[measure] for sample in self.samples if measure in sample]

    def median(self, measure: str) -> float | None:
        return statistics.median(figures) if (figures := self.figures(measure)) else None


class Row(Struct, frozen=True):
    """`figure` is the side's median, `baseline` the other side's, and `because` names a side that gave none."""

    workload: str
    target: Target
    verdict: Verdict
    figure: float | None = None
    baseline: float | None = None
    ratio: float | None = None
    because: str | None = None

    @property
    def judged(self) -> float | None:
        return self.ratio if self.target.against else self.figure


class Results(Struct):
    """`fsync_s` is timed again before each workload, since a shared disk's can change manyfold within a run."""

    began: datetime
    command: str
    machine: Machine
    settings: Settings
    repeats: int
    workloads: dict[str, dict[str, SideResult]] = {}
    fsync_s: dict[str, float] = {}
    rows: list[Row] = []

    @property
    def has_failures(self) -> bool:
        sides = [side for workload in self.workloads.values() for side in workload.values()]
        return any(side.failed for side in sides) or any(row.verdict == "failed" for row in self.rows)


def judge(workload: str, target: Target, sides: dict[str, SideResult]) -> Row:
    names = [target.side, target.against] if target.against else [target.side]
    figure = sides[target.side].median(target.measure)
    baseline = sides[target.against].median(target.measure) if target.against else None
    for name in names:
        if sides[name].failed:
            return Row(workload, target, "failed", figure, baseline, because=name)
    for name in names:
        if sides[name].skipped:
            return Row(workload, target, "skipped", figure, baseline, because=name)
    if figure is None or (target.against and not baseline):
        return Row(workload, target, "failed", figure, baseline, because=names[0 if figure is None else 1])
    ratio = figure / baseline if baseline else None
    value = figure if ratio is None else ratio
    verdict: Verdict = "shown"
    if target.at_least is not None:
        verdict = "met" if value >= target.at_least else "short"
    elif target.at_most is not None:
        verdict = "met" if value <= target.at_most else "short"
    return Row(workload, target, verdict, figure, baseline, ratio)


def save_results(results: Results, path: Path) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(results)) + b"\n")


def load_results(path: Path) -> Results:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Results)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise LatchlogError(f"{path} is not a result that --json wrote: {error}") from None
