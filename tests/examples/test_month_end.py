import tarfile

import pytest

from tests.waiting import eventually

EXAMPLE = "month-end"
ORDINARY_DAY, MONTH_END = "2025-05-29", "2025-05-30"


def build(cli, day):
    cli("workflow", "build", "Close", "--date", day)


def jobs_once(cli, day, name, status):
    """The day's jobs by name, once that one has that status."""

    def look():
        jobs = {job["definition"]: job for job in cli.lines("jobs") if job["date"] == day}
        return jobs if jobs.get(name, {}).get("status") == status else None

    return eventually(look)


def trial_balance(cli, day):
    return dict(map(str.split, (cli.folder / "out" / day / "trial-balance.txt").read_text().splitlines()))


def test_an_ordinary_day_closes_by_itself(cli):
    build(cli, ORDINARY_DAY)
    jobs = jobs_once(cli, ORDINARY_DAY, "Archive", "FinishedOk")
    assert list(jobs) == ["Extract", "Reconcile", "Suspense", "Report", "Archive"]
    assert jobs["Suspense"]["status"] == "Skipped"
    assert trial_balance(cli, ORDINARY_DAY)["Bank"] == "14,350.50"


def test_the_month_ends_with_a_handled_difference_and_an_approval(cli):
    build(cli, MONTH_END)
    jobs = jobs_once(cli, MONTH_END, "Lock", "EventWait")
    assert (jobs["Reconcile"]["exit_code"], jobs["Suspense"]["description"]) == (3, "posted -12.50 to suspense")
    assert trial_balance(cli, MONTH_END) == {
        "Bank": "15,253.25",
        "Capital": "-20,000.00",
        "Depreciation": "200.00",
        "Equipment": "7,000.00",
        "Sales": "-5,265.75",
        "Suspense": "12.50",
        "Wages": "2,800.00",
    }

    cli("raise", "Close.Approved", "--key", MONTH_END, "--comment", "figures checked")
    jobs_once(cli, MONTH_END, "Archive", "FinishedOk")
    with tarfile.open(cli.folder / "archive" / f"{MONTH_END}.tar.gz") as archive:
        assert archive.extractfile(f"{MONTH_END}/locked").read() == b"figures checked\n"
    assert [entry["text"] for entry in cli.lines("log", "--type", "message.posted")] == [
        "2025-05-30: the bank differs by -12.50",
        "May 2025 awaits approval",
        "2025-05-30 is closed",
    ]


def test_a_large_difference_keeps_the_run_open_until_the_books_are_corrected(cli):
    bank = cli.folder / "books" / "bank.csv"
    correct = bank.read_text()
    bank.write_text(correct + "2025-05-20,-900.00\n")
    build(cli, ORDINARY_DAY)
    jobs = jobs_once(cli, ORDINARY_DAY, "Suspense", "Failed")
    status = cli("status")
    assert "the run stays open" in status
    assert f"after {jobs['Reconcile']['id']}, {jobs['Suspense']['id']}" in status

    bank.write_bytes(correct.upper().replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"))
    cli("job", "restart", jobs["Reconcile"]["id"], "--wait")
    cli("job", "skip", jobs["Suspense"]["id"])
    jobs_once(cli, ORDINARY_DAY, "Archive", "FinishedOk")
    assert cli.json("status")["alerts"] == []


@pytest.mark.parametrize(
    ("line", "cause"), [("2025-05-02,Bank,Sales,1,200.00", "found 5"), ("2025-05-02,Bank,Sales,1.200", "not an amount")]
)
def test_a_bad_line_fails_the_extract_and_is_named(cli, line, cause):
    with (cli.folder / "books" / "journal.csv").open("a") as journal:
        print(line, file=journal)
    description = cli.json("submit", "Extract", "--date", MONTH_END, "--wait", code=1)["description"]
    assert description.startswith("books/journal.csv:7: ") and cause in description
