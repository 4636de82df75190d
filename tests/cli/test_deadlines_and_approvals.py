"""A night's batch as its people see it: owners, expected ends, and a payment that two of them approve."""

import latchlog
from tests.replaying import assert_home_replays
from tests.server import Server

DEFINITIONS = """
jobs:
  Load: {run: "true", tags: [feed]}
  Pay: {run: "true", approval: {count: 2, by: ["treasury-*"]}, parameters: {SUM: "90"}}
  Other: {run: "false", owner: web}
workflows:
  Day: {due: "06:00", owner: treasury, tags: [eod], jobs: {Load: {}, Pay: {after: Load}}}
"""


async def test_a_payment_is_approved_by_two_people_and_found_by_its_owner(cli):
    with Server(cli.home, DEFINITIONS) as server:
        async with server.connect() as admin:
            tokens = {name: await admin.create_token(name, "operator") for name in ("treasury-ann", "treasury-bob")}
            scoped = await admin.create_token("outsider", "operator", scope=["Day", "Load"])
            await admin.wait(await admin.submit("Other"))
            run = (await admin.execute({"type": "workflow.build", "workflow": "Day"})).id
            load, pay = (job.id for job in await admin.jobs(run=run))
            await admin.wait(load)
            assert [job.id for job in await admin.jobs(owner="Treasury", tags=["eod", "feed"])] == [load]
            assert [job.id for job in await admin.jobs(tags=["eod"], limit=1, newest=True)] == [pay]
            assert await admin.runs(owner="web") == []
            status = await admin.status(owner="treasury")
            assert [alert for alert in status.alerts if alert.kind == "job_failed"] == []
            assert status.runs[0].due and status.runs[0].expected_end
            waiting = await admin.run_timeline(run)
            assert waiting.critical_path == [load, pay]
            async with latchlog.connect(server.url, scoped) as outsider:
                assert await outsider.approvals(everyone=True) == []
                assert (await outsider.run_timeline(run)).critical_path == [load]

            ann, bob = ({"LATCHLOG_URL": server.url, "LATCHLOG_TOKEN": token} for token in tokens.values())
            assert "SUM=90" in cli("approvals", env=ann)
            assert "needs 2 approvals" in cli.error("job", "mark-ok", pay, env=ann)
            cli("job", "approve", pay, "--comment", "matches the ledger", env=ann)
            assert cli("approvals", env=ann) == ""
            assert "approved so far by treasury-ann" in cli("why", pay)
            assert "should end" in cli("runs", "--tag", "eod")
            assert "Other" in cli("alert", "list", "--owner", "web")
            cli("job", "approve", pay, "--comment", "seen", env=bob)

            assert (await admin.wait(pay)).status == "FinishedOk"
            done = await admin.run_timeline(run)
            assert (done.run.status, done.jobs[-1].end) == ("Completed", (await admin.job(pay)).ended_at)
            assert (await admin.run_timeline(run, at=status.position)).run.status == "Open"
    assert_home_replays(cli.home)
