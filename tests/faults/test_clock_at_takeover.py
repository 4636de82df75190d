"""A leap of the clock around a takeover is logged once, whoever sees it."""

import asyncio
from unittest.mock import patch

import pytest

from tests.faults.simulation import Run, SimulatedNode

LEAP_S = 7_200


class Scripted(Run):
    """Two nodes that meet no fault but those of the script. A number in it is a leap of the clock."""

    def __init__(self, script):
        super().__init__(seed=0, nodes=2)
        self.faults.rate = 0
        self._script = script

    async def _play(self):
        self.nodes = [SimulatedNode(id, self.faults, self.log, self.clock) for id in self._node_ids]
        lives = [asyncio.create_task(self._live(node)) for node in self.nodes]
        await asyncio.sleep(5)
        for step in self._script:
            if step == "crash":
                leader = self._leader()
                lives[self.nodes.index(leader)].cancel()
                leader.runtime.close()
                leader.runtime.election.leave()
                self.nodes.remove(leader)
            elif step == "turn":
                self._leader().runtime.sleeper.wake()
            elif step == "failed commit":
                with patch.object(self.log, "append", side_effect=OSError):
                    self._leader().runtime.sleeper.wake()
                    await asyncio.sleep(0.01)
            elif step == "news":
                self._post.announce()
            else:
                self.clock.jump(step)
                continue
            await asyncio.sleep(60)

    async def _live(self, node):
        driver = self._assemble(node, lambda state: ())
        await driver.start()
        await driver.run()

    def emit(self, record):
        """The failure of a commit is part of a script."""


@pytest.mark.parametrize(
    ("script", "jumps"),
    [
        ([LEAP_S, "crash"], [LEAP_S]),
        ([LEAP_S, "news", "crash"], [LEAP_S]),
        ([LEAP_S, "failed commit"], [LEAP_S]),
        ([LEAP_S, "turn", "crash"], [LEAP_S]),
        ([LEAP_S, "turn", 100, "crash"], [LEAP_S, 100]),
        ([LEAP_S, "turn", -LEAP_S, "turn", "crash"], [LEAP_S, -LEAP_S]),
        ([-LEAP_S, "turn", LEAP_S, "crash"], [-LEAP_S, LEAP_S]),
        ([-LEAP_S, "news", LEAP_S, "crash"], []),
        (["news", "crash"], []),
    ],
    ids=str,
)
def test_the_log_has_each_leap_once(script, jumps):
    entries = Scripted(script).play().entries
    assert sum(entry.type == "engine.started" for entry in entries) == 2
    assert [entry.seconds for entry in entries if entry.type == "clock.jumped"] == jumps
