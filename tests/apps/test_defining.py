"""An App or a mapping gives the same definitions and checks as a file."""

import subprocess
import sys
from datetime import time, timedelta
from io import BytesIO

import pytest

import latchlog
from latchlog.adapters.definitions import dump, load, load_object
from tests.apps import jobs
from tests.checkout import CHECKOUT
from tests.definitions.loaded import EVERYTHING


def fetch(region: str, days: list[list[int]] = [[1]]) -> None: ...  # noqa: B006
def report() -> None: ...
def with_file(file: BytesIO): ...
def with_rest(*numbers: int): ...
def with_bad_default(count: int = "many"): ...
def with_unknown(thing: "Thing"): ...  # noqa: F821


def test_an_app_is_read_as_its_file_would_be(folder):
    app = latchlog.App(timezone="Europe/London", queues={"slow": {"limit": 2}})
    done = app.event("Fetched", expire_after=timedelta(hours=1))
    app.job(retries=2, queue="slow", raises=done, due=time(5), parameters={"region": "EU"})(fetch)
    app.job(report)
    app.workflow("Close", jobs={fetch: {"parameters": {"days": [[2, 3]]}}, report: {"after": fetch}})
    app.schedule("Nightly", cron="0 2 * * *", submit=report, days="mon-fri")
    definitions = load_object(app).definitions
    (folder / "same.yaml").write_text(dump(definitions))
    assert load("same.yaml").definitions == definitions
    job = definitions.jobs["fetch"]
    assert (job.retries.count, job.raises[0].event, job.directory) == (2, "Fetched", str(folder))
    assert job.parameters == {"region": "EU", "days": "[ [1]]"}
    assert definitions.workflows["Close"].jobs["report"].after[0].job == "fetch"
    assert len(definitions.schedules["Nightly"].days) == 5


def test_a_mapping_is_read_as_its_file_would_be(monkeypatch):
    import yaml

    monkeypatch.chdir(EVERYTHING.parent)
    assert load_object(yaml.safe_load(EVERYTHING.read_text())).definitions == load(EVERYTHING).definitions


@pytest.mark.parametrize(
    ("function", "keys", "cause"),
    [
        (report, {"retrys": 2}, "did you mean 'retries'"),
        (report, {"queue": "missing"}, "missing"),
        (report, {"run": "true"}, "run comes from the function"),
        (fetch, {"parameters": {"regoin": "EU"}}, "did you mean 'region'"),
        (fetch, {"parameters": {"days": "Monday"}}, "does not fit its type"),
        (with_file, {}, "the argument file: JSON can't carry BytesIO"),
        (with_rest, {}, r"can't have \*args"),
        (with_bad_default, {}, "does not fit its type"),
        (with_unknown, {}, "'Thing' is not defined"),
        (lambda: None, {"name": "Nameless"}, "top level of its module"),
    ],
)
def test_a_mistake_is_named_with_its_line(function, keys, cause):
    app = latchlog.App()
    app.job(**keys)(function)
    line = sys._getframe().f_lineno - 1
    with pytest.raises(latchlog.InvalidDefinitions, match=cause) as refusal:
        load_object(app)
    assert [(problem.file, problem.line) for problem in refusal.value.problems] == [(__file__, line)]


async def test_a_file_may_give_parameters_types(folder):
    types = {"ROWS": {"type": "integer", "minimum": 1}}
    job = {"parameters": {"ROWS": None}, "parameter_types": types}
    async with latchlog.open("home", definitions={"jobs": {"Load": job}}) as engine:
        await engine.submit("Load", {"ROWS": 5})
        with pytest.raises(latchlog.Refused, match="ROWS of Load does not fit"):
            await engine.submit("Load", {"ROWS": 0})
        types["ROWS"] = {"type": "integer", "oneOf": []}
        with pytest.raises(latchlog.InvalidDefinitions, match="'oneOf' is not supported"):
            await engine.apply({"jobs": {"Load": job}})


async def test_results_and_items_reach_the_arguments_of_a_workflow(folder):
    app = latchlog.App()
    app.job(jobs.echo)
    app.job(jobs.total)
    for_each = {"job": jobs.echo, "as": "prices"}
    app.workflow(
        "Sums",
        jobs={
            jobs.echo: {"parameters": {"value": [[1, 2], [3]]}},
            jobs.total: {"after": jobs.echo, "for_each": for_each},
        },
    )
    async with latchlog.open("home", definitions=app) as engine:
        await engine.execute({"type": "workflow.build", "workflow": "Sums"})
        await engine.wait((await engine.jobs("echo"))[0].id)
        assert [(await engine.wait(job.id)).result for job in await engine.jobs("total")] == [{"sum": 4}, {"sum": 4}]


def test_a_type_checker_knows_the_arguments_and_the_result(tmp_path):
    (tmp_path / "caller.py").write_text(
        "import latchlog\n"
        "app = latchlog.App()\n"
        "@app.job(retries=1)\n"
        "async def double(number: int) -> int: return 2 * number\n"
        "async def main(engine: latchlog.Client) -> None:\n"
        "    reveal_type(await engine.run(double, number=1))\n"
        "    await engine.run(double, number='1')\n"
        "with latchlog.sync.connect() as blocking:\n"
        "    reveal_type(blocking.run(double, number=1))\n"
        "    blocking.run(double, number='1')\n"
        "    reveal_type(blocking.jobs('Load', limit=1)[0].id)\n"
        "    blocking.raise_event('Feed', kye='a')\n"
        "    reveal_type(next(blocking.entries(job=1)).position)\n"
        "    blocking.rase_event('Feed')\n"
        "class Count(latchlog.Projection):\n"
        "    jobs: int = 0\n"
        "def count(engine: latchlog.sync.Engine) -> None:\n"
        "    reveal_type(engine.project(Count).jobs)\n"
        "    with engine.keep_projected(Count) as live:\n"
        "        reveal_type(live.read().jobs)\n"
    )
    command = [sys.executable, "-m", "mypy", tmp_path / "caller.py"]
    said = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True).stdout
    for number in 6, 9, 11, 13, 18, 20:
        assert 'int"' in next(line for line in said.splitlines() if f":{number}: note" in line)
    assert all(f":{number}: error" in said for number in (7, 10, 12, 14)) and "Found 4 errors" in said
