import shutil

import pytest

from tests.cli.running import Cli
from tests.examples.folders import EXAMPLES, LEFT_BY_A_RUN
from tests.replaying import assert_home_replays
from tests.server import Server


@pytest.fixture
def cli(request, tmp_path):
    """In a served copy of the module's `EXAMPLE`. Whatever the test did must replay."""
    cli = Cli(shutil.copytree(EXAMPLES / request.module.EXAMPLE, tmp_path / "example", ignore=LEFT_BY_A_RUN))
    with Server(cli.home, cli.folder / "latchlog.yaml"):
        yield cli
    assert_home_replays(cli.home)
