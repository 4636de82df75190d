from contextlib import aclosing

from benchmarks.histories import FLAT_ENTRIES, flat_history
from benchmarks.peers import peer
from benchmarks.servers import Server, connected, serving, users_server
from benchmarks.trial import Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload


async def prepare(trial: Trial) -> None:
    if not trial.settings.url:
        await flat_history(trial)


async def measure(trial: Trial) -> None:
    if server := users_server(trial):
        await catch_up(trial, server)
    else:
        async with serving(trial, (await flat_history(trial)).home, defining=False) as server:
            await catch_up(trial, server)
            trial.record_memory(server.pid)


async def catch_up(trial: Trial, server: Server) -> None:
    async with connected(server) as client:
        end = (await client.status(most_jobs=1)).position
        start, count, last = max(0, end - trial.scaled(FLAT_ENTRIES)), 0, 0
        with trial.timed():
            async with aclosing(client.entries(after=start)) as entries:
                async for entry in entries:
                    count, last = count + 1, entry.position
    check_count("entries", found=count, expected=max(end, last) - start)
    trial.record_rate(count)


WORKLOAD = Workload(
    "Entries a second that one client reads and decodes over HTTP, catching up on 200,000",
    {OURS: Side(measure, prepare), "eventsourcing": peer("eventsourcing", "read", prepare="prepare_flat")},
    [Target("rate", "eventsourcing", at_least=4)],
    takes_url=True,
)
