from tests.http.helpers import do, finished_job, metrics


def test_each_definition_has_metrics(server, tmp_path):
    with server.http() as http:
        assert metrics(http)["latchlog_job_attempts_total", "Retried", "failed"] == 0
        failing = do(http, "job.submit", job="Retried", parameters={"FILE": str(tmp_path / "tries")}).json()["id"]
        http.get(f"/v1/jobs/{failing}?wait=60")
        do(http, "job.submit", job="Pay.Both")
        for count in (1, 2):
            finished_job(http, "Pay.Echo")
            seen = metrics(http)
            assert seen["latchlog_job_attempts_total", "Pay.Echo", "succeeded"] == count
            assert seen["latchlog_job_duration_seconds_count", "Pay.Echo"] == count
    assert seen["latchlog_job_attempts_total", "Retried", "failed"] == 1
    assert seen["latchlog_definition_jobs", "Pay.Both", "EventWait"] == 1
    assert seen["latchlog_job_last_success_seconds", "Pay.Echo"] > 0
