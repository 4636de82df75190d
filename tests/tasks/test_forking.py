"""A `python:` task is forked from a warm parent, and can't tell."""

import os
import signal
import subprocess
import sys
import time
from textwrap import dedent, indent

import pytest

from latchlog.engine.model.definitions import Task
from tests.tasks.harness import is_alive
from tests.waiting import until

PRELUDE = """
import os, time

def note(name, value):
    with open(name, "w") as file:
        print(value, file=file)

def until_go():
    while not os.path.exists("go"):
        time.sleep(0.02)
"""


def calling(site, body, **fields):
    (site.directory / "work.py").write_text(f"{PRELUDE}\ndef main():\n{indent(dedent(body), '    ')}\n")
    return site.launch(Task(python="work:main"), **fields)


def settle(site, files):
    """Writes the files, and dates everything back, so that the warm parent compiles it for its children."""
    for name, text in files.items():
        (site.directory / name).parent.mkdir(exist_ok=True)
        (site.directory / name).write_text(dedent(text))
    long_ago = time.time() - 100
    for path in site.directory, *site.directory.rglob("*"):
        os.utime(path, (long_ago, long_ago))


async def test_tasks_share_a_parent_that_is_not_the_keeper_and_nothing_else(site, runner):
    await site.run(runner, site.launch("echo $PPID > keeper"))
    body = """
        import json, random
        seen = hasattr(json, "mark"), os.environ.get("LEFT"), os.environ.get("OWN"), os.getsid(0) == os.getpid()
        json.mark = os.environ["LEFT"] = "1"
        return {"parent": os.getppid(), "seen": seen, "random": random.random()}
    """
    first = (await site.run(runner, calling(site, body, env={"OWN": "1"}))).result
    second = (await site.run(runner, calling(site, body))).result
    assert first["parent"] == second["parent"] != await site.pid_in("keeper")
    assert (first["seen"], second["seen"]) == ([False, None, "1", True], [False, None, None, True])
    assert first["random"] != second["random"]


async def test_variables_that_python_reads_as_it_starts_take_effect(site, runner, tmp_path):
    (tmp_path / "elsewhere.py").touch()
    launch = calling(site, "import elsewhere; return time.tzname[0]", env={"PYTHONPATH": str(tmp_path), "TZ": "ABC-3"})
    assert (await site.run(runner, launch)).description == "ABC"


@pytest.mark.parametrize("is_precompiled", [False, True])
async def test_a_task_ends_as_a_program_does(site, runner, is_precompiled):
    body = """
        import atexit, ctypes, gzip, io, sys, threading
        global unclosed, packed
        sys.kept = open("kept", "w")
        unclosed, packed = open("unclosed", "w"), gzip.open("packed.gz", "wt")
        for file in unclosed, packed, sys.kept:
            file.write("whole")
        sys.stdout = io.TextIOWrapper(sys.stdout.buffer)
        atexit.register(print, "at exit")
        threading.Timer(0.05, print, ["thread"]).start()
        sys.exit(3)
    """
    launch = calling(site, body)
    if is_precompiled:
        settle(site, {})
    assert (await site.run(runner, launch)).exit_code == 3
    assert (site.output(launch), site.read("unclosed"), site.read("kept")) == (b"thread\nat exit\n", "whole", "whole")
    assert (await site.run(runner, site.launch('test "$(gzip -dc packed.gz)" = whole'))).exit_code == 0


async def test_a_kill_finds_a_daemon_that_only_forked(site, runner):
    body = """
        if not os.fork():
            os.setsid()
            if os.fork():
                os._exit(0)
            note("daemon", os.getpid())
        else:
            os.wait()
            note("parent", os.getpid())
        until_go()
    """
    runner.launch(launch := calling(site, body))
    daemon, _ = await site.pid_in("daemon"), await site.pid_in("parent")
    runner.stop(launch.tasks[0].id)
    assert (await site.ended(launch)).exit_code == 143
    assert not is_alive(daemon)


async def test_a_task_whose_parent_is_killed_goes_on_and_the_next_gets_a_new_parent(site, runner):
    runner.launch(launch := calling(site, 'note("parent", os.getppid()); until_go(); print("went on")'))
    os.kill(parent := await site.pid_in("parent"), signal.SIGKILL)
    await until(lambda: not is_alive(parent))
    assert (await site.run(runner, calling(site, 'return "next"'))).description == "next"
    site.go()
    assert (await site.ended(launch)).lost
    assert site.output(launch) == b"went on\n"


async def test_a_missing_directory_is_named(site, runner):
    ended = await site.run(runner, site.launch(Task(python="work:main"), directory=site.directory / "gone"))
    assert ended.exit_code is None and "cannot enter the directory" in ended.error


async def test_a_precompiled_module_is_imported_afresh_by_each_task_and_as_python_would(site, runner):
    source = """
        import os, sys
        import shop
        importer = sys._getframe(1).f_code.co_name
        pid = os.getpid()
        def main():
            names = [__name__, __package__, __file__, __spec__.origin, type(__loader__).__name__, shop.__path__]
            return {"importer": importer, "seen": [pid == os.getpid(), shop.work.main is main, *names]}
    """
    settle(site, {"shop/__init__.py": "", "shop/work.py": source})
    task = Task(python="shop.work:main")
    first, second = [(await site.run(runner, site.launch(task))).result for _ in range(2)]
    plain = (await site.run(runner, site.launch(task, env={"TZ": "ABC-3"}))).result
    assert first["importer"] == "import_precompiled" != plain["importer"]
    assert first["seen"] == second["seen"] == plain["seen"]


