"""Whoever is told that a restart is done never reads the old outcome, though the leader goes in mid-rerun."""

import asyncio
from contextlib import suppress
from unittest.mock import AsyncMock

import pytest

from latchlog.engine.model import commands as c
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.rules.jobs import reopening
from tests.faults.simulation import Run, SimulatedNode
from tests.rules.harness import loaded

NIGHT = loaded("{jobs: {A: {}, B: {}, C: {}, D: {}}, workflows: {W: {jobs: [A, B, C, D]}}}")


class InterruptedRestart(Run):
    """The leader meets one mishap, as soon as it has accepted a restart. The caller retries until it is answered."""

    def __init__(self, nodes, mishap):
        super().__init__(seed=0, nodes=nodes)
        self.faults.rate = 0
        self._mishap = mishap
        self.attempts_read = []

    async def _play(self):
        self.nodes = [SimulatedNode(id, self.faults, self.log, self.clock) for id in self._node_ids]
        self._lives = [asyncio.create_task(self._live(node)) for node in self.nodes]
        await asyncio.sleep(5)
        await self._send([c.BuildWorkflow("W")])
        await self._send([c.PauseEngine()])
        leader = self._leader().runtime
        leader.on_durable = lambda head: self._interrupt(leader)
        await self._send([c.RestartJob("A")])
        while not self.attempts_read:
            for node in self.nodes:
                with suppress(Unavailable):
                    self.attempts_read.append(
                        await node.runtime.read(lambda state: state.jobs[min(state.jobs)].attempt)
                    )
            await asyncio.sleep(0.01)

    async def _live(self, node):
        driver = self._assemble(node, lambda state: [DefinitionsApplied(*UNSTAMPED, NIGHT)])
        await driver.start()
        await driver.run()
        if node.runtime.election is not None:
            node.runtime.election.leave()

    def _interrupt(self, leader):
        leader.on_durable = None
        if self._mishap == "stop":
            leader.stop()
        elif self._mishap == "lost lease":
            leader.election.leads = False
        else:
            append = self.log.append

            async def fail_once(*arguments):
                self.log.append = append
                raise Unavailable("the disk failed")

            self.log.append = fail_once
        if self._post is not None:
            self._keep_the_post_vacant()

    def _keep_the_post_vacant(self):
        """Only then does a standby answer reads while nobody goes on with the rerun."""
        for candidate in self._post.candidates:
            candidate.campaign = AsyncMock(return_value=False)
        asyncio.get_running_loop().call_later(10, self._open_the_post)

    def _open_the_post(self):
        for candidate in self._post.candidates:
            del candidate.campaign
        self._post.announce()

    def emit(self, record):
        """The failure of a commit is part of the test."""


@pytest.mark.parametrize(
    ("nodes", "mishap"), [(1, "failed commit"), (2, "failed commit"), (2, "lost lease"), (2, "stop")]
)
def test_the_answer_comes_only_when_no_read_can_show_the_old_attempt(monkeypatch, nodes, mishap):
    monkeypatch.setattr(reopening, "RECALLS_PER_SLICE", 1)
    run = InterruptedRestart(nodes, mishap).play()
    assert set(run.attempts_read) == {2}
    assert [entry.type for entry in run.entries].count("run.reopened") == 1
