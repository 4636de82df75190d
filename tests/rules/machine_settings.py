"""How long the state machines run. They are seeded, unless LATCHLOG_TEST_EXAMPLES asks for a longer search."""

import os

from hypothesis import HealthCheck, settings

_examples = int(os.environ.get("LATCHLOG_TEST_EXAMPLES", 0))
SETTINGS = settings(
    max_examples=_examples or 40,
    stateful_step_count=60,
    derandomize=not _examples,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
