"""Those who wait for jobs to finish. Each is woken by its own jobs only, so waiting costs other work nothing."""

import asyncio
from collections.abc import Collection, Iterable

from latchlog.engine.model.entries import BaseEntry, JobStatusChanged
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import FINISHED
from latchlog.engine.model.views import JobView
from latchlog.projections.state import State
from latchlog.projections.views import job_view


class JobWaiters(dict[int, dict[asyncio.Future[None], list[JobView]]]):
    """For each job's id, the futures to wake, each with the list that its answer goes in."""

    async def until_any_finishes(self, ids: Collection[int]) -> list[JobView]:
        """Gives the jobs that finished, or none if the caller must look at the state again. No id may be repeated."""
        woken = asyncio.get_running_loop().create_future()
        finished: list[JobView] = []
        for id in ids:
            self.setdefault(id, {})[woken] = finished
        try:
            await woken
        finally:
            for id in ids:
                waiters = self[id]
                del waiters[woken]
                if not waiters:
                    del self[id]
        return finished

    def finishing_in(self, entries: Iterable[BaseEntry]) -> set[int]:
        """The awaited jobs to which these entries give a final status."""
        return {
            entry.job
            for entry in entries
            if type(entry) is JobStatusChanged and entry.status in FINISHED and entry.job in self
        }

    def answer(self, ids: Iterable[int], state: State) -> None:
        """Hands over those jobs from a durable state. They are still in memory, which saves a read of the history."""
        for id in ids:
            job = state.jobs.get(id) or state.retired.get(id)
            # A retry or a restart may have followed in the same commit.
            if isinstance(job, Job) and job.status in FINISHED:
                for woken, finished in self.get(id, {}).items():
                    finished.append(job_view(job))
                    _wake(woken)

    def wake_all(self) -> None:
        for waiters in self.values():
            for woken in waiters:
                _wake(woken)


def _wake(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
