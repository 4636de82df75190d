"""Writes the definitions of jobs, and a workflow for each top box, as `planning.py` has decided.

Nested boxes are flattened into their top box's workflow. Where something needs to know of a box, jobs that run nothing
stand for its moments:

    BOX.start --> each member --+--> BOX.succeeded    once all have succeeded, or `box_success` holds
                                +--> BOX.ended        once all have ended, however they did

A `failure()` condition makes a handler, and a run whose failures are all handled would complete, though AutoSys's box
would have failed. So each such failure gets a second handler, `JOB.unresolved`, which also waits for the box's success.
"""

from latchlog.adapters.importers.draft import Draft, Plain
from latchlog.adapters.importers.jil.gates import skip_if_too_late, while_waiting, write_schedule
from latchlog.adapters.importers.jil.planning import Edges, Plan
from latchlog.adapters.importers.jil.selection import JilJob
from latchlog.adapters.importers.jil.statuses import Statuses
from latchlog.adapters.importers.jil.stops import end_timer, set_timer, stop_command, write_alarm, write_stop
from latchlog.adapters.importers.jil.syntax import Catalog
from latchlog.adapters.importers.jil.triggers import (
    UNSTARTED,
    act,
    on,
    set_status,
    status_is,
    submit,
    when,
    when_dropped,
)


def write_jobs(jobs: dict[str, JilJob], catalog: Catalog, draft: Draft) -> None:
    statuses = Statuses(jobs, draft)
    plan = Plan(jobs, statuses, draft)
    in_file_order = [jobs[name] for name in catalog.jobs if name in jobs]
    for job in in_file_order:
        if not job.is_box:
            draft.define("jobs", job.name, job.keys, job.record.place)
    # Only once every condition has been read is it known whose statuses must be kept.
    for job in jobs.values():
        plan.plan_start(job)
    for job in in_file_order:
        if job.is_box:
            plan.plan_end(job)
    writer = _Writer(plan, statuses, draft)
    for job in in_file_order:
        if not job.boxes:
            writer.write(job)
    statuses.write_globals(catalog)
    for definition in draft.sections.get("jobs", {}).values():
        if triggers := definition.pop("triggers"):
            definition["triggers"] = triggers


