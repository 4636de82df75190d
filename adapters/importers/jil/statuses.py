"""Conditions that `after` can't say, which are worked out as AutoSys does it.

AutoSys keeps each job's last status, and starts a job when a change leaves its condition true. Here triggers keep that
status in the property `JOB.status`. A change submits `ASKER.check`, a job that runs nothing: its trigger tests the
condition, and raises the event `ASKER.ready` that the asker waits for. A start time sets `ASKER.due`, which stays set
until the asker starts.
"""

import json
from collections.abc import Iterable

from latchlog.adapters.importers.draft import Draft, Plain
from latchlog.adapters.importers.jil.commands import GLOBAL, QUEUE, TEXT_KEYS
from latchlog.adapters.importers.jil.conditions import Condition, Joined, Test, tests_of
from latchlog.adapters.importers.jil.selection import JilJob
from latchlog.adapters.importers.jil.syntax import Catalog
from latchlog.adapters.importers.jil.times import DAY_MINUTES, clock_time

UNSTARTED = ("ACTIVATED", "WAITING", "STARTING")
_ENDS = ("SUCCESS", "FAILURE", "TERMINATED")
# The ends that can make each kind of test true.
_MET_BY = {"success": _ENDS[:1], "failure": _ENDS[1:2], "terminated": _ENDS[2:]}
_NEVER = "1970-01-01T00:00:00+00:00"
# The exit codes of death by KILL and by TERM.
_WAS_KILLED = "job.status == 'Failed' && has(job.exit_code) && job.exit_code in [137, 143]"


def status_is(job: str, *statuses: str) -> str:
    kept = f"properties['{job}.status']"
    return f"{kept} == '{statuses[0]}'" if len(statuses) == 1 else f"{kept} in {list(statuses)}"


def set_status(job: str, status: str) -> str:
    return f"$PROPERTY:SET,{job}.status,{status}"


def submit(job: str) -> Plain:
    return {"type": "job.submit", "job": job}


def on(status: str, commands: Iterable[str | Plain]) -> list[Plain]:
    return [{"status": status, "command": command} for command in commands]


def when(expression: str, commands: Iterable[str | Plain]) -> list[Plain]:
    """Triggers that test an expression as their job ends."""
    return [{"expression": expression, "command": command} for command in commands]


def when_dropped(job: JilJob) -> list[Plain]:
    """Triggers that note that a job will not start after all."""
    return [{"status": status, "command": set_status(job.name, "INACTIVE")} for status in ("Cancelled", "Skipped")]


