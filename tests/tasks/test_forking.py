"""A `python:` task is forked from a warm parent, and can't tell."""

import os
import signal
from textwrap import dedent, indent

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


async def test_a_task_ends_as_a_program_does(site, runner):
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
