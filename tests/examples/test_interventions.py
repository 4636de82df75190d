import subprocess
import sys

from latchlog import MarkJobOk, SkipJob, Status
from tests.examples.folders import EXAMPLES
from tests.server import Server


async def test_the_engine_and_its_export_give_the_same_report(tmp_path):
    def report(*arguments):
        command = [sys.executable, EXAMPLES / "interventions/interventions.py", *arguments]
        env = server.env | {"LATCHLOG_HOME": str(server.home)}
        ended = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (ended.returncode, ended.stderr) == (0, "")
        return ended.stdout

    with Server(tmp_path / "home", "jobs: {Pay: {run: exit 1}}\n") as server:
        async with server.connect() as admin, server.connect(await admin.create_token("alice", "operator")) as alice:
            failed = await admin.wait(await admin.submit("Pay"))
            marked = await alice.execute(MarkJobOk(failed.id, comment="paid by hand"))
            outcome = (await admin.job(failed.id)).status
            held = await admin.submit("Pay", hold=True)
            await admin.execute(SkipJob(held))
            await admin.export(tmp_path / "log.jsonl.gz")
        live = report("--checkpoint", "interventions.json")
    first, second = live.splitlines()
    assert first.startswith(f"{marked.position} ")
    assert first.endswith(f"alice job.mark_ok Pay #{failed.id} -> {outcome.value}: 'paid by hand'")
    assert second.endswith(f"admin job.skip Pay #{held} -> {Status.SKIPPED.value}: NO REASON GIVEN")
    assert report("log.jsonl.gz") == live
    assert report("log.jsonl.gz", "--checkpoint", "interventions.json", "--at", str(held)) == f"{first}\n"
