"""The consequences a decision has yet to work through.

They reach the log only when a long cascade is cut into slices. Other inputs may come between slices, so each step
looks at the state afresh and does nothing if its work is gone.
"""

from msgspec import Struct

from latchlog.engine.model.commands import Command, RestartJob
from latchlog.engine.model.records import Day, Source
from latchlog.engine.model.statuses import Status


class BaseStep(Struct, frozen=True, tag_field="step", omit_defaults=True, gc=False):
    cause: int


class Advance(BaseStep, frozen=True, tag="advance"):
    """Move a job or run on as far as it can go."""

    waiter: int


class Propagate(BaseStep, frozen=True, tag="propagate"):
    """Tell a job's run of its new status. `revised`: it had an outcome before, which others may have gone by."""

    job: int
    status: Status
    revised: bool = False


class Rerun(BaseStep, frozen=True, tag="rerun"):
    """Restart a job that is downstream of the one that `actor` restarted, if it is still at that `attempt`."""

    job: int
    attempt: int
    command: RestartJob
    actor: str


class Reopen(BaseStep, frozen=True, tag="reopen"):
    """Bring `jobs` back into memory, a slice at a time, and then carry out the `command` that reopens their run.

    `actor` gave it, and it was accepted when its job was at that `attempt` and had that `status`."""

    jobs: tuple[int, ...]
    command: Command
    actor: str
    job: int
    attempt: int
    status: Status


class Promote(BaseStep, frozen=True, tag="promote"):
    """Raise the next Pending event of a queue that has no Raised one."""

    event: str
    key: str


class HandOut(BaseStep, frozen=True, tag="hand_out"):
    """Give a queue's Raised event to more of its waiters."""

    event: str
    key: str


class AutoSubmit(BaseStep, frozen=True, tag="pay"):
    """Submit for the oldest event owed to a definition, under `key` or under none."""

    owner: str
    key: str


class ResumePostponed(BaseStep, frozen=True, tag="fill_date"):
    """Build the next run that was put off while one for this date was open."""

    workflow: str
    date: Day


class Dispatch(BaseStep, frozen=True, tag="dispatch"):
    """Start a queue's next job."""

    queue: str


class Execute(BaseStep, frozen=True, tag="execute"):
    """Carry out a command that the engine fired."""

    command: Command
    source: Source


Step = Advance | Propagate | Rerun | Reopen | Promote | HandOut | AutoSubmit | ResumePostponed | Dispatch | Execute
