"""A home's note of the store that holds its log."""

import resource
from contextlib import contextmanager

import pytest

from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.choosing import adopt_store
from latchlog.engine.model.errors import LatchlogError


@contextmanager
def no_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


async def test_a_start_on_a_full_disk_leaves_the_note_whole(tmp_path):
    home = Home(tmp_path)
    await adopt_store(home, None, "postgresql://one/log")
    with no_room():
        await adopt_store(home, None, "postgresql://one/log")
        with pytest.raises(LatchlogError, match="store cannot be written"):
            await adopt_store(home, None, "postgresql://two/log")
    assert home.store.read_text() == "postgresql://one/log\n"
