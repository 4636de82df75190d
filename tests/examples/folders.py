"""Where the examples are, and what not to copy with them."""

import shutil

from tests.checkout import CHECKOUT

EXAMPLES = CHECKOUT / "examples"
LEFT_BY_A_RUN = shutil.ignore_patterns(".latchlog", "__pycache__", "archive", "cache", "out", "results", "work")
