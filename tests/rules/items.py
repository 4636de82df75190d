"""What must hold of a fan-out, worked out from the records and the log."""

import json
from collections import Counter

from latchlog.engine.model.statuses import ACTIVE, SUCCEEDED


def assert_no_item_is_lost_or_doubled(sim):
    """Each item has one job, which all successors wait for. If the source now gives others, someone was told."""
    state = sim.state
    for run in state.runs.values():
        jobs = [state.jobs[id] for id in run.jobs]
        for member, attempt in run.fanned_out.items():
            own = [job for job in jobs if job.member == member]
            source = state.jobs[run.later_sources.get(member, run.members[own[0].for_each.job][0])]
            name = own[0].for_each.result
            items = Counter(job.item for job in own if job.item is not None)
            assert items == _given_by(sim, source, attempt, name)
            assert all(job.parameters[job.for_each.parameter] == job.item for job in own if job.item is not None)
            for job in jobs:
                awaited = {edge.job for edge in job.after} & {each.id for each in own}
                assert own[0].id not in awaited or len(awaited) == len(own)
            is_settled = source.status in SUCCEEDED and not state.backlog
            if is_settled and source.results and items != _given_by(sim, source, source.attempt, name):
                alerts = sim.entries("alert.raised")
                assert any((each.kind, each.subject) == ("items_changed", f"job:{source.id}") for each in alerts)
    assert all(job.item is not None for job in state.jobs.values() if job.for_each and job.status in ACTIVE)


def is_at_its_limit(state, job):
    """Whether its fan-out's limit gives this Queued job a reason not to start."""
    if job.for_each is None or job.for_each.limit is None:
        return False
    others = [each for each in state.jobs.values() if (each.run, each.member) == (job.run, job.member)]
    is_behind = any(each.gate == "Queued" and each.spec.queue != job.spec.queue for each in others)
    return is_behind or sum(each.status in ACTIVE for each in others) >= job.for_each.limit


def _given_by(sim, source, attempt, name):
    ends = (each for each in sim.entries("task.ended") if each.job == source.id and each.attempt <= attempt)
    items = [each.result for each in ends if each.result][-1].get(name)
    values = items if isinstance(items, list) else [items] * bool(items)
    return Counter(each if isinstance(each, str) else json.dumps(each, separators=(",", ":")) for each in values)
