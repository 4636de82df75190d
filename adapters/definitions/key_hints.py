"""Keys that people expect from other schedulers, and what to write here instead."""

from latchlog.adapters.definitions.scalars import find_name
from latchlog.engine.model.definitions import JobDefinition, Opening, Phase, Schedule, Task

_RUN: dict[tuple[str, ...], str] = {("command", "cmd", "script"): "write run"}
_HINTS: dict[type, dict[tuple[str, ...], str]] = {
    JobDefinition: {
        **_RUN,
        ("schedule", "cron"): "times go under schedules, as in Nightly: {cron: '0 22 * * *', submit: JOB}",
        ("after", "depends_on", "needs"): "order jobs with after in a workflow, or wait for an event that one raises",
        ("cwd", "workdir", "working_directory"): "write directory",
        ("user",): "write run_as",
        ("tasks", "steps", "download"): "that goes in phases, as in phases: [{name: first, tasks: {...}}]",
    },
    Phase: {("run", "python", "download"): "that goes in a task, as in tasks: {main: {run: ./load.sh}}"},
    Task: _RUN,
    Schedule: {("job", "run"): "write submit", ("workflow",): "write build"},
    Opening: {("to", "end"): "write until", ("start",): "write from"},
}


def hint_for_key(struct: type, written: str) -> str:
    """What to add to the error about an unknown key: `; ` and the advice, or nothing if there is none."""
    hints = _HINTS.get(struct, {})
    return next((f"; {hint}" for keys, hint in hints.items() if find_name(written, keys)), "")
