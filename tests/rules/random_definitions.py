"""Small definitions, drawn at random, in which every feature meets every other."""

import json

from msgspec.structs import replace

from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.model.statuses import ACTIONS, Status
from tests.rules.harness import goes, loaded

EVENTS, JOBS, WORKFLOWS = ("A", "B", "K"), ("J0", "J1", "J2", "J3", "J4"), ("W", "V")
KEYS = ("2027-03-01", "2027-03-01", "x", "x", "2027-02-26", "20270301")
_CONDITIONS = ("Event.isEventRaised('A')", "Event.pendingCount('B') == 0", "properties.P == 'on'")
_WINDOWS = {
    "Day": {"open": [{"from": "09:00", "until": "09:20"}, {"from": "10:00", "until": "17:00"}]},
    "Once": {"open": [{"dates": ["2027-03-01"], "from": "09:10", "until": "12:00"}]},
}


def random_definitions(rng):
    while True:
        try:
            return loaded(json.dumps(_Drawing(rng).definitions()))
        except InvalidDefinitions:
            continue


def random_outcomes(rng):
    outcomes = {
        job: goes(
            rng.choice([0, 0, 0, 1]), rng.choice(["30s", "1m", "7m", "40m"]), None, rng.choice(["0s"] * 5 + ["6m"])
        )
        for job in JOBS
    }
    results = [None, *({"items": rng.choices("abc", k=count)} for count in (0, 1, 2, 3, 3))]
    return {job: replace(outcome, result=rng.choice(results)) for job, outcome in outcomes.items()}


