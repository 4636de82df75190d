"""An App's functions, run through an embedded engine."""

import asyncio
import os
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import latchlog
from latchlog.adapters.tasks.programs.worker_protocol import Reply, ReplyReader, pieces_of
from tests.apps import jobs
from tests.apps.jobs import Currency, Line, evaluate, total
from tests.engines import output_of
from tests.tasks.harness import is_alive
from tests.waiting import until


async def held(folder, count=1):
    """The PIDs of that many `hold` jobs, once they run."""
    path = folder / "held"
    await until(lambda: path.exists() and len(path.read_text().split()) >= count)
    return [int(pid) for pid in path.read_text().split()]


async def submit_together(engine, *calls):
    return await asyncio.gather(*(engine.submit(*call) for call in calls))


async def test_arguments_and_results_are_converted_by_the_annotations(engine):
    assert await engine.run(total, prices=[1, 2]) == {"sum": 4}
    assert await engine.run(total, [1, 2], 0) == {"sum": 3}
    line, day = Line(Decimal("10.50"), Currency.GBP, datetime(2027, 3, 1, tzinfo=UTC)), date(2027, 3, 1)
    for note in None, "null", "12", '"quoted"':
        assert await engine.run(jobs.largest, [Line(Decimal(1)), line], day, note) == (line, day, note)
    for text in '"quoted"', "[[$DATE]]", "null", "é\0\n", "x" * 60_000:
        assert await engine.run(jobs.echo, text=text) == text
    for value in 0, False, None, 1.5, "", {"a": [[1]]}:
        assert await engine.run(jobs.echo, value=value) == value
    assert await engine.run(jobs.echo) == [[1, 2], "[[x]]"]
    assert await engine.run(jobs.inline_double, number=2) == [4, os.getpid()]
    assert total([1]) == {"sum": 2}


async def test_a_wrong_argument_is_refused_and_makes_no_job(engine):
    day = date(2027, 3, 1)
    for function, arguments, cause in [
        (total, {"prices": ["1"]}, "prices of total does not fit its type: “Expected `int`, got `str`"),
        (total, {"prices": [1], "tax": -1}, ">= 0"),
        (total, {"prices": [object()]}, "prices of total"),
        (total, {}, "needs a value for its parameter prices"),
        (total, {"price": [1]}, "did you mean 'prices'"),
        (jobs.echo, {"text": 5}, "Expected `str`, got `int`"),
        (jobs.largest, {"lines": [], "day": "Monday"}, "day of Largest"),
        (jobs.largest, {"lines": [], "day": day, "note": 5}, "note of Largest"),
        (jobs.largest, {"lines": [{"amount": "1", "curency": "GBP"}], "day": day}, "unknown field `curency`"),
        (jobs.largest, {"lines": [{"amount": "1", "paid": "soon"}], "day": day}, "datetime"),
        (print, {}, "not an App's job"),
    ]:
        with pytest.raises(latchlog.Refused, match=cause):
            await engine.run(function, **arguments)
    assert await engine.jobs() == []


async def test_each_way_to_fail_raises_job_failed_and_the_next_job_runs(engine):
    for source, exit_code, cause in [
        ("1 / 0", 1, "division by zero"),
        ("__import__('sys').exit(3)", 3, "ended Failed"),
        ("os._exit(0)", 1, "its worker process died"),
        ("os.kill(os.getpid(), 9)", 137, "its worker process died"),
        ("object()", 0, "is not JSON"),
        ("float('nan')", 0, "NaN"),
        ("'x' * 100_000", 0, "over the limit"),
    ]:
        with pytest.raises(latchlog.JobFailed, match=cause) as failure:
            await engine.run(evaluate, source)
        assert failure.value.job.exit_code == exit_code
    assert "ZeroDivisionError" in await output_of(engine, (await engine.jobs())[0].id)
    assert "can't be written as JSON" in await output_of(engine, (await engine.jobs())[4].id)
    assert await engine.run(jobs.flaky) == (await engine.jobs("flaky"))[0].id


