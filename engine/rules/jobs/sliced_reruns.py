"""Keeping a rerun that is made in slices from being seen half made.

A long rerun restarts its jobs by `Rerun` steps. They are queued only when no other step is, so those that are left are
always the first in line. No consequence can overtake them, but an input between two slices could. So whatever acts on
jobs, runs or definitions has the rest of the rerun made first, and is checked against the whole of it.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, takewhile

from latchlog.engine.model.commands import Command, JobAction, RunAction, SubmitJob
from latchlog.engine.model.steps import Rerun, Step
from latchlog.engine.model.stored import StoredStep, load_step
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.restarts import is_still_to_rerun, rerun


def needs_whole_rerun(command: Command) -> bool:
    """Whether the command acts on a job or a run that is already there."""
    return isinstance(command, JobAction | RunAction) or (
        isinstance(command, SubmitJob) and command.workflow is not None
    )


def count_reruns(backlog: Iterable[StoredStep]) -> int:
    """How many of the first steps in the backlog belong to a rerun."""
    return sum(1 for _ in takewhile(lambda step: step.step == "rerun", backlog))


def make_rest_of_rerun(d: Decision) -> None:
    """For a fired command, before which no input can come. The steps stay in line, and will find nothing to do."""
    cause = d.cause
    line: Iterator[Step] = chain(d.ahead, map(load_step, d.state.backlog), d.steps)
    left = []
    for step in line:
        if not isinstance(step, Rerun) or not is_still_to_rerun(d.state, step):
            break
        left.append(step)
    for step in left:
        d.cause = step.cause
        rerun(d, step)
    d.cause = cause
