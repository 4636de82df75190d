"""Keys that people expect from other schedulers, and what to write here instead."""

from latchlog.adapters.definitions.scalars import folded
from latchlog.engine.model.definitions import JobDefinition, Opening, Phase, Schedule, Task

_RUN: dict[tuple[str, ...], str] = {("command", "cmd", "script", "shell"): "write run"}
_WAYS_OUT: dict[type, dict[tuple[str, ...], str]] = {
    JobDefinition: {
        **_RUN,
        ("schedule", "cron"): "times go under schedules, as in Nightly: {cron: '0 22 * * *', submit: JOB}",
        ("after", "depends_on", "needs"): "order jobs with after in a workflow, or wait for an event that one raises",
        ("timeout",): "set max_run_time, and kill the job with a trigger on the status exceededMaxRuntime",
        ("cwd", "workdir", "working_directory"): "write directory",
        ("user",): "write run_as",
        ("tasks", "steps", "download"): "that goes in phases, as in phases: [{name: first, tasks: {...}}]",
        ("description",): "describe a job in a # comment",
    },
    Phase: {("run", "python", "download"): "that goes in a task, as in tasks: {main: {run: ./load.sh}}"},
    Task: _RUN,
    Schedule: {("job", "run"): "write submit", ("workflow",): "write build"},
    Opening: {("to", "end"): "write until", ("start",): "write from"},
}


def way_out(struct: type, written: str) -> str:
    """Returns `; ` and the advice, or nothing."""
    ways = _WAYS_OUT.get(struct, {})
    return next((f"; {way}" for keys, way in ways.items() if folded(written) in map(folded, keys)), "")
