"""Follows a page as its reader would, in one shell."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from latchlog.adapters.cli.program import COMMANDS
from tests.cli.running import Cli

TIMEOUT_S = 60
# The tests already run in an installed checkout.
INSTALLING = re.compile(r"(git|make|pip|pipx|uv|pytest|python3? -m (venv|pip|pytest|benchmarks)|\. \S*activate)\b")
LOOKING = re.compile(rf"latchlog ({'|'.join(COMMANDS['Look'])}|why|\w+ (list|show))\b")


def agrees(shown, printed):
    """Spacing and the digits of numbers may differ, and a line of `...` stands for any lines."""

    def plain(text):
        return " ".join(re.sub(r"\d+", "0", text).split())

    pattern = ".*".join(re.escape(plain(part)) for part in re.split(r"(?m)^\.\.\.$", shown))
    return re.fullmatch(pattern, plain(printed)) is not None


@contextmanager
def reader_in(folder, scratch):
    env = Cli(folder).env | {"HOME": str(scratch), "LATCHLOG_LISTEN": "127.0.0.1:0"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh"], cwd=folder, env=env, text=True, bufsize=1, start_new_session=True, **pipes) as shell:
        try:
            yield Reader(shell, scratch)
            print("trap : TERM; kill 0; wait", file=shell.stdin)
            shell.stdin.close()
            shell.wait(TIMEOUT_S)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(shell.pid, signal.SIGKILL)


class Reader:
    def __init__(self, shell, scratch):
        self.shell, self.outputs = shell, (scratch / f"output-{number}" for number in count())

    def follow(self, block):
        file = "scenario.yaml" if block.label == "scenario" else block.label or ""
        if (block.language, Path(file).suffix) in (("yaml", ".yaml"), ("python", ".py")):
            self.run(f"printf %s {shlex.quote(block.text)} > {file}")
        elif block.language == "python":
            self.run(f"python -c {shlex.quote(block.text)}")
        elif block.language != "text":
            for command, shown in block.commands():
                if command.startswith("latchlog serve"):
                    self.serve(command)
                elif not INSTALLING.match(command):
                    self.run(command, shown)

    def serve(self, command):
        _, output = self._enter(re.sub(r"\s*&?\s*(#.*)?$", "", command) + " &")
        deadline = time.monotonic() + TIMEOUT_S
        while "is serving" not in output.read_text():
            assert time.monotonic() < deadline, f"$ {command}\n{output.read_text()}"
            time.sleep(0.05)

    def run(self, command, shown=""):
        """A command that only looks is repeated until the engine has got as far as the page shows."""
        deadline = time.monotonic() + (TIMEOUT_S if LOOKING.match(command) else 0)
        while True:
            code, output = self._enter(command)
            printed = output.read_text()
            if code == 0 and (not shown.strip() or agrees(shown, printed)):
                print(f"$ {command}\n{printed}", end="")
                return
            assert time.monotonic() < deadline, f"$ {command}\n{printed}(exit {code}) but the page shows:\n{shown}"
            time.sleep(0.2)

    def _enter(self, command):
        output = next(self.outputs)
        print(f"{{ {command}\n}} </dev/null >{shlex.quote(str(output))} 2>&1; echo $?", file=self.shell.stdin)
        return int(self.shell.stdout.readline()), output
