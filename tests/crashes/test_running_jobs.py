"""The engine is killed in the middle of a job."""

import latchlog
from tests.crashes.harness import Steps, lines_of, serving, start

PHASED = """
jobs:
  Screen:
    phases:
      - name: fetch
        tasks: {a: {run: sh step.sh a}, b: {run: sh step.sh b}}
      - name: match
        tasks:
          producer: {run: sh step.sh producer}
          consumer: {run: "sh step.sh consumer && cat >> piped", input_from: producer}
        after: [{run_job: Child, blocking: true}]
      - name: export
        tasks: {last: {run: sh step.sh last}}
  Child: {run: sh step.sh child}
"""

ALL_AT_ONCE = """
jobs:
  Screen:
    phases:
      - name: serve
        tasks: {service: {run: sh step.sh service, service: true}}
      - name: match
        tasks:
          beside: {run: sh step.sh beside}
          producer: {run: sh step.sh producer}
          consumer: {run: sh step.sh consumer, input_from: producer}
      - name: never
        tasks: {never: {run: sh step.sh never}}
"""


async def test_a_long_job_keeps_its_true_exit_code(home, tmp_path):
    steps = Steps(tmp_path)
    definitions = "jobs:\n  Early: {run: sh step.sh early 7}\n  Late: {run: sh step.sh late 9}\n"
    async with serving(home, definitions) as (server, client):
        early, late = await client.submit("Early"), await client.submit("Late")
        await steps.running("early", "late")
        server.kill()
        await steps.finish("early")
        await start(server)
        assert (await client.wait(early)).exit_code == 7
        assert (await client.job(late)).status == "Running"
        steps.let_go("late")
        assert (await client.wait(late)).exit_code == 9
        assert b"".join([chunk async for chunk in client.output(early)]) == b"from early\n"
    assert sorted(steps.started) == ["early", "late"]


async def test_no_task_is_repeated_or_lost_in_a_phase_a_pipe_or_a_blocking_child(home, tmp_path):
    steps = Steps(tmp_path)
    async with serving(home, PHASED) as (server, client):
        job = await client.submit("Screen")
        for ends_meanwhile, goes_on in (("a", ["b"]), ("producer", ["consumer"]), ("child", [])):
            await steps.running(ends_meanwhile, *goes_on)
            server.kill()
            await steps.finish(ends_meanwhile)
            await start(server)
            steps.let_go(*goes_on)
        steps.let_go("last")
        await client.wait(job)
        assert [(each.definition, each.status) for each in await client.jobs()] == [
            ("Screen", "FinishedOk"),
            ("Child", "FinishedOk"),
        ]
    assert sorted(steps.started) == ["a", "b", "child", "consumer", "last", "producer"]
    assert lines_of(tmp_path / "piped") == ["from producer"]


async def test_killing_the_job_ends_all_its_tasks_across_kills_of_the_engine(home, tmp_path):
    steps, names = Steps(tmp_path), ["beside", "consumer", "producer", "service"]
    async with serving(home, ALL_AT_ONCE) as (server, client):
        job = await client.submit("Screen")
        await steps.running(*names)
        server.kill()
        await start(server)
        await client.execute(latchlog.KillJob(job))
        server.kill()
        await start(server)
        ended = await client.wait(job)
        assert not any(map(steps.is_alive, names))
    assert (ended.status, ended.reason) == ("Failed", "killed")
    assert sorted(steps.started) == names


async def test_killing_the_job_ends_its_blocking_child(home, tmp_path):
    steps = Steps(tmp_path)
    steps.let_go("a", "b", "producer", "consumer")
    async with serving(home, PHASED) as (server, client):
        job = await client.submit("Screen")
        await steps.running("child")
        server.kill()
        await start(server)
        await client.execute(latchlog.KillJob(job))
        await client.wait(job)
        assert not steps.is_alive("child")
        assert [each.status for each in await client.jobs()] == ["Failed", "Failed"]
    assert "last" not in steps.started
