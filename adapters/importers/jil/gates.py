"""Gates, which start a job or box when its condition, start time and `run_window` all allow it.

The job waits for the event `JOB.ready`. That is raised by `JOB.check`, which runs whenever any of them may have come
true. A start time submits `JOB.due`, which sets the property of that name; it stays set until the job starts.

Outside a box, the event submits the job. Inside one, the job is already in its run, and the event lets it go on.
"""

from latchlog.adapters.importers.draft import Draft, Plain
from latchlog.adapters.importers.jil.selection import JilJob
from latchlog.adapters.importers.jil.statuses import ENDS, Statuses
from latchlog.adapters.importers.jil.times import DAY_MINUTES, clock_time
from latchlog.adapters.importers.jil.triggers import act, on, set_status, status_is, submit, when, when_dropped


def write_gate(job: JilJob, statuses: Statuses, draft: Draft) -> Plain:
    """Defines what tells a job or box when to start, and returns its wait."""
    name = job.name
    ready = f"{name}.ready"
    statuses.keep(job)
    draft.define("events", ready, None, job.record.place)
    wait: Plain = {"event": ready, "clears": True}
    if not job.boxes:
        wait["auto_submit"] = "always"

    needs = [_is_free(job)]
    once_ready = [set_status(name, "STARTING")]
    if job.times is not None and job.times.minutes:
        _write_due(job, statuses, draft)
        needs.append(f"properties['{name}.due'] == 'yes'")
        once_ready.append(f"$PROPERTY:SET,{name}.due,no")
    if job.condition is not None:
        needs.append(statuses.watch(job, job.condition, f"{name}.check"))

    may_start = " && ".join(needs)
    is_ready = f"Event.isEventRaised('{ready}')"
    on_ready = when(is_ready, once_ready)
    start = [f"$EVENT:RAISE,{ready}"]
    if job.window is None:
        triggers = when(may_start, start) + on_ready
    elif job.boxes:
        _write_windows(job, draft)
        _check_at_opening(job, draft)
        triggers = when(f"{may_start} && {_is_open(job, 'window')}", start) + on_ready
        triggers += skip_if_too_late(job, given=may_start)
    else:
        # The wait's own window puts off an early start.
        wait["window"] = _write_windows(job, draft)
        triggers = when(f"{may_start} && !{_is_open(job, 'too-late')}", start) + on_ready
        triggers += when(f"{is_ready} && !{_is_open(job, 'window')}", [set_status(name, "WAITING")])
        triggers += when(f"{may_start} && {_is_open(job, 'too-late')}", [set_status(name, "INACTIVE")])
    description = f"Starts {name} if it may: {job.record.text('condition')[:999] or 'in time'}"
    statuses.helper(job, "check", description, triggers)
    return wait


def while_waiting(job: JilJob) -> list[Plain]:
    """The triggers of the job that waits at a gate."""
    triggers = when_dropped(job.name)
    if job.boxes:
        forget = [f"$PROPERTY:SET,{job.name}.due,no"] if job.times and job.times.minutes else []
        triggers += on("EventWait", [set_status(job.name, "WAITING"), *forget, submit(f"{job.name}.check")])
    return triggers


def skip_if_too_late(member: JilJob, given: str) -> list[Plain]:
    """A job that has missed its window becomes INACTIVE, and its box can succeed without it."""
    skip = act("skip", member.name) | {"workflow": member.top.name}
    return when(f"{given} && {_is_open(member, 'too-late')}", [skip])


def write_schedule(job: JilJob, action: Plain, draft: Draft) -> None:
    """Has the action, such as `{"build": BOX}`, taken at each of the job's start times."""
    assert job.times is not None
    if job.times.calendar is not None:
        draft.define("calendars", *job.times.calendar, job.record.place)
    # A second late in a box, so that one which starts in the same minute is running by then.
    times = job.times.schedule(second="1" if job.boxes else "")
    # AutoSys ignores a start time that comes while the job runs.
    draft.define("schedules", job.name, times | action | {"overlap": "skip"}, job.record.place)


def _is_free(job: JilJob) -> str:
    """An expression for whether the job could start now, if all else allowed it."""
    return status_is(job.name, "WAITING") if job.boxes else status_is(job.name, "INACTIVE", *ENDS)


def _is_open(job: JilJob, window: str) -> str:
    return f"Time.isTimeWindowOpenNow('{job.name}.{window}')"


def _write_due(job: JilJob, statuses: Statuses, draft: Draft) -> None:
    name = job.name
    draft.define("properties", f"{name}.due", "no", job.record.place)
    triggers = when(_is_free(job), [f"$PROPERTY:SET,{name}.due,yes", submit(f"{name}.check")])
    due = statuses.helper(job, "due", f"Notes that a start time of {name} has come.", triggers)
    write_schedule(job, {"submit": due}, draft)


def _check_at_opening(member: JilJob, draft: Draft) -> None:
    """Lets a job that was put off start. One with start times has one at the opening, which does that."""
    assert member.times is not None and member.window is not None
    if not member.times.minutes:
        opening = member.times._replace(minutes=[member.window[0]]).schedule()
        draft.define("schedules", member.name, opening | {"submit": f"{member.name}.check"}, member.record.place)


def _write_windows(job: JilJob, draft: Draft) -> str:
    """Outside its window, AutoSys drops a start that is nearer the last close, and puts off any other.

    So `JOB.window` is followed by `JOB.too-late`, for the first half of the gap."""
    assert job.times is not None and job.times.window is not None
    first, last = job.times.window
    close = last + 1
    midway = close + max(1, (first - close) % DAY_MINUTES // 2)
    for role, start, until in ("window", first, close), ("too-late", close, midway):
        window: Plain = {"open": [{"from": clock_time(start), "until": clock_time(until)}]}
        window |= {"timezone": job.times.timezone} if job.times.timezone else {}
        window |= {"except": f"{job.name}.window"} if role == "too-late" else {}
        draft.define("windows", f"{job.name}.{role}", window, job.record.place)
    return f"{job.name}.window"
