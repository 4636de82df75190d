"""New tasks are protected from the moment the engine is upgraded, also under a keeper or an agent that is not."""

from tests.tasks.harness import is_alive
from tests.upgrade.site import Site
from tests.waiting import eventually

JOBS = """
  Strict: {run: 'printf %s "$WORD" | base64; false; echo went on', env: {WORD: "[[Password]]"}}
  RemoteStrict: {agent: worker, run: 'printf %s "$WORD" | base64; false; echo went on', env: {WORD: "[[Password]]"}}
  RemoteShell: {agent: worker, run: 'false; echo went on', shell: [sh, -c]}
  RemoteVariable: {agent: worker, run: 'true', env: {PLACE: $PATH}}
  RemoteFunction:
    agent: worker
    phases: [{name: main, tasks: {main: {python: "os:getpid", app: {path: /, version: "1"}}}}]
"""


def test_an_old_keeper_and_agent_protect_new_tasks_until_they_are_replaced(tmp_path, release):
    with Site(tmp_path, release, in_place=False) as site:
        site.start_engine()
        token = site.cli("token", "create", "worker", "--role", "agent")
        site.start_agent("worker", token)
        site.command("property.set", name="Password", value="open-sesame", secret=True)
        long_job = site.start_long_job("early")
        [old_keeper] = site.noted("early.starts")
        # The first release's agent can crash if the engine stops while it is still connecting.
        eventually(lambda: site.entries(type="agent.caught_up"))
        assert site.server.stop() == 0

        site.upgrade()
        (site.folder / "latchlog.yaml").write_text(
            f"jobs:{JOBS}  Command: {{run: echo $PPID}}\n  Long: {{run: exec sh long.sh}}\n"
        )
        site.start_engine(port=site.server.port)

        def alerts():
            return [alert["kind"] for alert in site.get("status").json()["alerts"]]

        for name in ("Strict", "RemoteStrict"):
            job = site.finished(site.command("job.submit", job=name))
            assert (job["status"], site.output(job["id"])) == ("Failed", "***\n")
        assert site.run("RemoteShell") == "went on\n"
        assert "upgrade the agent" in site.finished(site.command("job.submit", job="RemoteVariable"))["description"]
        assert "too old to call" in site.finished(site.command("job.submit", job="RemoteFunction"))["description"]
        assert "agent_outdated" in alerts()
        assert site.run("Command").strip() == old_keeper

        site.let_finish("early")
        assert site.finished(long_job)["status"] == "FinishedOk"
        eventually(lambda: not is_alive(int(old_keeper)))
        assert site.run("Command").strip() != old_keeper

        site.stop_agent()
        site.start_agent("worker", token)
        eventually(lambda: "agent_outdated" not in alerts())
        site.run("RemoteVariable")
