"""A missing server or browser skips its tests on a developer's machine, and fails them in CI."""

import os
import subprocess
import sys

import pytest

from tests.checkout import CHECKOUT


@pytest.mark.parametrize(
    ("ci", "reason", "outcome"),
    [("", "no server", "1 skipped"), ("true", "no server", "1 failed"), ("true", "needs root", "1 skipped")],
)
def test_a_skip(tmp_path, ci, reason, outcome):
    (tmp_path / "test_it.py").write_text(f"import pytest\ndef test_it():\n    pytest.skip({reason!r})\n")
    env = os.environ | {"CI": ci, "PYTHONPATH": str(CHECKOUT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "test_it.py"]
    assert outcome in subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout
