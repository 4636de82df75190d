import asyncio
import json
import os
import re
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from functools import partial

import pytest
from click.testing import CliRunner

import latchlog
from benchmarks import load, slow_disk
from benchmarks.__main__ import main
from benchmarks.census import census
from benchmarks.processes import cpu_time_s
from benchmarks.results import SideResult, judge
from benchmarks.running import CHECKOUT
from benchmarks.trial import Failed, Settings, Trial
from benchmarks.workload import OURS, Target, workload_named, workload_names
from benchmarks.workloads import soak
from latchlog.adapters.stores.postgres.connections import Address, Link
from latchlog.projections.state import State
from tests.postgres import PASSWORD, missing, running_postgres
from tests.server import Server

TINY = ["--repeats", "1", "--duration", "30ms", "--scale", "0.002", "--callers", "4"]
OPTIONAL_PEERS = {"dbos", "dramatiq", "taskiq", "redis"}
GUIDE = CHECKOUT / "docs/how-to/benchmark.md"
REFERENCE = CHECKOUT / "docs/reference/benchmarks.md"
SERVED = """
events: {Benchmark: {}, Real: {}}
jobs: {Load: {wait: [Real]}}
"""


def bench(folder, *arguments, env=None):
    """Gives the ended process and the JSON it saved."""
    saved = folder / "results.json"
    command = [sys.executable, "-m", "benchmarks", *TINY, "--directory", folder / "work", "--json", saved, *arguments]
    ended = subprocess.run(command, cwd=CHECKOUT, env=os.environ | (env or {}), capture_output=True, text=True)
    assert saved.exists(), ended.stderr
    return ended, json.loads(saved.read_text())


def tiny_trial(folder):
    return Trial(Settings(duration_s=0.02, callers=2), folder, folder)


@pytest.mark.parametrize("name", workload_names())
def test_every_workload_gives_every_figure(tmp_path, name):
    if name in ("postgres", "postgres-logs", "takeover") and (reason := missing()):
        pytest.skip(reason)
    # Each side has a process of its own in any case, so one for the program would only add its imports.
    saved = tmp_path / "results.json"
    arguments = [name, "--peers", *TINY, "--directory", str(tmp_path / "work"), "--json", str(saved)]
    ended = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert ended.exit_code == 0, ended.output
    results = json.loads(saved.read_text())
    assert len(results["rows"]) == len(workload_named(name).targets)
    absent = set()
    for row in results["rows"]:
        if row["because"] in OPTIONAL_PEERS:
            reason = results["workloads"][name][row["because"]]["skipped"]
            assert "not installed" in reason
            absent.add(reason)
        else:
            assert row["verdict"] in ("met", "short", "shown"), ended.stdout
    assert f"`{name}`" in REFERENCE.read_text()
    if absent:
        pytest.skip("; ".join(sorted(absent)))


@pytest.mark.parametrize("name", ["raise-serial", "raise-concurrent", "raise-batch", "raise-clear"])
async def test_an_engine_that_acknowledges_what_it_does_not_store_fails_the_count(tmp_path, monkeypatch, name):
    execute_many, raise_event, lost = latchlog.Engine.execute_many, latchlog.Engine.raise_event, []

    async def losing_the_first(engine, *arguments, **options):
        if lost:
            return await raise_event(engine, *arguments, **options)
        lost.append(arguments)

    monkeypatch.setattr(latchlog.Engine, "raise_event", losing_the_first)
    monkeypatch.setattr(latchlog.Engine, "execute_many", lambda engine, commands: execute_many(engine, commands[1:]))
    with pytest.raises(Failed, match="the count is wrong"):
        await workload_named(name).sides[OURS].measure(tiny_trial(tmp_path))


class VirtualClock:
    def __init__(self):
        self.now_s = 0.0

    def __call__(self):
        return self.now_s

    async def sleep(self, delay_s):
        self.now_s += delay_s


async def latencies_ms(services_ms, rate):
    clock, left_ms = VirtualClock(), iter(services_ms)
    duration_s = len(services_ms) / rate
    latencies_s = await load.at_rate(
        lambda _: clock.sleep(next(left_ms) / 1000), 1, duration_s, rate, clock, clock.sleep
    )
    return [round(each * 1000) for each in latencies_s]


async def test_a_fixed_rate_counts_the_time_spent_queueing():
    # A call is due every 10 ms.
    assert await latencies_ms([4] * 4, rate=100) == [4, 4, 4, 4]
    assert await latencies_ms([25] * 4, rate=100) == [25, 40, 55, 70]
    assert await latencies_ms([1, 41, 1, 1, 1, 1, 1], rate=100) == [1, 41, 32, 23, 14, 5, 1]


