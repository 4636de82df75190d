import pytest

import latchlog
from tests.apps.jobs import app
from tests.replaying import assert_home_replays


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    (tmp_path / "go").touch()
    for log in tmp_path.glob("*/log.db"):
        assert_home_replays(log.parent)
    assert [path.read_text() for path in tmp_path.glob("*/spool/keeper.log") if path.stat().st_size] == []


@pytest.fixture
async def engine(folder):
    async with latchlog.open(folder / "home", definitions=app) as engine:
        yield engine
