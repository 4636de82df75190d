"""Remote agents: which are connected, which jobs each has, and which jobs wait for one."""

from datetime import datetime

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import (
    AgentCaughtUp,
    AgentConnected,
    AgentHoldChanged,
    AgentSilent,
    DeadlinePostponed,
    JobAssigned,
)
from latchlog.engine.model.records import Job
from latchlog.engine.model.views import AgentView
from latchlog.projections.folds import fold
from latchlog.projections.state import AgentStatus, State
from latchlog.projections.waiters import discard

_NODE_PREFIX = "agent:"


def agent_subject(name: str) -> str:
    """Names an agent in alerts, and as the `node` of its tasks."""
    return _NODE_PREFIX + name


def is_agent(node: str) -> bool:
    return node.startswith(_NODE_PREFIX)


def members(definitions: Definitions, target: str) -> tuple[str, ...]:
    """The agents that may run a job whose `agent` is `target`."""
    return definitions.agent_groups.get(target, (target,))


def file_watchers(definitions: Definitions) -> set[str]:
    """The agents that file rules name."""
    return {rule.agent for event in definitions.events.values() for rule in event.files if rule.agent}


def node_for(state: State, job: Job) -> str:
    """Who may launch a task that a remote job asks for now. Until an agent has the job, nobody."""
    if job.agent is None:
        state.unassigned.setdefault(job.spec.agent or "", {})[job.id] = None
    return agent_subject(job.agent or "")


def release(state: State, job: Job) -> None:
    """Takes a job off its agent, or off the list of those waiting for one."""
    if job.agent is not None:
        state.agents[job.agent].jobs.pop(job.id, None)
    elif job.id in state.unassigned.get(job.spec.agent or "", ()):
        discard(state.unassigned, job.spec.agent or "", job.id)
    job.overdue = {}


def agent_views(state: State) -> dict[str, AgentView]:
    """Those that are named, connected or missed. A retired one drops out once its alert is acknowledged."""
    definitions = state.definitions
    targets = {job.agent for job in definitions.jobs.values() if job.agent} | state.unassigned.keys()
    names = {name for target in targets | definitions.agent_groups.keys() for name in members(definitions, target)}
    names |= file_watchers(definitions) | state.held_agents.keys()
    names |= {
        name
        for name, agent in state.agents.items()
        if agent.connected or agent.jobs or agent_subject(name) in state.alerted
    }
    return {name: _view(state.agents.get(name), held=name in state.held_agents) for name in sorted(names)}


def _view(agent: AgentStatus | None, *, held: bool) -> AgentView:
    if agent is None:
        return AgentView("NeverSeen", None, None, 0, held)
    return AgentView("Connected" if agent.connected else "Silent", agent.machine, agent.since, len(agent.jobs), held)


@fold(AgentConnected)
def _connected(state: State, entry: AgentConnected) -> None:
    earlier = state.agents.get(entry.agent)
    state.agents[entry.agent] = AgentStatus(entry.process, entry.machine, entry.time, earlier.jobs if earlier else {})


@fold(AgentCaughtUp)
def _caught_up(state: State, entry: AgentCaughtUp) -> None:
    state.agents[entry.agent].awaited = False


@fold(AgentHoldChanged)
def _hold_changed(state: State, entry: AgentHoldChanged) -> None:
    if entry.held:
        state.held_agents[entry.agent] = None
    else:
        state.held_agents.pop(entry.agent, None)


@fold(AgentSilent)
def _silent(state: State, entry: AgentSilent) -> None:
    agent = state.agents[entry.agent]
    agent.connected = agent.awaited = False
    agent.since = entry.time


@fold(JobAssigned)
def _assigned(state: State, entry: JobAssigned) -> None:
    job = state.jobs[entry.job]
    agent = state.agents[entry.agent]
    release(state, job)
    job.positions.append(entry.position)
    job.agent = entry.agent
    job.assigned_at = entry.time
    agent.jobs[job.id] = None
    agent.last_assignment = entry.position
    for phase in job.phases:
        for task in phase.tasks.values():
            task.node = agent_subject(entry.agent)


@fold(DeadlinePostponed)
def _postponed(state: State, entry: DeadlinePostponed) -> None:
    job = state.jobs[entry.job]
    job.positions.append(entry.position)
    overdue: dict[str, datetime] = {entry.kind: entry.due}
    job.overdue = job.overdue | overdue