async def test_a_fixed_rate_sends_without_waiting_for_answers():
    clock, sent, all_sent = VirtualClock(), [], asyncio.Event()

    async def call(caller):
        sent.append(round(clock() * 1000))
        if len(sent) == 3:
            all_sent.set()
        await all_sent.wait()

    await load.at_rate(call, 3, 0.03, 100, clock, clock.sleep)
    assert sent == [10, 20, 30]


async def test_a_side_that_falls_far_behind_a_fixed_rate_fails():
    with pytest.raises(Failed, match="behind 100 calls a second"):
        await latencies_ms([20_000] * 4, rate=100)


def test_percentiles_are_by_nearest_rank():
    assert load.percentiles(range(200, 0, -1)) == {"p50_s": 100, "p90_s": 180, "p99_s": 198, "max_s": 200}


def rates(*figures):
    return SideResult([{"rate": figure} for figure in figures])


@pytest.mark.parametrize(
    ("bound", "peer", "verdict", "ratio"),
    [
        ({"at_least": 3}, rates(10, 1, 11), "met", 3),
        ({"at_least": 3.1}, rates(10), "short", 3),
        ({"at_most": 3}, rates(10), "met", 3),
        ({"at_most": 2.9}, rates(10), "short", 3),
        ({}, rates(10), "shown", 3),
        ({"at_least": 3}, SideResult(failed="it crashed"), "failed", None),
        ({"at_least": 3}, SideResult(skipped="not installed"), "skipped", None),
        ({"at_least": 3}, rates(0), "failed", None),
    ],
)
def test_a_row_is_judged_by_the_ratio_of_medians_or_not_at_all(bound, peer, verdict, ratio):
    row = judge("any", Target("rate", "peer", **bound), {OURS: rates(900, 30, 20), "peer": peer})
    assert (row.verdict, row.ratio, row.figure) == (verdict, ratio, 30)


def test_a_growth_row_whose_side_failed_says_so(tmp_path):
    bench(tmp_path, "growth-history")
    (larger,) = (tmp_path / "work").glob("mixed-20000-*/log.db")
    larger.write_bytes(b"damaged" * 1000)
    ended, results = bench(tmp_path, "growth-history")
    assert ended.returncode == 1
    assert {(row["verdict"], row["figure"], row["ratio"]) for row in results["rows"]} == {("failed", None, None)}
    assert "failed: tenfold" in ended.stdout


