from benchmarks.peers import peer
from benchmarks.raising import raise_concurrently
from benchmarks.slow_disk import delay_commits
from benchmarks.trial import Skipped, Trial
from benchmarks.workload import OURS, Side, Target, Workload

USUAL_DELAY_S = 0.005


def slowed(side: Side) -> Side:
    async def measure(trial: Trial) -> None:
        if trial.settings.store:
            raise Skipped("a delay can't be added to PostgreSQL's commits")
        delay_commits(trial.settings.commit_delay_s or USUAL_DELAY_S)
        await side.measure(trial)

    return Side(measure, is_peer=side.is_peer)


WORKLOAD = Workload(
    "raise-concurrent with 5 ms added to each commit, on both sides",
    {OURS: slowed(Side(raise_concurrently)), "eventsourcing": slowed(peer("eventsourcing", "write"))},
    [Target("rate", "eventsourcing")],
    takes_rate=True,
)
