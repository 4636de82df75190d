import asyncio
import gc

import pytest

from latchlog.engine.log import snapshots


@pytest.fixture
def frequent_snapshots(monkeypatch):
    monkeypatch.setattr(snapshots, "LEAST_ENTRIES_APART", 20)


@pytest.fixture(autouse=True)
async def nothing_is_left_over():
    """No test here may leave a task running, or an exception that nobody retrieved."""
    noise = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: noise.append(context))
    yield
    gc.collect(1)
    assert noise == []
    assert asyncio.all_tasks() == {asyncio.current_task()}
