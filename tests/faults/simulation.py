"""One seeded run of the real runtime through failures, crashes and jumps of the clock, and then through a calm.

With several nodes they share the log, and take over from one another.
"""

import asyncio
import logging
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from random import Random
from types import SimpleNamespace
from unittest.mock import AsyncMock, patch

from msgspec.structs import replace

from latchlog.adapters.home.layout import Home
from latchlog.adapters.python.engine import Engine
from latchlog.adapters.python.node import Node
from latchlog.engine.cluster.follower import Follower
from latchlog.engine.cluster.forwarding import accept
from latchlog.engine.cluster.node import ClusterNode
from latchlog.engine.log import event_keys, rebuild, snapshots
from latchlog.engine.model import commands as c
from latchlog.engine.model import commits
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied
from latchlog.engine.model.errors import Refused, Unavailable
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.loaded import Loaded
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.model.views import NodeView
from latchlog.engine.rules import decide
from latchlog.engine.rules.jobs import reopening
from latchlog.engine.runtime import commit_loop, timers
from latchlog.engine.runtime.commit_loop import CommitLoop
from latchlog.engine.runtime.host import Runtime
from latchlog.engine.runtime.standalone import Standalone
from latchlog.projections.projects import definitions_of
from tests.faults.agents import Agent
from tests.faults.election import Candidate, Post
from tests.faults.erasing import FaultyValues, KeyEraser
from tests.faults.faults import Crash, Faults
from tests.faults.generating import AGENTS, Generator
from tests.faults.machine import Machine
from tests.faults.storage import FaultyHistory, FaultyLog
from tests.faults.virtual_time import VirtualClock, VirtualLoop

START = datetime(2027, 3, 1, 9, tzinfo=UTC)
UNUSED_HOME = Home("unused")
STEPS = 20
HOUR_S = 3600
JUMPS_S = (45, 2 * HOUR_S, 72 * HOUR_S, 3650 * 24 * HOUR_S)
# Long enough for every task to end, and for an hour's stall to be noticed after that.
CALM_S = 6 * HOUR_S
# With enough open effects, every start would crash for as long as the faults went on.
LONGEST_STORM_S = 6 * HOUR_S
PATIENCE_S = 24 * HOUR_S


def small_sizes(seed):
    """Makes a few hundred entries cross every boundary. Replay needs the same slices, so check inside this too."""
    pick, stack = Random(seed).choice, ExitStack()
    for module, name, value in (
        (snapshots, "LEAST_ENTRIES_APART", pick((5, 40))),
        (rebuild, "WORTH_A_LAST_SNAPSHOT", 5),
        (commit_loop, "ENTRIES_PER_COMMIT", pick((3, 5_000))),
        (timers, "LONGEST_SLEEP_S", 1800),
        (commits, "MOST_COMMIT_BYTES", pick((500, 2**20))),
        (decide, "STEPS_PER_SLICE", pick((3, 1_000, 1_000))),
        (reopening, "RECALLS_PER_SLICE", pick((1, 2, 1_000))),
    ):
        stack.enter_context(patch.object(module, name, value))
    return stack


class SimulatedNode:
    """What outlives each life of an engine: its tasks and its index."""

    def __init__(self, id, faults, log, clock):
        self.id = id
        self.machine = Machine(faults, log, clock)
        self.history = FaultyHistory(faults)
        self.life = None

    @property
    def runtime(self):
        return self.machine.host


