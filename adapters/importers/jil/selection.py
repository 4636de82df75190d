"""Reads each job, and settles which can be carried over: a job that can't takes those that depend on it along."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from latchlog.adapters.importers.draft import Draft, LeftOut, Place, Plain
from latchlog.adapters.importers.jil.attributes import CARRIED_OVER, NOTED, UNSUPPORTED
from latchlog.adapters.importers.jil.commands import read_deadline, read_job, read_labels, read_resources
from latchlog.adapters.importers.jil.conditions import Condition, Test, needs_all, read_condition, tests_of
from latchlog.adapters.importers.jil.references import require_references
from latchlog.adapters.importers.jil.syntax import Catalog, Record
from latchlog.adapters.importers.jil.times import TIME_KEYS, Times, read_times
from latchlog.engine.model.errors import suggestion

_KINDS = {"c": "command", "cmd": "command", "b": "box", "box": "box", "f": "watcher", "fw": "watcher", "ft": "trigger"}
_NAME = re.compile(r"\w[\w.#@+-]{0,199}")
# What is added to a name to name the jobs that help it.
_HELPER = re.compile(
    r"(.+)\.(start|succeeded|ended|unresolved|due|check|check-success|check-failure"
    r"|terminate|fail|cancelled|timer|alarm)"
)
_DEEPEST_BOX = 64
_OFF = ("", "0", "n", "no")
_DELAYING_A_JOB = ("condition", "date_conditions", "auto_hold", "n_retrys", "resources", "job_load")


@dataclass(eq=False)
class JilJob:
    """A job or box. `keys` is the start of its definition, and `boxes` those around it, innermost first."""

    record: Record
    is_box: bool
    keys: Plain
    times: Times | None
    condition: Condition | None
    box_success: Condition | None
    box_failure: Condition | None
    terminates_box: bool
    dies_with_box: bool
    starts_held: bool
    # A box's `term_run_time`, or 0.
    most_minutes: int
    # What a box asks of its only job, for its `resources`.
    for_member: Plain
    has_terminator: bool = False
    boxes: list["JilJob"] = field(default_factory=list)
    members: list["JilJob"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def top(self) -> "JilJob":
        return self.boxes[-1] if self.boxes else self

    @property
    def window(self) -> tuple[int, int] | None:
        return None if self.times is None else self.times.window

    @property
    def can_be_stopped(self) -> bool:
        """Whether it is a box that can fail or be terminated before all its jobs have ended."""
        return bool(self.box_failure or self.most_minutes or self.has_terminator)

    @property
    def can_end_early(self) -> bool:
        return self.can_be_stopped or self.box_success is not None

    def tests(self) -> Iterator[tuple[str, Test]]:
        for key in "condition", "box_success", "box_failure":
            yield from ((key, test) for test in tests_of(getattr(self, key)))

    def descendants(self) -> Iterator["JilJob"]:
        for member in self.members:
            yield member
            yield from member.descendants()


def select(catalog: Catalog, draft: Draft, refused: dict[Place, str]) -> dict[str, JilJob]:
    """The jobs to carry over. Each comes after its box, and after its predecessors in that box."""
    jobs: dict[str, JilJob] = {}
    faults: dict[str, LeftOut] = {}
    remarks: dict[str, Draft] = {}
    for name, record in catalog.jobs.items():
        try:
            if record.place in refused:
                raise LeftOut(refused[record.place])
            remarks[name] = Draft("", "")
            jobs[name] = _read(record, catalog, remarks[name])
        except LeftOut as fault:
            faults[name] = fault
    for job in jobs.values():
        try:
            _place_in_boxes(job, jobs, catalog, remarks[job.name])
        except LeftOut as fault:
            faults[job.name] = fault
    for job in jobs.values():
        if job.is_box and len(job.boxes) > 1 and job.boxes[0].can_be_stopped:
            why = f"it is an inner box that can be ended early, and it holds the box {job.name}"
            faults.setdefault(job.boxes[0].name, LeftOut(why))
    order = _in_order(jobs, faults)
    _spread(faults, jobs, catalog, draft)
    for name, reason in faults.items():
        draft.leave_out(reason.place or catalog.jobs[name].place, f"{name}: {reason}")
    for name, job in jobs.items():
        if name not in faults:
            draft.absorb(remarks[name])
            if job.boxes:
                job.boxes[0].members.append(job)
                job.keys |= job.boxes[0].for_member
    return {name: jobs[name] for name in order if name not in faults}


def predecessors(job: JilJob, condition: Condition | None, jobs: dict[str, JilJob]) -> list[JilJob] | None:
    """The jobs that a condition names, if it is one that `after` can say: plain tests of others in the same run."""
    tests = tests_of(condition)
    found = [jobs[test.subject] for test in tests if test.kind != "value" and test.subject in jobs]
    if not needs_all(condition) or len(set(found)) < len(tests):
        return None
    for test, other in zip(tests, found, strict=True):
        # A job that is killed has failed here, and not in AutoSys.
        can_be_killed = other.dies_with_box or "timeout" in other.keys
        kinds = (
            ("success",) if other.is_box else ("success", "done") if can_be_killed else ("success", "done", "failure")
        )
        is_apart = other is not job and other not in job.boxes and other.top is job.top
        # An inner box that ends early cancels or skips its jobs, which must not let those outside it go.
        may_be_dropped = any(box.can_end_early and box not in job.boxes for box in other.boxes)
        # Nor must one that is skipped for missing its window.
        may_be_dropped |= other.window is not None
        if test.kind not in kinds or test.within_minutes is not None or not is_apart or may_be_dropped:
            return None
    return found


def _read(record: Record, catalog: Catalog, draft: Draft) -> JilJob:
    if not _NAME.fullmatch(record.name):
        raise LeftOut("its name must be letters, digits and . _ # @ + -")
    if (helper := _HELPER.fullmatch(record.name)) and helper[1] in catalog.jobs:
        raise LeftOut(f"its name is needed for a job that helps {helper[1]}; rename it")
    if record.loose:
        raise LeftOut("this line is not attribute: value", record.loose[0][0])
    kind = _KINDS.get(record.text("job_type").lower() or "cmd")
    if kind is None:
        raise record.fault("job_type", f"{record.text('job_type')[:40]} is none of BOX, CMD, FW and FT")
    require_references(record, catalog)
    _check_attributes(record, draft)
    is_box = kind == "box"
    times = read_times(record, catalog)
    if not record.flag("date_conditions") and (ignored := next(filter(record.text, TIME_KEYS), None)):
        draft.note(record.places[ignored], f"{ignored} has no effect without date_conditions, here as in AutoSys")
    if times and times.minutes and not (record.text("days_of_week") or record.text("run_calendar")):
        draft.note(record.places["date_conditions"], "no days are given, so it is due every day")
    if is_box:
        _check_box(record, draft)
    return JilJob(
        record,
        is_box=is_box,
        keys=read_labels(record) | read_deadline(record, draft) if is_box else read_job(record, kind, catalog, draft),
        times=times,
        condition=read_condition(record, "condition"),
        box_success=read_condition(record, "box_success") if is_box else None,
        box_failure=read_condition(record, "box_failure") if is_box else None,
        terminates_box=record.flag("box_terminator") and bool(record.text("box_name")),
        dies_with_box=record.flag("job_terminator") and bool(record.text("box_name")),
        starts_held=record.flag("auto_hold") and bool(record.text("box_name")),
        most_minutes=record.number("term_run_time") if is_box else 0,
        for_member=_resources_of_box(record, catalog, draft) if is_box else {},
    )


def _check_attributes(record: Record, draft: Draft) -> None:
    for key, place in record.places.items():
        is_off = record.text(key).lower() in _OFF
        if key in UNSUPPORTED and not is_off:
            raise record.fault(key, f"is not carried over; {UNSUPPORTED[key]}")
        if key in NOTED and not is_off:
            draft.note(place, f"{key} is not carried over; {NOTED[key]}")
        if key not in CARRIED_OVER and key not in NOTED and key not in UNSUPPORTED:
            raise record.fault(key, f"is not an attribute that can be carried over{suggestion(key, CARRIED_OVER)}")
    if record.text("status").lower() not in ("", "inactive", "success", "failure", "terminated"):
        raise record.fault("status", "is not carried over; remove it, and hold or suspend the schedule once imported")
    for key in "alarm_if_fail", "alarm_if_terminated":
        if key in record.values and not record.flag(key):
            draft.note(record.places[key], f"{key} is off, but here every failure raises an alert")


def _check_box(record: Record, draft: Draft) -> None:
    if record.text("n_retrys") not in _OFF:
        raise record.fault("n_retrys", "is not carried over on a box; give it to the box's jobs")
    for key in "max_run_alarm", "send_notification":
        if record.text(key).lower() not in _OFF:
            draft.note(record.places[key], f"{key} is not carried over on a box; use due, and targets under alerts")


def _resources_of_box(box: Record, catalog: Catalog, draft: Draft) -> Plain:
    """Here only a running job holds a resource, so the box must last just as long as one job's one attempt."""
    if box.text("resources") in _OFF:
        return {}
    members = [each for each in catalog.jobs.values() if each.text("box_name") == box.name]
    if (
        len(members) != 1
        or _KINDS.get(members[0].text("job_type").lower()) == "box"
        or any(members[0].text(key).lower() not in _OFF for key in _DELAYING_A_JOB)
        or any(box.text(key) not in _OFF for key in ("term_run_time", "box_success", "box_failure"))
    ):
        raise box.fault("resources", "is carried over only on a box that lasts as long as its one job; move it to jobs")
    draft.note(box.places["resources"], f"{members[0].name} takes these, and its box counts as running while it waits")
    return read_resources(box, catalog, draft)


