"""Writes the definitions of jobs, and a workflow for each top box.

Nested boxes are flattened into their top box's workflow. Where something needs to know of a box, jobs that run nothing
stand for its moments: `BOX.start`, `BOX.succeeded` and `BOX.ended`. A member's condition becomes `after` if that means
the same, and otherwise a gate (`statuses.py`).

A `failure()` condition makes a handler, and a run whose failures are all handled would complete, though AutoSys's box
would have failed. So each such failure gets a second handler, `JOB.unresolved`, which also waits for the box's success.
"""

from latchlog.adapters.importers.draft import Draft, Plain
from latchlog.adapters.importers.jil.conditions import Condition, tests_of
from latchlog.adapters.importers.jil.selection import JilJob, predecessors
from latchlog.adapters.importers.jil.statuses import (
    UNSTARTED,
    Statuses,
    on,
    set_status,
    status_is,
    submit,
    when,
    when_dropped,
)
from latchlog.adapters.importers.jil.stops import end_timer, set_timer, stop_command, write_alarm, write_stop
from latchlog.adapters.importers.jil.syntax import Catalog

_OUTCOMES = {"success": "ok", "failure": "failed", "done": "any"}
Edges = list[tuple[JilJob, str]]


def write_jobs(jobs: dict[str, JilJob], catalog: Catalog, draft: Draft) -> None:
    writer = _Writer(jobs, draft)
    in_file_order = [jobs[name] for name in catalog.jobs if name in jobs]
    for job in in_file_order:
        if not job.is_box:
            draft.define("jobs", job.name, job.keys, job.record.place)
    # Only once every condition has been read is it known whose statuses must be kept.
    for job in jobs.values():
        writer.plan_start(job)
    for job in in_file_order:
        if job.is_box:
            writer.plan_end(job)
    for job in in_file_order:
        if not job.boxes:
            writer.write(job)
    writer.statuses.write_globals(catalog)
    for definition in draft.sections.get("jobs", {}).values():
        if triggers := definition.pop("triggers"):
            definition["triggers"] = triggers


