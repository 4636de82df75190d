import pytest

from tests.cli.running import Cli
from tests.replaying import assert_home_replays
from tests.server import Server

DEFINITIONS = r"""
queues: {side: {limit: 1}}
events: {Feed: {}, Note: {}, Order: {keyed: true}, Bulk: {}, Never: {}}
jobs:
  Echo: {run: 'echo "$WORD"', parameters: {WORD: hello}}
  Fail: {run: exit 3}
  Blocked: {run: "true", wait: [Never]}
  Noisy: {run: 'printf "\033]0;title\007[bold]plain\377\n"'}
  Gated:
    parameters: {GATE: null}
    phases:
      - {name: first, tasks: {quick: {run: echo begun}}}
      - name: second
        tasks: {slow: {run: 'for _ in $(seq 1200); do [ -e "$GATE" ] && break; sleep 0.1; done; echo over'}}
  Phased:
    phases:
      - {name: one, tasks: {a: {run: echo a}}}
      - {name: two, enabled: false, tasks: {b: {run: exit 1}}}
workflows:
  Close: {jobs: {Blocked: {}}}
schedules:
  Daily: {cron: "0 0 * * *", submit: Phased}
"""


@pytest.fixture
def cli(tmp_path):
    """With no engine."""
    return Cli(tmp_path)


@pytest.fixture
def server(cli):
    """An engine of the test's own, for `cli`."""
    with Server(cli.home, DEFINITIONS) as server:
        yield server
    assert_home_replays(cli.home)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """With an engine that the module's tests share."""
    cli = Cli(tmp_path_factory.mktemp("live"))
    with Server(cli.home, DEFINITIONS) as cli.server:
        yield cli
    assert_home_replays(cli.home)
