"""A home that the first release last used has no mark of its log, and is still known to have had one."""

import pytest

import latchlog
from tests.upgrade.site import Site


async def test_a_home_of_the_release_does_not_start_on_an_emptied_log(tmp_path, release):
    with Site(tmp_path, release, in_place=False) as site:
        site.start_engine()
        assert site.server.stop() == 0
        (site.cli.home / "log.db").write_bytes(b"")
        with pytest.raises(latchlog.LatchlogError, match=r"has had a log, but .* is empty"):
            await latchlog.open(site.cli.home).__aenter__()
        assert (site.cli.home / "log.db").read_bytes() == b""
