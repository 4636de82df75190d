"""The engine's side of its agents: their sessions, who gets which job, and who has fallen silent."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from itertools import islice

from latchlog.adapters.agent.protocol import Hello, Orders, Welcome
from latchlog.adapters.agent.server.orders import orders_for, with_secrets
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.entries import AgentConnected, TaskEnded, TaskStarted
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable
from latchlog.engine.model.launches import Launch, job_of
from latchlog.engine.ports import Runner, Vault
from latchlog.engine.rules.agents import assignments, expected, silence_of
from latchlog.engine.rules.decide import decide_report
from latchlog.engine.rules.decision import Decision
from latchlog.engine.runtime.commit_loop import Runtime
from latchlog.projections.state import State

# Silence is counted in beats that the engine was there for, so that its own pauses are never held against an agent.
BEATS_PER_TIMEOUT = 6
LONGEST_POLL_S = 20.0
# An agent that was answered this recently is on its way back with the next poll.
BETWEEN_POLLS_S = 2.0
ASSIGNMENTS_PER_COMMIT = 1_000


class Session:
    """`changed` holds the ids of the jobs that the agent has yet to hear about."""

    def __init__(self, name: str, hello: Hello, state: State) -> None:
        self.id, self.name, self.process, self.machine = secrets.token_hex(16), name, hello.process, hello.machine
        self.epoch, self.definitions_position = state.epoch, state.definitions_position
        self.changed: set[int] = set()
        self.news = asyncio.Event()
        self.polls = 0
        self.has_polled = False
        self.answered_s = time.monotonic()

    @property
    def is_attended(self) -> bool:
        return self.polls > 0 or time.monotonic() - self.answered_s < BETWEEN_POLLS_S


class Dispatcher:
    """The `Runner` port. It hands the tasks of jobs that name an agent to that agent, and all others to `local`."""

    def __init__(self, runtime: Runtime, local: Runner, vault: Vault, timeout_s: float, kill_grace_s: float) -> None:
        if timeout_s < 1:
            raise LatchlogError("the agent timeout must be at least 1s")
        self._runtime, self._local, self._vault = runtime, local, vault
        self._timeout_s, self._kill_grace_s = timeout_s, kill_grace_s
        self._poll_s = min(timeout_s / 3, LONGEST_POLL_S)
        self._sessions: dict[str, Session] = {}
        self._missed_beats: dict[str, int] = {}
        self._may_assign, self._has_agents = asyncio.Event(), asyncio.Event()

    def launch(self, launch: Launch) -> None:
        if launch.agent is None:
            self._local.launch(launch)
        else:
            self._tell(launch.job)

    def stop(self, task_id: str) -> None:
        self._local.stop(task_id)
        self._tell(job_of(task_id))

    async def recover(self, launches: Sequence[Launch], open_ids: Collection[str]) -> list[TaskStarted | TaskEnded]:
        self._hang_up_all()
        return await self._local.recover(launches, open_ids)

    def recovered(self) -> None:
        self._local.recovered()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """To be entered while this node leads."""
        try:
            async with running(self._assign), running(self._count_beats), running(self._follow_definitions):
                yield
        finally:
            self._hang_up_all()

    async def connect(self, name: str, hello: Hello, actor: str) -> Welcome:
        def work(d: Decision, now: datetime) -> Welcome:
            state = d.state
            known = state.agents.get(name)
            new_home = known is not None and known.process not in (hello.process, *hello.earlier)
            self._check_free(state, name, hello, new_home)
            decide_report(d, AgentConnected(0, now, actor, None, name, hello.process, hello.machine, new_home), now)
            if (earlier := self._sessions.get(name)) is not None:
                self.hang_up(earlier)
            self._sessions[name] = session = Session(name, hello, state)
            self._missed_beats[name] = 0
            self._has_agents.set()
            return Welcome(
                session.id,
                state.incarnation,
                list(state.ended_incarnations.values()),
                state.epoch,
                self._poll_s,
                self._runtime.limits.output_bytes,
                self._kill_grace_s,
                with_secrets(orders_for(state, name, None, with_rules=True), self._vault),
            )

        return await self._runtime.call(work)

    def session(self, name: str, id: str) -> Session:
        if self._runtime.failure is not None:
            raise self._runtime.unavailable()
        session = self._sessions.get(name)
        if session is None or session.id != id or session.epoch != self._runtime.state.epoch:
            raise Refused("conflict", "the agent's session is over; connect again")
        return session

    async def orders(self, session: Session) -> Orders:
        """Answers as soon as there is news, and else with nothing after a while."""
        self._missed_beats[session.name] = 0
        session.polls, session.has_polled = session.polls + 1, True
        if self._runtime.state.unassigned:
            self._may_assign.set()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._poll_s):
                    await session.news.wait()
        finally:
            session.polls, session.answered_s = session.polls - 1, time.monotonic()

        def view(state: State) -> Orders:
            self.session(session.name, session.id)
            session.news.clear()
            changed, session.changed = session.changed, set()
            with_rules = session.definitions_position != state.definitions_position
            session.definitions_position = state.definitions_position
            return orders_for(state, session.name, changed, with_rules=with_rules)

        return with_secrets(await self._runtime.read(view), self._vault)

    def hang_up(self, session: Session) -> None:
        if self._sessions.get(session.name) is session:
            del self._sessions[session.name]
        session.news.set()

    def _hang_up_all(self) -> None:
        for session in list(self._sessions.values()):
            self.hang_up(session)
        self._missed_beats.clear()

    def _check_free(self, state: State, name: str, hello: Hello, new_home: bool) -> None:
        if name in state.definitions.agent_groups:
            raise Refused("invalid", f"{name} is a group of agents; start each agent under its own name")
        session, known = self._sessions.get(name), state.agents.get(name)
        if session is not None and session.process != hello.process and session.is_attended:
            raise Refused("conflict", f"another agent named {name} is connected, from {session.machine}")
        if new_home and known is not None and known.connected and known.jobs:
            text = f"the agent {name} on {known.machine} has jobs that this home knows nothing of"
            raise Refused("conflict", f"{text}; its name is free once it has been silent for {self._timeout_s:g}s")

    def _tell(self, id: int) -> None:
        job = self._runtime.state.jobs.get(id)
        if job is None or job.spec.agent is None:
            return
        if job.agent is None:
            self._may_assign.set()
        elif (session := self._sessions.get(job.agent)) is not None:
            session.changed.add(id)
            session.news.set()

    def _listening(self) -> set[str]:
        """Only an agent that has taken its welcome and is asking for work gets any."""
        return {name for name, session in self._sessions.items() if session.has_polled and session.is_attended}

    async def _assign(self) -> None:
        def work(d: Decision, now: datetime) -> None:
            for report in islice(assignments(d.state, self._listening()), ASSIGNMENTS_PER_COMMIT):
                decide_report(d, report, now)
                self._tell(report.job)

        # What is left over waits for the next poll, which the news of these brings on.
        while await self._may_assign.wait():
            self._may_assign.clear()
            if self._sessions:
                with suppress(Unavailable):
                    await self._runtime.call(work)

    async def _count_beats(self) -> None:
        while True:
            if not expected(self._runtime.state):
                self._has_agents.clear()
                if self._runtime.failure is None:
                    await self._has_agents.wait()
            await asyncio.sleep(self._timeout_s / BEATS_PER_TIMEOUT)
            with suppress(Unavailable):
                await self._runtime.call(self._beat)

    def _beat(self, d: Decision, now: datetime) -> None:
        self._missed_beats = {name: self._missed_beats.get(name, 0) + 1 for name in expected(d.state)}
        for name, missed in self._missed_beats.items():
            # Only once, or an alert that was acknowledged would come back at the next beat.
            if missed == BEATS_PER_TIMEOUT + 1:
                decide_report(d, silence_of(d.state, name), now)
                if (session := self._sessions.get(name)) is not None:
                    self.hang_up(session)

    async def _follow_definitions(self) -> None:
        with suppress(Unavailable):  # The engine has stopped.
            async for _ in self._runtime.watch_definitions():
                self._has_agents.set()
                for session in self._sessions.values():
                    session.news.set()
