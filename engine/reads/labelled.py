"""A status, narrowed to the definitions with an owner or tags."""

from collections.abc import Sequence

from msgspec.structs import replace

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.views import StatusView
from latchlog.engine.rules.labels import SECTIONS, names_labelled


def labelled_status(status: StatusView, definitions: Definitions, owner: str | None, tags: Sequence[str]) -> StatusView:
    """Queues, agents and properties have no labels, and all stay."""
    names = {section: names_labelled(definitions, section, owner, tags) for section in SECTIONS}
    about = {f"{section}.{name}" for section in SECTIONS for name in names[section]}
    return replace(
        status,
        events={name: each for name, each in status.events.items() if name in names["events"]},
        raised=[each for each in status.raised if each.event in names["events"]],
        jobs=[each for each in status.jobs if each.definition in names["jobs"]],
        runs=[each for each in status.runs if each.workflow in names["workflows"]],
        schedules={name: each for name, each in status.schedules.items() if name in names["schedules"]},
        alerts=[each for each in status.alerts if each.about in about],
    )
