"""An audit's memory does not follow the length of the history."""

import tracemalloc

import pytest

from latchlog.adapters.audit.files import read_export
from latchlog.adapters.audit.local import open_audits
from latchlog.adapters.audit.replaying import replay
from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.sqlite import history
from latchlog.engine.audit.chain import verify
from latchlog.engine.model.commits import PAGE_BYTES
from tests.audit.logs import commits_of, store
from tests.rules.harness import Bench

SHORT, LONG = 400, 2_400
# A finished job keeps its event's data, so a replay that kept its jobs would show.
DATA = "x" * 10_000
AUDITS = {
    "export": lambda audits, export: audits.export(export.with_name("again.jsonl")),
    "verify": lambda audits, export: audits.verify(),
    "replay": lambda audits, export: audits.replay(),
    "verify an export": lambda audits, export: verify(read_export(export)),
    "replay an export": lambda audits, export: replay(read_export(export)),
}


@pytest.fixture(scope="module")
def histories():
    sim = Bench("events: {In: {}}\njobs: {J: {wait: [{event: In, auto_submit: always, clears: true}]}}")
    found = []
    for raises in range(1, LONG + 1):
        sim.raises("In", data=DATA)
        if raises in (SHORT, LONG):
            found.append(commits_of(sim.log))
    return found


async def peak_bytes(audit, commits, home):
    async with open_audits(Home(await store(commits, home))) as audits:
        await audits.export(export := home / "export.jsonl")
        tracemalloc.start()
        try:
            result = await audit(audits, export)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert result.position == commits[-1].last
    return peak


@pytest.mark.parametrize("name", AUDITS)
async def test_six_times_the_history_takes_no_more_memory(tmp_path, histories, name, monkeypatch):
    # Finished jobs go to disk in batches, which even the short history must fill.
    monkeypatch.setattr(history, "RECORDS_PER_WRITE", 20)
    short, long = [await peak_bytes(AUDITS[name], commits, tmp_path / str(len(commits))) for commits in histories]
    assert long - short < 2 * PAGE_BYTES < (LONG - SHORT) * len(DATA) / 5
