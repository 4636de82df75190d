"""What an inline task's processes and threads print reaches the engine's own output, so that is masked too."""

import subprocess
import sys

import pytest

PROGRAM = """
import asyncio, os, resource, subprocess, sys, threading, latchlog

def leak(task):
    key = task.env["KEY"]
    subprocess.run(["echo", "process", key])
    os.system(f"echo shell {key} >&2")
    thread = threading.Thread(target=print, args=("thread", key), kwargs={"flush": True})
    thread.start(), thread.join()

async def main():
    jobs = {"Leak": {"python": "program:leak", "inline": True, "env": {"KEY": "[[Key]]"}}}
    async with latchlog.open("home", {"jobs": jobs}) as engine:
        for value in "first-s3cret", "second-passw0rd":
            await engine.execute(latchlog.SetProperty("Key", value, secret=True))
            print((await engine.wait(await engine.submit("Leak"))).status, flush=True)
        if sys.argv[1] == "crashes":
            os._exit(1)
    print("the end", os.fstat(1).st_ino == output)

if __name__ == "__main__":
    output = os.fstat(1).st_ino
    if sys.argv[1] == "is busy":
        resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
        connections = [os.dup(1) for _ in range(1100)]
    asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("how", "ending"), [("stops", "the end True\n"), ("is busy", "the end True\n"), ("crashes", "")]
)
def test_processes_and_threads_of_an_inline_task_are_masked(tmp_path, how, ending):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, "program.py", how], cwd=tmp_path, capture_output=True, text=True, timeout=90)
    assert done.stdout == "process ***\nthread ***\nFinishedOk\n" * 2 + ending
    assert done.stderr == "shell ***\n" * 2