def _place_in_boxes(job: JilJob, jobs: dict[str, JilJob], catalog: Catalog, draft: Draft) -> None:
    record = inner = job.record
    while (name := inner.text("box_name")) in jobs:
        if not jobs[name].is_box:
            raise record.fault("box_name", f"leads to {name}, which is not a box")
        if name == job.name:
            raise record.fault("box_name", f"puts {name} inside itself")
        if len(job.boxes) == _DEEPEST_BOX:
            raise record.fault("box_name", f"goes in a circle, or more than {_DEEPEST_BOX} boxes deep")
        job.boxes.append(jobs[name])
        inner = jobs[name].record
    for key, test in job.tests():
        if test.kind == "value" and f"{test.subject}.set" in catalog.jobs:
            raise record.fault(key, f"needs the name {test.subject}.set for the job that sets that global")
    if not job.boxes:
        return
    if job.times:
        _check_times_in_box(job, job.times, draft)
    if any(catalog.jobs.get(test.subject, record).text("box_name") != job.name for test in tests_of(job.box_failure)):
        raise record.fault("box_failure", "of an inner box is carried over only if it tests the box's own jobs")
    job.boxes[0].has_terminator |= job.terminates_box


def _check_times_in_box(job: JilJob, times: Times, draft: Draft) -> None:
    record = job.record
    has_fewer_days = not times.has_every_day_of(job.top.times)
    if job.starts_held:
        raise record.fault("auto_hold", "is not carried over for a job with a window or start times of its own")
    if times.window and job.is_box:
        raise record.fault("run_window", "is not carried over on an inner box; move it to the top box or to jobs")
    if times.window and times.minutes and (has_fewer_days or times.window[0] not in times.minutes):
        reason = "opens when this job is not due, and AutoSys may start it then all the same; remove one or the other"
        raise record.fault("run_window", reason)
    if has_fewer_days:
        remark = (
            f"if {job.top.name} starts on a day when {job.name} is not due, it stays running until that job has run, "
            "here as in AutoSys; to do without the job on such days, use frequencies"
        )
        draft.note(record.places["date_conditions"], remark)


def _in_order(jobs: dict[str, JilJob], faults: dict[str, LeftOut]) -> list[str]:
    graph = {
        name: [each.name for each in (*job.boxes[:1], *(predecessors(job, job.condition, jobs) or ()))]
        for name, job in jobs.items()
        if name not in faults
    }
    while True:
        try:
            return [name for name in TopologicalSorter(graph).static_order() if name in graph]
        except CycleError as error:
            for name in set(circle := error.args[1]):
                faults[name] = LeftOut(f"it could never start, as these wait for each other: {', '.join(circle[1:9])}")
                del graph[name]


def _spread(faults: dict[str, LeftOut], jobs: dict[str, JilJob], catalog: Catalog, draft: Draft) -> None:
    """Leaves out what depends on a job that is left out. A box that lacks a member runs, but nothing may test it."""
    askers: dict[str, list[tuple[JilJob, str]]] = {}
    members: dict[str, list[str]] = {}
    for job in jobs.values():
        for key, test in job.tests():
            if test.kind != "value":
                askers.setdefault(test.subject, []).append((job, key))
    for name, record in catalog.jobs.items():
        members.setdefault(record.text("box_name"), []).append(name)
    for job in jobs.values():
        if job.is_box and job.name not in members:
            faults.setdefault(job.name, LeftOut("the box has no jobs"))
    queue = list(faults)
    incomplete: dict[str, None] = {}

    def leave_out(name: str, fault: LeftOut) -> None:
        if name not in faults:
            faults[name] = fault
            queue.append(name)

    def leave_out_askers(subject: str, why: str) -> None:
        for asker, key in askers.get(subject, ()):
            leave_out(asker.name, asker.record.fault(key, f"names {subject}, which {why}"))

    for name in queue:
        record = catalog.jobs[name]
        leave_out_askers(name, "is left out")
        for member in members.get(name, ()):
            leave_out(member, LeftOut(f"its box, {name}, is left out"))
        if (box := record.text("box_name")) in jobs and jobs[box].is_box:
            if record.text("box_terminator").lower() not in _OFF:
                leave_out(box, LeftOut(f"{name}, which can terminate it, is left out"))
            if all(member in faults for member in members[box]):
                leave_out(box, LeftOut("all its jobs are left out"))
            for each in jobs[box], *jobs[box].boxes:
                incomplete[each.name] = None
                leave_out_askers(each.name, f"lacks {name}")
    for name in incomplete:
        if name not in faults:
            draft.note(jobs[name].record.place, f"{name} runs without its jobs that are left out")
