from benchmarks.engines import embedded, execute_all
from benchmarks.trial import Trial, check_count
from benchmarks.workload import tenfold
from latchlog.engine.model import commands as c
from latchlog.engine.model.definitions import (
    Definitions,
    EventDefinition,
    JobDefinition,
    Wait,
    WorkflowDefinition,
    WorkflowJob,
)
from latchlog.projections.state import State

ROUNDS = 200
DEFINITIONS = Definitions(
    events={"Keyed": EventDefinition(keyed=True), "Never": EventDefinition()},
    jobs={
        "Waiter": JobDefinition(wait=(Wait("Never"),)),
        "Member": JobDefinition(wait=(Wait("Never"),)),
        "Claimer": JobDefinition(wait=(Wait("Keyed", clears=True), Wait("Never"))),
    },
    workflows={"Flow": WorkflowDefinition({"Member": WorkflowJob()})},
)
KINDS = ("events", "withdraw", "jobs", "runs", "alerts", "settings")


def rounds_of(kind: str, state: State) -> list[list[c.Command]]:
    """Commands that leave about as much live as they find, aimed at what a scan would reach last."""
    queues = state.events["Keyed"].pending
    match kind:
        case "events":
            return [[c.RaiseEvent("Keyed", "new"), c.ClearEvent("Keyed", "new")] for _ in range(ROUNDS)]
        case "withdraw":
            return [[c.WithdrawEvent(id=pending[0].id)] for pending in queues.values()]
        case "jobs":
            actions = (c.HoldJob, c.ReleaseJob, c.MarkJobFailed, c.ReviewJob, c.RestartJob, c.CancelJob)
            return [[c.SubmitJob("Waiter"), *(action(id) for action in actions)] for id in state.jobs]
        case "runs":
            by_name = (c.HoldJob("Member"), c.ReleaseJob("Member"))
            holds = (c.HoldWorkflow("Flow"), c.ReleaseWorkflow("Flow"))
            return [
                [c.BuildWorkflow("Flow", force=True), *by_name, *holds, c.CancelWorkflow("Flow")] for _ in range(ROUNDS)
            ]
        case "alerts":
            return [[c.AcknowledgeAlert(id)] for id in state.alerts]
    settings = [c.HoldQueue("default"), c.ReleaseQueue("default"), c.PauseEngine(), c.ResumeEngine()]
    return [[*settings, c.SetProperty("P", 1), c.DeleteProperty("P"), c.Message("text")] for _ in range(ROUNDS)]


async def measure(trial: Trial, size: int) -> None:
    keys = [f"key{number}" for number in range(size)]
    async with embedded(trial, DEFINITIONS) as engine:
        state = engine._node.runtime.state
        await execute_all(engine, [c.RaiseEvent("Keyed", key) for key in keys * 2])
        # A job that is cancelled while it holds an event leaves an alert.
        await execute_all(engine, [c.SubmitJob("Claimer", key=key) for key in keys])
        await execute_all(engine, [c.CancelJob(id) for id in state.jobs])
        await execute_all(engine, [c.SubmitJob("Waiter")] * size)
        check_count("alerts and jobs", found=len(state.alerts) + len(state.jobs), expected=2 * size)
        for kind in KINDS:
            commands = [command for each in rounds_of(kind, state)[-ROUNDS:] for command in each]
            with trial.timed(f"{kind}_s", times=len(commands)):
                await execute_all(engine, commands)


WORKLOAD = tenfold(
    "Time for a command of each kind, with 2,000 and 20,000 each of keys, jobs and alerts live",
    2_000,
    measure,
    within={f"{kind}_s": 2 for kind in KINDS},
)
