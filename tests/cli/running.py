"""Runs the real program, in a pipe or on a terminal."""

import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import sys
import termios
from contextlib import contextmanager

from tests.program import ARGUMENTS_OF_PYTHON, environment

TIMEOUT_S = 120


class Cli:
    """Works in `folder`, whose default home is `home`."""

    def __init__(self, folder, python=sys.executable):
        self.program = [python, *ARGUMENTS_OF_PYTHON]
        self.folder, self.home = folder, folder / ".latchlog"
        self.env = {name: value for name, value in environment().items() if name not in ("COLUMNS", "LINES")}
        self.env |= {"TZ": "UTC", "TERM": "xterm"}

    def run(self, *args, code=0, input=b"", env=None):
        done = subprocess.run(
            [*self.program, *map(str, args)],
            cwd=self.folder,
            env=self.env | (env or {}),
            input=input,
            capture_output=True,
            timeout=TIMEOUT_S,
        )
        assert b"Traceback" not in done.stderr
        assert done.returncode == code, done.stderr.decode()
        return done

    def __call__(self, *args, **options):
        return self.run(*args, **options).stdout.decode()

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options))

    def lines(self, *args):
        return [json.loads(line) for line in self(*args, "--json").splitlines()]

    def error(self, *args, code=1, **options):
        """The one line that it fails with."""
        [line] = self.run(*args, code=code, **options).stderr.decode().splitlines()
        return line

    @contextmanager
    def started(self, *args, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        with subprocess.Popen([*self.program, *map(str, args)], cwd=self.folder, env=self.env, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def terminal(self, *args):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        with self.started(*args, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True) as process:
            os.close(theirs)
            try:
                yield Terminal(ours, process)
            finally:
                os.close(ours)

    def on_terminal(self, *args):
        with self.terminal(*args) as terminal:
            return terminal.finish()


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.shown = descriptor, process, b""

    def expect(self, text):
        while text.encode() not in self.shown:
            assert self._read(), self.shown

    def type(self, line):
        os.write(self.descriptor, f"{line}\n".encode())

    def finish(self, code=0):
        while self._read():
            pass
        assert self.process.wait(TIMEOUT_S) == code, self.shown
        return self.shown.decode().replace("\r\n", "\n")

    def _read(self):
        assert select.select([self.descriptor], [], [], TIMEOUT_S)[0], self.shown
        try:
            chunk = os.read(self.descriptor, 65536)
        except OSError:
            return False
        self.shown += chunk
        return bool(chunk)
