"""Reads that are narrowed to the definitions with an owner, tags or a project."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from latchlog.engine.model.errors import unknown
from latchlog.engine.model.projects import SECTIONS as ALL_SECTIONS
from latchlog.engine.model.summaries import DefinitionLabels
from latchlog.engine.model.views import ProjectView, StatusView
from latchlog.engine.rules.alerting.labels import SECTIONS, labels_in
from latchlog.projections.projects import definitions_of, project_names, project_of
from latchlog.projections.state import State


class LabelFilter(Struct, frozen=True):
    """It is false if it keeps everything."""

    owner: str | None
    tags: Sequence[str]
    project: str | None

    def __bool__(self) -> bool:
        return self.owner is not None or bool(self.tags) or self.project is not None

    def definitions(self, state: State, sections: Sequence[str] = SECTIONS) -> list[DefinitionLabels]:
        """Those that have the project, the owner and all the tags. Letter case doesn't count in the last two."""
        wanted = {tag.casefold() for tag in self.tags}
        return [
            DefinitionLabels(section, name, project_of(state, section, name), labels.owner, labels.tags)
            for section in sections
            for name, labels in labels_in(state.definitions, section).items()
            if self.project in (None, project_of(state, section, name))
            and (self.owner is None or self.owner.casefold() == (labels.owner or "").casefold())
            and wanted <= {tag.casefold() for tag in labels.tags}
        ]

    def names(self, state: State, section: str) -> set[str]:
        return {each.name for each in self.definitions(state, [section])}

    def full_names(self, state: State) -> set[str]:
        """Like `jobs.Load`."""
        return {f"{each.section}.{each.name}" for each in self.definitions(state)}


def section_of(command_type: str) -> str:
    """The section of the definitions that a command such as `job.restart` acts on."""
    return f"{command_type.partition('.')[0]}s"


def require_project(state: State, project: str | None) -> None:
    if project is not None and project not in (known := project_names(state)):
        raise unknown("project", project, known)


def project_views(state: State) -> list[ProjectView]:
    views = []
    for project in project_names(state):
        own = definitions_of(state, project)
        counts = {section: count for section in ALL_SECTIONS if (count := len(getattr(own, section)))}
        views.append(ProjectView(name=project, definitions=counts))
    return views


def labelled_status(status: StatusView, state: State, labels: LabelFilter) -> StatusView:
    """Queues, agents and properties have no labels, and all stay. The caller picks the jobs."""
    names = {section: labels.names(state, section) for section in SECTIONS}
    about = {f"{section}.{name}" for section in SECTIONS for name in names[section]}
    return replace(
        status,
        events={name: each for name, each in status.events.items() if name in names["events"]},
        raised=[each for each in status.raised if each.event in names["events"]],
        runs=[each for each in status.runs if each.workflow in names["workflows"]],
        schedules={name: each for name, each in status.schedules.items() if name in names["schedules"]},
        alerts=[each for each in status.alerts if each.about in about],
    )
