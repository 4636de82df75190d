import gc

import pytest

import latchlog
from latchlog.adapters.system.garbage import THRESHOLD


@pytest.fixture(autouse=True)
def pythons_own_threshold():
    before = gc.get_threshold()
    gc.set_threshold(700)
    yield
    gc.set_threshold(*before)


async def test_the_threshold_is_raised_only_while_an_engine_is_open(tmp_path):
    async with latchlog.open(tmp_path):
        assert gc.get_threshold()[0] == THRESHOLD
    assert gc.get_threshold()[0] == 700


async def test_a_threshold_that_the_program_chose_stays(tmp_path):
    async with latchlog.open(tmp_path):
        gc.set_threshold(500)
    async with latchlog.open(tmp_path):
        assert gc.get_threshold()[0] == 500
    assert gc.get_threshold()[0] == 500
