import os
import re

import pytest

# Imported here alone, since each import of a fixture would start a server of its own.
from tests.postgres import postgres, postgres_url  # noqa: F401

# These install an earlier release, so they run only when named: `make test-upgrade`.
collect_ignore = ["upgrade"]

# No one machine can be every user on every system. Anything else that a test needs, CI has to install.
EXCUSED_IN_CI = re.compile(r"\b(root|Linux|macOS)\b")


def fail_if_skipped_in_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if not EXCUSED_IN_CI.search(reason):
            report.outcome = "failed"
            report.longrepr = f"{reason} (in CI, a test may be skipped only for a reason naming root, Linux or macOS)"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"
