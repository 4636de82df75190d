import asyncio
import os
import sys
import time

import pytest

from latchlog.adapters.tasks.inline import imports
from latchlog.engine.model.definitions import Task
from latchlog.engine.model.records import Secret, TakenEvent
from tests.tasks.harness import PASSWORD, SECRET, ends
from tests.waiting import until

MODULE = """
import asyncio, os, pathlib, sys, time
here = pathlib.Path(__file__).parent

def nothing(): return 5
def pid(): return str(os.getpid())
async def later():
    await asyncio.sleep(0)
    return "done\\n"
def wrapped(): return later()
def context(task):
    task.events[0].data["rows"] += 1
    return f"{task.job_name} {task.date:%d} {task.parameters.pop('REGION')} {task.env['KEY']} {task.events[0].data}"
def fails(task): raise ValueError(f"bad key {task.env['KEY']} \\udce9")
def silent(): raise KeyError
def looks_up(): return {}["region"]
async def exits(): sys.exit(3)
def exits_well(): sys.exit()
def exits_256(): sys.exit(256)
def complains(): sys.exit("no feed")
def rambles(): return "x" * 1_000_000
def shout(): print(sys.stdin.read().upper(), end="")

def count():
    with open(here / "runs", "a") as file:
        file.write("run\\n")
def blocks():
    count()
    while not (here / "go").exists():
        time.sleep(0.01)
async def waits():
    count()
    await asyncio.Event().wait()
async def brief():
    count()
    await asyncio.sleep(0.05)
"""

both_ways = pytest.mark.parametrize("inline", [False, True], ids=["process", "inline"])


@pytest.fixture(autouse=True)
def module(site):
    (site.directory / "work.py").write_text(MODULE)


def call(site, function, inline=True, **fields):
    return site.launch(Task(python=f"work:{function}", inline=inline), **fields)


@both_ways
async def test_how_a_function_ends_gives_the_exit_code_and_description(site, runner, inline):
    expected = {
        "nothing": (0, None),
        "later": (0, "done"),
        "wrapped": (0, "done"),
        "silent": (1, "KeyError"),
        "looks_up": (1, "KeyError: 'region'"),
        "exits": (3, None),
        "exits_well": (0, None),
        "exits_256": (1, None),
        "complains": (1, "no feed"),
        "rambles": (0, "x" * 4096),
        "absent": (1, "the module 'work' has no function named 'absent'"),
    }
    outcomes = {name: await site.run(runner, call(site, name, inline)) for name in expected}
    assert {name: (ended.exit_code, ended.description) for name, ended in outcomes.items()} == expected


@both_ways
async def test_a_missing_module_is_named(site, runner, inline):
    ended = await site.run(runner, site.launch(Task(python="no_such_module:main", inline=inline)))
    assert (ended.exit_code, ended.description) == (1, "No module named 'no_such_module'")


@both_ways
async def test_only_an_inline_function_shares_the_engines_process(site, runner, inline):
    ended = await site.run(runner, call(site, "pid", inline))
    assert (int(ended.description) == os.getpid()) == inline


@both_ways
async def test_a_function_with_an_argument_gets_its_own_copy_of_the_context(site, runner, inline):
    events = (TakenEvent(1, "A", data={"rows": 1}),)
    launch = call(site, "context", inline, env={"KEY": (SECRET,)}, parameters={"REGION": "EU"}, events=events)
    assert (await site.run(runner, launch)).description == "Job 01 EU *** {'rows': 2}"
    assert (launch.parameters, events[0].data) == ({"REGION": "EU"}, {"rows": 1})


@both_ways
async def test_an_exception_leaves_a_masked_traceback(site, runner, inline):
    launch = call(site, "fails", inline, env={"KEY": (SECRET,)})
    ended = await site.run(runner, launch)
    assert (ended.exit_code, ended.description) == (1, "bad key *** ?")
    assert b"in fails" in site.output(launch)
    assert ended.output.size == len(site.output(launch))
    assert PASSWORD.encode() not in site.spool_bytes()


@both_ways
async def test_directories_may_hold_modules_of_the_same_name(site, runner, inline):
    for name in ("north", "south"):
        directory = site.directory / name
        (directory / "lib").mkdir(parents=True)
        (directory / "json").mkdir()
        (directory / "settings.py").write_text(f"NAME = {name!r}")
        (directory / "lib" / "names.py").write_text("from settings import NAME")
        (directory / "main.py").write_text("def run():\n import json, lib.names\n return json.dumps(lib.names.NAME)")
    for name in ("north", "south", "north"):
        launch = site.launch(Task(python="main:run", inline=inline), directory=site.directory / name)
        assert (await site.run(runner, launch)).description == f'"{name}"'


async def test_inline_modules_are_imported_one_at_a_time(site, runner):
    (site.directory / "visits.py").write_text("inside = []")
    body = (
        "import time, visits\nvisits.inside += [1]\ntime.sleep(0.2)\nseen = len(visits.inside)\nvisits.inside.pop()\n"
    )
    launches = []
    for name in ("east", "west"):
        (site.directory / f"{name}.py").write_text(f"{body}def run(): return str(seen)")
        launches.append(site.launch(Task(python=f"{name}:run", inline=True)))
    endings = await asyncio.gather(*(site.run(runner, launch) for launch in launches))
    assert [ending.description for ending in endings] == ["1", "1"]


