"""Reruns through a running engine: who may ask for one, and what the past then looks like."""

from tests.http.helpers import do, new_token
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


def test_a_run_that_was_reopened_since_is_read_as_it_was(server):
    with server.http() as http:
        run, job = completed_run(http, "Pay.Flow")
        then = http.get("/v1/status").json()["position"]
        before = http.get(f"/v1/runs?after={run - 1}").json()
        do(http, "job.restart", job=job)
        assert http.get(f"/v1/runs?after={run - 1}").json() != before
        assert http.get(f"/v1/runs?after={run - 1}&at={then}").json() == before
