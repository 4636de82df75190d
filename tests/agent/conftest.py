from contextlib import ExitStack, closing

import pytest

from tests.agent.harness import DEFINITIONS, Site
from tests.replaying import assert_home_replays
from tests.server import Server


@pytest.fixture
def new_site(tmp_path):
    """Takes options of `serve`. Whatever the test did, the log must replay."""
    with ExitStack() as stack:

        def start(*options):
            (tmp_path / "inbox").mkdir()
            (tmp_path / "shelf").mkdir()
            server = stack.enter_context(Server(tmp_path / "engine", DEFINITIONS, *options))
            return stack.enter_context(closing(Site(tmp_path, server)))

        yield start
    assert "Traceback" not in (tmp_path / "engine.out").read_text()
    assert_home_replays(tmp_path / "engine")


@pytest.fixture
def site(new_site):
    return new_site()
