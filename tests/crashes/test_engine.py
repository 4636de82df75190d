"""A real server that meets a second one, a full disk, a stop and a kill."""

import asyncio
import resource
from datetime import UTC, datetime, timedelta

import pytest

import latchlog
from latchlog import Unavailable
from latchlog.adapters.app import open_read_only
from tests.crashes.harness import Steps, lines_of, serving, start
from tests.replaying import assert_home_replays
from tests.runtime.harness import SettableClock
from tests.server import Server
from tests.smtp import smtp_server
from tests.waiting import until

LOADING = """
events: {Work: {}}
jobs:
  Load:
    run: echo "$LATCHLOG_EVENT_COMMENT" >> launches
    wait: [{event: Work, auto_submit: always, clears: true}]
  Long: {run: sh step.sh long 7}
"""


async def finished(client, definition, count):
    async def enough():
        jobs = await client.jobs(definition)
        return sum(job.ended_at is not None for job in jobs) >= count and jobs

    return await until(enough)


async def test_of_two_engines_started_together_one_writes(home, tmp_path):
    servers = [Server(home, LOADING), Server(home, LOADING)]
    results = await asyncio.gather(*map(start, servers), return_exceptions=True)
    try:
        [winner] = [server for server, error in zip(servers, results, strict=True) if error is None]
        async with winner.connect() as client:
            await client.raise_event("Work", comment="once")
            assert len(await finished(client, "Load", 1)) == 1
    finally:
        exit_codes = sorted(server.stop() for server in servers)
    assert exit_codes == [0, 1]
    assert "another engine" in winner.output and "Traceback" not in winner.output
    assert lines_of(tmp_path / "launches") == ["once"]
    assert_home_replays(home)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit a running process")
async def test_the_disk_fills_and_is_freed(home, tmp_path):
    def limit_files_to(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, hard_limit))

    steps, (soft_limit, hard_limit) = Steps(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    async with serving(home, LOADING) as (server, patient), server.connect(retry_for=0) as hasty:
        long = await patient.submit("Long")
        await steps.running("long")
        limit_files_to((home / "log.db-wal").stat().st_size + 100_000)
        acknowledged = []
        with pytest.raises(Unavailable):
            while len(acknowledged) < 500:
                await hasty.raise_event("Work", comment=(name := f"n{len(acknowledged)}"), request_id=name)
                acknowledged.append(name)
        assert acknowledged
        # Not even a small commit fits now.
        limit_files_to(1)
        with pytest.raises(Unavailable):
            await hasty.raise_event("Work", comment="turned away")
        await steps.finish("long")
        with server.http() as http:
            assert http.get("/healthz").status_code == 503
            async with open_read_only(home) as reader:
                recorded = {event.comment for event in await reader.events("Work")}
            assert set(acknowledged) <= recorded >= set(lines_of(tmp_path / "launches"))

            limit_files_to(soft_limit)
            await until(lambda: http.get("/healthz").status_code == 200)
        await patient.raise_event("Work", comment=name, request_id=name)
        jobs = await finished(patient, "Load", len(acknowledged) + 1)
        assert {job.status for job in jobs} == {"FinishedOk"}
        assert sorted(lines_of(tmp_path / "launches")) == sorted([*acknowledged, name])
        assert (await patient.wait(long)).exit_code == 7


async def test_a_schedule_fires_once_for_the_times_a_stopped_server_missed(home, tmp_path):
    # An hourly time that is half an hour away, so that none comes during the test.
    minute = (datetime.now(UTC).minute + 30) % 60
    definitions = f"""
jobs:
  Once: {{run: echo once >> launches}}
  All: {{run: echo all >> launches}}
  Skip: {{run: echo skip >> launches}}
schedules:
  Once: {{cron: "{minute} * * * *", submit: Once}}
  All: {{cron: "{minute} * * * *", submit: All, missed: all}}
  Skip: {{cron: "{minute} * * * *", submit: Skip, missed: skip}}
"""
    (path := tmp_path / "latchlog.yaml").write_text(definitions)
    clock = SettableClock()
    clock.offset = timedelta(hours=-3)
    async with latchlog.open(home, path, clock=clock) as engine:
        first_missed = (await engine.status()).schedules["Once"].next
    async with serving(home, path) as (server, client):
        await finished(client, None, 4)
        for stop in (server.stop, server.kill):
            await asyncio.to_thread(stop)
            await start(server)
        assert [job.requested for job in await client.jobs("Once")] == [first_missed]
        assert [job.requested - first_missed for job in await client.jobs("All")] == [
            timedelta(hours=n) for n in range(3)
        ]
        assert {each.next for each in (await client.status()).schedules.values()} == {first_missed + timedelta(hours=3)}
        missed = {entry.schedule: entry.count async for entry in client.entries() if entry.type == "schedule.missed"}
    assert missed == {"Once": 2, "Skip": 3}
    assert sorted(lines_of(tmp_path / "launches")) == ["all", "all", "all", "once"]


@pytest.mark.parametrize("killed", ["before the failure is logged", "while the mail is being sent"])
async def test_a_failure_is_mailed_though_the_engine_is_killed(home, tmp_path, killed):
    steps = Steps(tmp_path)
    async with smtp_server() as mailbox:
        definitions = f'targets: {{ops: "{mailbox.url()}"}}\njobs:\n  Load: {{run: sh step.sh load 3, notify: [ops]}}\n'
        async with serving(home, definitions) as (server, client):
            mailbox.accepting.clear()
            await client.submit("Load")
            await steps.running("load")
            if killed == "while the mail is being sent":
                await steps.finish("load")
                await until(lambda: mailbox.attempts)
            server.kill()
            await steps.finish("load")
            mailbox.accepting.set()
            assert mailbox.mails == []
            await start(server)

            async def ends():
                return [entry async for entry in client.entries() if entry.type == "notification.ended"]

            assert [entry.error for entry in await until(ends)] == [None]
    [mail] = mailbox.mails
    assert "Load" in mail.message["Subject"] and "Failed" in mail.message["Subject"]
