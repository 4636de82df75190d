"""Apps behind the real program: `module:app`, scripts, clients, agents, and SIGKILL."""

import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing, suppress

import pytest

import latchlog
from tests.agent.harness import Site
from tests.apps import jobs
from tests.checkout import CHECKOUT
from tests.cli.running import Cli
from tests.http.helpers import do
from tests.program import PROGRAM
from tests.server import Server
from tests.waiting import until

SHOP = """
import latchlog

app = latchlog.App()

@app.job
def price(count: int, label: str = "") -> int:
    import rates
    return count * rates.EACH
"""
SCRIPT = """
import asyncio, os, latchlog

app = latchlog.App()

@app.job
def where() -> int:
    return os.getpid()

async def main():
    async with latchlog.open("home", definitions=app) as engine:
        print(await engine.run(where) != os.getpid())

"""
CALLER = """
import asyncio, itertools, sys, latchlog
from tests.apps.jobs import counted

async def main():
    async def call(numbers):
        for number in numbers:
            name = f"{sys.argv[1]}-{number}"
            id = await engine.submit(counted, {"name": name})
            sys.stdout.write(f"{name} {id}\\n")
            sys.stdout.flush()
            await engine.wait(id)

    async with latchlog.connect(home="home", retry_for=120) as engine:
        await asyncio.gather(*map(call, [itertools.count()] * 32))

asyncio.run(main())
"""


@pytest.fixture
def server(folder):
    with Server(folder / "home", "tests.apps.jobs:app", env={"PYTHONPATH": str(CHECKOUT)}) as server:
        yield server


def program(folder, *arguments):
    command = [*PROGRAM, *arguments]
    env = Cli(folder).env | {"LATCHLOG_HOME": str(folder / "home")}
    return subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


async def test_the_program_takes_an_app_and_workers_take_new_code_at_apply(folder):
    (folder / "shop.py").write_text(SHOP)
    (folder / "rates.py").write_text("EACH = 2")
    assert "is valid: 1 job" in program(folder, "validate", "shop:app").stdout
    assert "did you mean 'app'" in program(folder, "validate", "shop.py:ap").stdout
    with Server(folder / "home", "shop:app") as server, server.http() as http:
        async with server.connect() as client:

            async def price():
                return await client.wait(await client.submit("price", {"count": 3}))

            assert (await price()).result == 6
            refused = program(folder, "submit", "price", "--parameter", "count=three")
            assert refused.returncode and "count of price does not fit its type" in refused.stdout
            assert "does not fit" in do(http, "job.submit", job="price", parameters={"count": "1.5"}).text
            assert "Nothing to change" in program(folder, "apply", "shop:app").stdout

            (folder / "rates.py").write_text("EACH = 20")
            assert "1 changed" in program(folder, "apply", "shop:app").stdout
            assert (await price()).result == 60

            (folder / "shop.py").write_text(SHOP + "1 / 0")
            assert "shop.py:10: can't be imported: ZeroDivisionError" in program(folder, "apply", "shop:app").stdout


@pytest.mark.parametrize(
    ("ending", "cause"), [("1 / 0", "division by zero"), ("__import__('os').abort()", "exited with 134")]
)
async def test_a_module_that_a_worker_cannot_import_fails_its_jobs(folder, monkeypatch, ending, cause):
    monkeypatch.delitem(sys.modules, "shop", raising=False)
    (folder / "shop.py").write_text(SHOP)
    async with latchlog.open("home", definitions="shop:app") as engine:
        (folder / "shop.py").write_text(SHOP + ending)
        for id in [await engine.submit("price", {"count": 1}) for _ in range(2)]:
            job = await engine.wait(id)
            assert job.status == "Failed" and cause in job.description


@pytest.mark.parametrize("ending", ["asyncio.run(main())", "if __name__ == '__main__':\n    asyncio.run(main())"])
def test_a_script_is_not_run_again_by_its_workers(folder, ending):
    (folder / "my-script.py").write_text(
        SCRIPT + ending.replace("asyncio.run", "open('ran', 'a').write('x'); asyncio.run")
    )
    assert subprocess.check_output([sys.executable, "my-script.py"], text=True) == "True\n"
    assert (folder / "ran").read_text() == "x"


async def test_a_client_runs_functions_on_the_engine_and_on_an_agent(server, folder):
    with closing(Site(folder, server)) as site:
        site.agent()
        async with server.connect() as client:
            assert not (await client.apply(jobs.app, dry_run=True)).removed
            assert await client.run(jobs.total, prices=[1, 2]) == {"sum": 4}
            with pytest.raises(latchlog.JobFailed, match="division by zero"):
                await client.run(jobs.evaluate, "1 / 0")
            results = [await client.run(jobs.remote, number) for number in range(8)]
            assert [result[:2] for result in results] == [("one", number) for number in range(8)]
            assert len({result[2] for result in results}) < 8
            assert site.output((await client.jobs("remote"))[0].id) == "from afar\n"


async def test_sigkill_under_load_loses_no_acknowledged_call_and_runs_none_twice(server, folder):
    def lines(name):
        return [line.split() for line in (folder / name).read_text().split("\n")[:-1]]

    async def more_runs():
        wanted = len(lines("runs")) + 100
        await until(lambda: len(lines("runs")) > wanted)

    (folder / "runs").touch()
    workers_killed = 0
    for turn in range(3):
        with (folder / "acknowledged").open("ab") as acknowledged:
            caller = subprocess.Popen([sys.executable, "-c", CALLER, str(turn)], stdout=acknowledged, env=server.env)
        try:
            await more_runs()
            server.kill()
            server.start()
            for _ in range(3):
                await more_runs()
                with suppress(ProcessLookupError):
                    os.kill(int(lines("runs")[-1][1]), signal.SIGKILL)
                    workers_killed += 1
            await more_runs()
        finally:
            caller.kill()
            caller.wait()

    async with server.connect() as client:
        for job in await client.jobs():
            if job.ended_at is None:
                await client.wait(job.id)
        ended = {job.id: job for job in await client.jobs()}
    runs = Counter(name for name, _ in lines("runs"))
    assert set(runs.values()) == {1}
    assert len({job.parameters["name"] for job in ended.values()}) == len(ended)
    assert len(lines("acknowledged")) > 1000
    assert all(ended[int(id)].parameters["name"] == name for name, id in lines("acknowledged"))
    # Only a call that a worker was killed in may fail, and it says so.
    failed = [job for job in ended.values() if job.status != "FinishedOk"]
    assert len(failed) <= workers_killed and all((job.status, job.exit_code) == ("Failed", 137) for job in failed)
    assert all(
        job.result == job.parameters["name"] and job.result in runs for job in ended.values() if job not in failed
    )


@pytest.mark.parametrize(
    ("body", "main"),
    [
        ("return RATE", "if True"),
        ("return multiprocessing.get_context('spawn').Pool(1).apply(rate)", "if __name__ == '__main__'"),
    ],
    ids=["a constant after the last def", "a spawned process"],
)
def test_a_scripts_job_has_the_rest_of_the_script(folder, body, main):
    (folder / "script.py").write_text(
        "import multiprocessing, latchlog\n"
        "app = latchlog.App()\n"
        "def rate(): return RATE\n"
        "@app.job(timeout='60s')\n"
        f"def job(): {body}\n"
        "RATE = 3\n"
        f"{main}:\n"
        "    with latchlog.sync.open('home', definitions=app) as engine: print(engine.run(job))\n"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "3\n"
