"""What guards the engine's own tasks guards an agent's too."""

from tests.waiting import eventually


def test_an_agent_and_the_engine_each_keep_to_the_cap_on_output(new_site):
    site = new_site("--max-total-output-bytes", "5MB")
    site.agent().connected()
    first, second = [site.reaches(site.submit("Loud"), "FinishedOk")["id"] for _ in range(2)]
    for spool in ("engine/spool", "one/agent/spool"):
        output = site.folder / spool / "output"
        eventually(lambda output=output: [path.name.split("-")[1] for path in output.iterdir()] == [str(second)])
    eventually(lambda: site.alerts() == ["output_space"] * 2)
    assert "no longer kept" in site.http.get(f"/v1/jobs/{first}/output").text
