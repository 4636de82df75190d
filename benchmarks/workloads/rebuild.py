from benchmarks.engines import BATCH
from benchmarks.histories import check_read_whole, flat_batches, flat_history
from benchmarks.peers import peer
from benchmarks.trial import Trial
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.sqlite.log import open_reader
from latchlog.engine.log.rebuild import rebuild


async def measure(trial: Trial) -> None:
    history = await flat_history(trial)
    async with open_reader(Home(history.home).log) as log:
        with trial.timed():
            state = (await rebuild(log)).state
    trial.record_rate(state.position)
    trial.record_memory()
    events = flat_batches(trial) * BATCH
    await check_read_whole(history, state.position, raises=events, clears=events)


WORKLOAD = Workload(
    "Entries a second folded into state from a log of 200,000, with no snapshot",
    {
        OURS: Side(measure, flat_history),
        "eventsourcing": peer("eventsourcing", "rebuild", prepare="prepare_flat"),
        "eventsourcing, no fold": peer("eventsourcing", "read", prepare="prepare_flat"),
    },
    [Target("rate", "eventsourcing", at_least=6), Target("rate", "eventsourcing, no fold", at_least=6)],
)
