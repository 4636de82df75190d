from itertools import count, cycle

from benchmarks.engines import EVENTS, embedded, stored
from benchmarks.load import drive
from benchmarks.raising import MANY_CALLERS, raise_concurrently
from benchmarks.trial import Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload


async def measure(trial: Trial) -> None:
    names, payload, ids = cycle(EVENTS), trial.payload, map("request-{}".format, count())
    async with embedded(trial) as engine:
        raised = await drive(
            trial,
            lambda _: engine.raise_event(next(names), data=payload, request_id=next(ids)),
            trial.callers(MANY_CALLERS),
        )
        check_count("raises", found=(await stored(engine._node.log, payload))["raises"], expected=raised)


WORKLOAD = Workload(
    "raise-concurrent with a request id on each raise, and without",
    {OURS: Side(measure), "no request id": Side(raise_concurrently)},
    [Target("rate", "no request id", at_least=0.75)],
    takes_rate=True,
)
