"""The states that a sample log folds to, as the documented reads show them.

`python -I states.py LOG.db` prints them. It uses only what every release offers, so any release can run it.
"""

import asyncio
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from latchlog.adapters.app import open_read_only

COMMITS_APART = 8


async def states_of(log):
    """The state at the end of the log, and after every few commits, by position."""
    with closing(sqlite3.connect(log)) as connection:
        ends = [last for (last,) in connection.execute("SELECT last FROM commits ORDER BY last DESC")]
    return {str(position): await state_at(log, position) for position in sorted(ends[::COMMITS_APART])}


async def state_at(log, position):
    with tempfile.TemporaryDirectory() as home:
        cut(shutil.copy(log, Path(home, "log.db")), position)
        async with open_read_only(home) as reads:
            status = msgspec.to_builtins(await reads.status())
            jobs = msgspec.to_builtins(await reads.jobs())
            runs = msgspec.to_builtins(await reads.runs())
            state = {
                "paused": status["paused"],
                "raised": status["raised"],
                "alerts": status["alerts"],
                # What may be done to a job is for the rules to say, and no part of the state.
                "jobs": [{name: value for name, value in job.items() if name != "actions"} for job in jobs],
                # Nor is an estimate, which counts from the moment it is asked for.
                "runs": [{name: value for name, value in run.items() if name != "expected_end"} for run in runs],
                "event_histories": [await reads.events(name) for name in sorted(status["events"])],
            }
    # As lists, so that a name too many is a difference and not taken for a new field.
    for section in ("events", "queues", "schedules", "agents", "properties"):
        state[section] = sorted(status[section].items())
    return json.loads(msgspec.json.encode(state))


def cut(log, position):
    with closing(sqlite3.connect(log)) as connection, connection:
        for (trigger,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            connection.execute(f"DROP TRIGGER {trigger}")
        connection.execute("DELETE FROM commits WHERE last > ?", [position])


def without_additions(present, stored):
    """The present state, less the fields that were added since the stored one was made."""
    if isinstance(present, dict) and isinstance(stored, dict):
        return {name: without_additions(value, stored[name]) for name, value in present.items() if name in stored}
    if isinstance(present, list) and isinstance(stored, list) and len(present) == len(stored):
        return list(map(without_additions, present, stored))
    return present


if __name__ == "__main__":
    print(json.dumps(asyncio.run(states_of(sys.argv[1]))))
