"""What a token with a scope may see. Every read is narrowed through this module."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from latchlog.engine.log.feed import Selection, matcher
from latchlog.engine.log.filtering import names_of
from latchlog.engine.model.commands import RestartJob
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.records import Job
from latchlog.engine.model.views import JobView, ResourceView, RestartPreview, ShareView, StatusView
from latchlog.engine.ports import LogReader
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.lookup import target_job

T = TypeVar("T")


class TokenScope(Struct, frozen=True):
    """The names that match `globs`, or every name if there are none. `token` is named in denials."""

    globs: tuple[str, ...] = ()
    token: str = ""

    def allows(self, name: str) -> bool:
        return not self.globs or bool(matcher(self.globs)(name))

    def denial(self, what: str) -> Refused:
        return Refused("denied", f"{what} is outside the scope of the token {self.token} ({', '.join(self.globs)})")

    def require_name(self, name: str | None) -> None:
        if name is not None and not self.allows(name):
            raise self.denial(name[:256])

    async def require_id(self, log: LogReader, id: int | None) -> None:
        """Denies a job, run or event outside the scope. An unused id is denied too, so that nothing is given away."""
        if id is not None and self.globs:
            name = (await names_of(log, [id])).get(id)
            if name is None or not self.allows(name):
                raise self.denial(f"the id {id}")

    async def narrow_selection(self, log: LogReader, selection: Selection) -> Selection:
        self.require_name(selection.event)
        await self.require_id(log, selection.job)
        return replace(selection, scope=self.globs)

    def narrow_job(self, job: JobView) -> JobView:
        return replace(job, events=[each for each in job.events if self.allows(each.event)]) if self.globs else job

    def require_restart(self, d: Decision, command: RestartJob) -> None:
        """Denies a job outside the scope. To reach the jobs downstream, or the run's events, takes its workflow."""
        try:
            job = target_job(d, command)
        except Refused:
            self.require_name(str(command.job))
            raise
        if not self.allows(job.definition):
            raise self.denial(f"the job {command.job}")
        if (command.downstream or command.new_events) and job.workflow is not None and not self.allows(job.workflow):
            raise self.denial(f"the workflow of the job {command.job}")

    def deny_restart_by_name(self, command: RestartJob) -> Refused | None:
        """A name may mean a job of another workflow by the time that the command is decided."""
        if self.globs and (command.downstream or command.new_events) and not command.workflow:
            return Refused("denied", "with a scope, downstream or new_events needs the job's id or its workflow")
        return None

    def narrow_preview(self, preview: RestartPreview) -> RestartPreview:
        jobs = {job.id: job for job in preview.jobs if self.allows(job.definition)}
        events = [each for each in preview.events if each.job in jobs and self.allows(each.event)]
        return replace(preview, jobs=list(jobs.values()), events=events)

    def narrow_resources(self, resources: Mapping[str, ResourceView]) -> dict[str, ResourceView]:
        def visible(shares: list[ShareView]) -> list[ShareView]:
            return [share for share in shares if self.allows(share.definition)]

        return {
            name: replace(resource, holders=visible(resource.holders), waiting=visible(resource.waiting))
            for name, resource in resources.items()
            if self.allows(name)
        }

    def narrow_status(self, status: StatusView, jobs: Iterable[Job]) -> StatusView:
        """All but the jobs, which the caller adds. The live `jobs` tell whose alerts are within the scope."""

        def visible(named: Mapping[str, T]) -> dict[str, T]:
            return {name: value for name, value in named.items() if self.allows(name)}

        subjects = {f"job:{job.id}" for job in jobs if self.allows(job.definition)}
        # Built field by field, so that a new one is not shown until someone has decided how.
        return StatusView(
            position=status.position,
            paused=status.paused,
            events=visible(status.events),
            raised=[event for event in status.raised if self.allows(event.event)],
            jobs=[],
            runs=[run for run in status.runs if self.allows(run.workflow)],
            queues=visible(status.queues),
            resources=self.narrow_resources(status.resources),
            schedules=visible(status.schedules),
            agents=visible(status.agents),
            alerts=[
                alert
                for alert in status.alerts
                if alert.subject in subjects or (alert.definition and self.allows(alert.definition))
            ],
            properties=visible(status.properties),
        )


UNSCOPED = TokenScope()
