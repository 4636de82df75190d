"""Any user of a machine can read its command lines, so no secret goes into one."""

PIPE = """
jobs:
  J:
    phases:
      - name: main
        tasks:
          dump: {run: [dump], env: {PASSWORD: "[[Password]]"}}
          send: {run: [send, "--password=[[Password]]"], input_from: dump}
"""


def test_a_secret_in_a_run_list_fails_the_job_before_anything_starts(given):
    sim = given(PIPE)
    sim.send("property.set", name="Password", value="v1", secret=True)
    job = sim.submit("J")
    assert (sim.job("J").reason, sim.entries("task.requested")) == ("initialization", [])
    assert "the secret Password is in its `run` list" in sim.job("J").description
    sim.define(PIPE.replace('[send, "--password=[[Password]]"]', "[send]"))
    sim.act("restart", job), sim.wait("5m")
    assert sim.statuses() == "FinishedOk"


def test_a_download_may_have_a_secret_in_its_url(given):
    sim = given("jobs: {J: {phases: [{name: main, tasks: {get: {download: 'https://x/[[Key]]', to: a}}}]}}")
    sim.send("property.set", name="Key", value="v1", secret=True)
    sim.submit("J"), sim.wait("5m")
    assert sim.statuses() == "FinishedOk"
