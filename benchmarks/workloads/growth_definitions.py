from benchmarks.engines import embedded
from benchmarks.trial import Trial, check_count
from benchmarks.workload import tenfold
from latchlog.adapters.definitions import load

JOB = """\
  Job{number}:
    run: [./load.sh, "[[$SCHEDULE DATE]]"]
    parameters: {{REGION: EU}}
    retries: {{count: 2, delay: 1m}}
    wait: [{{event: Ready{number}, auto_submit: always, clears: true}}]
    triggers: [{{status: Failed, command: "$CONSOLE:DISPLAY,job {number} failed"}}]
"""


async def measure(trial: Trial, size: int) -> None:
    events = "".join(f"  Ready{number}: {{}}\n" for number in range(size))
    jobs = "".join(JOB.format(number=number) for number in range(size))
    (file := trial.folder / "latchlog.yaml").write_text(f"events:\n{events}jobs:\n{jobs}")
    async with embedded(trial) as engine:
        with trial.timed("validate_s"):
            load(file)
        with trial.timed("apply_s"):
            await engine.apply(file)
        trial.record_memory()
        check_count("job definitions", found=len((await engine.definitions()).jobs), expected=size)


WORKLOAD = tenfold(
    "Time to validate and to apply a file of 1,000 and 10,000 job definitions",
    1_000,
    measure,
    within={"validate_s": 12, "apply_s": 12},
)
