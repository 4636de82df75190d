"""Any commands, applies, restarts and clock jumps, over any definitions, keep every invariant.

Set LATCHLOG_TEST_EXAMPLES for a longer run, with fresh randomness.
"""

from contextlib import ExitStack, suppress
from datetime import timedelta
from random import Random
from unittest.mock import patch

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from msgspec.structs import replace

from latchlog.engine.log.snapshots import encode_state
from latchlog.engine.model.commands import COMMAND_TYPES
from latchlog.engine.model.entries import UNSTAMPED, FileArrived
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.statuses import ACTIONS, ACTIVE, FINISHED, allowed_actions
from latchlog.engine.rules import decide, input_order
from latchlog.engine.rules.firing import loops
from latchlog.engine.rules.jobs import reopening
from latchlog.engine.rules.jobs.sliced_reruns import needs_whole_rerun
from latchlog.engine.rules.text.scope import events_of
from latchlog.engine.simulation import simulator
from tests.replaying import assert_replays
from tests.rules.harness import Bench
from tests.rules.invariants import assert_consistent, assert_memory_is_empty, assert_rebuilds
from tests.rules.machine_settings import SETTINGS
from tests.rules.random_definitions import EVENTS, JOBS, KEYS, WORKFLOWS, random_definitions, random_outcomes

seeds = st.integers(0, 2**32).map(Random)
durations = st.sampled_from([timedelta(minutes=each) for each in (0, 0.5, 1, 1, 3, 10, 65, 1500)])