async def test_an_import_that_hangs_holds_up_only_the_tasks_of_its_module(site, runner, monkeypatch):
    monkeypatch.setattr(imports, "_LONGEST_TURN_S", 0.05)
    (site.directory / "stuck.py").write_text("from work import blocks, pid\nblocks()")
    stuck = [site.launch(Task(python="stuck:pid", inline=True)) for _ in range(3)]
    for launch in stuck:
        runner.launch(launch)
    await until(lambda: site.read("runs"))
    assert (await site.run(runner, call(site, "nothing"))).exit_code == 0
    site.go()
    assert [(await site.ended(launch)).exit_code for launch in stuck] == [0, 0, 0]
    assert site.read("runs") == "run\n"


async def test_a_function_can_be_part_of_a_pipe(site, runner):
    launch = site.launch("echo rows", Task(python="work:shout", inline=True))
    runner.launch(launch)
    await site.ended(launch, 1)
    assert site.output(launch, 1) == b"ROWS\n"


async def test_an_embedding_program_shares_its_own_module(site, runner, monkeypatch):
    (site.directory / "embedder.py").write_text("calls = []\ndef note(): calls.append(1)")
    monkeypatch.syspath_prepend(site.directory)
    await site.run(runner, site.launch(Task(python="embedder:note", inline=True)))
    assert sys.modules.pop("embedder").calls == [1]


async def test_inline_tasks_run_once_each_with_no_files(site, runner):
    before = site.spool_bytes()
    launches = [call(site, name) for name in ("nothing", "later") * 1000]
    for launch in launches * 2:
        runner.launch(launch)
    await until(lambda: len(site.reports) >= 4000)
    assert sorted((ended.job, ended.exit_code) for ended in ends(site.reports)) == [(each.job, 0) for each in launches]
    assert site.spool_bytes() == before


async def test_blocking_inline_functions_do_not_wait_for_each_other(site, runner):
    for _ in range(80):
        runner.launch(call(site, "blocks"))
    await until(lambda: site.read("runs").count("run") == 80)
    site.go()
    await until(lambda: len(ends(site.reports)) == 80)


async def test_an_inline_task_with_a_missing_secret_does_not_start(site, runner):
    ended = await site.run(runner, call(site, "count", env={"KEY": (Secret("Gone", "1"),)}))
    assert (site.reports, ended.exit_code, ended.error) == ([ended], None, "the secret 'Gone' is missing")


async def test_stop_cancels_a_coroutine_even_before_it_begins(site, runner):
    running, unbegun = call(site, "waits"), call(site, "waits")
    runner.launch(running)
    await until(lambda: site.read("runs"))
    runner.launch(unbegun)
    for launch in (running, unbegun):
        runner.stop(launch.tasks[0].id)
    assert [(await site.ended(launch)).exit_code for launch in (running, unbegun)] == [143, 143]
    assert site.read("runs") == "run\n"


async def test_a_thread_that_outlasts_a_stop_is_lost(site, runner):
    launch = call(site, "blocks")
    runner.launch(launch)
    await until(lambda: site.read("runs"))
    runner.stop(launch.tasks[0].id)
    assert (await site.ended(launch)).lost


async def test_a_clean_stop_lets_brief_inline_tasks_finish_and_loses_the_rest(site):
    brief, endless = call(site, "brief"), call(site, "waits")
    async with site.runner() as runner:
        runner.launch(brief)
        runner.launch(endless)
        await until(lambda: site.read("runs") == "run\nrun\n")
    assert [(ended.job, ended.lost) for ended in ends(site.reports)] == [(brief.job, False), (endless.job, True)]


async def test_an_inline_task_is_lost_after_a_crash_but_not_after_a_store_failure(site):
    inherited, finished, in_doubt = (call(site, "count") for _ in range(3))
    async with site.runner() as runner:
        assert [ended.lost for ended in await site.recover(runner, inherited)] == [True]
        site.durable = False
        outcome = await site.run(runner, finished)
        assert outcome in await site.recover(runner, finished, in_doubt)
        assert (await site.ended(in_doubt)).exit_code == 0
    assert site.read("runs") == "run\nrun\n"


@pytest.mark.parametrize("is_on_path", [False, True])
async def test_an_inline_task_leaves_no_bytecode_that_would_hide_an_edit_of_the_same_second(
    site, runner, monkeypatch, is_on_path
):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    if is_on_path:
        monkeypatch.syspath_prepend(site.directory)
    source = site.directory / f"fresh_{is_on_path}.py"
    # Ahead of the clock, so that the file is as fresh for both tasks however long they take.
    second = int(time.time()) + 100
    for word, function in ("one", "main"), ("two", "again"):
        source.write_text(f"main = again = lambda: {word!r}")
        os.utime(source, (second, second))
        ended = await site.run(runner, site.launch(Task(python=f"{source.stem}:{function}", inline=True)))
        assert ended.description == word
        # As a restart of the engine would.
        for name in [name for name in sys.modules if name.endswith(source.stem)]:
            del sys.modules[name]


async def test_a_task_can_compile_a_file_that_it_has_just_written(site, runner):
    program = "import py_compile\ndef main(): open('new.py', 'w').close(); py_compile.compile('new.py')"
    (site.directory / "builder.py").write_text(program)
    assert (await site.run(runner, site.launch(Task(python="builder:main")))).exit_code == 0
