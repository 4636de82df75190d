"""A keeper of the release never looks at the disk, so the engine does so for it."""

import os
from types import SimpleNamespace

import latchlog
from tests.upgrade.site import Site
from tests.waiting import eventually

MB = 2**20


async def test_tasks_under_an_old_keeper_leave_room_for_the_log(tmp_path, release, monkeypatch):
    with Site(tmp_path, release, in_place=False) as site:
        site.start_engine()
        site.start_long_job("early")
        [old_keeper] = eventually(lambda: site.noted("early.starts"))
        assert site.server.stop() == 0

        # The long job may still write 100 MB, and 128 MB are the log's.
        disk = SimpleNamespace(f_frsize=1, f_blocks=1024 * MB, f_bavail=232 * MB)
        monkeypatch.setattr(os, "statvfs", lambda _: disk)
        jobs = {"Loud": {"run": "echo $PPID; head -c 9000000 /dev/zero"}}
        async with latchlog.open(site.cli.home, {"jobs": jobs}) as engine:
            job = await engine.wait(await engine.submit("Loud"))
            output = b"".join([chunk async for chunk in engine.output(job.id)])
        site.let_finish("early")
    assert (job.status, output.split()[0].decode()) == ("FinishedOk", old_keeper)
    assert MB < len(output) <= 2 * MB
