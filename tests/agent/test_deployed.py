"""A deployer's jobs, applied with its token and run on a real agent."""

import pytest

from latchlog.engine.model.errors import Refused
from tests.http.helpers import do, logged
from tests.waiting import eventually

TELL = """
properties: {Risk.Open: "[[Word]]"}
events:
  Risk.In: {files: [{directory: FOLDER/risk, settle: 50ms, agent: risk-1}]}
jobs:
  Risk.Tell:
    agent: risk-1
    directory: FOLDER
    run: echo "$PLACE $OPEN token:$LATCHLOG_TOKEN"; test "$KEY" = ours
    env: {KEY: "[[Risk.Key]]", OPEN: "[[Risk.Open]]"}
    parameters: {NAME: Work}
    wait: [{event: Risk.In, auto_submit: always, clears: true}]
    triggers:
      - {status: FinishedOk, command: "$EVENT:RAISE,[[NAME]]"}
      - {status: FinishedOk, command: "$JOB:ADD,,,[[Risk.Victim]]"}
      - {status: FinishedOk, command: "$PROPERTY:SET,Risk.Copy,[[Word]]"}
      - {status: FinishedOk, command: "$PROPERTY:SET,Risk.Done,yes"}
  Risk.Decoy: {parameters: {Word: x}}
  Risk.Peek: {agent: risk-1, directory: FOLDER, run: echo "$SEEN", env: {SEEN: "[[Word]]"}}
"""


async def test_a_deployers_job_runs_on_its_agent_and_reaches_nothing_else(site):
    (site.folder / "risk").mkdir()
    file = site.folder / "risk.yaml"
    file.write_text(TELL.replace("FOLDER", str(site.folder)))
    for name, value, secret in ("Word", "theirs", True), ("Risk.Key", "ours", True), ("Risk.Victim", "Local", False):
        do(site.http, "property.set", name=name, value=value, secret=secret).raise_for_status()
    async with site.server.connect() as admin:
        token = await admin.create_token("ci", "deployer", scope="Risk.*", project="risk", agents="risk-*")
    async with site.server.connect(token) as ci:
        await ci.apply(file, project="risk")
        with pytest.raises(Refused, match="does not allow"):
            await ci.submit("Risk.Tell")
    site.agent("risk-1").connected()

    (site.folder / "risk" / "today.csv").write_text("1")
    eventually(lambda: site.status()["properties"].get("Risk.Done"))
    [job] = site.get("jobs").json()
    assert (job["status"], site.output(job["id"])) == ("FinishedOk", "risk-1 [[Word]] token:\n")
    refused = [entry for entry in logged(site.http) if entry["type"] == "command.refused" and entry["cause"]]
    assert [entry["command"]["type"] for entry in refused if entry["reason"] == "denied"] == [
        "event.raise",
        "job.submit",
    ]
    assert site.status()["properties"]["Risk.Copy"] == "[[Word]]"

    peek = site.reaches(site.submit("Risk.Peek"), "Failed")
    assert peek["description"] == "could not resolve [[Word]]"
    assert "theirs" not in site.get("log").text