class Scheduler(RuleBasedStateMachine):
    sim = snapshot = None

    @initialize(rng=seeds, slice=st.sampled_from([2, 3, 8, 1000]))
    def start(self, rng, slice):
        self.patches, self.slices_left = ExitStack(), 0
        for module, name, value in [
            (decide, "STEPS_PER_SLICE", slice),
            (input_order, "STEPS_PER_CONTINUATION", slice // 2),
            (reopening, "RECALLS_PER_SLICE", slice // 2),
            (simulator, "continuation", self.continuation),
            (loops, "MOST_DEPTH", 6),
            (loops, "MOST_STEPS", 25),
        ]:
            self.patches.enter_context(patch.object(module, name, value))
        self.sim = Bench(random_definitions(rng), outcomes=random_outcomes(rng))

    def continuation(self, state):
        """Leaves cascades unfinished, so that other inputs come between their steps."""
        if not state.backlog or self.slices_left <= 0:
            return None
        self.slices_left -= 1
        return input_order.continuation(state)

    def send(self, type, actor="operator", **fields):
        command = COMMAND_TYPES[type](**fields)
        self.sim._decision.now = self.sim.now
        if needs_whole_rerun(self.sim._decision, command):  # Even one that is then refused has it finished.
            decide.finish_rerun(self.sim._decision, self.sim.now)
            self.sim._commit()
        before = encode_state(self.sim.state)
        try:
            self.sim.do(command, actor)
        except Refused:
            assert encode_state(self.sim.state) == before

    @rule(slices=st.sampled_from([1, 3, 10_000, 10_000]))
    def continue_cascades(self, slices):
        self.slices_left = slices
        self.sim.wait("0s")
        self.slices_left = 0

    @rule(rng=seeds, verb=st.sampled_from(["raise", "raise", "raise", "clear", "withdraw"]))
    def act_on_events(self, rng, verb):
        for _ in range(rng.choice([1, 1, 3])):
            event = rng.choice(EVENTS)
            key = rng.choice(KEYS) if self.sim.state.events[event].spec.keyed else None
            if verb == "withdraw" and (pending := self.sim.queue(event, key or "")[1]) and rng.random() < 0.7:
                self.send("event.withdraw", id=rng.choice(pending))
            else:
                self.send(f"event.{verb}", event=event, key=key, request_id=rng.choice([None] * 6 + ["a", "b"]))

    @rule(rng=seeds)
    def send_files(self, rng):
        event = rng.choice(EVENTS)
        key = rng.choice(KEYS) if self.sim.state.events[event].spec.keyed else None
        for digest in rng.choices("ab", k=2):
            signature = str(self.sim.state.position)
            self.sim.report(FileArrived(*UNSTAMPED, event, "feed", signature, {"digest": digest}, key))

    @rule(rng=seeds)
    def release_files(self, rng):
        for event, status in self.sim.state.events.items():
            if status.held and rng.random() < 0.5:
                self.send("event.release", event=event, id=rng.choice([None, *status.held]))

    @rule(rng=seeds)
    def submit(self, rng):
        job = rng.choice(JOBS)
        for _ in range(rng.choice([1, 1, 3])):
            at = self.sim.now + timedelta(minutes=rng.choice([0, 0, 0, 5, -45]))
            workflow = rng.choice([None] * 5 + ["W"])
            date = rng.choice([None] * 3 + ["PREVIOUS", "2027-02-26"])
            hold = rng.random() < 0.25
            self.send("job.submit", job=job, key=rng.choice(KEYS), at=at, hold=hold, workflow=workflow, date=date)

    @rule(rng=seeds)
    def act_on_jobs(self, rng):
        for _ in range(3):
            if jobs := list(self.sim.state.jobs.values()) * 3 + self.sim.jobs()[-5:]:
                job = rng.choice(jobs)
                action = rng.choice(list(ACTIONS) if rng.random() < 0.1 else allowed_actions(job.status))
                action = "release" if job.held and rng.random() < 0.6 else action
                restart = {name: rng.random() < 0.4 for name in ("from_failed", "downstream", "as_built")}
                restart["new_events"] = rng.random() < 0.2
                options = {"restart": restart, "waive": {"event": rng.choice(EVENTS)}}
                self.send(f"job.{action}", job=rng.choice([job.id] * 5 + [job.definition]), **options.get(action, {}))

    @rule(rng=seeds)
    def answer_approvals(self, rng):
        for id in [job.id for job in self.sim.state.jobs.values() if job.spec.approval]:
            for actor in rng.sample(["operator", "ann", "ann", "bob"], 2):
                self.send(rng.choice(["job.approve"] * 9 + ["job.reject"]), actor, job=id, comment="seen")

    @rule(rng=seeds)
    def rerun(self, rng):
        """Restarts a job of any run so far, and checks that nothing after it then starts before it has ended."""
        if finished := [job for job in self.sim.jobs() if job.run and job.status in FINISHED]:
            job = rng.choice(finished)
            position = self.sim.state.position
            conditions = {"if_attempt": job.attempt, "if_status": job.status}
            self.send("job.restart", job=job.id, downstream=True, new_events=rng.random() < 0.3, **conditions)
            _assert_in_order(self.sim, job.id, self.sim.log[position:])

    @rule(rng=seeds)
    def correct_waiting_jobs(self, rng):
        with suppress(Refused):
            self.sim.apply(random_definitions(rng))
        for id in [job.id for job in self.sim.state.jobs.values() if job.gate and rng.random() < 0.5][:5]:
            self.send("job.restart", job=id)

    @rule(rng=seeds)
    def correct_events_of_waiting_jobs(self, rng):
        """Sends again what a waiting job or its run took. No approval may outlast the event that it was given for."""
        state = self.sim.state
        was_paused = state.paused
        self.send("engine.pause")
        for event in EVENTS:
            self.send("event.raise", event=event, key=KEYS[0] if state.events[event].spec.keyed else None)
        self.send("workflow.build", workflow=rng.choice(WORKFLOWS))
        self.answer_approvals(rng)
        if waiting := [job for job in state.jobs.values() if job.gate and events_of(state, job)]:
            job = rng.choice([job for job in waiting if job.approvals] or waiting)
            taken = rng.choice(events_of(state, job))
            signature = str(state.position)
            self.sim.report(FileArrived(*UNSTAMPED, taken.event, "feed", signature, {"digest": signature}, taken.key))
            approved = {each.id: events_of(state, each) for each in state.jobs.values() if each.gate and each.approvals}
            options = {name: rng.random() < 0.2 for name in ("downstream", "as_built", "hold")}
            self.send("job.restart", job=job.id, new_events=True, **options)
            for id, events in approved.items():
                if (each := state.jobs.get(id)) and each.approvals and each.status not in FINISHED:
                    assert events_of(state, each) == events
        if not was_paused:
            self.send("engine.resume")

    @rule(rng=seeds, verb=st.sampled_from(["build", "build", "build", "hold", "release", "release", "cancel"]))
    def act_on_workflows(self, rng, verb):
        options = {"force": rng.random() < 0.9, "hold": rng.random() < 0.1} if verb == "build" else {}
        date = rng.choice([None] * 4 + ["NEXT", "PREVIOUS"])
        self.send(f"workflow.{verb}", workflow=rng.choice(WORKFLOWS), date=date, **options)

    @rule(rng=seeds)
    def backfill(self, rng):
        if rng.random() < 0.2:
            self.send("schedule.cancel_backfill", schedule="S")
        else:
            options = {"max_open": rng.choice([1, 1, 2]), "force": rng.random() < 0.3}
            self.send("schedule.backfill", schedule="S", first="2027-02-26", last="CURRENT", **options)

    @rule(rng=seeds)
    def operate(self, rng):
        verb = rng.choice(["hold", "release", "suspend", "resume", "trigger"])
        type, fields = rng.choice(
            [
                (rng.choice(["queue.hold", "queue.release", "queue.release"]), {"queue": "q"}),
                (rng.choice(["engine.pause", "engine.resume", "engine.resume"]), {}),
                (f"schedule.{verb}", {"schedule": "S"}),
                ("resource.set_capacity", {"resource": "Db", "capacity": rng.choice([0, 1, 2, 4])}),
                (rng.choice(["calendar.add", "calendar.remove"]), {"calendar": "Bank", "dates": ["CURRENT"]}),
                ("alert.acknowledge", {"id": rng.choice([0, *self.sim.state.alerts])}),
                ("property.set", {"name": "P", "value": rng.choice(["on", "off"]), "secret": rng.random() < 0.1}),
                ("property.delete", {"name": "P"}),
                ("job.set_priority", {"job": rng.choice([0, *self.sim.state.jobs]), "priority": rng.randint(-2, 2)}),
                (
                    "job.reschedule",
                    {"job": rng.choice([0, *self.sim.state.jobs]), "delay": timedelta(minutes=rng.choice([0, 3]))},
                ),
                ("message", {"text": "hello"}),
                ("notify", {"to": "ops"}),
            ]
        )
        self.send(type, **fields)

    @rule(rng=seeds, duration=durations)
    def hold_for_a_while(self, rng, duration):
        job = rng.choice([0, *self.sim.state.jobs])
        kind, name = rng.choice([("job", job), ("workflow", rng.choice(WORKFLOWS)), ("queue", "q"), ("schedule", "S")])
        self.send(f"{kind}.hold", until=self.sim.now + duration, **{kind: name})

    @rule(duration=durations)
    def wait(self, duration):
        self.sim.advance(duration)

    @rule(rng=seeds, duration=durations)
    def upset(self, rng, duration):
        upset = rng.choice(["down", "jump", "apply", "snapshot"])
        if upset == "down":
            self.sim.down(duration)
        elif upset == "jump":
            self.sim.jump(duration * rng.choice([1, -1]))
        elif upset == "apply":
            definitions = random_definitions(rng)
            if rng.random() < 0.2:
                definitions = replace(definitions, jobs={}, workflows={}, schedules={}, queues={})
                definitions = replace(definitions, events={n: replace(e, on_clear=()) for n, e in self._events()})
            with suppress(Refused):
                self.sim.apply(definitions)
            self.sim.outcomes.update(random_outcomes(rng))
        else:
            self.snapshot = encode_state(self.sim.state)

    def _events(self):
        return self.sim.state.definitions.events.items()

    @invariant()
    def is_consistent(self):
        assert_consistent(self.sim)

    def teardown(self):
        if self.sim is None:
            return
        with self.patches:
            self.slices_left = 10**5
            self.sim.wait("0s")
            assert_consistent(self.sim)
            self.wind_up()
            assert_memory_is_empty(self.sim.state)
            assert_rebuilds(self.sim, self.snapshot)
            assert_replays(self.sim.log)

    def wind_up(self):
        """Ends every job and event, under definitions that start nothing new."""
        sim = self.sim
        self.send("schedule.cancel_backfill", schedule="S")
        events = {name: replace(event, on_clear=()) for name, event in self._events()}
        sim.apply(replace(sim.state.definitions, jobs={}, workflows={}, schedules={}, events=events))
        sim.send("engine.pause")
        for _ in range(50):  # A trigger may restart a job, until loop protection refuses it.
            for run in list(sim.state.runs.values()):
                self.send("workflow.cancel", workflow=run.definition, run=run.id)
            for job in list(sim.state.jobs.values()):
                if job.status not in FINISHED:
                    self.send("job.abandon" if job.status in ACTIVE else "job.cancel", job=job.id)
            for id in list(sim.state.holding):
                self.send("job.cancel", job=id)
        for name, event in sim.state.events.items():
            self.send("event.withdraw", event=name)
            for key in list(event.raised):
                self.send("event.clear", event=name, key=key or None)
        sim.acknowledge_all()
        sim.wait("4d")
        sim.acknowledge_all()


def _assert_in_order(sim, restarted, entries):
    successors = {job.id for job in sim.jobs() if any(edge.job == restarted for edge in job.after)}
    for entry in entries:
        if entry.type == "job.status_changed":
            if entry.job == restarted and entry.status in FINISHED:
                return
            was_forced = entry.actor != "engine"
            assert was_forced or not (entry.job in successors and entry.status == "StartAttempted")


TestScheduler = Scheduler.TestCase
TestScheduler.settings = SETTINGS
