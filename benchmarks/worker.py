"""The process that one measurement runs in, so that its memory and garbage are its own."""

import sys
from pathlib import Path

import msgspec
import uvloop
from msgspec import Struct

from benchmarks.slow_disk import delay_commits
from benchmarks.trial import Settings, Skipped, Trial
from benchmarks.workload import workload_named
from latchlog import LatchlogError

ANSWER_FILE = "answer.json"


class Order(Struct, frozen=True):
    workload: str
    side: str
    settings: Settings
    folder: str
    kept: str
    preparing: bool = False
    profiles: str | None = None


class Answer(Struct, frozen=True):
    figures: dict[str, float] = {}
    failed: str | None = None
    skipped: str | None = None


def carry_out(order: Order) -> Answer:
    side = workload_named(order.workload).sides[order.side]
    trial = Trial(
        order.settings, Path(order.folder), Path(order.kept), Path(order.profiles) if order.profiles else None
    )
    delay_commits(0 if order.preparing else order.settings.commit_delay_s)
    try:
        uvloop.run((side.prepare if order.preparing and side.prepare else side.measure)(trial))
    except* Skipped as group:
        answer = Answer(skipped=_first_message(group))
    except* LatchlogError as group:
        answer = Answer(failed=_first_message(group))
    else:
        answer = Answer(trial.figures)
    if trial.profiler and trial.profiles:
        trial.profiler.dump_stats(trial.profiles / "caller")
    return answer


def _first_message(error: BaseException) -> str:
    return _first_message(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else str(error)


if __name__ == "__main__":
    # The order comes on standard input, because a store's URL may hold a password.
    received = msgspec.json.decode(sys.stdin.buffer.read(), type=Order)
    Path(received.folder, ANSWER_FILE).write_bytes(msgspec.json.encode(carry_out(received)))
