"""The log in PostgreSQL, with the election of its one writer."""

from latchlog.engine.model.errors import LatchlogError

# Checked here, so that it holds whichever module is imported first.
try:
    import asyncpg  # noqa: F401
except ImportError:
    raise LatchlogError("a PostgreSQL store needs the extra: pip install 'latchlog[postgres]'") from None
