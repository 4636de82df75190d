"""An engine is upgraded first and its agent later, while the agent's tasks go on."""

from tests.upgrade.site import Site


def test_an_agents_tasks_outlive_both_upgrades(tmp_path, release):
    with Site(tmp_path, release, in_place=False) as site:
        site.start_engine()
        token = site.cli("token", "create", "worker", "--role", "agent")
        site.start_agent("worker", token)
        jobs = {name: site.start_long_job(name, "RemoteLong") for name in ("early", "late")}
        [keeper] = site.noted("early.starts")
        (site.folder / "checkpoint").write_text(site.cli("checkpoint"))
        assert site.server.stop() == 0

        def assert_ends_well(name):
            site.let_finish(name)
            job = site.finished(jobs[name])
            assert (job["status"], job["description"]) == ("FinishedOk", f"{name} is done")
            assert site.output(job["id"]) == "before\nafter\n"
            assert site.noted(f"{name}.starts") == [keeper]

        site.upgrade()
        site.start_engine(port=site.server.port)
        assert_ends_well("early")
        assert site.run("RemoteFunction") == f"RemoteFunction {keeper}\n"

        site.stop_agent()
        site.start_agent("worker", token)
        assert site.run("RemoteFunction") == f"RemoteFunction {keeper}\n"
        assert_ends_well("late")

        site.cli("verify", "--checkpoint", "checkpoint")
        site.cli("replay")
