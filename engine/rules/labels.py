"""The `description`, `owner` and `tags` of definitions, for alerts and filters.

A job also has the tags of the workflows that list it and, unless it names its own, the owner of the first with one.
"""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from latchlog.engine.model.definitions import (
    Definitions,
    EventDefinition,
    JobDefinition,
    Schedule,
    WorkflowDefinition,
)

Labelled = EventDefinition | JobDefinition | WorkflowDefinition | Schedule
SECTIONS = ("events", "jobs", "workflows", "schedules")


class Labels(Struct, frozen=True):
    description: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()

    def lines(self) -> list[str]:
        """How a message shows them."""
        facts = {"Description": self.description, "Owner": self.owner, "Tags": ", ".join(self.tags)}
        return [f"{name}: {value}" for name, value in facts.items() if value]


def labels_of(definitions: Definitions, about: str | None) -> Labels:
    """The labels of a definition named like `jobs.Load`. It has none if it is gone."""
    section, _, name = (about or "").partition(".")
    if section not in SECTIONS or name not in getattr(definitions, section):
        return Labels()
    return _labels(name, getattr(definitions, section)[name], definitions.workflows.values())


def names_labelled(definitions: Definitions, section: str, owner: str | None, tags: Iterable[str]) -> set[str]:
    """The names in a section that have the owner, if one is given, and all the tags. Letter case doesn't count."""
    wanted = {tag.casefold() for tag in tags}
    workflows = [each for each in definitions.workflows.values() if each.owner or each.tags]
    specs: Mapping[str, Labelled] = getattr(definitions, section)
    labelled = ((name, _labels(name, spec, workflows)) for name, spec in specs.items())
    return {
        name
        for name, labels in labelled
        if (owner is None or owner.casefold() == (labels.owner or "").casefold())
        and wanted <= {tag.casefold() for tag in labels.tags}
    }


def _labels(name: str, spec: Labelled, workflows: Iterable[WorkflowDefinition]) -> Labels:
    sources = [spec, *(each for each in workflows if isinstance(spec, JobDefinition) and name in each.job_definitions)]
    return Labels(
        description=spec.description,
        owner=next((each.owner for each in sources if each.owner), None),
        tags=tuple(dict.fromkeys(tag for each in sources for tag in each.tags)),
    )
