"""Filtering entries by part of a name, or by the labels of the definitions that they name."""

from collections import defaultdict

import msgspec

from latchlog.engine.log.filtering import MOST_NAMES_KEPT, CommandOutline, Outline, creations_of
from latchlog.engine.model.commits import decode_with
from latchlog.engine.ports import LogReader
from latchlog.engine.reads.labelled import section_of
from latchlog.engine.reads.scope import TokenScope
from latchlog.projections.summary import Labelled, is_labelled


class _Outline(Outline):
    about: str | None = None


_outlines = msgspec.json.Decoder(_Outline)


class NameParts:
    """Picks the entries whose job definition, event and actor contain the given texts, in any case, and that name a
    definition among the `labelled`.

    A count passes every entry of the log through it, so each test is one comprehension, with no call for each entry."""

    def __init__(
        self, log: LogReader, scope: TokenScope, *, job: str, event: str, actor: str, labelled: Labelled
    ) -> None:
        self._log = log
        self._scope = scope
        self._job = job.casefold()
        self._event = event.casefold()
        self._actor = actor.casefold()
        self._labelled = labelled
        self._labelled_by_section = defaultdict[str, set[str]](set)
        for full_name in labelled or ():
            section, _, name = full_name.partition(".")
            self._labelled_by_section[section].add(name)
        # By id. Runs are kept apart, since a `waiter` may be either and a workflow may share a job's name.
        self._names: dict[int | None, str | None] = {}
        self._run_names: dict[int | None, str | None] = {}
        self.picks_all = not (job or event or actor) and labelled is None

    async def positions_in(self, data: bytes) -> set[int]:
        """The positions of those stored lines that it picks."""
        picked = decode_with(_outlines, data)
        if self._event:
            picked = [each for each in picked if each.event and self._event in each.event.casefold()]
        if self._actor:
            actors = {actor for actor in {each.actor for each in picked} if self._actor in actor.casefold()}
            picked = [each for each in picked if each.actor in actors]
        if self._job or self._labelled is not None:
            await self._learn_names(picked)
        if self._job:
            picked = self._of_jobs_with_part(picked)
        if self._labelled is not None:
            picked = self._naming_one_labelled(picked)
        return {each.position for each in picked}

    async def _learn_names(self, outlines: list[_Outline]) -> None:
        """Finds the names of the jobs and runs that the entries give by id. Most are named by an entry nearby."""
        if len(self._names) + len(self._run_names) > MOST_NAMES_KEPT:
            self._names.clear()
            self._run_names.clear()
        self._names |= {
            each.job or each.position: each.definition
            for each in outlines
            if each.type in ("job.submitted", "job.status_changed")
        }
        ids: set[int | str | None] = {each.job or each.waiter for each in outlines if not each.definition}
        if self._labelled is not None:
            ids |= {each.run or each.waiter for each in outlines if not each.workflow}
            ids |= {each.command.subject for each in outlines if each.command is not None}
        unknown = [id for id in ids if isinstance(id, int) and id not in self._names and id not in self._run_names]
        for creation in await creations_of(self._log, unknown):
            names = self._run_names if creation.type == "run.built" else self._names
            name = str(creation.subject)
            # A job outside the scope may take an event within it, and a match would give its name away.
            names[creation.position] = name if self._scope.allows(name) else None

    def _of_jobs_with_part(self, outlines: list[_Outline]) -> list[_Outline]:
        names = [each.definition or self._names.get(each.job or each.waiter) for each in outlines]
        with_part = {name for name in set(names) if name and self._job in name.casefold()}
        return [each for each, name in zip(outlines, names, strict=True) if name in with_part]

    def _naming_one_labelled(self, outlines: list[_Outline]) -> list[_Outline]:
        name_of = self._names.get
        run_name_of = self._run_names.get
        labelled = self._labelled or ()
        jobs, workflows, events, schedules = (
            self._labelled_by_section[section] for section in ("jobs", "workflows", "events", "schedules")
        )
        return [
            each
            for each in outlines
            if (
                self._is_about_one_labelled(each.command)
                if each.command and each.given
                else (each.definition or name_of(each.job or each.waiter)) in jobs
                or (each.workflow or run_name_of(each.run or each.waiter)) in workflows
                or each.event in events
                or each.schedule in schedules
                or each.about in labelled
            )
        ]

    def _is_about_one_labelled(self, command: CommandOutline) -> bool:
        subject = command.subject
        name = self._names.get(subject) if isinstance(subject, int) else subject
        return is_labelled(self._labelled, section_of(command.type), name)
