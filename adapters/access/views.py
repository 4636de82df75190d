"""Reads, narrowed to a caller's scope."""

from collections.abc import Mapping
from typing import TypeVar

from msgspec.structs import replace

from latchlog.adapters.access.commands import outside_scope
from latchlog.adapters.access.roles import Caller
from latchlog.engine.log.feed import matcher
from latchlog.engine.log.filtering import names_of
from latchlog.engine.model.views import JobView, StatusView
from latchlog.engine.ports import LogReader

T = TypeVar("T")


def sees(caller: Caller, name: str) -> bool:
    return not caller.scope or bool(matcher(caller.scope)(name))


def require_name(caller: Caller, name: str | None) -> None:
    if name is not None and not sees(caller, name):
        raise outside_scope(caller, name[:256])


async def require_id(caller: Caller, log: LogReader, id: int | None) -> None:
    """An id that names nothing is denied like any other, so that a scoped caller learns nothing from it."""
    if id is not None and caller.scope:
        name = (await names_of(log, [id])).get(id)
        if name is None or not sees(caller, name):
            raise outside_scope(caller, f"the id {id}")


def narrowed_job(caller: Caller, job: JobView) -> JobView:
    return replace(job, events=[each for each in job.events if sees(caller, each.event)]) if caller.scope else job


def narrowed_status(caller: Caller, status: StatusView, most_jobs: int | None) -> StatusView:
    def visible(named: Mapping[str, T]) -> dict[str, T]:
        return {name: value for name, value in named.items() if sees(caller, name)}

    jobs = [narrowed_job(caller, job) for job in status.jobs if sees(caller, job.definition)]
    subjects = {f"job:{job.id}" for job in jobs}
    # Built field by field, so that a new one is not shown until someone has decided how.
    return StatusView(
        position=status.position,
        paused=status.paused,
        events=visible(status.events),
        raised=[event for event in status.raised if sees(caller, event.event)],
        jobs=jobs[:most_jobs],
        runs=[run for run in status.runs if sees(caller, run.workflow)],
        queues=visible(status.queues),
        schedules=visible(status.schedules),
        agents=visible(status.agents),
        alerts=[alert for alert in status.alerts if alert.subject in subjects],
        properties=visible(status.properties),
    )
