"""How a test runs the `latchlog` program."""

import os
import sys

ARGUMENTS_OF_PYTHON = ["-m", "latchlog.adapters.cli"]
PROGRAM = [sys.executable, *ARGUMENTS_OF_PYTHON]


def environment():
    """Ours, without the variables that would point the program at a real home, store or engine."""
    return {name: value for name, value in os.environ.items() if not name.startswith("LATCHLOG_")}
