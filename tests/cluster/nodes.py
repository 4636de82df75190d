"""What the tests of several nodes share."""

from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta

import latchlog
from latchlog.engine.model.errors import Unavailable
from tests.engines import status_becomes
from tests.postgres import sql
from tests.waiting import until

DEFINITIONS = """
events:
  Tick: {}
  Work: {}
  File: {files: [{directory: inbox, move_to: taken, settle: 100ms}]}
jobs:
  Nothing: {run: 'true'}
  Quick:
    run: echo $LATCHLOG_JOB_ID >> runs; sleep 0.05
    wait: [{event: Work, auto_submit: always, clears: true}]
  Hold:
    run: echo $LATCHLOG_JOB_ID >> runs; for _ in $(seq 3000); do [ -e go ] && exit 7; sleep 0.1; done
  Tell: {run: 'printf %s "$WORD" > told', env: {WORD: "[[Word]]"}}
"""


@asynccontextmanager
async def depose(url):
    """Takes the lead from whichever node has it, and writes nothing."""
    from latchlog.adapters.stores.postgres.log import open_store

    async with open_store(url) as store:
        ((epoch,),) = await sql(url, "SELECT epoch FROM head")
        assert await store.claim(epoch, None)
        yield


async def say(engine, text):
    """Repeats a message until the engine takes it."""

    async def taken():
        with suppress(Unavailable):
            return await engine.execute(latchlog.Message(text, request_id=text))

    await until(taken)


class Nodes:
    def __init__(self, folder, url):
        self.folder, self.url, self._open = folder, url, {}
        self.definitions = folder / "latchlog.yaml"
        self.definitions.write_text(DEFINITIONS)
        (folder / "inbox").mkdir()

    async def start(self, name, patience_s=600):
        stack = self._open[name] = AsyncExitStack()
        options = {
            "store": self.url,
            "advertise": f"https://{name}.test",
            "takeover_after": timedelta(seconds=patience_s),
        }
        return await stack.enter_async_context(latchlog.open(self.folder / name, self.definitions, **options))

    async def stop(self, name):
        await self._open.pop(name).aclose()

    async def hand_over(self, old, new, patience_s=600):
        """Leaves the first node stopped, with a `Hold` job running, and gives the second once it leads."""
        first, second = await self.start(old, patience_s), await self.start(new)
        job = await first.submit("Hold")
        await status_becomes(first, job, "Running")
        await self.stop(old)
        await until(lambda: second._node.runtime.leads)
        return second, job

    @property
    def runs(self):
        return (self.folder / "runs").read_text().split()
