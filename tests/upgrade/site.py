"""A project that the first release runs, and that is then upgraded to this checkout.

It is driven only through the command line and HTTP, as the manual describes them.
"""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.cli.running import TIMEOUT_S, Cli
from tests.server import Server
from tests.upgrade.release import package_of
from tests.waiting import eventually

PROJECT = Path(__file__).with_name("project")


class Site(ExitStack):
    """With `in_place`, the upgrade replaces the very files that the release's processes were started from.

    Otherwise the release stays installed beside the checkout. Leaving the block stops all that was started.
    """

    def __init__(self, folder, release, *, in_place, store=None):
        super().__init__()
        self.folder = shutil.copytree(PROJECT, folder / "project")
        self.store = store
        self._library = folder / "library"
        self._env = {}
        if store:
            self._env |= {"LATCHLOG_STORE": store, "LATCHLOG_SECRET_KEY": "5e" * 32}
        if in_place:
            self._env["PYTHONPATH"] = str(self._library)
        self._library.mkdir()
        self._install(release)
        # However a test ends, no task is left waiting.
        self.callback(self.let_finish, "all")

    def _install(self, python):
        self._python = python
        package = self._library / "latchlog"
        package.unlink(missing_ok=True)
        package.symlink_to(package_of(python))
        self.cli = Cli(self.folder, python)
        self.cli.env |= self._env

    def upgrade(self):
        """Whatever is started from now on is the checkout's code."""
        self._install(sys.executable)

    def start_engine(self, *, port=0):
        self.server = Server(self.cli.home, self.folder / "latchlog.yaml", env=self._env, python=self._python)
        self.server.port = port
        self.enter_context(self.server)
        self.http = self.enter_context(self.server.http())

    def start_agent(self, name, token):
        (self.folder / "agent.token").write_text(token)
        options = ["--name", name, "--url", self.server.url, "--token-file", "agent.token"]
        self.agent = self.enter_context(self.cli.started("agent", *options, stdout=subprocess.DEVNULL, stderr=None))

    def stop_agent(self):
        self.agent.terminate()
        assert self.agent.wait(TIMEOUT_S) == 0

    def get(self, path, **parameters):
        return self.http.get(f"/v1/{path}", params=parameters).raise_for_status()

    def command(self, type, **fields):
        """The id of whatever the command made."""
        return self.http.post("/v1/commands", json={"type": type, **fields}).raise_for_status().json().get("id")

    def entries(self, **filters):
        return [json.loads(line) for line in self.get("log", **filters).text.splitlines()]

    def stream(self, **parameters):
        """The entries up to the log's end, and the cursor to resume from."""
        entries = []
        for event in self.get("log/stream", follow="false", **parameters).text.strip().split("\n\n"):
            fields = dict(line.split(": ", 1) for line in event.splitlines())
            if fields.get("event") == "caught-up":
                return entries, fields["id"]
            if "event" not in fields and "data" in fields:
                entries.append(json.loads(fields["data"]))
        raise AssertionError("the stream ended before it caught up")

    def finished(self, job):
        return self.get(f"jobs/{job}", wait=50).json()

    def output(self, job):
        return self.get(f"jobs/{job}/output").text

    def run(self, definition):
        """Submits a job, which must succeed, and gives its output."""
        job = self.command("job.submit", job=definition)
        assert self.finished(job)["status"] == "FinishedOk", self.output(job)
        return self.output(job)

    def start_long_job(self, name, definition="Long"):
        """Gives the id of a job that runs until `let_finish(name)`."""
        job = self.command("job.submit", job=definition, parameters={"NAME": name})
        eventually(lambda: self.noted(f"{name}.starts"))
        eventually(lambda: self.get(f"jobs/{job}").json()["status"] == "Running")
        return job

    def let_finish(self, name):
        (self.folder / f"{name}.go").touch()

    def noted(self, file):
        """The lines that tasks have added to a file of the project."""
        path = self.folder / file
        return path.read_text().splitlines() if path.exists() else []
