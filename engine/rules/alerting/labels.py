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

LabelledDefinition = EventDefinition | JobDefinition | WorkflowDefinition | Schedule
SECTIONS = ("events", "jobs", "workflows", "schedules")

_Listing = dict[str, list[WorkflowDefinition]]
_last_listing: tuple[Mapping[str, WorkflowDefinition], _Listing] = {}, {}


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
    listing = _workflows_by_job(definitions).get(name, ()) if section == "jobs" else ()
    return _labels(getattr(definitions, section)[name], listing)


def labels_in(definitions: Definitions, section: str) -> dict[str, Labels]:
    """The labels of each definition in a section, by name."""
    listing = _workflows_by_job(definitions) if section == "jobs" else {}
    specs: Mapping[str, LabelledDefinition] = getattr(definitions, section)
    return {name: _labels(spec, listing.get(name, ())) for name, spec in specs.items()}


def _workflows_by_job(definitions: Definitions) -> _Listing:
    """The workflows that list each job. The last answer is kept, as a bad night asks once for each alert."""
    global _last_listing
    workflows, listing = _last_listing
    if workflows is not definitions.workflows:
        listing = {}
        for workflow in definitions.workflows.values():
            for name in workflow.job_definitions:
                listing.setdefault(name, []).append(workflow)
        _last_listing = definitions.workflows, listing
    return listing


def _labels(spec: LabelledDefinition, workflows: Iterable[WorkflowDefinition]) -> Labels:
    sources: list[LabelledDefinition] = [spec, *workflows]
    return Labels(
        description=spec.description,
        owner=next((each.owner for each in sources if each.owner), None),
        tags=tuple(dict.fromkeys(tag for each in sources for tag in each.tags)),
    )
