import pytest

from tests.tasks.harness import Site
from tests.waiting import until


@pytest.fixture
async def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.go()
    await until(site.keeper_is_gone)


@pytest.fixture
async def runner(site):
    async with site.runner(kill_grace_s=0.3) as runner:
        await site.recover(runner)
        yield runner