def test_only_commits_that_wait_for_the_disk_are_delayed(tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(sqlite3, "connect", sqlite3.connect)
    monkeypatch.setattr(slow_disk, "sleep", waits.append)
    slow_disk.delay_commits(0.005)
    with closing(sqlite3.connect(tmp_path / "test.db", isolation_level=None)) as database:
        database.executescript("PRAGMA synchronous = FULL; CREATE TABLE numbers (number)")
        add = "INSERT INTO numbers VALUES (1)"
        database.execute(add)
        database.execute("SELECT * FROM numbers")
        assert waits == [0.005]
        for statement in ("BEGIN", add, add):
            database.cursor().execute(statement)
        database.commit()
        assert waits == [0.005] * 2
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute(add)
        assert waits == [0.005] * 2


async def test_a_commit_delay_reaches_the_engine(tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(sqlite3, "connect", sqlite3.connect)
    monkeypatch.setattr(slow_disk, "sleep", waits.append)
    slow_disk.delay_commits(0.005)
    await workload_named("raise-serial").sides[OURS].measure(trial := tiny_trial(tmp_path))
    with closing(sqlite3.connect(trial.home / "log.db")) as database:
        assert len(waits) >= database.execute("SELECT count(*) FROM commits").fetchone()[0] > 0


def test_results_are_compared_plotted_profiled_and_written_as_markdown(tmp_path):
    _, earlier = bench(tmp_path, "http-raise", "--rate", "200")
    earlier["rows"][0]["figure"] = 12_345
    (tmp_path / "earlier.json").write_text(json.dumps(earlier), "utf-8-sig")
    options = ["--compare", tmp_path / "earlier.json", "--plot", tmp_path / "plot.svg", "--markdown", "--profile"]
    ended, _ = bench(tmp_path, "http-raise", "--rate", "200", *options)
    assert re.search(r"^\| http-raise \| p99 \|.*\| 12,345 s \| -100% \|", ended.stdout, re.MULTILINE), ended.stderr
    assert "An fsync takes" in ended.stdout
    assert "http-raise: p99" in (tmp_path / "plot.svg").read_text()
    assert "in the caller" in ended.stderr and "in the server" in ended.stderr


async def test_a_running_server_keeps_its_definitions_and_events(tmp_path):
    with Server(tmp_path / "served", SERVED) as server:
        against = partial(bench, tmp_path, "--url", server.url, env={"LATCHLOG_TOKEN": server.token})
        async with latchlog.connect(server.url, server.token) as client:
            await client.raise_event("Real")
            start = (await client.raise_event("Benchmark", comment="its own")).position

            for event, cause in (("Real", "would set off 'Load'"), ("Absent", "no event named 'Absent'")):
                ended, _ = against("http-raise", "--event", event)
                assert ended.returncode == 1 and cause in ended.stdout
            assert (await client.status()).position == start

            ended, results = against()
            assert ended.returncode == 0, ended.stdout
            assert set(results["workloads"]) == {"cli", "http-batch", "http-raise", "stream"}
            assert {(entry.type, entry.event) async for entry in client.entries(start)} == {
                ("event.queued", "Benchmark")
            }
            assert server.token not in json.dumps(results) + ended.stdout


def test_cpu_time_counts_work_far_shorter_than_a_clock_tick():
    first, second, third = (cpu_time_s(os.getpid()) for _ in range(3))
    assert first < second < third


def test_variables_that_name_a_real_engine_are_ignored(tmp_path):
    real = {"LATCHLOG_HOME": str(tmp_path / "real"), "LATCHLOG_STORE": "not a URL", "LATCHLOG_URL": "not a URL"}
    ended, _ = bench(tmp_path, "raise-serial", "cli", env=real)
    assert ended.returncode == 0, ended.stdout
    assert not (tmp_path / "real").exists()


async def test_a_store_is_left_as_it_was_and_its_password_is_not_saved(tmp_path):
    if reason := missing():
        pytest.skip(reason)
    with running_postgres() as server, closing(Link(Address(url := server.new_url()))) as link:
        async with latchlog.open(tmp_path / "real", store=url):
            pass
        holdings = "SELECT array_agg(nspname ORDER BY nspname), (SELECT count(*) FROM commits) FROM pg_namespace"
        before = await link.fetch(holdings)
        ended, results = bench(tmp_path, "raise-batch", "--store", url, "--markdown")
        assert ended.returncode == 0, ended.stdout
        assert await link.fetch(holdings) == before
    assert PASSWORD not in json.dumps(results) + ended.stdout


async def test_the_workload_in_the_guide_runs(tmp_path):
    (source,), module = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL), {}
    exec(source, module)
    await module["WORKLOAD"].sides[OURS].measure(trial := tiny_trial(tmp_path))
    assert trial.figures["rate"] > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["raise-serail"], "did you mean 'raise-serial'"),
        (["--duration", "5"], "without a unit"),
        (["--duration", "0s"], "more than zero"),
        (["--scale", "nan"], "more than zero"),
        (["rebuild", "--rate", "10"], "rebuild can't be run with --rate"),
        (["--store", "log.db"], "postgresql://"),
        (["--plot", "plot.txt"], ".png"),
        (["--json", "absent/results.json"], "absent is not a folder"),
        (["--compare", __file__], "is not a result"),
    ],
)
def test_a_bad_option_is_refused_before_anything_runs(arguments, cause):
    outcome = CliRunner().invoke(main, arguments)
    assert outcome.exit_code and cause in outcome.output


def test_the_soak_sees_the_state_grow_though_the_collector_does_not_list_it():
    holder = [State()]
    before = census()
    holder[0].erased_keys |= dict.fromkeys("abc")
    assert "State.erased_keys" in soak.growing([before], [census()])


def test_the_census_counts_a_container_that_holds_itself_once():
    holder = [State()]
    before = census()["State.erased_keys"]
    holder[0].erased_keys["itself"] = holder[0].erased_keys
    assert census()["State.erased_keys"] == before + 1


def test_the_soak_lets_a_bounded_container_fill_but_not_overflow():
    name, most = "TaskTracker._settled_earlier", soak.MOST_SETTLED
    assert not soak.growing([Counter({name: 1})], [Counter({name: most})])
    assert soak.growing([Counter({name: 1})], [Counter({name: most + 1})]) == {name: (1, most + 1)}
