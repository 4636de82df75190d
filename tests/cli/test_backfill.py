"""Resources and backfills, with real processes and through the real program."""

from tests.replaying import assert_home_replays
from tests.server import Server
from tests.waiting import eventually

# `mkdir` fails if another job is inside, so an overlap would fail the job.
DEFINITIONS = """
resources: {Db: 1}
jobs:
  Close:
    run: 'mkdir "$OUT.lock"; echo $LATCHLOG_DATE >> "$OUT"; sleep 0.1; rmdir "$OUT.lock"'
    env: {OUT: '%s'}
    uses: {Db: 1}
schedules:
  Evening: {cron: "0 20 * * *", dates: [2026-02-20, 2026-02-23, 2026-02-24], submit: Close}
"""
RANGE = ("--from", "2026-02-20", "--to", "2026-02-24")


def test_a_backfill_waits_for_its_resource_and_survives_a_restart(cli):
    out = cli.folder / "out"
    with Server(cli.home, DEFINITIONS % out):
        cli("submit", "Close", "--date", "2026-02-23", "--wait")
        assert cli("backfill", "Evening", *RANGE, "--dry-run").split()[:3] == ["2026-02-20", "2026-02-24", "Nothing"]
        assert "no backfill" in cli.error("backfill", "Evening")
        assert "both --from and --to" in cli.error("backfill", "Evening", *RANGE[:2], code=2)
        cli("resource", "set-capacity", "Db", 0)
        cli("backfill", "Evening", *RANGE, "--force", "--max-open", 3)
        eventually(lambda: cli.lines("resource", "list")[0]["waiting_count"] == 3)
        status = cli("status")
        assert "0 (defined: 1)" in status and "0 of 3 dates done" in status
        first = cli.json("backfill", "Evening")["open"].popitem()[0]
        assert "capacity of only 0" in cli("why", first)
    with Server(cli.home, DEFINITIONS % out):
        cli("resource", "set-capacity", "Db", 1)
        eventually(lambda: "completed" in cli("backfill", "Evening"))
        assert "no backfill" in cli.error("backfill", "Evening", "--cancel")
    assert out.read_text().split() == ["2026-02-23", "2026-02-20", "2026-02-23", "2026-02-24"]
    assert_home_replays(cli.home)
