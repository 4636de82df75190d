"""Keeps each job's last status as AutoSys does, for the conditions that `after` can't say.

A job whose condition tests others is an asker. For `report` with `condition: s(load) | s(copy)`:

1. Triggers on `load` keep its status in the property `load.status`, and those on `copy` do likewise.
2. When either succeeds, a trigger also submits `report.check`, a job that runs nothing.
3. That job tests the condition, as an expression over the properties. What follows if it holds is in `gates.py`.

Only the statuses that something asks about are kept.
"""

import json

from latchlog.adapters.importers.draft import Draft, Plain
from latchlog.adapters.importers.jil.commands import GLOBAL, QUEUE, TEXT_KEYS
from latchlog.adapters.importers.jil.conditions import Condition, Joined, Test, tests_of
from latchlog.adapters.importers.jil.selection import JilJob
from latchlog.adapters.importers.jil.syntax import Catalog
from latchlog.adapters.importers.jil.triggers import (
    on,
    set_status,
    status_is,
    submit,
    when,
)

ENDS = ("SUCCESS", "FAILURE", "TERMINATED")
# The ends that can make each kind of test true. Any end can for the others.
_MET_BY = {"success": ("SUCCESS",), "failure": ("FAILURE",), "terminated": ("TERMINATED",)}
_NEVER = "1970-01-01T00:00:00+00:00"
# The exit codes of death by KILL and by TERM.
_WAS_KILLED = "job.status == 'Failed' && has(job.exit_code) && job.exit_code in [137, 143]"


class Statuses:
    """Collects who asks about which job, and then gives the triggers that keep them told."""

    def __init__(self, jobs: dict[str, JilJob], draft: Draft) -> None:
        self._jobs = jobs
        self._draft = draft
        # For each job, the facts about it that are kept in properties.
        self._kept: dict[str, set[str]] = {}
        # For each job or global and a change to it, the checks to submit, as an ordered set.
        self._checks: dict[tuple[str, str], dict[str, None]] = {}
        # For an inner box with `box_terminator`, the command that ends the box around it.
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
            for change in ("set",) if test.kind == "value" else _MET_BY.get(test.kind, ENDS):
                self._checks.setdefault((test.subject, change), {})[check] = None
        return self._expression(asker, condition)

    def on_failure(self, box: JilJob, command: Plain) -> None:
        """Has a command fired when the box fails or is terminated."""
        self._on_failure[box.name] = command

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

    def _expression(self, asker: JilJob, condition: Condition) -> str:
        """The condition as an expression over properties. What it reads is kept from now on."""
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
            parts = [status_is(name, *_MET_BY.get(condition.kind, ENDS))]
        if condition.kind == "exitcode":
            parts.append(_comparison(f"{name}.exit", condition))
        if condition.within_minutes is not None:
            self.keep(subject, "ended")
            ended = f"timestamp(properties['{name}.ended'])"
            if condition.within_minutes:
                parts.append(f"Time.now() - {ended} <= duration('{condition.within_minutes}m')")
            else:  # A look-back of 0 means since the asker last ended.
                self.keep(asker, "ended")
                parts.append(f"{ended} > timestamp(properties['{asker.name}.ended'])")
        return parts[0] if len(parts) == 1 else f"({' && '.join(parts)})"


def _comparison(name: str, test: Test) -> str:
    kept = f"properties[{name!r}]"
    operator = "==" if test.operator == "=" else test.operator
    if test.kind == "value" and operator in ("==", "!="):
        return f"{kept} {operator} {json.dumps(test.value, ensure_ascii=False)}"
    return f"({kept}.matches('^-?[0-9]{{1,15}}$') && int({kept}) {operator} {int(test.value)})"
