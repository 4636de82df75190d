"""Approvals: who may give one, and what a job that lacks them is kept from.

A job waits for them after its events, so that people approve what it will really run with. Nothing else passes that
gate. Nor may the job be made to look done, since its successors and raises would then go ahead unapproved.
"""

from fnmatch import fnmatchcase

from latchlog.engine.model.commands import JobAction
from latchlog.engine.model.definitions import Approval, Definitions, JobDefinition
from latchlog.engine.model.entries import ENGINE, ApprovalRequired, JobApproved
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import alert_label, label
from latchlog.engine.model.records import Job
from latchlog.engine.rules.alerting.alerts import notify
from latchlog.engine.rules.alerting.job_report import recipients_of
from latchlog.engine.rules.alerting.labels import labels_of
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.parameters import resolve_parameters
from latchlog.engine.rules.text.results import read_result
from latchlog.engine.rules.text.scope import scope_of
from latchlog.engine.rules.text.task_tokens import names_in_tasks
from latchlog.engine.rules.text.tokens import global_or_run_property, results_in
from latchlog.projections.approvals import NEED_APPROVAL, approvals_lacking, awaits_approval
from latchlog.projections.results import value_as_text


def require_approval(d: Decision, job: Job) -> None:
    """Voids the approvals of a job that is submitted or restarted, and notes who may not give new ones.

    Whoever built its run, or began the chain of events and jobs that led to it, has submitted it too."""
    names = [d.actor, *job.origin.requesters]
    if (run := d.state.runs.get(job.run or 0)) is not None and job.attempt == 1:
        names += d.state.jobs[run.members.get(job.member or "", [job.id])[0]].requesters
    d.emit(ApprovalRequired, job.id, requesters=tuple(dict.fromkeys(name for name in names if name != ENGINE)))


def ask_for_approval(d: Decision, job: Job) -> None:
    """Tells the job's `notify` targets that it has come to the gate."""
    lines = [
        f"Job {alert_label(job)} for {job.date} waits for {lacking_in_words(job)}.",
        *(f"Parameter {name}: {value}" for name, value in job.parameters.items()),
        *labels_of(d.state.definitions, f"jobs.{job.definition}").lines(),
        "",
        f"Answer with `latchlog job approve {job.id} --comment TEXT`, or with `job reject`.",
    ]
    targets = [recipient.target for recipient in recipients_of(job.spec)]
    notify(d, targets, f"{alert_label(job)} waits for approval", "\n".join(lines))


def approve(d: Decision, job: Job, comment: str) -> None:
    """Records an approval. The first fixes the properties and results that the job's tasks will be given."""
    if job.unresolved and not job.approvals:  # One that missed its latest start may not have come by the gate.
        resolve_parameters(d, job, starting=True)
    properties = {} if job.approvals else _properties_for_tasks(d, job)
    d.act(JobApproved, job.id, comment=comment, properties=properties)


def _properties_for_tasks(d: Decision, job: Job) -> dict[str, str]:
    """The present value of each property, and each result of another job, that its tasks name.

    Secrets stay out of the log, and may still be rotated.
    """
    scope = scope_of(d.state, d.now, job, finished=d.finished)
    names = [name for name in names_in_tasks(job.spec) if name not in job.parameters]
    values = {name: global_or_run_property(name, scope) for name in names}
    for name in names:
        for source, part in results_in(f"[[{name}]]"):
            if source != (job.member or job.definition) and (result := read_result(scope, source, part)) is not None:
                values[name] = value_as_text(result)
    return {name: value for name, value in values.items() if isinstance(value, str)}


def lacking_in_words(job: Job) -> str:
    count = approvals_lacking(job)
    by = (job.spec.approval or Approval()).by
    more = " more" if job.approvals else ""
    return f"{count}{more} approval{'s' * (count > 1)}" + (f" from {' or '.join(by)}" if by else "")


def objection_to(job: Job, actor: str) -> str | None:
    """Why the actor may not approve the job, if there is a reason. Names that differ only in case are one person."""
    name = actor.casefold()
    if not _is_approver(job, actor):
        return "is not among its approvers"
    if name in map(str.casefold, job.requesters):
        return "submitted or restarted it"
    if any(name == given.actor.casefold() for given in job.approvals):
        return "has approved it already"
    return None


def check_approval(d: Decision, job: Job, command: JobAction) -> None:
    """Refuses an approval or rejection that doesn't count, and any action that would get round one."""
    action = command.action
    if action in NEED_APPROVAL and approvals_lacking(job):
        refusal = f"{label(job)} needs {lacking_in_words(job)}, so {action.replace('_', '-')} does not apply"
        raise Refused("not_allowed", f"{refusal}; have it approved, or cancel it")
    if action not in ("approve", "reject"):
        return
    if not awaits_approval(job):
        raise Refused("not_allowed", f"{label(job)} is not waiting for approval")
    if d.source is not None:
        raise Refused("denied", f"only a person can {action} a job, and not a fired command")
    if not (command.comment or "").strip():
        raise Refused("invalid", f"to {action} a job, give a comment")
    # An approver may still reject what they asked for or approved.
    if (action == "approve" or not _is_approver(job, d.actor)) and (objection := objection_to(job, d.actor)):
        raise Refused("denied", f"{d.actor} may not {action} {label(job)}: {d.actor} {objection}")


def check_approval_is_current(definitions: Definitions, job: Job, spec: JobDefinition) -> None:
    """Refuses to run a job again under an old definition, if that would escape the approval now in force."""
    present = definitions.jobs.get(job.definition)
    if present is not None and present.approval not in (None, spec.approval):
        refusal = f"the approval that {job.definition} needs has changed since job {job.id} was built"
        raise Refused("not_allowed", f"{refusal}; restart it by hand, and not as built")


def _is_approver(job: Job, actor: str) -> bool:
    by = (job.spec.approval or Approval()).by
    return not by or any(fnmatchcase(actor, glob) for glob in by)
