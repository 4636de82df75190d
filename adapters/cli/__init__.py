"""The `latchlog` program. `program.COMMANDS` lists its commands."""

from latchlog.adapters.cli.program import main

__all__ = ["main"]
