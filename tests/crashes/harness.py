"""Tasks that leave a trace and wait to be let go, and a server that is started without blocking the event loop."""

import asyncio
from contextlib import asynccontextmanager

from tests.replaying import assert_home_replays
from tests.server import Server
from tests.tasks.harness import is_alive
from tests.waiting import until

# `sh step.sh NAME [EXIT]` notes its start and its PID, and ends once the file go.NAME exists.
STEP = """
echo "$1" >> started
echo $$ > "pid.$1.new" && mv "pid.$1.new" "pid.$1"
until [ -e "go.$1" ] || [ -e over ]; do sleep 0.05; done
echo "from $1"
exit "${2:-0}"
"""


class Steps:
    def __init__(self, folder):
        self._folder = folder
        (folder / "step.sh").write_text(STEP)

    @property
    def started(self):
        return lines_of(self._folder / "started")

    async def running(self, *names):
        await until(lambda: all((self._folder / f"pid.{name}").exists() for name in names))

    def let_go(self, *names):
        for name in names:
            (self._folder / f"go.{name}").touch()

    async def finish(self, *names):
        self.let_go(*names)
        await self.running(*names)
        await until(lambda: not any(map(self.is_alive, names)))

    def is_alive(self, name):
        return is_alive(int((self._folder / f"pid.{name}").read_text()))


def lines_of(path):
    return path.read_text().splitlines() if path.exists() else []


@asynccontextmanager
async def serving(home, definitions, *options):
    """Gives the server and a client, and checks at the end that the log replays."""
    server = Server(home, definitions, *options)
    await start(server)
    try:
        async with server.connect() as client:
            yield server, client
    finally:
        await asyncio.to_thread(server.stop)
    assert_home_replays(home)


async def start(server):
    await asyncio.to_thread(server.start)
