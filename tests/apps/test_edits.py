"""Workers run a module as it is now, and never from bytecode that an edit has outdated."""

import os
import time

import pytest

import latchlog
from tests.apps.jobs import app, evaluate


async def test_a_new_worker_uses_an_edit_that_keeps_the_size_and_the_second(folder, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    # Ahead of the clock, so that the file is as fresh for both workers however long they take.
    second = int(time.time()) + 100
    async with latchlog.open(folder / "home", definitions=app) as engine:
        for word in "one", "two":
            (folder / "rates.py").write_text(f"WORD = {word!r}")
            os.utime(folder / "rates.py", (second, second))
            # The worker exits with the answer, so the next call gets a new one.
            with pytest.raises(latchlog.JobFailed) as failure:
                await engine.run(evaluate, "print(__import__('rates').WORD, flush=True) or os._exit(1)")
            assert [chunk async for chunk in engine.output(failure.value.job.id)] == [f"{word}\n".encode()]
