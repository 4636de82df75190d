"""Draws each row as a panel: a bar for each side's median, a dot for each repeat and a line at the target."""

import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.results import Results, Row
from benchmarks.tables import conditions, label, shown

COLUMNS = 3


def plot(results: Results, path: Path) -> None:
    panels: dict[tuple[str, str], Row] = {}
    for row in results.rows:
        panels.setdefault((row.workload, row.target.measure), row)
    columns = min(COLUMNS, len(panels))
    lines = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(8, 5 * columns), 1.8 * lines + 0.8), layout="constrained")
    figure.suptitle(conditions(results), fontsize=8, wrap=True, parse_math=False)
    for number, row in enumerate(panels.values(), 1):
        _draw(figure.add_subplot(lines, columns, number), results, row)
    figure.savefig(path)


def _draw(axes: Axes, results: Results, row: Row) -> None:
    target, sides = row.target, results.workloads[row.workload]
    names = []
    for place, (name, side) in enumerate(sides.items()):
        median, figures = side.median(target.measure), side.figures(target.measure)
        names.append(f"{name}: {shown(target.measure, median) or ('failed' if side.failed else 'not measured')}")
        if median is not None:
            axes.barh(place, median, color="tab:blue" if name == target.side else "silver")
            axes.plot(figures, [place] * len(figures), "k.", markersize=4)
    bound = target.at_most if target.at_least is None else target.at_least
    if bound is not None and row.judged is not None:
        axes.axvline(bound * (row.baseline or 1), color="tab:red", linestyle="--")
    verdict = "" if row.verdict == "shown" else f" ({row.verdict})"
    axes.set_title(f"{row.workload}: {label(target.measure)}{verdict}", loc="left", fontsize=10)
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_xlim(left=0)
    axes.set_xticks([])
