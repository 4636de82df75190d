"""Assertions that a log is exactly what the rules decide."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from latchlog.adapters.audit.replaying import replay
from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.choosing import open_log
from latchlog.engine.audit.chain import pages_between, verify
from latchlog.engine.audit.replay import ExactReplayer
from latchlog.engine.model.commits import decode, encode_lines
from latchlog.engine.simulation.simulator import Records


def assert_replays(entries):
    """For a whole log as a list, such as `Simulation.log`. The entries are replayed as they would be stored."""
    assert entries, "there is nothing to replay"
    replayer = ExactReplayer(Records())
    replayer.feed(decode(encode_lines(entries)))
    assert not replayer.differing, _listed(replayer.differences)
    assert replayer.state.position == len(entries)


def assert_home_replays(home, store=None):
    """Verifies the chain and replays it. It may be called from a running event loop, and beside an engine."""
    with ThreadPoolExecutor(1) as thread:
        verification, result = thread.submit(lambda: asyncio.run(_audit(home, store))).result()
    assert verification.ok, verification.fault
    assert result.ok, result.fault or _listed(result.differences)
    assert result.position == verification.position > 0


async def _audit(home, store):
    async with open_log(Home(home), store) as log:
        end = (await log.head()).position
        return await verify(pages_between(log, 0, end)), await replay(pages_between(log, 0, end))


def _listed(differences):
    return "\n".join(
        f"{each.position}: {each.text}\n  input {each.input}\n  recorded {each.recorded}\n  decided {each.decided}"
        for each in differences[:3]
    )
