"""Setting aside an input or a step on which the rules fail, so that one fault in them can't stop the engine.

A rule that fails has changed the state half way, so `decide` only says what it was working on (`RulesFailed`). The
commit loop then rebuilds the state and decides the same inputs again, with the fault in `Decision.faults`. This time
the rules write that it is set aside, in place of working on it. Replay reads the same faults back from the log.

What is set aside raises an alert, and ends the job that it was about. That has consequences of its own, such as
triggers. If those fail too, the third try is `quiet`, and leaves them out.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from latchlog.engine.model import entries as e
from latchlog.engine.model.commands import BaseCommand, Command
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import alert_label
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import ACTIVE, FAILED, NOT_STARTED, UNKNOWN
from latchlog.engine.model.steps import Advance, Dispatch, Propagate, Reopen, Rerun, Step
from latchlog.engine.model.stored import load_step, store_step
from latchlog.engine.rules.alerting.alerts import alert
from latchlog.engine.rules.decision import Decision, RuleFault
from latchlog.engine.rules.jobs.actions import abandon
from latchlog.engine.rules.jobs.gates import end_unstarted
from latchlog.engine.rules.jobs.restarts import hold_incomplete_rerun
from latchlog.engine.rules.scheduling.schedules import plan
from latchlog.projections.phases import live_tasks
from latchlog.projections.state import State

# The alert's kind, and the reason for the job's status.
SET_ASIDE = "set_aside"
MOST_ERROR_CHARACTERS = 500

# Reports of what has happened whatever the rules make of it. They are logged without their consequences.
_FACTS = (
    e.EngineRecovered,
    e.LogRestored,
    e.CascadeContinued,
    e.FileArrived,
    e.TaskEnded,
    e.NotificationEnded,
    e.AgentConnected,
    e.AgentCaughtUp,
    e.AgentSilent,
)
_TIMERS_OF_NO_JOB = ("expiry", "schedule", "queue_window", "queue_starvation", "debts", "stall")


class RulesFailed(Exception):
    """The rules failed on `subject`, which they took up when the log ended at `position`. The state is spoilt."""

    def __init__(self, position: int, subject: Command | e.Report | Step, error: Exception) -> None:
        super().__init__(ascii(error)[:MOST_ERROR_CHARACTERS])
        self.position = position
        self.subject = subject
        self.error = error

    def add_to(self, faults: dict[int, RuleFault]) -> bool:
        """Notes it for the next try. Returns false if even setting it aside quietly has failed."""
        known = faults.get(self.position)
        if known is None or known.subject != self.subject:
            faults[self.position] = RuleFault(self.subject, str(self))
            return True
        faults[self.position] = replace(known, quiet=True)
        return not known.quiet


def faults_in(entries: Iterable[e.BaseEntry]) -> dict[int, RuleFault]:
    """The faults that recorded entries show, for deciding their inputs again."""
    return {
        entry.position - 1: RuleFault(load_step(entry.step), entry.error, entry.quiet)
        for entry in entries
        if type(entry) is e.StepSetAside
    }


def in_place_of(input: Command | e.Report, actor: str, fault: RuleFault) -> e.InputSetAside:
    """The input that the rules are given in place of one that they fail on."""
    entry = replace(e.InputSetAside(*e.UNSTAMPED, error=fault.error, quiet=fault.quiet), actor=actor)
    return replace(entry, command=input) if isinstance(input, BaseCommand) else replace(entry, report=input)


def refusal_for(fault: RuleFault) -> Refused:
    text = f"it met a fault in Latchlog's rules ({fault.error}); nothing was recorded but that it was set aside"
    return Refused("not_allowed", text)


def input_set_aside(d: Decision, entry: e.InputSetAside) -> None:
    d.admit(entry)
    report = entry.report
    if isinstance(report, _FACTS) and not entry.quiet:
        d.record(replace(report, position=d.state.position + 1, time=d.now, cause=d.cause))
    what = (entry.command or report or entry).type
    if isinstance(report, e.FileArrived):
        what += f" of {report.source}, for {report.event},"
    elif isinstance(report, e.TimerFired):
        what += f" ({report.kind} of {report.subject})"
    _give_up(d, what, _job_of_report(d.state, report), entry.error, quiet=entry.quiet)
    if isinstance(report, e.TimerFired) and report.kind == "schedule" and not entry.quiet:
        plan(d, report.subject)


def step_set_aside(d: Decision, step: Step, fault: RuleFault) -> None:
    job = _job_of_step(d.state, step)
    stored = store_step(step)
    d.cause = d.emit(e.StepSetAside, step=stored, error=fault.error, quiet=fault.quiet).position
    names = (stored.event, stored.owner, stored.workflow, stored.queue, stored.waiter, stored.job)
    what = " ".join(["the step", stored.step, *(str(name) for name in names if name)])
    if isinstance(step, Reopen):
        what = f"{step.command.type} of job {step.job}, from {step.actor},"
    _give_up(d, what, job, fault.error, quiet=fault.quiet)
    if job is not None and isinstance(step, Dispatch):
        d.dispatch(step.queue)
    elif isinstance(step, Rerun) and not fault.quiet:
        hold_incomplete_rerun(d, step)


def _give_up(d: Decision, what: str, job: Job | None, error: str, *, quiet: bool) -> None:
    """Tells the operator, and ends the job: as Unknown or, if it is known not to have started, as Failed."""
    subject = f"entry:{d.because}" if job is not None or d.actor == e.ENGINE else f"{d.actor}:{what}"
    text = f"{what} met a fault in Latchlog's rules ({error}), and was set aside at position {d.because}"
    if job is not None:
        text += f"; see to {alert_label(job)}"
    if quiet:
        if SET_ASIDE not in d.state.alerted.get(subject, ()):
            d.emit(e.AlertRaised, SET_ASIDE, subject, text)
    else:
        alert(d, SET_ASIDE, subject, text)
    if job is None or job.status not in ACTIVE | NOT_STARTED:
        return
    description = f"set aside after a fault in Latchlog's rules, at position {d.because}"
    if quiet:
        _end_quietly(d, job, description)
    elif job.status in ACTIVE:
        abandon(d, job, description, SET_ASIDE)
    else:
        end_unstarted(d, job, FAILED, SET_ASIDE, None, description)


def _end_quietly(d: Decision, job: Job, description: str) -> None:
    status = UNKNOWN if job.status in ACTIVE else FAILED
    for phase, name, _ in list(live_tasks(job)):
        d.emit(e.TaskEnded, job.id, job.attempt, phase.name, task=name, at=d.now, error=description, lost=True)
    d.emit(e.JobStatusChanged, job.id, job.definition, status, reason=SET_ASIDE, description=description)
    d.steps.append(Propagate(d.because, job.id, status))
    d.dispatch(job.spec.queue)


def _job_of_report(state: State, report: e.Report | None) -> Job | None:
    if isinstance(report, e.JobEntry):
        return state.jobs.get(report.job)
    if isinstance(report, e.TimerFired) and report.kind not in _TIMERS_OF_NO_JOB and report.subject.isdigit():
        return state.jobs.get(int(report.subject))
    return None


def _job_of_step(state: State, step: Step) -> Job | None:
    if isinstance(step, Advance):
        return state.jobs.get(step.waiter)
    if isinstance(step, Dispatch) and (queue := state.queues.get(step.queue)):
        return state.jobs.get(next(iter(queue.returning), queue.ready[0][1] if queue.ready else 0))
    return None
