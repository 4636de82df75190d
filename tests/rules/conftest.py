import pytest

from tests.replaying import assert_replays
from tests.rules.harness import Bench
from tests.rules.invariants import assert_consistent, assert_rebuilds


@pytest.fixture
def given():
    """Makes simulations and, after the test, holds each to what must be true of any log."""
    made = []

    def make(*arguments, **options):
        made.append(Bench(*arguments, **options))
        return made[-1]

    yield make
    for sim in made:
        assert_consistent(sim)
        assert_rebuilds(sim)
        assert_replays(sim.log)
