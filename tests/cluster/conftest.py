import pytest

from tests.cluster.nodes import Nodes
from tests.replaying import assert_home_replays


@pytest.fixture
async def nodes(tmp_path, postgres_url):
    nodes = Nodes(tmp_path, postgres_url)
    yield nodes
    (tmp_path / "go").touch()
    for name in reversed(list(nodes._open)):
        await nodes.stop(name)
    assert_home_replays(tmp_path / "a", postgres_url)
