from benchmarks.histories import flat_history
from benchmarks.peers import peer
from benchmarks.trial import Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.sqlite.log import open_reader
from latchlog.engine.log.rebuild import rebuild


async def measure(trial: Trial) -> None:
    async with open_reader(Home((await flat_history(trial)).home).log) as log:
        with trial.timed():
            state = (await rebuild(log)).state
        check_count("entries", found=state.position, expected=(await log.head()).position)
    trial.record_rate(state.position)
    trial.record_memory()


WORKLOAD = Workload(
    "Entries a second folded into state from a log of 200,000, with no snapshot",
    {
        OURS: Side(measure, flat_history),
        "eventsourcing": peer("eventsourcing", "rebuild", prepare="prepare_flat"),
        "eventsourcing, no fold": peer("eventsourcing", "read", prepare="prepare_flat"),
    },
    [Target("rate", "eventsourcing", at_least=6), Target("rate", "eventsourcing, no fold", at_least=6)],
)
