"""Searching the log's bytes, against decoding all of it."""

import pytest

import latchlog
from latchlog import ClearEvent, RaiseEvent
from latchlog.engine.log.search import MOST_SOUGHT_SINGLY, search
from tests.rules.harness import loaded


@pytest.mark.parametrize("fields", [{"event": "Common"}, {"event": 'Räre "one"'}, {"id": 10, "type": "engine.started"}])
async def test_a_search_finds_each_entry_once_and_in_order(tmp_path, fields):
    async with latchlog.open(tmp_path / "home", loaded("events: {Common: {}, 'Räre \"one\"': {}}")) as engine:
        await engine.execute_many([RaiseEvent("Common")] * (MOST_SOUGHT_SINGLY + 1))
        await engine.raise_event('Räre "one"')
        await engine.execute_many([ClearEvent("Common")] * MOST_SOUGHT_SINGLY)
        entries = [entry async for entry in engine.entries()][:-3]
        found = [entry async for page in search(engine._node.log, 0, len(entries), **fields) for entry in page]
    expected = [each for each in entries if any(getattr(each, name, None) == value for name, value in fields.items())]
    assert found == expected != []
