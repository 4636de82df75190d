"""The engine's side of its agents: their sessions, who gets which job, and who has fallen silent.

The log says which agent has which job. A session, kept in memory alone, says only what the agent has yet to hear.
A launch or a stop marks its job as changed and wakes the agent's long poll, which answers from the durable state.
Nothing is sent twice in a session. On any doubt (a lost answer, a rebuild, another leader) the session is closed, and
the agent connects again to be told everything.

Silence is counted in ticks that the engine was there for, so that its own pauses are never held against an agent.
"""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import islice
from pathlib import Path

import anyio
from msgspec.structs import replace

from latchlog.adapters.agent.protocol import Hello, Orders, Welcome
from latchlog.adapters.agent.server.orders import orders_for, with_secrets
from latchlog.adapters.agent.server.outdated import for_first_release, version_report
from latchlog.adapters.erasure.launches import decrypted
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.entries import UNSTAMPED, AgentConnected, TaskEnded, TaskStarted
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable
from latchlog.engine.model.launches import Launch, job_of
from latchlog.engine.ports import Runner, Vault
from latchlog.engine.rules.jobs.agents import assignments, expected, silence_of
from latchlog.engine.rules.transaction import Transaction
from latchlog.engine.runtime.host import Runtime
from latchlog.projections.state import State

TICKS_PER_TIMEOUT = 6
LONGEST_POLL_S = 20.0
# An agent that was answered this recently is on its way back with the next poll.
BETWEEN_POLLS_S = 2.0
ASSIGNMENTS_PER_COMMIT = 1_000


class Session:
    """`changed` holds the ids of the jobs that the agent has yet to hear about."""

    def __init__(self, name: str, hello: Hello, state: State, vault: Vault) -> None:
        self.id = secrets.token_hex(16)
        self.name = name
        self.hello = hello
        self.vault = vault
        self.epoch = state.epoch
        self.definitions_position = state.definitions_position
        self.changed: set[int] = set()
        self.news = asyncio.Event()
        self.polls = 0
        self.has_polled = False
        self.answered_s = time.monotonic()

    @property
    def is_polling(self) -> bool:
        return self.polls > 0 or time.monotonic() - self.answered_s < BETWEEN_POLLS_S