class Statuses:
    """Collects who asks about which job, and then gives the triggers that keep them told."""

    def __init__(self, jobs: dict[str, JilJob], draft: Draft) -> None:
        self._jobs = jobs
        self._draft = draft
        self._kept: dict[str, set[str]] = {}
        self._checks: dict[tuple[str, str], dict[str, None]] = {}
        self._on_failure: dict[str, Plain] = {}

    def keep(self, job: JilJob, fact: str = "status") -> None:
        """Has a job's `status`, the time it `ended` or its `exit` code kept in a property."""
        self._kept.setdefault(job.name, set()).add(fact)
        first = {"status": job.record.text("status").upper() or "INACTIVE", "ended": _NEVER, "exit": "none"}
        for each in "status", fact:
            self._draft.define("properties", f"{job.name}.{each}", first[each], job.record.place)

    def is_kept(self, job: JilJob) -> bool:
        return job.name in self._kept

    def helper(self, job: JilJob, role: str, description: str, triggers: list[Plain], **keys: object) -> str:
        """Defines a job that runs nothing, and returns its name."""
        name = f"{job.name}.{role}"
        definition = {"description": description, "queue": QUEUE, **keys, "triggers": triggers}
        self._draft.define("jobs", name, definition, job.record.place)
        return name

    def watch(self, asker: JilJob, condition: Condition, check: str) -> str:
        """Has the job `check` submitted whenever the condition may have come true, and returns it as an expression."""
        for test in tests_of(condition):
            for change in ("set",) if test.kind == "value" else _MET_BY.get(test.kind, _ENDS):
                self._checks.setdefault((test.subject, change), {})[check] = None
        return self._expression(asker, condition)

    def on_failure(self, box: JilJob, command: Plain) -> None:
        """Has a command fired when the box fails or is terminated."""
        self._on_failure[box.name] = command

    def gate(self, job: JilJob) -> Plain:
        """Makes what tells a job or box when to start, and returns its wait."""
        name, place = job.name, job.record.place
        self.keep(job)
        self._draft.define("events", f"{name}.ready", None, place)
        wait: Plain = {"event": f"{name}.ready", "clears": True}
        if job.boxes:
            is_free = status_is(name, "WAITING")
        else:
            is_free = status_is(name, "INACTIVE", *_ENDS)
            wait["auto_submit"] = "always"
        needs = [is_free]
        then = [set_status(name, "STARTING")]
        if job.times is not None:
            needs.append(f"properties['{name}.due'] == 'yes'")
            then.append(f"$PROPERTY:SET,{name}.due,no")
            self._draft.define("properties", f"{name}.due", "no", place)
            triggers = when(is_free, [f"$PROPERTY:SET,{name}.due,yes", submit(f"{name}.check")])
            due = self.helper(job, "due", f"Notes that a start time of {name} has come.", triggers)
            # A second late, so that a box which starts in the same minute is running by then.
            self.schedule(job, {"submit": due}, second="1" if job.boxes else "")
        if job.times is not None and job.times.window is not None:
            wait["window"] = self._windows(job, *job.times.window, timezone=job.times.timezone)
            needs.append(f"!Time.isTimeWindowOpenNow('{name}.too-late')")
        if job.condition is not None:
            needs.append(self.watch(job, job.condition, f"{name}.check"))
        triggers = when(" && ".join(needs), [f"$EVENT:RAISE,{name}.ready"])
        triggers += when(f"Event.isEventRaised('{name}.ready')", then)
        if "window" in wait:
            is_put_off = f"Event.isEventRaised('{name}.ready') && !Time.isTimeWindowOpenNow('{name}.window')"
            triggers += when(is_put_off, [set_status(name, "WAITING")])
        self.helper(
            job, "check", f"Starts {name} if it may: {job.record.text('condition')[:999] or 'in time'}", triggers
        )
        return wait

    def while_waiting(self, job: JilJob) -> list[Plain]:
        """The triggers of the job that waits at a gate."""
        triggers = when_dropped(job)
        if job.boxes:
            forget = [f"$PROPERTY:SET,{job.name}.due,no"] if job.times else []
            triggers += on("EventWait", [set_status(job.name, "WAITING"), *forget, submit(f"{job.name}.check")])
        return triggers

    def schedule(self, job: JilJob, action: Plain, second: str = "") -> None:
        assert job.times is not None
        if job.times.calendar is not None:
            self._draft.define("calendars", *job.times.calendar, job.record.place)
        # AutoSys ignores a start time that comes while the job runs.
        self._draft.define(
            "schedules", job.name, job.times.schedule(second) | action | {"overlap": "skip"}, job.record.place
        )

    def on_end(self, job: JilJob, status: str) -> list[str | Plain]:
        """The commands that record an end and tell those who ask. The status is last, for triggers that test it."""
        commands: list[str | Plain] = [*map(submit, self._checks.get((job.name, status), ()))]
        if status != "SUCCESS" and job.name in self._on_failure:
            commands.append(self._on_failure[job.name])
        if "ended" in self._kept[job.name]:
            commands.append(f"$PROPERTY:SET,{job.name}.ended,[[$NOW]]")
        if "exit" in self._kept[job.name] and not job.is_box:
            commands.append(f"$PROPERTY:SET,{job.name}.exit,[[$JOB TERMINATION]]")
        return [*commands, set_status(job.name, status)]

    def triggers(self, job: JilJob) -> list[Plain]:
        """What keeps the status of a job that is not a box."""
        if not self.is_kept(job):
            return []
        success, failure = self.on_end(job, "SUCCESS"), self.on_end(job, "FAILURE")
        return [
            *on("StartAttempted", [set_status(job.name, "RUNNING")]),
            *on("FinishedOk", success),
            *on("Fixed", success),
            *on("Failed", failure),
            *when(_WAS_KILLED, [each for each in self.on_end(job, "TERMINATED") if each not in failure]),
        ]

    def write_globals(self, catalog: Catalog) -> None:
        """Makes a property of each global and, for one that a condition tests, a job that sets it and tells them."""
        draft = self._draft
        for name, record in catalog.globals.items():
            draft.define("properties", name, record.text("value"), record.place)
        for job in self._jobs.values():
            texts = " ".join(text for key in TEXT_KEYS for text in job.record.texts(key))
            tested = [test.subject for _, test in job.tests() if test.kind == "value"]
            for name in [one or other for one, other in GLOBAL.findall(texts)] + tested:
                if name not in draft.sections.get("properties", ()):
                    draft.define("properties", name, "", job.record.place)
                    draft.note(job.record.place, f"these files give the global {name} no value, so it starts empty")
            for name in tested:
                if f"{name}.set" not in draft.sections.get("jobs", ()):
                    commands: list[str | Plain] = [f"$PROPERTY:SET,{name},[[VALUE]]"]
                    commands += map(submit, self._checks.get((name, "set"), ()))
                    definition = {"parameters": {"VALUE": None}, "queue": QUEUE, "triggers": on("FinishedOk", commands)}
                    draft.define("jobs", f"{name}.set", definition, job.record.place)
                    draft.note(job.record.place, f"to set {name} and start what waits for it, submit {name}.set")

    def _windows(self, job: JilJob, first: int, last: int, timezone: str | None) -> str:
        """Outside its window, AutoSys drops a start that is nearer the last close, and puts off any other."""
        close = last + 1
        midway = close + max(1, (first - close) % DAY_MINUTES // 2)
        for role, start, until in ("window", first, close), ("too-late", close, midway):
            window: Plain = {"open": [{"from": clock_time(start), "until": clock_time(until)}]}
            window |= {"timezone": timezone} if timezone else {}
            window |= {"except": f"{job.name}.window"} if role == "too-late" else {}
            self._draft.define("windows", f"{job.name}.{role}", window, job.record.place)
        return f"{job.name}.window"

    def _expression(self, asker: JilJob, condition: Condition) -> str:
        if isinstance(condition, Joined):
            return "(" + f" {condition.sign * 2} ".join(self._expression(asker, part) for part in condition.parts) + ")"
        if condition.kind == "value":
            return _comparison(condition.subject, condition)
        name = condition.subject
        subject = self._jobs[name]
        self.keep(subject, "exit" if condition.kind == "exitcode" else "status")
        if condition.kind == "notrunning":
            parts = [f"!({status_is(name, 'STARTING', 'RUNNING')})"]
        else:
            parts = [status_is(name, *_MET_BY.get(condition.kind, _ENDS))]
        if condition.kind == "exitcode":
            parts.append(_comparison(f"{name}.exit", condition))
        if condition.within_minutes is not None:
            self.keep(subject, "ended")
            ended = f"timestamp(properties['{name}.ended'])"
            if condition.within_minutes:
                parts.append(f"Time.now() - {ended} <= duration('{condition.within_minutes}m')")
            else:
                self.keep(asker, "ended")
                parts.append(f"{ended} > timestamp(properties['{asker.name}.ended'])")
        return parts[0] if len(parts) == 1 else f"({' && '.join(parts)})"


def _comparison(name: str, test: Test) -> str:
    kept = f"properties[{name!r}]"
    operator = "==" if test.operator == "=" else test.operator
    if test.kind == "value" and operator in ("==", "!="):
        return f"{kept} {operator} {json.dumps(test.value, ensure_ascii=False)}"
    return f"({kept}.matches('^-?[0-9]{{1,15}}$') && int({kept}) {operator} {int(test.value)})"
