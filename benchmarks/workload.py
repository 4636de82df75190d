"""What a workload is: the sides to measure, and the targets that compare them."""

import pkgutil
from collections.abc import Callable, Coroutine, Sequence
from importlib import import_module
from typing import Any

from msgspec import Struct

from benchmarks import workloads
from benchmarks.trial import Trial

OURS = "latchlog"
SMALL, LARGE = "base size", "tenfold"

Step = Callable[[Trial], Coroutine[Any, Any, object]]
SizedStep = Callable[[Trial, int], Coroutine[Any, Any, object]]


class Side(Struct, frozen=True):
    """`measure` runs once a repeat, and `prepare` once before them all, each time in a new process."""

    measure: Step
    prepare: Step | None = None
    is_peer: bool = False


class Target(Struct, frozen=True):
    """Bounds a side's figure or, with `against`, its ratio to another side's. With no bound it is only shown."""

    measure: str
    against: str | None = None
    side: str = OURS
    at_least: float | None = None
    at_most: float | None = None


class Workload(Struct, frozen=True):
    """`takes_rate` and `takes_url` say which of those options mean something to it."""

    summary: str
    sides: dict[str, Side]
    targets: list[Target]
    takes_rate: bool = False
    takes_url: bool = False


def workload_names() -> list[str]:
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(workloads.__path__))


def workload_named(name: str) -> Workload:
    workload: Workload = import_module(f"{workloads.__name__}.{name.replace('-', '_')}").WORKLOAD
    return workload


def tenfold(
    summary: str,
    size: int,
    measure: SizedStep,
    *,
    within: dict[str, float],
    prepare: SizedStep | None = None,
    also: Sequence[Target] = (),
) -> Workload:
    """Measures at a size and at ten times it. `within` bounds how many times worse each measure may become."""

    def side(times: int) -> Side:
        def sized(step: SizedStep) -> Step:
            return lambda trial: step(trial, times * trial.scaled(size))

        return Side(sized(measure), sized(prepare) if prepare else None)

    targets = [
        Target(name, SMALL, LARGE, at_least=1 / most) if name == "rate" else Target(name, SMALL, LARGE, at_most=most)
        for name, most in within.items()
    ]
    return Workload(summary, {LARGE: side(10), SMALL: side(1)}, [*targets, *also])