class Dispatcher:
    """The `Runner` port. It hands the tasks of jobs that name an agent to that agent, and all others to `local`."""

    def __init__(
        self, runtime: Runtime, local: Runner, vault: Vault, spool: Path, timeout_s: float, kill_grace_s: float
    ) -> None:
        if timeout_s < 1:
            raise LatchlogError("the agent timeout must be at least 1s")
        self._runtime = runtime
        self._local = local
        self._spool = spool
        self._vault = vault
        self._timeout_s = timeout_s
        self._kill_grace_s = kill_grace_s
        self._poll_s = min(timeout_s / 3, LONGEST_POLL_S)
        self._sessions: dict[str, Session] = {}
        self._silent_ticks: dict[str, int] = {}
        self._may_assign = asyncio.Event()
        self._has_agents = asyncio.Event()

    def launch(self, launch: Launch) -> None:
        if launch.agent is None:
            self._local.launch(launch)
        else:
            self._job_changed(launch.job)

    def stop(self, task_id: str) -> None:
        self._local.stop(task_id)
        self._job_changed(job_of(task_id))

    async def recover(self, launches: Sequence[Launch], open_ids: Collection[str]) -> list[TaskStarted | TaskEnded]:
        self._close_all_sessions()
        return await self._local.recover(launches, open_ids)

    def recovered(self) -> None:
        self._local.recovered()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Assigns jobs and watches for silence. It is entered while this node leads."""
        try:
            async with running(self._assign), running(self._watch_for_silence), running(self._follow_definitions):
                yield
        finally:
            self._close_all_sessions()

    async def connect(self, name: str, hello: Hello, actor: str) -> Welcome:
        def work(transaction: Transaction) -> Welcome:
            state = transaction.state
            known = state.agents.get(name)
            new_home = known is not None and known.process not in (hello.process, *hello.earlier)
            self._check_name_is_free(state, name, hello, new_home)
            connected = AgentConnected(
                *UNSTAMPED, agent=name, process=hello.process, machine=hello.machine, new_home=new_home
            )
            transaction.record(replace(connected, actor=actor))
            transaction.record(version_report(name, hello))
            self._close_session_of(name)
            self._sessions[name] = session = Session(name, hello, state, self._vault)
            self._silent_ticks[name] = 0
            self._has_agents.set()
            return Welcome(
                session=session.id,
                incarnation=state.incarnation,
                ancestors=list(state.ended_incarnations.values()),
                epoch=state.epoch,
                poll_s=self._poll_s,
                output_bytes=self._runtime.limits.output_bytes,
                total_output_bytes=self._runtime.limits.total_output_bytes,
                kill_grace_s=self._kill_grace_s,
                orders=orders_for(state, name, None, with_rules=True),
            )

        welcome = await self._runtime.transact(work)
        return replace(welcome, orders=await self._ready_to_send(welcome.orders, hello))

    def session(self, name: str, id: str) -> Session:
        """Finds the session that a request names, and refuses one that is over."""
        if not self._runtime.is_writable:
            raise self._runtime.unavailable()
        session = self._sessions.get(name)
        if session is None or session.id != id or session.epoch != self._runtime.state.epoch:
            raise Refused("conflict", "the agent's session is over; connect again")
        return session

    async def orders(self, session: Session) -> Orders:
        """Answers as soon as there is news, and else with nothing after a while."""
        self._silent_ticks[session.name] = 0
        session.polls += 1
        session.has_polled = True
        if self._runtime.state.unassigned:
            self._may_assign.set()
        try:
            with anyio.move_on_after(self._poll_s):
                await session.news.wait()
        finally:
            session.polls -= 1
            session.answered_s = time.monotonic()

        def view(state: State) -> Orders:
            self.session(session.name, session.id)
            session.news.clear()
            changed, session.changed = session.changed, set()
            with_rules = session.definitions_position != state.definitions_position
            session.definitions_position = state.definitions_position
            return orders_for(state, session.name, changed, with_rules=with_rules)

        return await self._ready_to_send(await self._runtime.read(view), session.hello)

    async def _ready_to_send(self, orders: Orders, hello: Hello) -> Orders:
        launches = [await decrypted(launch, self._runtime.keys, self._spool) for launch in orders.launches]
        orders = with_secrets(replace(orders, launches=launches), self._vault)
        return orders if hello.version else for_first_release(orders)

    def close_session(self, session: Session) -> None:
        if self._sessions.get(session.name) is session:
            del self._sessions[session.name]
        session.news.set()

    def _close_session_of(self, name: str) -> None:
        if (session := self._sessions.get(name)) is not None:
            self.close_session(session)

    def _close_all_sessions(self) -> None:
        for session in list(self._sessions.values()):
            self.close_session(session)
        self._silent_ticks.clear()

    def _check_name_is_free(self, state: State, name: str, hello: Hello, new_home: bool) -> None:
        if name in state.definitions.agent_groups:
            raise Refused("invalid", f"{name} is a group of agents; start each agent under its own name")
        session = self._sessions.get(name)
        known = state.agents.get(name)
        if session is not None and session.hello.process != hello.process and session.is_polling:
            raise Refused("conflict", f"another agent named {name} is connected, from {session.hello.machine!r}")
        if new_home and known is not None and known.connected and known.jobs:
            text = f"the agent {name} on {known.machine!r} has jobs that this home knows nothing of"
            raise Refused("conflict", f"{text}; its name is free once it has been silent for {self._timeout_s:g}s")

    def _job_changed(self, id: int) -> None:
        job = self._runtime.state.jobs.get(id)
        if job is None or job.spec.agent is None:
            return
        if job.agent is None:
            self._may_assign.set()
        elif (session := self._sessions.get(job.agent)) is not None:
            session.changed.add(id)
            session.news.set()

    def _available_agents(self) -> set[str]:
        """Only an agent that has taken its welcome and is asking for work gets any."""
        return {name for name, session in self._sessions.items() if session.has_polled and session.is_polling}

    async def _assign(self) -> None:
        def work(transaction: Transaction) -> None:
            for report in islice(assignments(transaction.state, self._available_agents()), ASSIGNMENTS_PER_COMMIT):
                transaction.record(report)
                self._job_changed(report.job)

        # What is left over waits for the next poll, which the news of these brings on.
        while await self._may_assign.wait():
            self._may_assign.clear()
            if self._sessions:
                with suppress(Unavailable):
                    await self._runtime.transact(work)

    async def _watch_for_silence(self) -> None:
        while True:
            if not expected(self._runtime.state):
                self._has_agents.clear()
                if self._runtime.is_writable:
                    await self._has_agents.wait()
            await anyio.sleep(self._timeout_s / TICKS_PER_TIMEOUT)
            with suppress(Unavailable):
                await self._runtime.transact(self._tick)

    def _tick(self, transaction: Transaction) -> None:
        self._silent_ticks = {name: self._silent_ticks.get(name, 0) + 1 for name in expected(transaction.state)}
        for name, missed in self._silent_ticks.items():
            # Only once, or an alert that was acknowledged would come back at the next tick.
            if missed == TICKS_PER_TIMEOUT + 1:
                transaction.record(silence_of(transaction.state, name))
                self._close_session_of(name)

    async def _follow_definitions(self) -> None:
        with suppress(Unavailable):  # The engine has stopped.
            async for _ in self._runtime.watch_definitions():
                self._has_agents.set()
                for session in self._sessions.values():
                    session.news.set()
