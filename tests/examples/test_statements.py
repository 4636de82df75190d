import shutil

from tests.waiting import eventually

EXAMPLE = "statements"


def test_each_statement_is_loaded_and_reported(cli):
    shutil.copytree(cli.folder / "samples", cli.folder / "inbox", dirs_exist_ok=True)
    eventually(lambda: len(cli.lines("jobs", "--definition", "Report", "--status", "FinishedOk")) == 3)
    jobs = cli.lines("jobs")
    assert [job["status"] for job in jobs] == ["FinishedOk"] * 6
    assert "13,679.86" in cli("output", jobs[-1]["id"])