class _Drawing:
    def __init__(self, rng):
        self.rng, self.pick = rng, rng.choice
        # Sparse definitions get further; dense ones collide more.
        self.density = rng.choice([0.4, 0.8, 1.3])

    def some(self, **options):
        """Each option is a chance and a value."""
        return {key: value for key, (chance, value) in options.items() if self.rng.random() < chance * self.density}

    def several(self, make, most=2):
        return [make() for _ in range(self.rng.randint(1, most))]

    def definitions(self):
        queue = {"limit": self.pick([1, 2]), **self.some(window=(0.2, self.pick(list(_WINDOWS))))}
        return {
            "properties": {"P": "on"} if self.rng.random() < 0.8 else {},
            "targets": {"ops": "json://localhost/"},
            "alerts": ["ops"],
            "windows": _WINDOWS,
            "calendars": {"Bank": {}},
            "resources": {"Db": self.pick([2, 3]), "Tape": 1},
            "queues": {"q": queue, **self.some(r=(0.5, {"limit": 1}))},
            "events": {name: self.event(name) for name in EVENTS},
            "jobs": {name: self.job(name) for name in JOBS},
            "workflows": {name: self.workflow() for name in WORKFLOWS},
            "schedules": self.some(S=(0.9, self.schedule())),
        }

    def event(self, name):
        clear = {"type": "event.clear", "event": "B"}
        commands = [{"type": "event.raise", "event": "A"}, clear, {"type": "job.submit", "job": self.pick(JOBS)}]
        options = self.some(expire_after=(0.35, self.pick(["5m", "2h"])), on_clear=(0.15, [self.pick(commands)]))
        options |= self.some(expected=(0.2, {"by": self.pick(["09:30", "02:00"])}))
        keyed = name == "K" or (name == "B" and self.rng.random() < 0.1)
        return {"keyed": keyed and self.pick([True, True, True, "date"]), **options}

    def schedule(self):
        what = self.pick([{"submit": self.pick(JOBS)}, {"build": self.pick(WORKFLOWS)}])
        what |= self.some(overlap=(0.4, self.pick(["skip", "allow"])), timezone=(0.1, "Pacific/Honolulu"))
        what |= self.some(calendar=(0.3, "Bank"))
        return {
            "cron": self.pick(["*/5 9 * * *", "*/20 9 * * *", "0 10 * * *"]),
            "missed": self.pick(["once", "all", "skip"]),
            **what,
        }

    def conditions(self):
        window = {"name": self.pick(list(_WINDOWS)), "is": self.pick(["open", "closed"])}
        return self.some(when=(0.12, self.pick(_CONDITIONS)), window=(0.12, window))

    def waits(self):
        modes = ["never", "never", "always", "only_one"]
        waits = [
            {"event": event, "auto_submit": self.pick(modes), "clears": self.rng.random() < 0.6, **self.conditions()}
            for event in self.rng.sample(EVENTS, self.pick([1, 1, 2, 2, 3]))
        ]
        for wait in waits:
            if wait["event"] == "K" and wait["auto_submit"] == "never":
                wait |= self.some(key=(0.5, self.pick(["2027-02-26", "[[$SCHEDULE DATE(-1wd)]]", "[[P]]"])))
        return [{"any": waits[:2]}, *waits[2:]] if self.rng.random() < 0.3 else waits

    def raises(self, statuses):
        return self.several(lambda: {"event": self.pick(EVENTS), "status": self.pick(statuses), **self.conditions()})

    def command(self):
        verb = self.pick(["build", "build", "hold", "release", "cancel"])
        return self.pick(
            [
                {"type": self.pick(["event.raise", "event.clear"]), "event": self.pick(EVENTS)},
                {"type": "job.submit", "job": self.pick(JOBS), **self.some(workflow=(0.3, self.pick(WORKFLOWS)))},
                {"type": f"job.{self.pick(list(ACTIONS))}", "job": self.pick(JOBS)},
                {"type": f"job.{self.pick(list(ACTIONS))}", "job": self.pick(JOBS)},
                {"type": f"workflow.{verb}", "workflow": self.pick(WORKFLOWS), **self.some(date=(0.2, "NEXT"))},
            ]
        )

    def phase(self, name):
        def step():
            return {"run_job": self.pick(JOBS[3:]), "blocking": self.rng.random() < 0.6}

        extra = self.some(u=(0.3, {"run": "u", **self.some(input_from=(0.5, "t"))}))
        phase = {"name": name, "tasks": {"t": {"run": "t"}, **extra}, **self.some(before=(0.25, [step()]))}
        if self.rng.random() < 0.2:
            phase["tasks"]["s"] = {"run": "s", "service": True}
            phase |= self.some(after=(0.6, [{"stop": "s"}]))
        mode = self.pick(["regardless", "on_failure"] if name == "q" else ["regardless"])
        return self.some(after=(0.25, [step()]), execute=(0.4, mode), clear_error=(0.3, True)) | phase

    def job(self, name):
        phased = {"phases": [self.phase(each) for each in "pq"]}
        job = self.pick([{"run": "x"}, {"run": "x"}, {}, *[phased] * (name in JOBS[:3])]) | self.some(
            queue=(0.5, "q"),
            priority=(0.3, 5),
            uses=(0.45, self.pick([{"Db": 1}, {"Db": 2}, {"Db": "all"}, {"Tape": 1}, {"Db": 1, "Tape": 1}])),
            wait=(0.7, self.waits()),
            retries=(0.2, {"count": 1, "delay": self.pick(["0s", "3m"])}),
            timeout=(0.2, self.pick(["30s", "4m"])),
            late_to_start_after=(0.2, self.pick(["0s", "10m"])),
            latest_start_after=(0.15, "30m"),
            max_run_time=(0.2, "5m"),
            frequencies=(0.15, [{"name": "F", "days": [self.pick(["mon", "tue"])]}]),
            notify=(0.1, [self.pick(["ops", {"target": "ops", "output": 5}])]),
            due=(0.15, self.pick(["09:20", "11:00"])),
            in_order=(0.3, True),
            approval=(0.15, {"count": self.pick([1, 1, 2])}),
            parameters=(0.15, {"X": self.pick(["[[P]]", "[[$EVENT NAME]]"])}),
        )
        job |= self.some(late=(0.2, {"planned_end": "5m", "late_to_finish_after": "1m"})).get("late", {})
        needs = {"LateToStart": "late_to_start_after", "MissedLatestStartTime": "latest_start_after"}
        needs |= {"LateToFinish": "planned_end", "EventWait": "wait", "ApprovalWait": "approval"}
        statuses = [str(each) for each in Status if each not in needs or needs[each] in job]
        statuses += ["FinishedOk", "Failed"] * 4
        occasions = [{"status": each} for each in statuses + ["exceededMaxRuntime"] * 4 * ("max_run_time" in job)]
        occasions += [{"expression": "job.exit_code == 1"}, {"exit_description": {"operator": "EqualTo", "value": 0}}]
        triggers = self.several(lambda: {**self.pick(occasions), "command": self.command()})
        job["parameters"] = {"ITEM": "none", **job.get("parameters", {})}
        return job | self.some(triggers=(0.35, triggers), **{"raise": (0.25, self.raises(statuses))})

    def workflow(self):
        names, jobs = self.rng.sample(JOBS, self.rng.randint(1, 5)), {}
        for index, name in enumerate(names):
            before = self.rng.sample(names[:index], min(index, self.pick([0, 1, 1, 2])))
            outcomes = ["ok", "ok", "failed", "any"]
            jobs[name] = {"after": [{"job": job, "outcome": self.pick(outcomes)} for job in before]}
            jobs[name] |= self.some(not_before=(0.1, self.pick(["09:10", "02:00"])))
        if self.rng.random() < 0.5:
            source = self.pick(names)
            for_each = {"job": source, "result": "items", "as": "ITEM", **self.some(limit=(0.7, self.pick([1, 2])))}
            jobs["Each"] = {"job": self.pick(JOBS), "after": [source], "for_each": for_each}
            jobs["Join"] = {"job": self.pick(JOBS), "after": [{"job": "Each", "outcome": self.pick(["ok", "any"])}]}
        raises = self.raises(["Completed", "Failed"])
        return {"jobs": jobs} | self.some(
            due=(0.4, self.pick(["09:30", "10:30"])),
            in_order=(0.3, True),
            wait=(0.35, self.waits()),
            on_completion=(0.25, [self.command()]),
            **{"raise": (0.2, raises)},
        )
