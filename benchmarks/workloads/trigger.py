from benchmarks.jobs import run_callables
from benchmarks.peers import peer
from benchmarks.raising import MANY_CALLERS
from benchmarks.workload import OURS, Side, Target, Workload

WORKLOAD = Workload(
    "Jobs a second from raise to finish, 256 in flight, each an inline callable that does nothing",
    {
        OURS: Side(lambda trial: run_callables(trial, trial.callers(MANY_CALLERS))),
        "huey": peer("huey", "trigger", callers=MANY_CALLERS),
        "huey, one thread": peer("huey", "trigger_in_one_thread"),
        "dbos": peer("dbos", "trigger", callers=MANY_CALLERS),
    },
    [Target("rate", "huey", at_least=4), Target("rate", "huey, one thread"), Target("rate", "dbos")],
    takes_rate=True,
)
