"""Remote agents coming and going, and which of them gets a job."""

from collections.abc import Collection, Iterator

from latchlog.engine.model.commands import HoldAgent, ReleaseAgent
from latchlog.engine.model.entries import (
    UNSTAMPED,
    AgentCaughtUp,
    AgentConnected,
    AgentHoldChanged,
    AgentSilent,
    JobAssigned,
    TroubleReported,
)
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.actions import abandon
from latchlog.engine.rules.jobs.deadlines import judge_overdue
from latchlog.engine.rules.jobs.timeouts import judge_postponed_timeout
from latchlog.projections.agents import agent_subject, agent_views, file_watchers, members
from latchlog.projections.state import State

SILENT = "agent_silent"
JOBS_NAMED = 10


def connected(d: Decision, report: AgentConnected) -> None:
    earlier = d.state.agents.get(report.agent)
    if earlier is not None and earlier.connected and earlier.process == report.process and not report.new_home:
        return
    d.admit(report)
    cause = d.cause
    resolve(d, agent_subject(report.agent), SILENT)
    for id in list(d.state.agents[report.agent].jobs) if report.new_home else ():
        d.cause = cause
        abandon(d, d.state.jobs[id], f"the agent {report.agent} came back with another home", "outcome_lost")


def caught_up(d: Decision, report: AgentCaughtUp) -> None:
    agent = d.state.agents.get(report.agent)
    if agent is not None and agent.awaited:
        d.admit(report)
        _judge_deadlines(d, report.agent)


def fell_silent(d: Decision, report: AgentSilent) -> None:
    agent = d.state.agents.get(report.agent)
    if agent is None or not agent.connected:
        return
    d.admit(report)
    text = f"the agent {report.agent} on {agent.machine} is silent"
    if agent.jobs:
        text += f", and {left_in_doubt(list(agent.jobs))}"
    alert(d, SILENT, agent_subject(report.agent), text)
    _judge_deadlines(d, report.agent)


def set_hold(d: Decision, command: HoldAgent | ReleaseAgent) -> None:
    if command.agent in d.state.definitions.agent_groups:
        raise Refused("invalid", f"{command.agent} is a group; name one of its agents")
    if command.agent not in (known := agent_views(d.state)):
        raise unknown("agent", command.agent, known)
    d.accept(command)
    d.act(AgentHoldChanged, command.agent, held=isinstance(command, HoldAgent))


def expected(state: State) -> list[str]:
    """The agents whose silence is news: those connected, and those that have files to watch and have never come."""
    never_seen = file_watchers(state.definitions) - state.agents.keys()
    return [*(name for name, agent in state.agents.items() if agent.connected), *sorted(never_seen)]


def silence_of(state: State, name: str) -> AgentSilent | TroubleReported:
    """The report for an expected agent that was not heard from in time. Its alert closes when it connects."""
    if name in state.agents:
        return AgentSilent(*UNSTAMPED, name)
    text = f"the agent {name} has never connected, so its file rules raise nothing; start it with `latchlog agent`"
    return TroubleReported(*UNSTAMPED, SILENT, agent_subject(name), text)


def left_in_doubt(jobs: list[int]) -> str:
    """Ends the alert about an agent or a node that is silent while it has jobs."""
    named = ", ".join(map(str, jobs[:JOBS_NAMED])) + (", …" if len(jobs) > JOBS_NAMED else "")
    return f"only it knows what became of {len(jobs)} job(s): {named}; start it again with its home, or abandon them"


def assigned(d: Decision, report: JobAssigned) -> None:
    state = d.state
    job = state.jobs.get(report.job)
    agent = state.agents.get(report.agent)
    if (
        job is None
        or job.attempt != report.attempt
        or agent is None
        or not agent.connected
        or report.agent in state.held_agents
    ):
        return
    target = job.spec.agent or ""
    if job.id in state.unassigned.get(target, ()) and report.agent in members(state.definitions, target):
        d.admit(report)


def assignments(state: State, listening: Collection[str]) -> Iterator[JobAssigned]:
    """Gives each unassigned job to the listening agent with the fewest jobs, else in turn.

    Each report is to be decided before the next is asked for.
    """
    agents = state.agents
    for target in list(state.unassigned):
        able = [name for name in members(state.definitions, target) if name in listening and agents[name].connected]
        able = [name for name in able if name not in state.held_agents]
        for id in list(state.unassigned[target]) if able else ():
            name = min(able, key=lambda name: (len(agents[name].jobs), agents[name].last_assignment))
            yield JobAssigned(*UNSTAMPED, id, state.jobs[id].attempt, name)


def _judge_deadlines(d: Decision, name: str) -> None:
    cause = d.cause
    for id in list(d.state.agents[name].jobs):
        d.cause = cause
        judge_overdue(d, d.state.jobs[id], d.now)
        d.cause = cause
        judge_postponed_timeout(d, d.state.jobs[id])
