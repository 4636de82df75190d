from benchmarks.histories import FLAT_ENTRIES, check_read_whole, raised_history
from benchmarks.raising import raise_in_batches
from benchmarks.trial import Failed, Trial
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.adapters.audit.replaying import replay
from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.sqlite.log import open_reader
from latchlog.engine.audit.chain import pages_between
from latchlog.engine.log.rebuild import pages


async def measure(trial: Trial) -> None:
    history = await raised_history(trial)
    async with open_reader(Home(history.home).log) as log:
        # An untimed first commit does the imports.
        await replay(pages_between(log, 0, 1))
        with trial.timed():
            outcome = await replay(pages(log, 0))
        if not outcome.ok:
            raise Failed(f"the replay disagrees with the log: {outcome.fault or outcome.differences[0].text}")
    trial.record_rate(outcome.position)
    trial.record_memory()
    await check_read_whole(history, outcome.position, raises=trial.scaled(FLAT_ENTRIES), clears=0)


WORKLOAD = Workload(
    "Entries a second decided again and compared, in a log of 200,000 such as raise-batch writes",
    {OURS: Side(measure, raised_history), "raise-batch": Side(raise_in_batches)},
    [Target("rate", "raise-batch", at_least=0.5)],
)
