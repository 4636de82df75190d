"""Reruns through a running engine: who may ask for one, and what the past then looks like."""

import msgspec
import pytest

import latchlog
from latchlog.adapters.access import tokens
from latchlog.adapters.access.commands import deny_forbidden
from latchlog.engine.model.commands import BuildWorkflow, RescheduleJob, RestartJob
from tests.http.helpers import do, logged, new_token
from tests.replaying import assert_home_replays
from tests.rules.harness import loaded
from tests.server import Server
from tests.waiting import eventually


def completed_run(http, workflow):
    run = do(http, "workflow.build", workflow=workflow, force=True).json()["id"]
    eventually(lambda: http.get("/v1/runs").json()[-1]["status"] == "Completed")
    return run, http.get(f"/v1/jobs?run={run}").json()[0]["id"]


def test_downstream_and_new_events_take_the_workflow_in_the_scope(server):
    with server.http() as http, server.http(new_token(server, "operator", "Nothing", "Pay.*")) as scoped:

        def statuses(job, option="downstream"):
            preview = scoped.get(f"/v1/jobs/{job}/restart-preview?{option}=true")
            restart = scoped.post("/v1/commands", json={"type": "job.restart", "job": job, option: True})
            return preview.status_code, restart.status_code

        _, theirs = completed_run(http, "Hr.Flow")
        assert statuses(theirs) == statuses(theirs, "new_events") == statuses("Nothing") == (403, 403)
        assert statuses(completed_run(http, "Pay.Flow")[1]) == (200, 200)
        assert statuses("Nothing") == (403, 403)  # Now the name means a job of its own workflow.


def test_new_events_for_a_waiting_job_take_the_workflow_in_the_scope(server):
    with server.http() as http, server.http(new_token(server, "operator", "Nothing", "Pay.*")) as scoped:
        run = do(http, "workflow.build", workflow="Hr.Flow", force=True, hold=True).json()["id"]
        job = http.get(f"/v1/jobs?run={run}").json()[0]["id"]
        preview = scoped.get(f"/v1/jobs/{job}/restart-preview?new_events=true")
        restart = do(scoped, "job.restart", job=job, new_events=True)
        do(http, "workflow.cancel", workflow="Hr.Flow", run=run).raise_for_status()
        assert (preview.status_code, restart.status_code) == (403, 403)


def test_a_run_that_was_reopened_since_is_read_as_it_was(server):
    with server.http() as http:
        run, job = completed_run(http, "Pay.Flow")
        then = http.get("/v1/status").json()["position"]
        before = http.get(f"/v1/runs?after={run - 1}").json()
        do(http, "job.restart", job=job)
        assert http.get(f"/v1/runs?after={run - 1}").json() != before
        assert http.get(f"/v1/runs?after={run - 1}&at={then}").json() == before


NIGHT = """
events: {Never: {}}
jobs:
  Pay.Done: {}
  Pay.Waits: {wait: [Never], priority: %(edit)s}
  Hr.Next: {priority: %(edit)s}
  Pay.Last: {priority: %(edit)s}
workflows:
  Night: {jobs: {Pay.Done: {}, Pay.Waits: {after: Pay.Done}, Hr.Next: {after: Pay.Waits}, Pay.Last: {after: Hr.Next}}}
"""


@pytest.mark.parametrize("scope", [["Pay.*"], ["Pay.*", "Night"]])
def test_a_restart_updates_a_job_outside_the_scope_only_with_the_workflow_in_it(tmp_path, scope):
    expected = ["Pay.Waits", *["Hr.Next"] * ("Night" in scope), "Pay.Last"]
    commands = [
        {"type": "job.restart", "job": "Pay.Done"},
        {"type": "job.restart", "job": "Pay.Waits"},
        {"type": "job.reschedule", "job": "Pay.Done", "delay": "PT1H"},
    ]
    with (
        Server(tmp_path / "home", NIGHT % {"edit": 0}) as server,
        server.http() as http,
        server.http(new_token(server, "operator", *scope)) as scoped,
    ):
        do(http, "workflow.build", workflow="Night").raise_for_status()
        names = {job["id"]: job["definition"] for job in http.get("/v1/jobs").json()}
        for edit, command in enumerate(commands, 1):
            definitions = msgspec.json.encode(loaded(NIGHT % {"edit": edit}))
            applied = http.put("/v1/definitions", content=definitions).raise_for_status().json()
            preview = scoped.get(f"/v1/jobs/{min(names)}/restart-preview").raise_for_status().json()
            assert [job["definition"] for job in preview["jobs"]] == ["Pay.Done", "Pay.Waits", "Pay.Last"]
            scoped.post("/v1/commands", json=command).raise_for_status()
            updated = logged(http, type="job.redefined", after=applied["position"])
            assert [names[entry["job"]] for entry in updated if names[entry["job"]] != "Pay.Done"] == expected
    assert_home_replays(tmp_path / "home")


@pytest.mark.parametrize("command", [RestartJob("Pay.Done"), RestartJob("Pay.Waits"), RescheduleJob("Pay.Done")])
@pytest.mark.parametrize("is_name_used_again", [False, True])
async def test_a_restart_keeps_to_the_scope_that_it_was_let_in_under(tmp_path, command, is_name_used_again):
    async with latchlog.open(tmp_path, loaded(NIGHT % {"edit": 0})) as engine:
        node = engine._node
        runtime = node.runtime
        await engine.execute(BuildWorkflow("Night"))
        await engine.apply(loaded(NIGHT % {"edit": 1}))
        await tokens.create(runtime, node.shared, "admin", "ann", "operator", ["Pay.*"])
        commands = [command]
        assert await deny_forbidden(runtime, *tokens.listed(runtime.state), commands) == {}
        await tokens.revoke(runtime, node.shared, "admin", "ann")
        if is_name_used_again:
            await tokens.create(runtime, node.shared, "admin", "ann", "operator", [])
        await node.execute_admitted(commands, "ann")
        priorities = {job.definition: job.spec.priority for job in runtime.state.jobs.values()}
        assert (priorities["Hr.Next"], priorities["Pay.Last"]) == (0, 1)


def test_no_caller_can_give_a_restart_a_scope_of_its_own_choosing(server):
    command = {"type": "job.restart", "job": "Pay.Done", "token_scope": ["*"]}
    with server.http(new_token(server, "operator", "Pay.*")) as scoped:
        for answer in (scoped.post("/v1/commands", json=body) for body in (command, [command])):
            assert "only the engine sets token_scope" in answer.text


async def test_a_retry_is_known_though_its_token_was_replaced_by_one_with_another_scope(tmp_path):
    async with latchlog.open(tmp_path, loaded(NIGHT % {"edit": 0})) as engine:
        node = engine._node
        runtime = node.runtime
        await engine.execute(BuildWorkflow("Night"))
        answers = []
        for scope in ["Pay.*"], ["Pay.*", "Hr.*"], []:
            await tokens.create(runtime, node.shared, "admin", "ann", "operator", scope)
            commands = [RestartJob("Pay.Done", request_id="once")]
            assert await deny_forbidden(runtime, *tokens.listed(runtime.state), commands) == {}
            answers += await node.execute_admitted(commands, "ann")
            await tokens.revoke(runtime, node.shared, "admin", "ann")
        assert answers[0].position and answers == [answers[0]] * 3
