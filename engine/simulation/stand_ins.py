"""Results for a forecast's tasks to give, so that what reads one can go on."""

from typing import Any

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.rules.text.result_uses import result_uses

# It serves as a number, as text, and as a list of one item.
STAND_IN = 1


def stand_in_results(definitions: Definitions) -> dict[str, dict[str, Any]]:
    """For each job definition whose result is read, a value for every name that is read from it."""
    wanted: dict[str, dict[str, Any]] = {}
    reads = [(use.job, use.name) for use in result_uses(definitions)]
    members = [(name, member) for workflow in definitions.workflows.values() for name, member in workflow.jobs.items()]
    reads += [(member.for_each.job, member.for_each.result) for _, member in members if member.for_each]
    for job, name in reads:
        wanted.setdefault(job, {}).update({} if name is None else {name: STAND_IN})
    for name, member in members:
        if member.job is not None and name in wanted:
            wanted.setdefault(member.job, {}).update(wanted[name])
    return wanted
