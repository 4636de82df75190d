"""What the engine tells an agent, worked out from the state."""

from collections.abc import Iterable

from msgspec.structs import replace

from latchlog.adapters.agent.protocol import Orders
from latchlog.engine.model.definitions import Definitions, FileRule
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.ports import Vault
from latchlog.engine.runtime.effects import open_launches
from latchlog.projections.agents import agent_subject
from latchlog.projections.phases import live_tasks
from latchlog.projections.state import State


def orders_for(state: State, name: str, changed: Iterable[int] | None, *, with_rules: bool) -> Orders:
    """The orders about the jobs that have `changed`, or with None about all of the agent's jobs."""
    own = state.agents[name].jobs
    jobs = [state.jobs[id] for id in (own if changed is None else changed) if id in own]
    tasks = {task.id or "": task for job in jobs for _, _, task in live_tasks(job)}
    stops = {id for id, task in tasks.items() if task.stopping is not None}
    if changed is not None:
        tasks = {id: task for id, task in tasks.items() if task.started_at is None}
    launches = [
        replace(
            launch,
            # A runner relies on launches coming in the order of their times, and a job may have waited for its agent.
            requested_at=max(launch.requested_at, state.jobs[launch.job].assigned_at or launch.requested_at),
            stopped=all(task.id in stops for task in launch.tasks),
        )
        for launch in open_launches(state, agent_subject(name), jobs)[0]
        if any(task.id in tasks for task in launch.tasks)
    ]
    launches.sort(key=lambda launch: launch.requested_at)
    rules = _file_rules_of(state.definitions, name) if with_rules else None
    dated = [event for event in rules or () if state.definitions.events[event].keyed == "date"]
    return Orders(launches=launches, open_ids=list(tasks), stops=sorted(stops), file_rules=rules, dated_events=dated)


def _file_rules_of(definitions: Definitions, name: str) -> dict[str, tuple[FileRule, ...]]:
    return {
        event: rules
        for event, definition in definitions.events.items()
        if (rules := tuple(rule for rule in definition.files if rule.agent == name))
    }


def with_secrets(orders: Orders, vault: Vault) -> Orders:
    values, unreadable = {}, {}
    for secret in set(orders.secrets_used()):
        try:
            values[secret.version] = vault.reveal((secret,))
        except LatchlogError as error:
            unreadable[secret.version] = str(error)
    return replace(orders, secrets=values, unreadable=unreadable)
