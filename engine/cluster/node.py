"""An engine that shares its log with others. It runs the leader's loop when elected, and otherwise the follower's.

Safety rests on the store, which accepts appends only from the node that was elected last.
A leader that is replaced or meets a failure may hold state that the log never got, so it steps down and rebuilds.
A follower that is elected first folds the rest of the log, and then starts as any engine does after a crash.
`engine/runtime/modes.py` has the table of these moves.
"""

import logging
from collections.abc import Callable
from contextlib import closing

import anyio

from latchlog.engine.cluster.follower import Follower
from latchlog.engine.model.entries import DefinitionsApplied
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.runtime.commit_loop import CommitLoop, FirstReports
from latchlog.engine.runtime.modes import FOLLOWER_MODES, Mode, Shutdown
from latchlog.projections.definitions import digest_of, project_digest

logger = logging.getLogger("latchlog")

RETRY_S = 0.25


class ClusterNode:
    """Switches between the two loops. `on_deposed` is called the moment this node stops leading."""

    def __init__(
        self, leader: CommitLoop, follower: Follower, first: FirstReports, *, on_deposed: Callable[[], None]
    ) -> None:
        self._runtime = leader.runtime
        self._leader = leader
        self._follower = follower
        self._first = first
        self._on_deposed = on_deposed

    async def start(self) -> None:
        await self._follower.rebuild()
        if await self._follower.campaign():
            await self._take_over(self._first)
            return
        self._follower.stand_by()
        state = self._runtime.state
        given = [each for each in self._first(state) if isinstance(each, DefinitionsApplied)]
        differs = any(digest_of(each.definitions) != project_digest(state, each.project) for each in given)
        if state.definitions_position and differs:
            logger.warning("A standby does not apply its definitions; use `latchlog apply` if they are meant")

    async def run(self) -> None:
        """Runs until `Runtime.stop`. It shields itself, since cancelling a write would not cancel its SQL."""
        runtime = self._runtime
        with anyio.CancelScope(shield=True), closing(runtime):
            while not await self._leader.lead():
                if runtime.leads:
                    logger.warning("This node no longer leads")
                    self._step_down(Mode.REBUILDING)
                await self._follow_until_elected()
            if runtime.is_writable:
                await self._leader.finish()
            elif runtime.mode in FOLLOWER_MODES:
                await runtime.projector.close()

    async def _follow_until_elected(self) -> None:
        runtime = self._runtime
        while True:
            try:
                if runtime.mode is Mode.REBUILDING:
                    await anyio.sleep(RETRY_S)
                    await self._follower.rebuild()
                    runtime.enter(Mode.CATCHING_UP)
                if await self._follower.follow(self._leader.runner, self._leader.watch_clock):
                    # Definitions given long ago must not undo what was applied since.
                    await self._take_over(lambda state: () if state.definitions_position else self._first(state))
                return
            except Exception as error:
                runtime.note_failure("Following the log", error)
                is_state_sound = runtime.mode in FOLLOWER_MODES and isinstance(error, Unavailable)
                self._step_down(Mode.CATCHING_UP if is_state_sound else Mode.REBUILDING)
                if runtime.shutdown is Shutdown.STOP:
                    return
                await anyio.sleep(RETRY_S)

    def _step_down(self, mode: Mode) -> None:
        self._follower.election.step_down()
        self._runtime.enter(mode)
        self._runtime.turn_callers_away()
        self._on_deposed()

    async def _take_over(self, first: FirstReports) -> None:
        self._runtime.enter(Mode.TAKING_OVER)
        await self._follower.catch_up()
        await self._follower.prepare()
        if await self._follower.store_lost_commits() or self._follower.election.may_have_lost_commits:
            logger.error("The store has, or may have, lost commits in a failover; pausing, as after a restore")
            await self._leader.record_restore()
            self._follower.earlier_mark = None
        await self._leader.begin(first)
        logger.info("This node leads from position %d", self._runtime.head.position)
