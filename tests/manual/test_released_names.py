"""Every Python name that the first release's manual shows still works, wherever its code now lives.

The lists are that manual's. Add to them for a later release, and take nothing out.
"""

import inspect
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

import latchlog
from latchlog.adapters.app import open_read_only
from latchlog.adapters.scenarios import read_scenarios, run_scenario
from tests.program import PROGRAM

FILTERS = "types job event actor since until"
READS = {
    "status": "most_jobs at",
    "definitions": "at",
    "forecast": "until",
    "job": "id",
    "jobs": "definition statuses run after before limit newest",
    "runs": "workflow after before limit newest",
    "events": "name key after limit",
    "output": "job task attempt follow",
    "entries": f"after follow {FILTERS}",
    "stream": f"cursor after follow {FILTERS}",
    "batches": f"cursor after follow {FILTERS}",
    "why": "subject",
}
METHODS = READS | {
    "raise_event": "event key comment data request_id",
    "clear_event": "event key comment request_id",
    "submit": "job parameters",
    "execute": "command",
    "execute_many": "commands",
    "apply": "definitions dry_run comment source",
    "create_token": "name role scope",
    "revoke_token": "name",
    "rewind_stream": "name after",
    "forget_node": "id",
    "wait": "job",
    "streams": "",
    "tokens": "",
    "nodes": "",
    "checkpoint": "",
    "verify": "checkpoints progress",
    "replay": "definitions since most_shown progress",
    "export": "path progress",
    "commits": "after",
    "backup": "path progress",
    "backup_plan": "",
    "archive": "before progress",
}
OPEN = "home definitions actor limits keep_output kill_grace agent_timeout clock store advertise takeover_after"


def assert_takes(function, arguments):
    inspect.signature(function).bind_partial(**dict.fromkeys(arguments.split()))


def assert_has(thing, attributes):
    assert [name for name in attributes.split() if not hasattr(thing, name)] == []


def test_the_package_exports():
    assert_has(latchlog, "Definitions Limits Receipt TaskContext KillJob SetProperty")
    assert_has(latchlog.TaskContext, "job_id job_name date directory parameters env events")
    assert_takes(latchlog.open, OPEN)
    assert_takes(latchlog.connect, "url token home ca_file retry_for")


@pytest.mark.parametrize(
    ("error", "base"),
    [
        ("Refused", "LatchlogError"),
        ("InvalidDefinitions", "Refused"),
        ("Unavailable", "LatchlogError"),
        ("NotLeader", "Unavailable"),
    ],
)
def test_the_errors(error, base):
    assert issubclass(getattr(latchlog, error), getattr(latchlog, base))


def test_the_clients_methods():
    for name, arguments in (METHODS | {"me": "", "console_url": ""}).items():
        assert_takes(getattr(latchlog.Client, name), arguments)


async def test_an_engines_methods_and_answers(tmp_path):
    (file := tmp_path / "latchlog.yaml").write_text("{events: {Feed: }, jobs: {Load: }}")
    async with latchlog.open(tmp_path / "home", latchlog.Definitions()) as engine:
        for name, arguments in METHODS.items():
            assert_takes(getattr(engine, name), arguments)
        assert_has(await engine.apply(file), "added changed removed")
        assert isinstance(await engine.definitions(), latchlog.Definitions)
        assert_has(await engine.raise_event("Feed"), "position id")
        job = await engine.wait(await engine.submit("Load"))
        assert_has(job, "id status exit_code")
        [batch, *_] = [batch async for batch in engine.batches(None, follow=False)]
        assert_has(batch, "entries cursors cursor caught_up")
        assert_has(batch.entries[0], "position type")
        assert_has(await engine.why(job.id), "cause outcomes waiting_for")
        assert_has(checkpoint := await engine.checkpoint(), "position hash")
        assert_has(await engine.verify([checkpoint]), "ok proven fault")
        assert_has(await engine.replay(), "ok differing differences")
        assert_has(await engine.export(tmp_path / "log.jsonl"), "position hash")
        assert_has(await engine.backup(tmp_path / "backup.db"), "position hash keep")
        assert_has(await engine.archive(datetime.now(UTC)), "file position")
        with pytest.raises(latchlog.Refused) as refusal:
            await engine.execute(latchlog.KillJob(1_000_000))
        assert refusal.value.reason == "not_found"

    async with open_read_only(tmp_path / "home") as home:
        for name, arguments in READS.items():
            assert_takes(getattr(home, name), arguments)
        assert (await home.job(job.id)).status == "FinishedOk"
        assert_has(await home.forecast(datetime.now(UTC) + timedelta(days=1)), "starts")


def test_scenarios(tmp_path):
    (file := tmp_path / "scenario.yaml").write_text(
        "definitions: {jobs: {Load: }}\n"
        "steps: [{do: {type: job.submit, job: Load}}, {expect: {jobs: {Load: [FinishedOk]}}}]"
    )
    [result] = map(run_scenario, read_scenarios(str(file)))
    assert result.failure is None
    assert len(result.simulation.log) > 0


def test_the_program_as_a_module():
    version = subprocess.check_output([*PROGRAM, "--version"], text=True)
    assert "latchlog" in version