class _Writer:
    def __init__(self, plan: Plan, statuses: Statuses, draft: Draft) -> None:
        self.plan = plan
        self.statuses = statuses
        self.draft = draft
        # The `jobs` of the workflow that is being written.
        self.members: dict[str, Plain] = {}

    def write(self, job: JilJob) -> None:
        """Writes a job that is in no box, or a top box with all that is in it."""
        if job.times is not None and job not in self.plan.waits:
            write_schedule(job, {"build" if job.is_box else "submit": job.name}, self.draft)
        elif job not in self.plan.waits:
            self.draft.note(job.record.place, f"nothing starts {job.name} but a command, here as in AutoSys")
        if not job.is_box:
            self._write_job(job)
            return
        self.members = {}
        if self._has_start(job) or any(map(self.statuses.is_kept, job.descendants())):
            self._write_start(job)
        self._write_members(job)
        self._guard_failures(job)
        wait = {"wait": [self.plan.waits[job]]} if job in self.plan.waits else {}
        workflow = job.keys | wait | {"jobs": self.members}
        self.draft.define("workflows", job.name, workflow, job.record.place)
        if job in self.plan.waits:
            remark = "after a failure, it starts again on that date only once the failed run is mended or cancelled"
            self.draft.note(job.record.place, f"{job.name}: {remark}")
        elif job.times and any(self.plan.after.get(member) for member in job.descendants()):
            remark = "a run that a failure has stopped doesn't hold back the next, as a box left RUNNING would"
            self.draft.note(job.record.place, f"{job.name}: {remark}")

    def _has_start(self, box: JilJob) -> bool:
        """Whether anything happens at the box's start."""
        is_any_held = any(each.starts_held for each in (box, *box.members))
        return self.statuses.is_kept(box) or is_any_held or any(member.window for member in box.members)

    def _write_job(self, job: JilJob) -> None:
        if job in self.plan.waits:
            job.keys["wait"] = [self.plan.waits[job]]
            job.keys["triggers"] += while_waiting(job)
        elif len(job.boxes) > 1 and job.boxes[0].can_end_early and self.statuses.is_kept(job):
            job.keys["triggers"] += when_dropped(job.name)
        job.keys["triggers"] += self.statuses.triggers(job)
        if job.terminates_box:
            job.keys["triggers"] += on("Failed", [stop_command(job.boxes[0], "TERMINATED")])

    def _write_members(self, box: JilJob) -> None:
        """Adds the box's jobs to the workflow, and then the jobs that stand for its end."""
        for member in box.members:
            if not member.is_box:
                self._write_job(member)
                self._join(member.name, self._edges_of(member))
                continue
            if member in self.plan.waits or self.plan.after.get(member) or self._has_start(member):
                self._write_start(member)
            self._write_members(member)
        if self.statuses.is_kept(box):
            self._succeeded(box)
            self._ended(box)
        self._write_stops(box)

    def _write_stops(self, box: JilJob) -> None:
        """Writes the jobs that end the box early, and those that call on them."""
        if box in self.plan.failure_when:
            is_met = f"{status_is(box.name, 'RUNNING')} && {self.plan.failure_when[box]}"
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
        own = self.plan.after.get(member, [])
        edges = self._named(own)
        box = next((box for box in member.boxes if f"{box.name}.start" in self.members), None)
        if box is not None and not any(box in other.boxes for other, _ in own):
            edges.append((f"{box.name}.start", "ok"))
        return edges

    def _named(self, edges: Edges) -> list[tuple[str, str]]:
        """Names each predecessor. To follow a box is to follow its `BOX.succeeded`."""
        return [(self._succeeded(other) if other.is_box else other.name, outcome) for other, outcome in edges]

    def _join(self, name: str, edges: list[tuple[str, str]]) -> None:
        """Adds a job to the workflow, after those predecessors."""
        after = [job if outcome == "ok" else {"job": job, "outcome": outcome} for job, outcome in edges]
        self.members[name] = {"after": after} if after else {}

    def _write_start(self, box: JilJob) -> None:
        """Writes `BOX.start`, which waits for all that the box does, and which its members follow."""
        statuses = self.statuses
        commands: list[str | Plain] = [set_status(box.name, "RUNNING")] if statuses.is_kept(box) else []
        if not box.boxes:
            commands += [set_status(each.name, "ACTIVATED") for each in box.descendants() if statuses.is_kept(each)]
        commands += set_timer(box)
        for member in box.members:
            if member.starts_held:
                commands.append(act("hold", f"{member.name}.start" if member.is_box else member.name))
        triggers = on("FinishedOk", commands)
        for member in box.members:
            if member.window is not None:
                triggers += skip_if_too_late(member, given="job.status == 'FinishedOk'")
        keys = {}
        if box.boxes and box in self.plan.waits:
            keys["wait"] = [self.plan.waits[box]]
            triggers += while_waiting(box)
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
        if box in self.plan.success_when:
            self.draft.define("events", name, None, box.record.place)
            keys["wait"] = [{"event": name, "clears": True}]
            is_undecided = f"{status_is(box.name, 'RUNNING')} && !Event.isEventRaised('{name}')"
            is_met = f"{is_undecided} && {self.plan.success_when[box]}"
            check = when(is_met, [f"$EVENT:RAISE,{name}"])
            statuses.helper(box, "check-success", f"Tests {box.name}'s box_success.", check)
            edges = [(f"{box.name}.start", "ok")]
        else:
            edges = self._named(self.plan.success_after.get(box) or [(member, "ok") for member in box.members])
        if box.box_success is not None and (unstarted := self.plan.may_be_unstarted(box)):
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
            skips = ((status_is(each.name, *UNSTARTED), act("skip", each.name)) for each in members)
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
        """Writes `JOB.unresolved` for each failure that a member handles."""
        # With `box_success`, a failure that the box got past is forgiven once it succeeds.
        outcomes = ("failed", "any") if box.box_success is not None else ("failed",)
        has_timer = any(each.most_minutes for each in (box, *box.descendants()))
        for member in box.descendants():
            for other, outcome in self.plan.after.get(member, ()):
                if outcome == "failed":
                    remark = f"if {other.name} succeeds, {member.name} is skipped; AutoSys's box would wait for it"
                    self.draft.note(member.record.places["condition"], remark)
                if outcome in outcomes:
                    description = f"Keeps a failure of {other.name} from counting as handled before the box succeeds."
                    name = self.statuses.helper(other, "unresolved", description, [])
                    self._join(name, [(other.name, "failed"), (self._succeeded(box), "ok")])
                    if has_timer:
                        write_alarm(self.statuses, other)
