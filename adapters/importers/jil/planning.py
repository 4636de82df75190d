"""Decides how each job will be started and each box ended, before any of them is written.

A member's condition becomes `after` if that means the same, and otherwise a gate. So does a box's `box_success`.
Planning comes first because a gate needs other jobs' statuses kept, which adds triggers to those jobs.
"""

from latchlog.adapters.importers.draft import Draft, Plain
from latchlog.adapters.importers.jil.conditions import Condition, tests_of
from latchlog.adapters.importers.jil.gates import write_gate
from latchlog.adapters.importers.jil.selection import JilJob, predecessors
from latchlog.adapters.importers.jil.statuses import Statuses
from latchlog.adapters.importers.jil.stops import stop_command

_OUTCOMES = {"success": "ok", "failure": "failed", "done": "any"}
# Predecessors, each with the outcome that `after` asks of it.
Edges = list[tuple[JilJob, str]]


class Plan:
    def __init__(self, jobs: dict[str, JilJob], statuses: Statuses, draft: Draft) -> None:
        self.jobs = jobs
        self.statuses = statuses
        self.draft = draft
        # A job starts `after` its predecessors, or else `waits` at a gate.
        self.after: dict[JilJob, Edges] = {}
        self.waits: dict[JilJob, Plain] = {}
        # The failures without which a member is skipped.
        self.branch: dict[JilJob, frozenset[JilJob]] = {}
        # For a `box_success`: its predecessors, or else its expression. For a `box_failure`: its expression.
        self.success_after: dict[JilJob, Edges] = {}
        self.success_when: dict[JilJob, str] = {}
        self.failure_when: dict[JilJob, str] = {}

    def plan_start(self, job: JilJob) -> None:
        """Its box and its predecessors must have been planned."""
        self.branch[job] = self.branch[job.boxes[0]] if job.boxes else frozenset()
        if not job.boxes:
            if job.condition is not None:
                self._gate(job)
        elif job.times is None and (edges := self._as_edges(job, job.condition, job.boxes[0])) is not None:
            self.after[job] = edges
            self.branch[job] |= {other for other, outcome in edges if outcome == "failed"}
            self.branch[job] |= self.branch[edges[0][0]] if edges else frozenset()
        else:
            self._gate(job)
        if job.dies_with_box or (job.is_box and job.terminates_box):
            self.statuses.keep(job)

    def plan_end(self, box: JilJob) -> None:
        """Plans for a box that may end before all its jobs have. Every start must have been planned."""
        statuses = self.statuses
        if box.can_be_stopped:
            for each in box, *(box.members if box.boxes else ()):
                statuses.keep(each)
            if box.top.times and (box.boxes or box.most_minutes):
                self._gate(box.top)
        if box.terminates_box:
            statuses.on_failure(box, stop_command(box.boxes[0], "TERMINATED"))
        if box.box_failure is not None:
            self.failure_when[box] = statuses.watch(box, box.box_failure, f"{box.name}.check-failure")
        if box.box_success is None:
            return
        statuses.keep(box)
        edges = self._as_edges(box, box.box_success, box)
        if edges and all(outcome != "failed" and self.branch[other] == self.branch[box] for other, outcome in edges):
            self.success_after[box] = edges
        else:
            self._gate(box.top)
            self.success_when[box] = statuses.watch(box, box.box_success, f"{box.name}.check-success")
        for member in (*box.members, *self.may_be_unstarted(box)):
            statuses.keep(member)

    def _gate(self, job: JilJob) -> None:
        if job not in self.waits:
            self.waits[job] = write_gate(job, self.statuses, self.draft)
        if job.boxes:
            # Statuses belong to no one run, so the box must not start again while this job waits.
            self._gate(job.top)

    def _as_edges(self, job: JilJob, condition: Condition | None, box: JilJob) -> Edges | None:
        """The condition as predecessors within the box, or None if only a gate can say it."""
        others = predecessors(job, condition, self.jobs)
        if others is None:
            return None
        # A predecessor that is skipped is ignored unless all are, so they must be skipped together or not at all.
        branches = {self.branch[other] for other in others}
        if box.boxes and not any(box in other.boxes for other in others):
            branches.add(self.branch[box])
        if len(branches) > 1:
            return None
        return [(other, _OUTCOMES[test.kind]) for other, test in zip(others, tests_of(condition), strict=True)]

    def may_be_unstarted(self, box: JilJob) -> list[JilJob]:
        """The members that `box_success` doesn't wait for, less those that will be skipped."""
        awaited = [other for other, _ in self.success_after.get(box, ())]
        seen = set(awaited)
        for job in awaited:  # It grows by all that these wait for in turn.
            earlier = [other for other, _ in self.after.get(job, ())] + (job.members if not job.box_success else [])
            awaited += [other for other in earlier if other not in seen]
            seen.update(earlier)
        waiting = (each for each in box.descendants() if each in self.waits or self.after.get(each) or each.starts_held)
        return [each for each in waiting if each not in seen and self.branch[each] == self.branch[box]]
