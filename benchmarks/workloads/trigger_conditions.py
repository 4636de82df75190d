from msgspec.structs import replace

from benchmarks.engines import job_doing, on_each
from benchmarks.jobs import run_callables
from benchmarks.raising import MANY_CALLERS
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.engine.model.commands import Message
from latchlog.engine.model.definitions import JobDefinition, Task, Trigger

PLAIN = "no conditions"


def job_with_conditions(task: Task, event: str) -> JobDefinition:
    """Each job evaluates both expressions. The wait's holds, and the trigger's doesn't."""
    wait = replace(on_each(event), when="parameters.REGION == 'north'")
    trigger = Trigger(Message(text="It ended badly"), expression="job.exit_code != 0")
    return replace(job_doing(task, wait), parameters={"REGION": "north"}, triggers=(trigger,))


WORKLOAD = Workload(
    "trigger with a `when` on each wait and an expression trigger on each job, and without",
    {
        OURS: Side(lambda trial: run_callables(trial, trial.callers(MANY_CALLERS), job_with_conditions)),
        PLAIN: Side(lambda trial: run_callables(trial, trial.callers(MANY_CALLERS))),
    },
    [Target("rate", PLAIN, at_least=0.75)],
    takes_rate=True,
)
