"""What an agent does while nothing fails."""

import hashlib
import subprocess

from tests.agent.harness import DEFINITIONS
from tests.cli.running import Cli
from tests.http.helpers import do, logged, new_token
from tests.waiting import eventually


def test_a_job_waits_for_its_agent_and_never_runs_on_the_engine(site):
    waiting, killed = site.submit("Where"), site.submit("Hold")
    site.reaches(site.submit("Local"), "FinishedOk")
    assert site.job(waiting)["status"] == "StartAttempted"
    assert "the agent one to connect" in site.get(f"why/{waiting}").text
    assert site.status()["agents"]["one"]["status"] == "NeverSeen"
    site.act("kill", killed)
    assert (site.job(killed)["status"], site.job(killed)["reason"]) == ("Failed", "killed")

    agent = site.agent(token=new_token(site.server, "agent", name="one"))
    site.reaches(waiting, "FinishedOk")
    assert site.output(waiting) == "one\n"
    assert site.reaches(site.submit("Count"), "FinishedOk")["result"] == {"rows": "one"}
    garbled = site.reaches(site.submit("Garble"), "Failed")
    assert (garbled["reason"], garbled["attempt"]) == ("bad_result", 1) and "line 1" in garbled["description"]
    assert not site.runs()
    types = [entry["type"] for entry in logged(site.http, job=waiting)]
    assert types.index("job.assigned") < types.index("task.started")
    table = Cli(site.folder)("status", "--home", site.server.home)
    assert ["one", "Connected", "0"] in [line.split()[:3] for line in table.splitlines()]
    assert agent.stop() == 0


def test_a_group_shares_the_work_and_an_attempt_stays_on_one_machine(site):
    for agent in [site.agent("one"), site.agent("two")]:
        agent.connected()
    places = []

    def both_have_worked():
        for id in [site.submit("Phased") for _ in range(4)]:
            agent = site.reaches(id, "FinishedOk")["agent"]
            assert [site.output(id, task=task) for task in "yz"] == [f"{agent}\n"] * 2
            places.append(agent)
        return set(places) == {"one", "two"}

    eventually(both_have_worked)


def test_output_is_live_and_a_kill_is_carried_out(site):
    site.agent()
    killed, followed = site.running("Hold"), site.running("Hold")
    site.act("kill", killed)
    assert site.reaches(killed, "Failed")["exit_code"] == 143
    with site.http.stream("GET", f"/v1/jobs/{followed}/output", params={"follow": True}) as answer:
        lines = answer.iter_lines()
        assert next(lines) == "begun"
        site.go()
        assert list(lines) == ["done"]


def test_long_output_is_bounded_and_whole_when_the_job_ends(new_site):
    site = new_site("--max-output-bytes", "3MB")
    site.agent()
    job = site.get(f"jobs/{site.submit('Loud')}", wait=50).json()
    text, recorded = site.get(f"jobs/{job['id']}/output").content, job["phases"][0]["tasks"][0]["output"]
    assert (len(text), hashlib.sha256(text).hexdigest()) == (recorded["size"], recorded["digest"])
    assert text.startswith(b"1\n2\n") and text.endswith(b"600000\n")
    assert b"%d bytes dropped" % recorded["dropped"] in text


def test_a_secret_reaches_the_task_and_not_the_disk(site):
    do(site.http, "property.set", name="Word", value="open sesame", secret=True).raise_for_status()
    agent = site.agent()
    id = site.reaches(site.submit("Tell"), "FinishedOk")["id"]
    checksum = subprocess.run(["cksum"], input="open sesame", capture_output=True, text=True).stdout
    assert site.output(id) == f"***\n{checksum}token:\n"
    files = [path for path in [agent.log_file, *agent.home.rglob("*")] if path.is_file()]
    assert len(files) > 3
    assert not [path for path in files if b"sesame" in path.read_bytes() or agent.token.encode() in path.read_bytes()]


def test_files_raise_once_across_restarts_and_rules_may_change(site):
    def paths(event):
        return [each["data"]["path"] for each in site.get(f"events/{event}").json()]

    folder, agent = site.folder, site.agent().connected()
    (folder / "inbox/a").write_text("a")
    (folder / "shelf/b").write_text("b")
    eventually(lambda: paths("Moved") and paths("Left"))
    agent.kill()
    (folder / "shelf/c").write_text("c")
    agent.start()
    eventually(lambda: len(paths("Left")) > 1)
    assert paths("Moved") == [str(folder / "taken/a")]
    assert paths("Left") == [str(folder / "shelf/b"), str(folder / "shelf/c")]

    site.server.definitions.write_text(DEFINITIONS.replace("shelf", "gone"))
    Cli(site.folder)("apply", site.server.definitions, "--home", site.server.home)
    eventually(lambda: site.alerts() == ["folder_outage"])
    (folder / "gone").mkdir()
    eventually(lambda: not site.alerts())


def test_a_file_whose_key_is_no_date_is_not_moved(site):
    dated = "Moved: {keyed: date, files: [{key: '[0-9]+', "
    site.server.definitions.write_text(DEFINITIONS.replace("Moved: {files: [{", dated))
    Cli(site.folder)("apply", site.server.definitions, "--home", site.server.home)
    site.agent().connected()
    for day in "20270230", "20270228":
        (site.folder / f"inbox/{day}").write_text(day)
    eventually(lambda: site.alerts() == ["file_unusable"] and site.get("events/Moved").json())
    assert [path.name for path in (site.folder / "taken").iterdir()] == ["20270228"]
    assert (site.folder / "inbox/20270230").exists()


def test_an_agent_that_can_never_work_says_why_and_exits(new_site):
    # A revoked token is noticed at the next poll, and a poll lasts a third of this.
    site = new_site("--agent-timeout", "6s")
    token = new_token(site.server, "agent", "*", name="any")
    cases = {
        "cannot act as the agent one": site.agent(token=new_token(site.server, "agent", name="two")),
        "token is not known": site.agent(home="mistyped", token="nonsense"),
        "is a group": site.agent("pool", token=token),
    }
    for text, agent in cases.items():
        assert agent.says(text).process.wait(60) == 1
    assert site.agent("two", home="one", token=token).says("belongs to the agent one").process.wait(60) == 1
    working = site.agent("three", token=token).connected()
    site.http.delete("/v1/tokens/any").raise_for_status()
    assert working.says("token is not known").process.wait(60) == 1
