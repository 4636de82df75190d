"""The first release, installed from the repository's history into a virtual environment of its own."""

import os
import subprocess
import sys
from pathlib import Path

from tests.checkout import CHECKOUT

COMMIT = "472f14f"


def installed_release():
    """The release's interpreter. It is installed once, in `LATCHLOG_TEST_RELEASE` or else `.venv/release`."""
    folder = Path(os.environ.get("LATCHLOG_TEST_RELEASE", CHECKOUT / ".venv/release")).absolute()
    python = folder / "venv/bin/python"
    if not (folder / "installed").exists():
        source = folder / "source"
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder / "venv"], check=True)
        install = [python, "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", ".[postgres]"]
        subprocess.run(install, cwd=source, check=True)
        (folder / "installed").touch()
    return python


def package_of(python):
    """The folder that this interpreter imports Latchlog from."""
    found = subprocess.check_output([python, "-I", "-c", "import latchlog; print(latchlog.__path__[0])"], text=True)
    return Path(found.strip())
