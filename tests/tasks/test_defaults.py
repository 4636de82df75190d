"""The shell, variables in `env` and timeouts, from a definitions file to real processes."""

import sys

import pytest

import latchlog
from latchlog.adapters.tasks import command_lines
from tests.engines import output_of
from tests.replaying import assert_home_replays
from tests.waiting import until

DEFINITIONS = f"""
properties: {{Price: "$PLACE ${{PLACE}} $$"}}
jobs:
  Copy:
    run: |
      cp missing out
      echo loaded
  Pipe: {{run: 'false | cat'}}
  Lenient: {{run: 'false; echo went on', shell: [sh, -c]}}
  Mixed:
    shell: [sh, -c]
    phases: [{{name: a, tasks: {{x: {{run: 'print(6 * 7)', shell: ["{sys.executable}", -c]}}}}}}]
  Values:
    run: printf '%s\\n' "$PATH" "$A" "$B" "$C" "$D"
    env:
      PATH: $PLACE/bin:${{PLACE}}2
      A: $$PLACE costs 5$
      B: "$PLACE [[Price]] [[Key]] $$"
      C: "[[Price]]"
      D: "$[[Name]] $PLACE[[Name]]"
    parameters: {{Name: PLACE}}
  Inline: {{python: 'valued:main', inline: true, env: {{A: $PLACE/$$}}}}
  Unset: {{run: touch ran, env: {{A: $NOWHERE/out}}}}
  Hung:
    run: ["{sys.executable}", -c, "import time; print('begun'); open('tries', 'a').write('x'); time.sleep(600)"]
  Slow: {{run: 'sleep 600', timeout: 300ms, retries: {{count: 1, delay: 10ms, backoff: 2}}}}
"""


@pytest.fixture
async def engine(tmp_path, monkeypatch):
    monkeypatch.setenv("PLACE", "/srv")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (tmp_path / "jobs.yaml").write_text(DEFINITIONS)
    async with latchlog.open(tmp_path / "home", tmp_path / "jobs.yaml") as engine:
        yield engine
    assert_home_replays(tmp_path / "home")


async def run(engine, name):
    job = await engine.wait(await engine.submit(name))
    return job, await output_of(engine, job.id)


async def test_a_failure_inside_run_text_fails_the_task_unless_another_shell_is_named(engine):
    job, output = await run(engine, "Copy")
    assert job.status == "Failed" and "loaded" not in output
    assert (await run(engine, "Pipe"))[0].status == "Failed"
    assert (await run(engine, "Lenient"))[1] == "went on\n"
    assert (await run(engine, "Mixed"))[1] == "42\n"


async def test_a_machine_without_bash_says_so(site, monkeypatch):
    monkeypatch.setenv("PATH", str(site.directory))
    monkeypatch.setattr(command_lines, "_USUAL_FOLDERS", ())
    async with site.runner() as runner:
        ended = await site.run(runner, site.launch("true"))
    assert ended.exit_code is None and "needs bash" in ended.error


async def test_variables_are_filled_in_as_written_and_never_in_values(engine, tmp_path):
    await engine.execute(latchlog.SetProperty("Key", "pa$PLACE$$word", secret=True))
    assert (await run(engine, "Values"))[1].splitlines() == [
        "/srv/bin:/srv2",
        "$PLACE costs 5$",
        "/srv $PLACE ${PLACE} $$ *** $",
        "$PLACE ${PLACE} $$",
        "$PLACE /srvPLACE",
    ]
    (tmp_path / "valued.py").write_text("def main(task): return task.env['A']")
    assert (await run(engine, "Inline"))[0].description == "/srv/$"


async def test_an_unset_variable_fails_the_job_before_it_runs(engine, tmp_path):
    job, _ = await run(engine, "Unset")
    assert (job.status, job.reason) == ("Failed", "initialization")
    assert "A uses $NOWHERE" in job.description
    assert not (tmp_path / "ran").exists()


async def test_what_a_python_script_printed_survives_a_kill(engine, tmp_path):
    id = await engine.submit("Hung")
    await until((tmp_path / "tries").exists)
    await engine.execute(latchlog.KillJob(id))
    assert await output_of(engine, (await engine.wait(id)).id) == "begun\n"


async def test_a_timeout_ends_the_processes_and_is_retried(engine):
    job, _ = await run(engine, "Slow")
    assert (job.status, job.reason, job.exit_code, job.attempt) == ("Failed", "timeout", 143, 2)