async def test_a_precompiled_module_gives_way_to_any_change(site, runner):
    async def run():
        ended = await site.run(runner, site.launch(Task(python="work:main")))
        return ended.description

    settle(site, {"work.py": "def main(): return 'first'"})
    assert await run() == "first"
    settle(site, {"work.py": "def main(): return 'edited'"})
    assert await run() == "edited"
    (site.directory / "work.py").write_text("def main(): return 'just now'")
    assert await run() == "just now"
    settle(site, {"work.py": "def main(:"})
    assert "work.py, line 1" in await run()
    settle(site, {"work/__init__.py": "def main(): return 'a package'"})
    assert await run() == "a package"


@pytest.mark.parametrize(
    ("package", "printed"),
    [("from shop import work", b"imported\n"), ("__path__[:] = ['elsewhere']", b"elsewhere\n")],
)
async def test_a_package_has_its_say_in_importing_a_precompiled_module(site, runner, package, printed):
    source = "print({!r}); main = lambda: None".format
    files = {"shop/__init__.py": package, "shop/work.py": source("imported"), "elsewhere/work.py": source("elsewhere")}
    settle(site, files)
    await site.run(runner, launch := site.launch(Task(python="shop.work:main")))
    assert site.output(launch) == printed


async def test_tasks_that_are_forked_together_hold_none_of_each_others_files(site, runner):
    calling(site, "return str(len(os.listdir('/dev/fd')))")
    launches = [site.launch(Task(python="work:main")) for _ in range(20)]
    for launch in launches:
        runner.launch(launch)
    assert {(await site.ended(launch)).description for launch in launches} == {"5"}


async def test_tasks_that_wait_for_a_parent_that_dies_run_once_and_can_be_stopped_meanwhile(site, runner):
    parent = int((await site.run(runner, calling(site, "return str(os.getppid())"))).description)
    os.kill(parent, signal.SIGSTOP)
    waiting = calling(site, "until_go(); print('ran once')")
    stopped = site.launch(Task(python="work:main"))
    runner.launch(waiting)
    runner.launch(stopped)
    runner.stop(stopped.tasks[0].id)
    assert (await site.run(runner, site.launch("true"))).exit_code == 0
    os.kill(parent, signal.SIGKILL)
    assert (await site.ended(stopped)).error == "it was stopped before it started"
    site.go()
    assert (await site.ended(waiting)).exit_code == 0
    assert site.output(waiting) == b"ran once\n"


async def test_a_parent_that_hangs_is_replaced_and_its_tasks_can_be_stopped(site, runner):
    body = 'note("parent", os.getppid()); open("runs", "a").write("run "); os.environ.get("WAIT") and until_go()'
    runner.launch(running := calling(site, body, env={"WAIT": "1"}))
    parent = await site.pid_in("parent")
    await until(lambda: site.read("runs"))
    os.kill(parent, signal.SIGSTOP)
    try:
        runner.stop(running.tasks[0].id)
        runner.launch(waiting := site.launch(Task(python="work:main")))
        runner.launch(stopped := site.launch(Task(python="work:main")))
        runner.stop(stopped.tasks[0].id)
        assert (await site.ended(stopped)).error == "it was stopped before it started"
        assert (await site.ended(running)).lost
        assert (await site.run(runner, calling(site, body))).exit_code == 0
    finally:
        os.kill(parent, signal.SIGCONT)
    assert (await site.ended(waiting)).exit_code == 0
    await until(lambda: not is_alive(parent))
    assert site.read("runs") == "run " * 3


def test_a_keeper_with_over_a_thousand_open_files_still_forks(tmp_path):
    program = """
        import asyncio, os, resource
        from latchlog.adapters.tasks.keeper.fork_client import ForkServer
        from latchlog.adapters.tasks.interpreter import module_command

        async def main():
            resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
            held = [os.dup(0) for _ in range(1100)]
            server = ForkServer(list(map(os.fsencode, module_command("programs.fork_server"))), dict(os.environb))
            server.close()
            print(os.waitpid(server.pid, 0)[1])

        asyncio.run(main())
    """
    assert subprocess.check_output([sys.executable, "-c", dedent(program)], stdin=subprocess.DEVNULL) == b"0\n"


@pytest.mark.parametrize("env", [{}, {"TZ": "ABC-3"}], ids=["forked", "new interpreter"])
async def test_an_edit_that_keeps_the_size_and_the_second_is_used(site, runner, env):
    (site.directory / "work.py").write_text("from helper import main")
    # Ahead of the clock, so that the file is as fresh for both tasks however long they take.
    second = int(time.time()) + 100
    for word in "one", "two":
        (site.directory / "helper.py").write_text(f"def main(): return {word!r}")
        os.utime(site.directory / "helper.py", (second, second))
        assert (await site.run(runner, site.launch(Task(python="work:main"), env=env))).description == word