class _Writer:
    def __init__(self, jobs: dict[str, JilJob], draft: Draft) -> None:
        self.jobs = jobs
        self.draft = draft
        self.statuses = Statuses(jobs, draft)
        self.after: dict[JilJob, Edges] = {}
        self.waits: dict[JilJob, Plain] = {}
        # The failures without which a member is skipped.
        self.branch: dict[JilJob, frozenset[JilJob]] = {}
        # For a `box_success`: its predecessors, or else its expression. For a `box_failure`: its expression.
        self.success_after: dict[JilJob, Edges] = {}
        self.success_when: dict[JilJob, str] = {}
        self.failure_when: dict[JilJob, str] = {}
        # The members of each workflow so far.
        self.members: dict[str, Plain] = {}

    def plan_start(self, job: JilJob) -> None:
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
        for member in (*box.members, *self._may_be_unstarted(box)):
            statuses.keep(member)

    def write(self, job: JilJob) -> None:
        """Writes a job that is in no box, or a top box with all that is in it."""
        if job.times is not None and job not in self.waits:
            self.statuses.schedule(job, {"build" if job.is_box else "submit": job.name})
        elif job not in self.waits:
            self.draft.note(job.record.place, f"nothing starts {job.name} but a command, here as in AutoSys")
        if not job.is_box:
            self._write_job(job)
            return
        self.members = {}
        if self._has_start(job) or any(map(self.statuses.is_kept, job.descendants())):
            self._write_start(job)
        self._write_members(job)
        self._guard_failures(job)
        workflow = job.keys | ({"wait": [self.waits[job]]} if job in self.waits else {}) | {"jobs": self.members}
        self.draft.define("workflows", job.name, workflow, job.record.place)
        if job in self.waits:
            remark = "after a failure, it starts again on that date only once the failed run is mended or cancelled"
            self.draft.note(job.record.place, f"{job.name}: {remark}")
        elif job.times and any(self.after.get(member) for member in job.descendants()):
            remark = "a run that a failure has stopped doesn't hold back the next, as a box left RUNNING would"
            self.draft.note(job.record.place, f"{job.name}: {remark}")

    def _has_start(self, box: JilJob) -> bool:
        """Whether anything happens at the box's start."""
        return self.statuses.is_kept(box) or any(each.starts_held for each in (box, *box.members))

    def _gate(self, job: JilJob) -> None:
        if job not in self.waits:
            self.waits[job] = self.statuses.gate(job)
        if job.boxes:
            # Statuses belong to no one run, so the box must not start again while this job waits.
            self._gate(job.top)

    def _as_edges(self, job: JilJob, condition: Condition | None, box: JilJob) -> Edges | None:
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

    def _may_be_unstarted(self, box: JilJob) -> list[JilJob]:
        """The members that `box_success` doesn't wait for, less those that will be skipped."""
        awaited = [other for other, _ in self.success_after.get(box, ())]
        seen = set(awaited)
        for job in awaited:
            earlier = [other for other, _ in self.after.get(job, ())] + (job.members if not job.box_success else [])
            awaited += [other for other in earlier if other not in seen]
            seen.update(earlier)
        waiting = (each for each in box.descendants() if each in self.waits or self.after.get(each) or each.starts_held)
        return [each for each in waiting if each not in seen and self.branch[each] == self.branch[box]]

    def _write_job(self, job: JilJob) -> None:
        if job in self.waits:
            job.keys["wait"] = [self.waits[job]]
            job.keys["triggers"] += self.statuses.while_waiting(job)
        elif len(job.boxes) > 1 and job.boxes[0].can_end_early and self.statuses.is_kept(job):
            job.keys["triggers"] += when_dropped(job)
        job.keys["triggers"] += self.statuses.triggers(job)
        if job.terminates_box:
            job.keys["triggers"] += on("Failed", [stop_command(job.boxes[0], "TERMINATED")])

    def _write_members(self, box: JilJob) -> None:
        for member in box.members:
            if not member.is_box:
                self._write_job(member)
                self._join(member.name, self._edges_of(member))
                continue
            if member in self.waits or self.after.get(member) or self._has_start(member):
                self._write_start(member)
            self._write_members(member)
        if self.statuses.is_kept(box):
            self._succeeded(box)
            self._ended(box)
        if box in self.failure_when:
            is_met = f"{status_is(box.name, 'RUNNING')} && {self.failure_when[box]}"
            write_stop(self.statuses, box, "FAILURE")
            triggers = when(is_met, [stop_command(box, "FAILURE")])
            self.statuses.helper(box, "check-failure", f"Tests {box.name}'s box_failure.", triggers, priority=1)
        if box.has_terminator or box.most_minutes:
            write_stop(self.statuses, box, "TERMINATED")
        if box.most_minutes:
            triggers = when(status_is(box.name, "RUNNING"), [stop_command(box, "TERMINATED")])
            timer = self.statuses.helper(box, "timer", f"Held for {box.name}'s term_run_time.", triggers)
            self._join(timer, [(f"{box.name}.start", "ok")])

    def _edges_of(self, member: JilJob) -> list[tuple[str, str]]:
        """Its own predecessors and, unless one of them stands for it, the start of its box."""
        own = self.after.get(member, [])
        edges = self._named(own)
        box = next((box for box in member.boxes if f"{box.name}.start" in self.members), None)
        if box is not None and not any(box in other.boxes for other, _ in own):
            edges.append((f"{box.name}.start", "ok"))
        return edges

    def _named(self, edges: Edges) -> list[tuple[str, str]]:
        return [(self._succeeded(other) if other.is_box else other.name, outcome) for other, outcome in edges]

    def _join(self, name: str, edges: list[tuple[str, str]]) -> None:
        after = [job if outcome == "ok" else {"job": job, "outcome": outcome} for job, outcome in edges]
        self.members[name] = {"after": after} if after else {}

    def _write_start(self, box: JilJob) -> None:
        statuses = self.statuses
        commands: list[str | Plain] = [set_status(box.name, "RUNNING")] if statuses.is_kept(box) else []
        if not box.boxes:
            commands += [set_status(each.name, "ACTIVATED") for each in box.descendants() if statuses.is_kept(each)]
        commands += set_timer(box)
        for member in box.members:
            if member.starts_held:
                commands.append({"type": "job.hold", "job": f"{member.name}.start" if member.is_box else member.name})
        triggers = on("FinishedOk", commands)
        keys = {}
        if box.boxes and box in self.waits:
            keys["wait"] = [self.waits[box]]
            triggers += statuses.while_waiting(box)
        name = statuses.helper(box, "start", f"The start of the box {box.name}.", triggers, **keys)
        self._join(name, self._edges_of(box))

    def _succeeded(self, box: JilJob) -> str:
        """The job that ends when the box succeeds. It is written when first asked for."""
        name = f"{box.name}.succeeded"
        if name in self.members:
            return name
        self.members[name] = {}
        statuses = self.statuses
        triggers = on("FinishedOk", statuses.on_end(box, "SUCCESS")) if statuses.is_kept(box) else []
        keys = {}
        if box in self.success_when:
            self.draft.define("events", name, None, box.record.place)
            keys["wait"] = [{"event": name, "clears": True}]
            is_met = f"{status_is(box.name, 'RUNNING')} && !Event.isEventRaised('{name}') && {self.success_when[box]}"
            check = when(is_met, [f"$EVENT:RAISE,{name}"])
            statuses.helper(box, "check-success", f"Tests {box.name}'s box_success.", check)
            edges = [(f"{box.name}.start", "ok")]
        else:
            edges = self._named(self.success_after.get(box) or [(member, "ok") for member in box.members])
        if box.box_success is not None and (unstarted := self._may_be_unstarted(box)):
            triggers = self._drop_unstarted(box, unstarted) + triggers
        triggers = on("FinishedOk", end_timer(box)) + triggers
        statuses.helper(box, "succeeded", f"The success of the box {box.name}.", triggers, **keys)
        self._join(name, edges)
        return name

    def _drop_unstarted(self, box: JilJob, members: list[JilJob]) -> list[Plain]:
        """A box that has succeeded starts no more of its jobs."""
        place = box.record.places["box_success"]
        if box.boxes:
            if any(each.is_box for each in box.members):
                reason = f"box_success could end this inner box, which holds boxes, before {members[0].name} starts"
                self.draft.refuse(box.record.place, reason)
            self.draft.note(place, f"if {box.name} succeeds before all its jobs have started, those are skipped")
            skips = ((status_is(each.name, *UNSTARTED), {"type": "job.skip", "job": each.name}) for each in members)
            return [trigger for is_unstarted, skip in skips for trigger in when(is_unstarted, [skip])]
        self.draft.note(place, f"if {box.name} succeeds before all its jobs have started, its run closes as Cancelled")
        return when(" || ".join(status_is(each.name, "ACTIVATED", "WAITING") for each in members), ["$SCHEDULE:CANCEL"])

    def _ended(self, box: JilJob) -> str:
        """The job that ends once all the box's members have. By then, a box that has not succeeded has failed."""
        name = f"{box.name}.ended"
        if name in self.members:
            return name
        triggers = []
        if self.statuses.is_kept(box):
            has_failed = is_running = status_is(box.name, "RUNNING")
            terminated = when(is_running, self.statuses.on_end(box, "TERMINATED"))
            description = f"Ends the box {box.name} as TERMINATED, if its run was cancelled while it ran."
            triggers = on("Cancelled", [submit(self.statuses.helper(box, "cancelled", description, terminated))])
            if box.box_success is not None:
                members = " || ".join(status_is(each.name, "FAILURE", "TERMINATED") for each in box.members)
                has_failed += f" && ({members})"
            if box.box_failure is None:
                triggers += when(has_failed, [*end_timer(box), *self.statuses.on_end(box, "FAILURE")])
        # Its priority lets the box's success, if that is also due, go first.
        self.statuses.helper(box, "ended", f"The end of the box {box.name}.", triggers, priority=-1)
        self._join(name, [(self._ended(each), "ok") if each.is_box else (each.name, "any") for each in box.members])
        return name

    def _guard_failures(self, box: JilJob) -> None:
        # With `box_success`, a failure that the box got past is forgiven once it succeeds.
        outcomes = ("failed", "any") if box.box_success is not None else ("failed",)
        has_timer = any(each.most_minutes for each in (box, *box.descendants()))
        for member in box.descendants():
            for other, outcome in self.after.get(member, ()):
                if outcome == "failed":
                    remark = f"if {other.name} succeeds, {member.name} is skipped; AutoSys's box would wait for it"
                    self.draft.note(member.record.places["condition"], remark)
                if outcome in outcomes:
                    description = f"Keeps a failure of {other.name} from counting as handled before the box succeeds."
                    name = self.statuses.helper(other, "unresolved", description, [])
                    self._join(name, [(other.name, "failed"), (self._succeeded(box), "ok")])
                    if has_timer:
                        write_alarm(self.statuses, other)
