"""The tokens that a job's tasks will need when they start."""

from latchlog.engine.model.definitions import JobDefinition
from latchlog.engine.rules.text.tokens import TOKEN


def names_in_tasks(spec: JobDefinition) -> list[str]:
    """What stands between the brackets of each token in the tasks' arguments, variables and downloads."""
    texts = list(spec.env.values())
    for phase in spec.phases:
        for task in phase.tasks.values():
            texts += [*task.env.values(), task.download or "", task.to or ""]
            if isinstance(task.run, tuple):
                texts += task.run
    return [name for text in texts for name in TOKEN.findall(text)]