async def test_output_is_kept_and_masked_for_each_job_and_its_env_goes_with_it(engine, folder):
    await engine.execute(latchlog.SetProperty("Password", "open-sesame", secret=True))
    calls = [call for number in range(10) for call in [(jobs.tell, {"number": number}), (total, {"prices": []})]]
    ids = await submit_together(engine, *calls)
    for number, id in enumerate(ids[::2]):
        assert (await engine.wait(id)).result == "***"
        assert await output_of(engine, id) == f"{number} *** child of {number}\n"
    assert await engine.run(evaluate, "os.environ.get('WORD')") is None
    assert len(list((folder / "home/spool/output").iterdir())) == 10
    assert not any(b"open-sesame" in path.read_bytes() for path in folder.glob("home/spool/**/*") if path.is_file())


async def test_workers_are_kept_warm(engine):
    pids = [await engine.run(evaluate, "os.getpid()") for _ in range(30)]
    assert len(set(pids)) < 10 and os.getpid() not in pids


async def test_a_kill_a_timeout_or_a_crash_spares_the_calls_in_its_batch(engine, folder):
    await asyncio.gather(*(engine.run(total, []) for _ in range(100)))
    crash = (evaluate, {"source": "os.abort()"})
    quick = [(jobs.counted, {"name": str(number)}) for number in range(24)]
    ids = await submit_together(engine, crash, *quick[:8], (jobs.hold,), *quick[8:16], (jobs.overlong,), *quick[16:])
    crashed, killed, overlong = ids[0], ids[9], ids[18]
    [pid] = await held(folder)
    await engine.execute(latchlog.KillJob(killed))
    ended = {id: await engine.wait(id) for id in ids}
    assert [ended.pop(id).reason for id in (killed, overlong)] == ["killed", "timeout"]
    assert ended.pop(crashed).exit_code == 134 and not is_alive(pid)
    assert [job.result for job in ended.values()] == [str(number) for number in range(24)]
    assert len((folder / "runs").read_text().splitlines()) == 24


async def test_slow_jobs_run_side_by_side_and_outlive_the_engine(folder):
    async with latchlog.open("home", definitions=jobs.app) as engine:
        ids = await submit_together(engine, *[(jobs.hold,)] * 6)
        assert len(set(await held(folder, 6))) == 6

        async def all_running():
            return len(await engine.jobs(statuses=["Running"])) == 6

        await until(all_running)
    (folder / "go").touch()
    async with latchlog.open("home") as engine:
        assert [(await engine.wait(id)).result for id in ids] == ["done"] * 6
        assert await output_of(engine, ids[0]) == "let go\n"
    pids = await held(folder, 6)
    assert len(pids) == 6
    await until(lambda: not any(map(is_alive, pids)))


async def test_a_job_whose_keeper_is_killed_is_unknown_once_its_worker_is_gone(engine, folder):
    keeper = await engine.run(evaluate, "os.getppid()")
    id = await engine.submit(jobs.hold)
    [worker] = await held(folder)
    os.kill(keeper, 9)
    await until(lambda: not is_alive(keeper))
    assert await engine.run(total, []) == {"sum": 1}
    assert is_alive(worker) and (await engine.job(id)).ended_at is None
    (folder / "go").touch()
    assert (await engine.wait(id)).status == "Unknown"
    assert not is_alive(worker) and await held(folder) == [worker]


def test_replies_are_told_from_output_wherever_the_stream_is_cut():
    marker, cuts = b"\xff" + b"0123456789abcde", random.Random(1)
    replies = [Reply(result=b"r" * size) for size in (0, 10_000)]
    stream = b"".join(b"\xff012 out\xff" + b"".join(pieces_of(reply, marker)) for reply in replies)
    for _ in range(50):
        reader, position, printed, found = ReplyReader(marker), 0, b"", []
        while position < len(stream):
            start, position = position, position + cuts.randint(1, 30)
            for item in reader.feed(stream[start:position]):
                if isinstance(item, bytes):
                    printed += item
                else:
                    found.append((printed, item))
                    printed = b""
        assert found == [(b"\xff012 out\xff", reply) for reply in replies]
