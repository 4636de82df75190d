"""The reads that the state answers: what is live, and what is defined."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import unknown
from latchlog.engine.model.records import Job
from latchlog.engine.model.summaries import (
    MOST_IN_QUEUE,
    DefinitionLabels,
    EventQueue,
    EventStanding,
    Summary,
)
from latchlog.engine.model.views import (
    CalendarView,
    Forecast,
    JobView,
    ProjectView,
    ResourceView,
    StatusView,
)
from latchlog.engine.reads.labelled import LabelFilter, labelled_status, project_views, require_project
from latchlog.engine.reads.queries.base import BaseQueries, check_bounds
from latchlog.engine.reads.timelines import with_outlook
from latchlog.engine.reads.turns import in_turns
from latchlog.engine.rules.jobs.approvals import objection_to
from latchlog.projections.approvals import awaits_approval
from latchlog.projections.calendars import as_applied, calendar_view
from latchlog.projections.projects import definitions_of
from latchlog.projections.state import State
from latchlog.projections.summary import event_queue, event_standings, is_labelled, summary
from latchlog.projections.views import detached, resource_view, status_view


class StateQueries(BaseQueries):
    async def status(
        self, most_jobs: int | None, owner: str | None, tags: Sequence[str], project: str | None
    ) -> StatusView:
        labels = await self._label_filter(owner, tags, project)

        def view(state: State) -> tuple[StatusView, list[Job]]:
            status = status_view(state, most_jobs=0)
            jobs = self._jobs_to_show(state, labels)
            if labels:
                status = labelled_status(status, state, labels)
            if self._scope.globs:
                status = self._scope.narrow_status(status, jobs)
            runs = [with_outlook(state, run, self._source.now()) for run in status.runs]
            return replace(status, runs=runs), [detached(job) for job in jobs[:most_jobs]]

        status, jobs = await self._source.read(view)
        views = [self._job_view(job) async for some in in_turns(jobs) for job in some]
        return replace(status, jobs=views)

    def _jobs_to_show(self, state: State, labels: LabelFilter) -> list[Job]:
        jobs = [state.jobs[id] for id in sorted(state.jobs)]
        if not (labels or self._allows):
            return jobs
        names = labels.names(state, "jobs") if labels else {job.definition for job in jobs}
        shown = set(filter(self._scope.allows, names))
        return [job for job in jobs if job.definition in shown]

    async def summary(self, limit: int, owner: str | None, tags: Sequence[str], project: str | None) -> Summary:
        check_bounds(limit=limit)
        labelled = await self._labelled_definitions(owner, tags, project)
        found = await self._source.read(lambda state: summary(state, self._allows, self._source.now(), limit, labelled))
        present = self._shared.present
        end = found.position if self._source is present else await present.read(lambda state: state.position)
        return replace(found, end=end)

    async def definitions(self, project: str | None = None) -> Definitions:
        def view(state: State) -> Definitions:
            require_project(state, project)
            return as_applied(state) if project is None else definitions_of(state, project)

        return await self._source.read(view)

    async def projects(self) -> list[ProjectView]:
        return await self._source.read(project_views)

    async def labels(self, owner: str | None, tags: Sequence[str], project: str | None) -> list[DefinitionLabels]:
        return await self._source.read((await self._label_filter(owner, tags, project)).definitions)

    async def forecast(self, until: datetime) -> Forecast:
        from latchlog.engine.simulation.forecast import forecast_aside, snapshot_for_forecast

        async with self._shared.forecasting:
            snapshot = await self._source.read(lambda state: snapshot_for_forecast(state, self._source.history))
            return await forecast_aside(snapshot, self._source.now(), until)

    async def approvals(
        self, everyone: bool, owner: str | None, tags: Sequence[str], project: str | None
    ) -> list[JobView]:
        labelled = await self._labelled_definitions(owner, tags, project)
        caller = None if everyone else self._scope.token

        def view(state: State) -> list[JobView]:
            waiting = (
                job
                for job in state.jobs.values()
                if awaits_approval(job) and is_labelled(labelled, "jobs", job.definition)
            )
            return [
                self._job_view(job)
                for job in sorted(waiting, key=lambda job: job.id)
                if self._scope.allows(job.definition) and not (caller and objection_to(job, caller))
            ]

        return await self._source.read(view)

    async def resources(self, limit: int) -> dict[str, ResourceView]:
        def views(state: State) -> dict[str, ResourceView]:
            return {name: resource_view(state, name, limit) for name in state.definitions.resources}

        check_bounds(0, limit=limit)
        return self._scope.narrow_resources(await self._source.read(views))

    async def calendars(self) -> dict[str, CalendarView]:
        def views(state: State) -> dict[str, CalendarView]:
            return {
                name: calendar_view(state, name) for name in filter(self._scope.allows, state.definitions.calendars)
            }

        return await self._source.read(views)

    async def event_definitions(self) -> list[EventStanding]:
        return await self._source.read(lambda state: event_standings(state, self._allows))

    async def event_queue(self, event: str, offset: int, limit: int, **keys: Any) -> EventQueue:
        def view(state: State) -> EventQueue:
            if event not in state.events:
                raise unknown("event", event, state.events)
            return event_queue(event, state.events[event], offset=offset, limit=limit, **keys)

        check_bounds(offset, limit=limit, most=MOST_IN_QUEUE)
        self._check_name(event)
        return await self._source.read(view)