class Run(logging.Handler):
    """Holds what callers were told and what the world saw, for the checkers."""

    def __init__(self, seed, nodes=1):
        super().__init__(logging.ERROR)
        self.random = Random(seed)
        self.faults = Faults(self.random)
        self.log = FaultyLog(self.faults)
        self._node_ids = [f"node{number}" for number in range(nodes)]
        self._post = Post(self.faults, self.log) if nodes > 1 else None
        self.values = FaultyValues(self.faults)
        self.answers = []
        # The position of each erasure that was acknowledged.
        self.erasures = []
        # The position each read showed, and how far the log was durable then.
        self.shown = []
        # Likewise, but how far it was durable when the read began.
        self.shown_by_standbys = []
        self.errors = []
        self._generator = Generator(self.random)
        self.agents = []
        self._requests = 0
        self._finished = False

    def play(self):
        loop, logger = VirtualLoop(), logging.getLogger("latchlog")
        loop.set_exception_handler(lambda _, context: self.errors.append(f"{context}"))
        self.clock = VirtualClock(loop, START)
        # Apprise is asked about targets in a thread, which virtual time would not wait for.
        no_warnings = patch("latchlog.adapters.python.node.target_warnings", AsyncMock(return_value=[]))
        # Nor would it for the checks of an apply.
        in_line = SimpleNamespace(run_sync=AsyncMock(side_effect=lambda function, *arguments: function(*arguments)))
        no_threads = patch("latchlog.adapters.python.node.to_thread", in_line)
        seeded = SimpleNamespace(token_bytes=self.random.randbytes, token_hex=lambda n: self.random.randbytes(n).hex())
        with (
            patch.object(event_keys, "secrets", seeded),
            patch.object(logger, "handlers", [self]),
            patch.object(logger, "propagate", False),
            no_warnings,
            no_threads,
        ):
            try:
                self._main = loop.create_task(self._play())
                with suppress(asyncio.CancelledError):
                    loop.run_until_complete(self._main)
            finally:
                for task in asyncio.all_tasks(loop):
                    task.cancel()
                loop.run_until_complete(asyncio.sleep(0))
                loop.close()
        self.entries = commits.decode(b"".join(commit.data for commit in self.log.commits))
        return self

    def emit(self, record):
        if record.exc_info and not isinstance(record.exc_info[1], Crash | asyncio.CancelledError):
            self.errors.append(self.format(record))
            self._main.cancel()

    async def _play(self):
        self.nodes = [SimulatedNode(id, self.faults, self.log, self.clock) for id in self._node_ids]
        for name in AGENTS if self._generator.has_agents else ():
            self.agents.append(Agent(name, self.faults, self.log, self.clock, lambda: self._leader().runtime))
        asyncio.get_running_loop().call_later(LONGEST_STORM_S, setattr, self.faults, "rate", 0)
        async with asyncio.timeout(PATIENCE_S), asyncio.TaskGroup() as group:
            definitions = self._generator.definitions()
            for node in self.nodes:
                group.create_task(self._keep_running(node, definitions))
            await asyncio.sleep(1)
            serving = [group.create_task(agent.serve()) for agent in self.agents]
            async with asyncio.TaskGroup() as callers:
                for _ in range(STEPS):
                    await asyncio.sleep(self.random.choice((0, 0, 0, 0.1, 0.1, 4, 90, 600)))
                    self._disturb()
                    callers.create_task(self._any_caller())
            await self._calm_down()
            for task in serving:
                task.cancel()

    def _any_caller(self):
        weights = {self._command: 18, self._read: 2, self._apply: 1, self._apply_team: 1}
        weights |= {self._correct_a_run: 0.5, self._put_a_schedule_back: 0.3, self._stay_down_for_days: 0.2}
        weights[self._rerun_a_run] = 0.7
        weights[self._correct_an_event] = 1
        weights[self._erase] = 2 if self._generator.is_private else 0
        return self.random.choices(list(weights), weights.values())[0]()

    @property
    def processes(self):
        return [process for each in (*self.nodes, *self.agents) for process in each.machine.processes]

    @property
    def sent(self):
        return [each for node in self.nodes for each in node.machine.sent]

    def _leader(self):
        """A node that believes it leads, or else any."""
        return self._one_of([node for node in self.nodes if node.runtime.leads] or self.nodes)

    def _one_of(self, nodes):
        return self.random.choice(nodes) if len(nodes) > 1 else nodes[0]

    async def _keep_running(self, node, definitions):
        def first(state):
            return () if state.definitions_position else [DefinitionsApplied(*UNSTAMPED, definitions)]

        async def live(driver):
            with suppress(Crash, Unavailable):
                await driver.start()
                await driver.run()

        while not self._finished:
            node.life = asyncio.create_task(live(self._assemble(node, first)))
            await asyncio.wait([node.life])
            node.runtime.close()
            if node.runtime.election is not None:
                node.runtime.election.leave()
            if not node.life.cancelled():
                node.life.result()
            if self.faults.strikes("a reboot", 4):
                node.machine.reboot()
            await asyncio.sleep(self.random.choice((0, 1, 1, 20, 900)) if self.faults.rate else 0)

    def _assemble(self, node, first):
        election = self._post and Candidate(self._post, node.id)
        me = NodeView(node.id, "host")
        runtime = Runtime(election or self.log, node.history, self.clock, Limits(), me, election)
        node.machine.serve(runtime)
        runtime.keys.store = self.values
        leader = CommitLoop(runtime, node.machine, node.machine, incarnation="log")
        if election is None:
            return Standalone(leader, first)
        follower = Follower(runtime, election, deliver=partial(self._forward, node), prepare=AsyncMock())
        return ClusterNode(leader, follower, first, on_deposed=lambda: None)

    async def _forward(self, sender, reports):
        await asyncio.sleep(self.random.choice((0, 0.1, 3)))
        await accept(self._leader().runtime, sender.id, reports)
        if self.faults.strikes("a lost receipt for forwarded reports", 5):
            raise Unavailable("the receipt was lost")

    def _disturb(self):
        faults, node = self.faults, self._one_of(self.nodes)
        if faults.strikes("a crash at any moment", 2):
            node.life.cancel()
        elif faults.strikes("a clean stop", 2):
            node.runtime.wind_down()
            asyncio.get_running_loop().call_later(self.random.choice((0, 2)), node.runtime.stop)
        elif faults.strikes("a jump of the clock", 3):
            self.clock.jump(self.random.choice(JUMPS_S) * self.random.choice((1, -1)))
        elif self._post and faults.strikes("a leader cut off", 10):
            self._post.cut_off_the_leader()

    async def _answer(self, ask):
        """Asks until the engine answers."""
        delay_s = 0.05
        while True:
            try:
                return await ask(Engine(Node(self._leader().runtime, UNUSED_HOME, None, None, None), "caller"))
            except Refused as refusal:
                return refusal
            except Unavailable:
                await asyncio.sleep(delay_s := min(4 * delay_s, 300))

    async def _command(self):
        state, known = self._leader().runtime.state, [process.names[0] for process in self.processes]
        count = self.random.choice((1, 1, 1, 3))
        await self._send([self._generator.command(state, known, self.clock.now()) for _ in range(count)])

    async def _send(self, commands):
        commands = [replace(each, request_id=f"r{self._requests + n}") for n, each in enumerate(commands)]
        self._requests += len(commands)
        while commands:
            if len(commands) == 1:
                results = [await self._answer(lambda engine, commands=commands: engine.execute(commands[0]))]
            else:
                results = await self._answer(lambda engine, commands=commands: engine.execute_many(commands))
            self.answers += [(*pair, self.log.position) for pair in zip(commands, results, strict=True)]
            if not self.faults.strikes("a lost answer", 5):
                return
            await asyncio.sleep(self.random.choice((0, 30)))

    async def _read(self):
        # A burst, so that some fall while a commit is in flight.
        for delay_s in (0, 0.05, 0.1):
            await asyncio.sleep(delay_s)
            position = await self._answer(lambda engine: engine._node.read(lambda state: state.position))
            self.shown.append((position, self.log.position))
            for node in self.nodes:
                if node.runtime.stands_by:
                    await self._read_from_standby(node.runtime)

    async def _read_from_standby(self, runtime):
        durable = self.log.position
        with suppress(Unavailable):
            self.shown_by_standbys.append((await runtime.read(lambda state: state.position), durable))

    async def _apply(self):
        await self._deploy(self._generator.definitions())

    async def _deploy(self, definitions):
        await self._answer(lambda engine: engine._node.apply(Loaded(definitions), "admin"))

    async def _in_force(self):
        return await self._answer(
            lambda engine: engine._node.read(lambda state: definitions_of(state, DEFAULT_PROJECT))
        )

    async def _correct_a_run(self):
        await self._send([c.BuildWorkflow("Flow", force=True)])
        await asyncio.sleep(self.random.choice((0, 90)))
        await self._deploy(self._generator.corrected(await self._in_force()))
        await self._send([self._generator.restart_in_a_run(self._leader().runtime.state)])

    async def _correct_an_event(self):
        await self._send(self._generator.correction(self._leader().runtime.state))

    async def _rerun_a_run(self):
        """Brings a run to its end, and reopens it in one batch with commands that come between the slices."""
        if runs := list(self._leader().runtime.state.runs.values()):
            run = self.random.choice(runs)
            jobs = list(run.jobs)
            endings = [c.CancelWorkflow("Flow", run=run.id)], [c.MarkJobOk(job) for job in jobs]
            await self._send(self.random.choice(endings))
            await asyncio.sleep(self.random.choice((0, 300)))
            await self._send(self._generator.interrupted_rerun(jobs))

    async def _put_a_schedule_back(self):
        definitions = self._generator.scheduled(await self._in_force())
        await self._deploy(definitions)
        await self._send([self._generator.stop_of_schedule(self.clock.now())])
        await self._deploy(replace(definitions, schedules={}))
        await asyncio.sleep(self.random.choice((0, 300, 1200)))
        await self._deploy(definitions)
        await asyncio.sleep(self.random.choice((0, 600)))
        await self._send([self.random.choice((c.ReleaseSchedule, c.ResumeSchedule))("Often")])

    async def _stay_down_for_days(self):
        """The clock jumps over them, since to wait would outlast the run."""
        await self._deploy(self._generator.scheduled(await self._in_force()))
        if is_held := self.random.random() < 0.5:
            await self._send([c.HoldSchedule("Often")])
        for node in self.nodes:
            node.life.cancel()
        self.clock.jump(self.random.choice((25, 49)) * HOUR_S)
        if is_held:
            await asyncio.sleep(1)
            await self._send([c.ReleaseSchedule("Often")])

    async def _apply_team(self):
        given = Loaded(self._generator.team_definitions())
        await self._answer(lambda engine: engine._node.apply(given, "team", project="team"))

    async def _erase(self):
        event, key = self._generator.erasure()
        erased = await self._answer(
            lambda engine: KeyEraser(engine._node.runtime, UNUSED_HOME).erase(event, key, "admin", None)
        )
        if not isinstance(erased, Refused):
            self.erasures.append(erased.position)

    async def _calm_down(self):
        self.faults.rate = 0
        self.clock.undo_setbacks()
        await asyncio.sleep(3)
        await self._send([c.ResumeEngine(), c.ReleaseQueue("default"), c.ReleaseQueue("narrow")])
        await self._send([c.ReleaseAgent(agent.name) for agent in self.agents])
        await asyncio.sleep(CALM_S)
        self.listed = await self._answer(lambda engine: engine.jobs())
        self._finished, leader = True, self._leader()
        for node in self.nodes:
            node.runtime.stop()
        await leader.life
        await asyncio.wait([node.life for node in self.nodes])
        # A standby whose campaign was under way may have won it, and then it takes over before it stops.
        if self._post is not None:
            leader = self.nodes[self._node_ids.index(self._post.last_holder)]
        self.state = leader.runtime.state
