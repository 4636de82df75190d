"""Remote agents, without their protocol: they connect, take jobs, fall silent and catch up."""

import asyncio
from contextlib import suppress

from latchlog.engine.model.entries import UNSTAMPED, AgentCaughtUp, AgentConnected, AgentSilent
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.rules.jobs.agents import assignments
from latchlog.engine.runtime.effects import open_launches
from latchlog.projections.agents import agent_subject
from latchlog.projections.phases import live_tasks
from tests.faults.faults import Crash
from tests.faults.machine import Machine


class Agent:
    """`leader` gives the runtime to talk to."""

    def __init__(self, name, faults, log, clock, leader):
        self.name = name
        self.machine = Machine(faults, log, clock, agent=name)
        self.machine.serve(self)
        self._faults = faults
        self._leader = leader
        # The start of an engine that it has caught up with.
        self._epoch = None

    async def serve(self):
        delay_s = 0.05
        while True:
            runtime = self._leader()
            with suppress(Unavailable, Crash):
                await self._follow(runtime)
            delay_s = 0.05 if self._epoch else min(4 * delay_s, 300)
            self._epoch = None
            await asyncio.sleep(delay_s)

    def report(self, report):
        """Gives a future that is ready once a leader has the report durably. No standby forwards an agent's."""

        async def send():
            delay_s = 0.05
            while True:
                with suppress(Unavailable):
                    return await _record(self._leader(), report)
                await asyncio.sleep(delay_s := min(4 * delay_s, 300))

        return asyncio.create_task(send())

    async def _follow(self, runtime):
        while runtime.is_writable:
            position = runtime.head.position
            if self._epoch != runtime.state.epoch:
                await self._connect(runtime)
            if runtime.state.unassigned:
                await _answer_to(runtime.transact(self._take_jobs))
            await self._follow_orders(runtime)
            if self._faults.strikes("a silent agent", 0.3):
                await _record(runtime, AgentSilent(*UNSTAMPED, self.name))
                await asyncio.sleep(self._faults.random.choice((1, 900)))
                return
            if runtime.head.position == position:
                await runtime.changed()

    async def _connect(self, runtime):
        await _record(runtime, AgentConnected(*UNSTAMPED, self.name, process="first", machine="far"))
        epoch, (_, ids) = await runtime.read(lambda state: (state.epoch, self._open_launches(state)))
        news = await self.machine.recover([], ids)
        for report in (*news, AgentCaughtUp(*UNSTAMPED, self.name)):
            await _record(runtime, report)
        self._epoch = epoch

    def _take_jobs(self, transaction):
        for report in assignments(transaction.state, {self.name} & transaction.state.agents.keys()):
            transaction.record(report)

    async def _follow_orders(self, runtime):
        (launches, _), stops = await runtime.read(lambda state: (self._open_launches(state), self._stops(state)))
        launched = {process.id for process in self.machine.processes}
        for launch in launches:
            if launch.tasks[-1].id not in launched:
                self.machine.launch(launch)
        for id in stops:
            self.machine.stop(id)

    def _open_launches(self, state):
        return open_launches(state, agent_subject(self.name), self._jobs(state))

    def _stops(self, state):
        return [task.id for job in self._jobs(state) for _, _, task in live_tasks(job) if task.stopping]

    def _jobs(self, state):
        return [state.jobs[id] for id in state.agents[self.name].jobs] if self.name in state.agents else []


async def _record(runtime, report):
    await _answer_to(runtime.transact(lambda transaction: transaction.record(report)))


async def _answer_to(future):
    """An engine that dies cancels what it had not answered."""
    await asyncio.wait([future])
    if future.cancelled():
        raise Unavailable("the engine has gone")
    return future.result()
