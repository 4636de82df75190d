"""An agent's session, given its orders faster than it can start them."""

import hashlib

import anyio

from latchlog.adapters.agent.protocol import Orders, Welcome
from latchlog.adapters.agent.worker.session import AgentSession, SessionSecrets
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.records import Secret, TakenEvent
from tests.tasks.harness import PASSWORD, SECRET, ends, ids, make_launch
from tests.waiting import until


class ScriptedEngine:
    def __init__(self, *orders):
        self.unsent = list(orders)
        self.reports = []
        self.output = b""

    async def orders(self):
        return self.unsent.pop(0) if self.unsent else await anyio.sleep_forever()

    async def send_reports(self, reports, caught_up=False):
        self.reports += reports

    async def send_output(self, pieces):
        self.output += b"".join(piece.data for piece in pieces)
        return {piece.task: piece.offset + len(piece.data) for piece in pieces}


async def test_a_launch_keeps_its_secrets_while_its_file_is_checked(tmp_path):
    (file := tmp_path / "a.csv").write_text("a")
    event = TakenEvent(7, "In", data={"path": str(file), "size": 1, "digest": hashlib.sha256(b"a").hexdigest()})
    launch = make_launch(tmp_path, 'echo "$KEY"', env={"KEY": (SECRET,)}, events=(event,), unmoved_files=(7,))
    engine = ScriptedEngine(Orders([launch], open_ids=ids(launch), secrets={SECRET.version: PASSWORD}), Orders())
    welcome = Welcome("1", "test", [], epoch=1, poll_s=1, output_bytes=1000, kill_grace_s=1, orders=Orders())
    async with running(AgentSession(engine, "one", tmp_path / "agent", welcome).work):
        (ended,) = await until(lambda: ends(engine.reports))
    assert (ended.error, ended.exit_code, engine.output) == (None, 0, b"***\n")


def test_an_earlier_tasks_secret_is_still_masked_until_it_is_replaced(tmp_path):
    secrets = SessionSecrets()
    for version, value in ("1", "old"), ("2", "new"):
        launch = make_launch(tmp_path, "true", env={"KEY": (Secret("Key", version),)})
        secrets.remember(Orders([launch], secrets={version: value}))
        secrets.remember(Orders([make_launch(tmp_path, "cat config")]))
        assert secrets.values() == {value}
