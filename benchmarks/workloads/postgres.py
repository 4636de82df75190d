from msgspec.structs import replace

from benchmarks.raising import raise_concurrently
from benchmarks.stores import on_postgres
from benchmarks.trial import Trial
from benchmarks.workload import OURS, Side, Target, Workload


async def measure(trial: Trial) -> None:
    with on_postgres(trial):
        await raise_concurrently(trial)


async def on_sqlite(trial: Trial) -> None:
    trial.settings = replace(trial.settings, store=None)
    await raise_concurrently(trial)


WORKLOAD = Workload(
    "raise-concurrent with the log in PostgreSQL, against the same in SQLite",
    {OURS: Side(measure), "on SQLite": Side(on_sqlite)},
    [Target("rate", "on SQLite", at_least=0.5)],
    takes_rate=True,
)
