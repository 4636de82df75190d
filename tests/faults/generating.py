"""Random definitions and commands, over so few names that they keep meeting."""

from datetime import time, timedelta

from msgspec.structs import replace

from latchlog.engine.model import commands as c
from latchlog.engine.model import definitions as d
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.statuses import ACTIVE, allowed_actions
from latchlog.engine.rules.checks import check
from latchlog.engine.rules.text.scope import events_of

EVENTS = ("A", "B", "C", "Keyed")
JOBS = ("J0", "J1", "J2", "J3")
WINDOWS = {"Mornings": d.Window((d.Opening(start=time(9, 20), until=time(11)),))}
COMMAND = d.Task(run="true")
AGENTS = ("east", "west")
# Only the event Keyed is given it, and only in the runs that have it private.
PRIVATE_TEXT = "card 4111"


def minutes(count):
    return timedelta(minutes=count)


class Generator:
    """Work only ever leads to later events and jobs, so that every run comes to rest."""

    def __init__(self, random):
        self._random, self._pick = random, random.choice
        self.has_agents = random.random() < 0.25
        self.is_private = random.random() < 0.3

    def definitions(self):
        while True:
            definitions = d.Definitions(
                targets={"ops": "json://localhost"},
                alerts=self._maybe(0.5, ("ops",), ()),
                properties={"Count": "0", "Fired": "0"},
                agent_groups={"far": AGENTS},
                calendars={"Bank": d.Calendar()},
                windows=WINDOWS,
                resources={"Db": d.Resource(2)},
                queues={"narrow": d.QueueDefinition(1, self._maybe(0.2, "Mornings"))},
                events={name: self._event(index) for index, name in enumerate(EVENTS)},
                jobs={name: self._job(index) for index, name in enumerate(JOBS)},
                workflows={"Flow": self._workflow()},
                schedules=self._maybe(0.4, {"Often": self._schedule()}, {}),
            )
            if all(problem.warning for problem in check(definitions, Limits())):
                return definitions

    def corrected(self, definitions):
        """With other jobs in the same workflow, as when a bad deploy is taken back."""
        return replace(definitions, jobs=self.definitions().jobs)

    def scheduled(self, definitions):
        """With a new schedule, whose work often goes in order and is caught up by the default rule."""
        schedule = self._schedule()
        flow = replace(definitions.workflows["Flow"], in_order=self._maybe(0.6, True, False))
        schedule = self._maybe(0.6, replace(schedule, missed="once"), schedule)
        return replace(definitions, workflows={"Flow": flow}, schedules={"Often": schedule})

    def restart_in_a_run(self, state):
        """Of a job that waits, or has finished while its run goes on."""
        jobs = [job.id for job in state.jobs.values() if job.run and job.status not in ACTIVE]
        return c.RestartJob(self._pick(jobs or [1]), downstream=self._maybe(0.3, True, False))

    def correction(self, state):
        """Another event in place of one that a waiting job or its run took, and the restart that takes it."""
        held = [(job.id, taken) for job in state.jobs.values() if job.gate for taken in events_of(state, job)]
        if not held:
            return []
        job, taken = self._pick(held)
        restart = c.RestartJob(job, new_events=True, downstream=self._maybe(0.3, True, False))
        return [c.RaiseEvent(taken.event, taken.key), restart]

    def interrupted_rerun(self, jobs):
        """A rerun from a run's first job or a mark of it, and perhaps a command, or clears that may fire one."""
        job = self._pick(jobs)
        direct = self._pick((c.CancelWorkflow("Flow"), c.HoldJob(job), c.MarkJobOk(job), c.RestartJob(job)))
        clears = [kind(event) for event in EVENTS[:3] for kind in (c.RaiseEvent, c.ClearEvent)]
        first = self._maybe(0.7, c.RestartJob(jobs[0], downstream=True), c.MarkJobFailed(jobs[0]))
        return [first, *self._pick(([], [direct], [direct], clears))]

    def stop_of_schedule(self, now):
        timed = c.HoldSchedule("Often", until=now + minutes(self._pick((2, 40))))
        return self._pick((c.HoldSchedule("Often"), timed, c.SuspendSchedule("Often")))

    def team_definitions(self):
        """A second project, whose job competes for the first one's event, queue and resource. Or its removal."""
        job = d.JobDefinition(
            phases=(d.Phase("main", {"main": COMMAND}),),
            queue=self._pick(("default", "narrow")),
            uses=self._maybe(0.3, {"Db": 1}, {}),
            wait=(self._wait(self._pick(("A", "C"))),),
        )
        return self._maybe(0.75, d.Definitions(jobs={"TeamJob": job}), d.Definitions())

    def erasure(self):
        """An event and a key, or None for all its keys."""
        return "Keyed", self._pick(("k", "k", None))

    def command(self, state, known_jobs, now):
        """Mostly one that the state allows."""
        pick, event = self._pick, self._pick(EVENTS)
        key = pick(("k", str(now.date()), "2027-02-26")) if event == "Keyed" else None
        chance = self._random.random()
        if self.is_private and self._random.random() < 0.25:
            return self._private_command()
        if self._random.random() < 0.12:
            return self._adjustment(state, known_jobs)
        if chance < 0.35:
            return c.RaiseEvent(event, key, self._maybe(0.2, {"n": [1, 2.5, "é"]}))
        if chance < 0.42:
            return c.ClearEvent(event, key, id=self._maybe(0.3, pick([0, *state.occurrences])))
        if chance < 0.54:
            return c.SubmitJob(
                pick(JOBS),
                date=self._maybe(0.3, "PREVIOUS"),
                hold=self._maybe(0.15, True, False),
                at=self._maybe(0.15, now + minutes(9)),
            )
        if chance < 0.72 and state.jobs:
            job = pick(list(state.jobs.values()))
            return c.COMMAND_TYPES[f"job.{pick(allowed_actions(job.status))}"](job.id, comment="seen")
        if chance < 0.82:
            job = pick(known_jobs) if known_jobs and chance < 0.8 else pick(JOBS)
            options = {name: self._random.random() < 0.4 for name in ("from_failed", "downstream", "as_built")}
            options["new_events"] = self._random.random() < 0.2
            options["start"] = self._random.random() < 0.2
            restart = c.RestartJob(job, **options, if_attempt=self._maybe(0.2, 1))
            return pick(
                (restart, restart, c.FixJob(job), c.MarkJobFailed(job), c.SubmitJob(pick(JOBS), workflow="Flow"))
            )
        if chance < 0.88:
            return c.BuildWorkflow("Flow", date=self._maybe(0.3, "PREVIOUS"), force=True)
        return pick(
            (
                c.WithdrawEvent(event=event),
                pick((c.HoldWorkflow, c.ReleaseWorkflow, c.CancelWorkflow))("Flow"),
                pick((c.HoldQueue, c.ReleaseQueue))(pick(("narrow", "default"))),
                pick([each for each in c.ScheduleAction.__subclasses__() if each is not c.BackfillSchedule])("Often"),
                c.BackfillSchedule(
                    "Often", "2026-03-01", "2026-03-03", max_open=pick((1, 2)), force=pick((True, False))
                ),
                c.HoldQueue("narrow", until=now + minutes(7)),
                c.HoldWorkflow("Flow", until=now + minutes(7)),
                pick((c.PauseEngine, c.ResumeEngine))(),
                c.AcknowledgeAlert(pick(list(state.alerts) or [1])),
                c.SetResourceCapacity("Db", pick((0, 1, 2, 3))),
                pick((c.AddHolidays, c.RemoveHolidays))("Bank", (pick(("CURRENT", "NEXT")),)),
                c.SetProperty("Go", pick(("yes", "no"))),
                c.Notify("ops", "hello"),
            )
        )

    def _private_command(self):
        key = self._pick(("k", "k", "2027-02-26"))
        raised = c.RaiseEvent("Keyed", key, {"paid with": PRIVATE_TEXT}, comment=self._maybe(0.3, PRIVATE_TEXT))
        cleared = c.ClearEvent("Keyed", key, comment=PRIVATE_TEXT)
        return self._pick((raised, raised, raised, cleared, c.WithdrawEvent(event="Keyed", comment=PRIVATE_TEXT)))

    def _adjustment(self, state, known_jobs):
        pick = self._pick
        waiting = [job.id for job in state.jobs.values() if job.gate is not None]
        commands = [
            c.SetJobPriority(pick(waiting or [1]), priority=pick((-1, 0, 5))),
            c.RescheduleJob(pick(waiting or [1]), delay=minutes(pick((0, 3, 20))), release=pick((True, False))),
            c.RescheduleJob(pick(known_jobs or [1]), delay=minutes(3), hold=True),
            c.RescheduleJob(pick(known_jobs or [1]), delay=minutes(3), since=pick(("now", "start", "end"))),
            c.IncrementProperty("Count", by=pick((1, -2, "10"))),
        ]
        if state.runs:
            commands.append(c.CancelWorkflow("Flow", run=pick(list(state.runs))))
        if self.has_agents:
            commands += c.HoldAgent(pick(AGENTS)), c.HoldAgent(pick(AGENTS)), c.ReleaseAgent(pick(AGENTS))
        return pick(commands)

    def _maybe(self, chance, value, otherwise=None):
        return value if self._random.random() < chance else otherwise

    def _event(self, index):
        return d.EventDefinition(
            keyed=EVENTS[index] == "Keyed",
            private=EVENTS[index] == "Keyed" and self.is_private,
            expected=self._maybe(0.1, d.Expected(time(9, 20))),
            raise_comment=self._maybe(0.2, "by default"),
            expire_after=self._maybe(0.25, minutes(self._pick((1, 30)))),
            on_clear=self._maybe(0.15, (c.RaiseEvent("C") if index < 2 else c.Message("cleared"),), ())
            + self._maybe(0.15, (c.SetJobPriority(self._pick(JOBS), priority=1),), ()),
        )

    def _waits(self, events):
        group = self._maybe(0.3, 1)
        return tuple(self._wait(event, group) for event in events)

    def _wait(self, event, group=None):
        if event == "Keyed" and self._random.random() < 0.2:
            return d.Wait(event, clears=True, key="[[$SCHEDULE DATE(-1wd)]]", group=group)
        return d.Wait(
            event,
            group=group,
            auto_submit=self._pick(("never", "always", "always", "only_one")),
            clears=self._random.random() < 0.7,
            when=self._maybe(0.04, self._pick(("Event.isEventRaised('B')", "properties.Go == 'yes'"))),
            window=self._maybe(0.1, d.WindowCondition("Mornings", self._pick(("open", "closed")))),
        )

    def _job(self, index):
        waited = EVENTS[: index + 1] if index < 3 else EVENTS[2:]
        events = self._random.sample(waited, min(len(waited), self._pick((0, 1, 1, 1, 2))))
        later_jobs = JOBS[index + 1 :]
        triggers = [
            d.Trigger(c.Message("failed"), status="Failed"),
            d.Trigger(c.IncrementProperty("Fired"), status="FinishedOk"),
            d.Trigger(c.FixJob(), exit_description=d.Comparison("EqualTo", "4")),
            *(d.Trigger(c.SubmitJob(job), status="FinishedOk") for job in later_jobs),
        ]
        longest = self._maybe(0.2, minutes(5))
        planned_end = self._maybe(0.15, minutes(2))
        return d.JobDefinition(
            phases=self._phases(later_jobs),
            parameters={"ITEM": "none"},
            agent=self._pick((None, "far", "east")) if self.has_agents else None,
            queue=self._pick(("default", "narrow")),
            priority=self._pick((0, 0, 5)),
            uses=self._maybe(0.3, {"Db": self._pick((1, 1, "all"))}, {}),
            retries=self._maybe(0.25, self._pick((d.Retries(2), d.Retries(2, minutes(3), backoff=2.0)))),
            wait=self._waits(events),
            raises=self._maybe(0.4, (d.Raise(self._pick(EVENTS[index + 1 :])),), ()) if index < 2 else (),
            late_to_start_after=self._maybe(0.15, minutes(2)),
            latest_start_after=self._maybe(0.15, minutes(10)),
            planned_end=planned_end,
            late_to_finish_after=planned_end,
            max_run_time=longest,
            timeout=self._maybe(0.15, minutes(4)),
            triggers=(
                *self._maybe(0.3, (self._pick(triggers),), ()),
                *((d.Trigger(c.KillJob(), status="exceededMaxRuntime"),) if longest else ()),
            ),
            notify=self._maybe(0.2, ("ops",), ()),
            due=self._maybe(0.15, time(9, 30)),
            in_order=self._maybe(0.2, True, False),
            approval=self._maybe(0.08, d.Approval()),
        )

    def _phases(self, later_jobs):
        if self._random.random() < 0.6:
            return self._maybe(0.9, (d.Phase("main", {"main": COMMAND}),), ())
        service = d.Task(run="true", service=True)
        tasks = self._pick(({"b": COMMAND}, {"b": d.Task(run="true", input_from="a")}, {"service": service}))
        children = [(d.PhaseStep(job, blocking=self._random.random() < 0.7),) for job in later_jobs]
        return (
            d.Phase("first", {"a": COMMAND, **tasks}, after=self._pick([(), (), *children])),
            d.Phase(
                "second",
                {"c": COMMAND},
                execute=self._pick(("on_success", "regardless", "on_failure")),
                clear_error=self._random.random() < 0.3,
                after=(d.PhaseStep(stop="service"),) if "service" in tasks else (),
            ),
        )

    def _workflow(self):
        first, second, third = self._random.sample(JOBS, 3)
        jobs = {
            first: d.WorkflowJob(not_before=self._maybe(0.15, time(9, 25))),
            second: d.WorkflowJob((d.After(first, self._pick(("ok", "any"))),), due=self._maybe(0.2, time(9, 35))),
            third: d.WorkflowJob((d.After(self._pick((first, second)), self._pick(("ok", "failed"))),)),
        }
        if self._random.random() < 0.4:
            for_each = d.ForEach(job=first, result="items", parameter="ITEM", limit=self._maybe(0.6, 1))
            jobs["Each"] = d.WorkflowJob((d.After(first),), job=self._pick(JOBS), for_each=for_each)
            jobs["Join"] = d.WorkflowJob((d.After("Each"),), job=self._pick(JOBS))
        wait = self._maybe(0.25, (self._wait("A"),), ())
        # Its jobs raise only later events, so a run never builds another.
        return d.WorkflowDefinition(
            jobs,
            on_completion=self._maybe(0.3, (c.Message("done"),), ()),
            wait=wait,
            due=self._maybe(0.4, time(9, 40)),
            in_order=self._maybe(0.3, True, False),
        )

    def _schedule(self):
        target = self._pick(({"submit": self._pick(JOBS)}, {"build": "Flow"}))
        target["overlap"] = self._pick(("wait", "wait", "skip", "allow"))
        target["calendar"] = self._maybe(0.5, "Bank")
        return d.Schedule(cron="15,17,19,45 9 1-3 3 *", missed=self._pick(("once", "all", "skip")), **target)
