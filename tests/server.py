"""A real `latchlog serve` process, for tests and benchmarks."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx2

import latchlog
from tests.program import ARGUMENTS_OF_PYTHON, environment

START_TIMEOUT_S = 60


class Server:
    """`with Server(home, definitions) as server:` starts it on a free port and stops it at the end.

    `definitions` is a path, or YAML text that is saved beside the home. `options` are further arguments of `serve`.
    `python` is the interpreter whose installation of Latchlog runs.
    """

    def __init__(self, home, definitions=None, *options, env=None, preexec_fn=None, python=sys.executable):
        self.python = python
        self.home, self.options, self.preexec_fn = Path(home), [str(option) for option in options], preexec_fn
        self.home.parent.mkdir(parents=True, exist_ok=True)
        self.definitions = definitions
        if isinstance(definitions, str) and "\n" in definitions:
            self.definitions = self.home.with_name(f"{self.home.name}.yaml")
            self.definitions.write_text(definitions)
        self.env = environment() | (env or {})
        self.log_file = self.home.with_name(f"{self.home.name}.out")
        self.port, self.process = 0, None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Returns once it is serving. Every start after the first uses the same port."""
        command = [self.python, *ARGUMENTS_OF_PYTHON, "serve", "--listen", f"127.0.0.1:{self.port}"]
        with self.log_file.open("ab") as output:
            self.process = subprocess.Popen(
                [*command, *self.options, *([self.definitions] if self.definitions else [])],
                env=self.env | {"LATCHLOG_HOME": str(self.home)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=self.preexec_fn,
            )
        deadline = time.monotonic() + START_TIMEOUT_S
        while (described := self._described()).get("pid") != self.process.pid:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the server did not start:\n{self.output}")
            time.sleep(0.02)
        self.url, self.token = described["url"], (self.home / "admin.token").read_text().strip()
        self.port = int(self.url.rpartition(":")[2])
        return self

    def stop(self, number=signal.SIGTERM):
        """Returns the exit code."""
        self.process.send_signal(number)
        try:
            return self.process.wait(START_TIMEOUT_S)
        finally:
            self.process.kill()

    def kill(self):
        return self.stop(signal.SIGKILL)

    def restart(self):
        self.stop()
        return self.start()

    @property
    def output(self):
        return self.log_file.read_text(errors="replace")

    def connect(self, token=None, **options):
        return latchlog.connect(self.url, token or self.token, **options)

    def http(self, token=None):
        """A plain, blocking HTTP client."""
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return httpx2.Client(base_url=self.url, headers=headers, trust_env=False, verify=False, timeout=60)

    def _described(self):
        try:
            return json.loads((self.home / "server.json").read_text())
        except FileNotFoundError:
            return {}
