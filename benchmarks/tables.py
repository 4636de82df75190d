"""Puts results into words and tables, for a terminal or as Markdown."""

import math
import shlex
from collections.abc import Iterator

import msgspec
from msgspec import Struct
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from benchmarks.results import Results, Row, SideResult
from benchmarks.trial import Settings
from benchmarks.workload import OURS, Target

COLOURS = {"met": "green", "short": "yellow", "failed": "red", "skipped": "dim"}
DETAILS = ("rate", "p50_s", "p90_s", "p99_s", "max_s", "memory_bytes", "per_entry_bytes")
# A measure's name ends in its unit.
_UNITS = {
    "s": ((1e-6, " µs"), (1e-3, " ms"), (1, " s")),
    "bytes": ((1, " B"), (1e3, " kB"), (1e6, " MB"), (1e9, " GB")),
    "percent": ((1, "%"),),
    "rate": ((1, "/s"), (1e3, "k/s"), (1e6, "M/s")),
    "ratio": ((1, "\N{MULTIPLICATION SIGN}"),),
}


class Table(Struct):
    columns: list[str]
    rows: list[list[str]]


def shown(measure: str, value: float | None) -> str:
    """Three significant digits, and a unit."""
    if value is None:
        return ""
    steps = _UNITS.get(measure.rpartition("_")[2], ((1, ""),))
    size, unit = next((step for step in reversed(steps) if abs(value) >= step[0]), steps[0])
    scaled = value / size
    return f"{round(scaled, max(0, 2 - math.floor(math.log10(abs(scaled) or 1)))):,g}{unit}"


def label(measure: str) -> str:
    name, _, unit = measure.rpartition("_")
    return (name if name and unit in _UNITS else measure).replace("_", " ")


def row_title(row: Row) -> str:
    return label(row.target.measure) + ("" if row.target.side == OURS else f", {row.target.side}")


def target_table(results: Results, earlier: Results | None = None) -> Table:
    table = Table(["Workload", "Measure", "Latchlog", "Against", "Its figure", "Ratio", "Target", "Result"], [])
    before = {_key(row): row for row in earlier.rows} if earlier else {}
    for row in results.rows:
        target = row.target
        verdict = f"{row.verdict}: {row.because}" if row.because else "" if row.verdict == "shown" else row.verdict
        cells = [row.workload, row_title(row), shown(target.measure, row.figure), target.against or ""]
        cells += [shown(target.measure, row.baseline), shown("ratio", row.ratio), _bound(target), verdict]
        if earlier:
            old = before.get(_key(row), Row(row.workload, target, "skipped"))
            change = f"{row.figure / old.figure - 1:+.0%}" if row.figure is not None and old.figure else ""
            cells += [shown(target.measure, old.figure), change, shown("ratio", old.ratio)]
        table.rows.append(cells)
    if earlier:
        table.columns += ["Earlier", "Change", "Earlier ratio"]
    return table


def detail_table(results: Results) -> Table:
    table = Table(
        ["Workload", "Side", "Rate", "p50", "p90", "p99", "Max", "Memory", "Per entry", "Spread", "fsync"], []
    )
    for workload, sides in results.workloads.items():
        main_measure = next((row.target.measure for row in results.rows if row.workload == workload), "rate")
        for name, side in sides.items():
            cells = [*(shown(measure, side.median(measure)) for measure in DETAILS), _spread(side, main_measure)]
            if any(cells):
                table.rows.append([workload, name, *cells, shown("s", results.fsync_s.get(workload))])
    return table


def conditions(results: Results) -> str:
    machine, usual = results.machine, msgspec.structs.asdict(Settings())
    changed = [
        f"{label(name)} {shown(name, value) if isinstance(value, int | float) else value}"
        for name, value in msgspec.structs.asdict(results.settings).items()
        if value != usual[name]
    ]
    return (
        f"{results.began:%Y-%m-%d %H:%M} UTC, medians of {', '.join([str(results.repeats), *changed])}. "
        f"{machine.cores} cores ({machine.processor}), {shown('bytes', machine.memory_bytes)}, {machine.system}, "
        f"load {machine.load:.1f} at the start. An fsync takes {shown('s', machine.fsync_s)} on {machine.file_system}. "
        f"{', '.join(f'{name} {version}' for name, version in machine.versions.items())}."
    )


def notes(results: Results, earlier: Results | None) -> Iterator[str]:
    for workload, sides in results.workloads.items():
        for name, side in sides.items():
            if side.failed or side.skipped:
                yield f"{workload}, {name}: {'failed' if side.failed else 'skipped'}: {side.failed or side.skipped}"
    if results.settings.url and results.workloads.keys() != {"stream"}:
        event = shlex.quote(results.settings.event)
        yield f"What was raised is still Pending on the server. `latchlog withdraw --all {event}` takes it back."
    if earlier:
        yield f"The earlier run: {conditions(earlier)}"
        if earlier.settings != results.settings:
            yield "The two runs had different settings, so a change may be down to those."


def as_markdown(results: Results, earlier: Results | None) -> str:
    parts = [f"`{results.command}`", conditions(results)]
    for table in (target_table(results, earlier), detail_table(results)):
        lines = [table.columns, ["---"] * len(table.columns), *table.rows]
        parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    return "\n\n".join([*parts, *notes(results, earlier)])


def print_results(results: Results, earlier: Results | None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(conditions(results), soft_wrap=True)
    for table in (target_table(results, earlier), detail_table(results)):
        print_table(table)
    for note in notes(results, earlier):
        console.print(note, soft_wrap=True)


def print_table(table: Table) -> None:
    if not table.rows:
        return
    drawn = RichTable(*table.columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for cells in table.rows:
        drawn.add_row(*(Text(cell, COLOURS.get(cell.partition(":")[0], "")) for cell in cells))
    # Squeezed into a narrow terminal, figures would be cut short or parted from their units.
    Console(width=250).print(drawn)


def _key(row: Row) -> tuple[str, str, str, str | None]:
    return row.workload, row.target.measure, row.target.side, row.target.against


def _bound(target: Target) -> str:
    unit = "ratio" if target.against else target.measure
    if target.at_least is not None:
        return f"≥ {shown(unit, target.at_least)}"
    return "" if target.at_most is None else f"≤ {shown(unit, target.at_most)}"


def _spread(side: SideResult, measure: str) -> str:
    figures, median = side.figures(measure), side.median(measure)
    return f"{(max(figures) - min(figures)) / median:.0%}" if median and len(figures) > 1 else ""
