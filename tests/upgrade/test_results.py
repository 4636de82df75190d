"""Tasks give their results under a keeper of the first release, which knows nothing of results."""

import pytest

import latchlog
from tests.upgrade.site import Site
from tests.waiting import eventually

SHOP = """
import getpass
import os

import latchlog

WRITE = 'echo "word=$WORD" > "$LATCHLOG_RESULT_FILE"; echo "keeper=$PPID" >> "$LATCHLOG_RESULT_FILE"'
app = latchlog.App(
    jobs={
        "Long": {"run": 'echo rows=7 > "$LATCHLOG_RESULT_FILE"; exec sh long.sh', "parameters": {"NAME": None}},
        "Command": {"run": WRITE, "env": {"WORD": "[[Password]]"}},
        "Garbled": {"run": 'echo nonsense > "$LATCHLOG_RESULT_FILE"'},
        "Function": {"python": "shop:count"},
        "CommandAs": {"run": WRITE, "run_as": getpass.getuser()},
    }
)


def count():
    return {"keeper": os.getppid()}


@app.job
def total(prices: list[int]) -> list[int]:
    return [sum(prices), os.getppid()]


@app.job(run_as=getpass.getuser())
def total_as() -> int:
    return 1
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, release):
    with Site(tmp_path_factory.mktemp("site"), release, in_place=False) as site:
        site.start_engine()
        site.command("property.set", name="Password", value="open-sesame", secret=True)
        site.start_long_job("early")
        site.old_keeper = int(*site.noted("early.starts"))
        assert site.server.stop() == 0
        site.upgrade()
        site.start_engine()
        (site.folder / "shop.py").write_text(SHOP)
        site.cli("apply", "shop:app")
        yield site


def finish(site, definition):
    return site.finished(site.command("job.submit", job=definition))


def test_an_apps_function_returns_its_value(site):
    with latchlog.sync.connect(site.server.url, token=site.server.token) as engine:
        assert engine.wait(engine.submit("total", {"prices": "[1, 2]"})).result == [3, site.old_keeper]


def test_a_python_task_gives_its_result(site):
    assert finish(site, "Function")["result"] == {"keeper": site.old_keeper}


def test_a_commands_result_is_masked_and_its_file_removed(site):
    assert finish(site, "Command")["result"] == {"word": "***", "keeper": str(site.old_keeper)}
    eventually(lambda: not list(site.cli.home.glob("spool/descriptions/*.result")))


def test_a_bad_result_fails_its_job(site):
    job = finish(site, "Garbled")
    assert (job["status"], job["reason"]) == ("Failed", "bad_result")


def test_a_result_waits_for_an_engine_that_was_down(site):
    job = site.start_long_job("unattended")
    assert site.server.stop() == 0
    site.let_finish("unattended")
    eventually(lambda: site.noted("unattended.ends"))
    site.start_engine()
    assert site.finished(job)["result"] == {"rows": "7"}


@pytest.mark.parametrize("definition", ["CommandAs", "total_as"])
def test_a_result_that_cannot_be_collected_fails_its_job_with_the_cause(site, definition):
    job = finish(site, definition)
    assert job["status"] == "Failed"
    said = f"{job['description']} {site.output(job['id'])}".replace("-", " ")
    assert "until the keeper from before the upgrade is idle" in said
