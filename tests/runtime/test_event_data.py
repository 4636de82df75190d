"""An event's data is held once, however many jobs take it."""

import latchlog
from latchlog import SubmitJob
from latchlog.engine.log.snapshots import decode_state, encode_state
from tests.rules.harness import Bench, loaded

DEFINITIONS = """
    events: {Go: {}, Never: {}}
    jobs: {Waits: {wait: [Go, Never]}, Ends: {wait: [Go]}, Member: {}}
    workflows: {W: {jobs: [Member], wait: [Go]}}
"""
DATA = {"rows": "x" * 60_000}


def test_in_a_snapshot_and_the_state_that_it_gives():
    sim = Bench(DEFINITIONS)
    for _ in range(200):
        sim.submit("Waits")
    sim.raises("Go", data=DATA, comment="today")
    sim.clears("Go")
    encoded = encode_state(sim.state)
    assert len(encoded) < 5 * len(DATA["rows"])
    state = decode_state(encoded)
    assert state.jobs == sim.state.jobs
    assert len({id(job.taken["Go"].data) for job in state.jobs.values()}) == 1


async def test_in_the_history_index(home):
    async with latchlog.open(home, loaded(DEFINITIONS)) as engine:
        await engine.execute(latchlog.BuildWorkflow("W"))
        first, *_, last = await engine.execute_many([SubmitJob("Ends")] * 1_200)
        await engine.raise_event("Go", data=DATA)
        await engine.wait(last.id)
    assert sum(file.stat().st_size for file in home.glob("history.db*")) < 100 * len(DATA["rows"])
    async with latchlog.open(home) as engine:
        history = engine._node.runtime.history
        assert not history._unsaved
        assert history.job(first.id).taken["Go"].data == DATA
        assert [event.data for event in next(history.newest("Member", ["FinishedOk"])).run_events] == [DATA]
