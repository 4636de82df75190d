"""Which item each job of a fan-out has."""

from latchlog.engine.model import entries as e
from latchlog.projections.folds import fold
from latchlog.projections.jobs import touched
from latchlog.projections.state import State


@fold(e.RunFannedOut)
def _fanned_out(state: State, entry: e.RunFannedOut) -> None:
    run = state.runs[entry.run]
    run.positions.append(entry.position)
    run.fanned_out[entry.member] = entry.attempt
    source = state.jobs[entry.source]
    if source.id == run.members[source.member or source.definition][0]:
        run.later_sources.pop(entry.member, None)
    else:
        run.later_sources[entry.member] = source.id


@fold(e.ItemAssigned)
def _item_assigned(state: State, entry: e.ItemAssigned) -> None:
    job = touched(state, entry)
    job.item = entry.item
    if job.for_each is not None and entry.item is not None:
        job.parameters = job.parameters | {job.for_each.parameter: entry.item}
