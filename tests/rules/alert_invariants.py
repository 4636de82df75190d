"""What must always hold of alerts, deadlines and approvals."""

from latchlog.engine.model.statuses import ACTIVE, FINISHED
from latchlog.engine.rules.alerting.estimates import due_of


def assert_trouble_is_told(state, log, records):
    """Each failed or late job is counted until someone acknowledges it, and no other is. `records` has every job."""
    raised = {entry.position: entry for entry in log if entry.type == "alert.raised"}
    closed = (raised[entry.id] for entry in log if entry.type == "alert.closed" and entry.acknowledged)
    acknowledged = {(alert.kind, alert.about) for alert in closed}
    for job in records:
        about = f"jobs.{job.definition}"
        open_ones = state.alerted.get(about, {}).items()
        kinds = {kind for kind, id in open_ones if f"job:{job.id}" in state.alert_causes.get(id, ())}
        told = kinds | {kind for kind, each in acknowledged if each == about}
        assert job.status == "Failed" or "job_failed" not in kinds, f"job {job.id} is counted as failed"
        assert job.status not in FINISHED or not kinds & {"late", "at_risk"}, f"job {job.id} is counted as late"
        if job.status == "Failed" and job.run is None:
            assert "job_failed" in told, f"job {job.id} failed with no alert"
        elif job.status in ("LateToStart", "LateToFinish") or (job.overran and job.status in ACTIVE):
            assert "late" in told, f"job {job.id} is late with no alert"


def assert_deadlines_are_watched(state):
    assert all(state.waiter(id).ended_at is None for id in state.at_risk)
    for run in state.runs.values():
        if (due := state.timers.due("end_due", run.id)) is not None:
            assert due == due_of(state, run)


def assert_nothing_runs_unapproved(state):
    for job in state.jobs.values():
        if job.spec.approval is not None and (job.status in ACTIVE or job.gate == "Queued"):
            approvers = {each.actor for each in job.approvals} - set(job.requesters)
            assert len(approvers) >= job.spec.approval.count, f"job {job.id} got past its approval"
