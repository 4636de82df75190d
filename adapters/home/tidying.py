"""Removes what a killed process left half written in a home, and trims the keeper's log."""

import shutil
import time
from contextlib import suppress

from latchlog.adapters.home.layout import Home
from latchlog.adapters.secrets import vault
from latchlog.adapters.tasks.spool.layout import KEEPER_LOG

# A backup is written without the home's lock, so a younger draft may still be in use.
ABANDONED_AFTER_S = 86_400
MOST_KEEPER_LOG_BYTES = 2**20


def tidy(home: Home) -> None:
    """Call it with the lock held. What can't be removed is left for the next start."""
    with suppress(OSError):
        for path in home.path.glob(f"{home.history.name}.new*"):
            path.unlink()
        # These may hold a key or a secret that has since been destroyed.
        for folder in (home.shared, home.path / vault.FOLDER):
            for path in folder.glob(".latchlog-*"):
                path.unlink()
        for folder in (home.path, home.file_journal):
            for path in folder.glob(".latchlog-*"):
                if time.time() - path.stat().st_mtime > ABANDONED_AFTER_S:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
    with suppress(OSError):
        keeper_log = home.spool / KEEPER_LOG
        if keeper_log.stat().st_size > MOST_KEEPER_LOG_BYTES:
            keeper_log.write_bytes(keeper_log.read_bytes()[-MOST_KEEPER_LOG_BYTES // 2 :])
