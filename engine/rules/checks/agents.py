"""Groups of agents."""

from latchlog.engine.rules.checks.checker import Checker


def check_agents(checker: Checker) -> None:
    groups = checker.definitions.agent_groups
    for name, group in groups.items():
        path = ("agent_groups", name)
        if not group:
            checker.error(path, "has no agent, so its jobs could never run; list at least one")
        checker.unique(path, group, "the agent {} is listed already")
        for index, member in enumerate(group):
            checker.name((*path, index), member)
            if member in groups:
                checker.error((*path, index), f"{member[:256]!r} is a group, and a group lists only agents")
    for name, event in checker.definitions.events.items():
        for index, rule in enumerate(event.files):
            if rule.agent in groups:
                message = "is a group, but a folder is on one machine; write a rule for each agent"
                checker.error(("events", name, "files", index, "agent"), message)
