"""Running a module of this package as a program, in the engine's own Python."""

import sys


def module_command(name: str) -> list[str]:
    """Runs one of the runner's programs, with nothing in the working directory able to stand in for a library."""
    return [sys.executable, "-P", "-u", "-m", f"{__package__}.{name}"]
