"""Through any kills, restarts and outages, a fan-out runs each item of its list, and none twice."""

from collections import Counter
from contextlib import suppress
from unittest.mock import patch

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from latchlog.engine.model.errors import Refused
from latchlog.engine.model.statuses import ACTIVE, FINISHED
from latchlog.engine.rules import decide
from tests.replaying import assert_replays
from tests.rules.fan_out import DEFINITIONS, launched
from tests.rules.harness import Bench, giving, goes
from tests.rules.invariants import assert_consistent, assert_rebuilds
from tests.rules.machine_settings import SETTINGS

lists = st.lists(st.sampled_from("abcde"), max_size=5)


class FanOut(RuleBasedStateMachine):
    sim = None

    @initialize(items=lists, slice=st.sampled_from([2, 1000]))
    def build(self, items, slice):
        self.slicing = patch.object(decide, "STEPS_PER_SLICE", slice)
        self.slicing.start()
        self.sim = Bench(DEFINITIONS, outcomes={"Split": giving(items=items), "Each": giving(rows=1)})
        self.sim.build()

    @rule(items=lists | st.none(), downstream=st.booleans())
    def restart_the_source(self, items, downstream):
        self.sim.outcomes["Split"] = goes() if items is None else giving(items=items)
        with suppress(Refused):
            self.sim.act("restart", "Split", downstream=downstream)

    @rule(
        action=st.sampled_from(["kill", "kill", "restart", "restart", "hold", "release", "skip"]), pick=st.integers(0)
    )
    def act(self, action, pick):
        jobs = self.sim.jobs()
        with suppress(Refused):
            self.sim.act(action, jobs[pick % len(jobs)].id)

    @rule(action=st.sampled_from(["hold", "release", "release"]))
    def hold_the_queue(self, action):
        self.sim.send(f"queue.{action}", queue="default")

    @rule(duration=st.sampled_from(["30s", "1m", "1m", "2m", "10m"]), is_down=st.booleans())
    def let_time_pass(self, duration, is_down):
        (self.sim.stop_for if is_down else self.sim.wait)(duration)

    @invariant()
    def is_consistent(self):
        assert_consistent(self.sim)
        assert sum(job.status in ACTIVE for job in self.sim.jobs("Each")) <= 2

    def teardown(self):
        """Whatever went before, a rerun downstream runs exactly the new list, and then the successor."""
        if (sim := self.sim) is None:
            return
        try:
            sim.send("queue.release", queue="default")
            for job in sim.jobs():
                if job.held and job.status not in FINISHED:
                    sim.act("release", job.id)
            sim.wait("1h")
            position = sim.state.position
            sim.outcomes["Split"] = giving(items=list("abbz"))
            sim.act("restart", "Split", downstream=True)
            sim.wait("1h")
            assert Counter(launched(sim, after=position)) == Counter(f"{item}.csv" for item in "abbz")
            assert (launched(sim, "merge", position), sim.runs()) == (["[1,1,1,1]"], "Completed")
            assert_rebuilds(sim)
            assert_replays(sim.log)
        finally:
            self.slicing.stop()


TestFanOut = FanOut.TestCase
TestFanOut.settings = SETTINGS
