"""Five business dates of the end-of-day batch, for real, with what the engine says of itself checked on the way."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

import latchlog
from tests.waiting import until

EXAMPLE = "end-of-day"
# Wednesday ends the month, Friday is a payday, and the Monday after it is a bank holiday.
MONDAY, TUESDAY, WEDNESDAY, THURSDAY, FRIDAY = "2025-04-28", "2025-04-29", "2025-04-30", "2025-05-01", "2025-05-02"
NEXT_TUESDAY = "2025-05-06"
FEEDS = ("cards", "loans", "fx-main")


class Bank:
    def __init__(self, cli, engine, treasury):
        self.cli, self.engine, self.treasury = cli, engine, treasury

    def send(self, day, *feeds):
        subprocess.run(["./send.sh", day.replace("-", ""), *feeds], cwd=self.cli.folder, check=True)

    def file(self, day, name):
        return (self.cli.folder / "out" / day / name).read_text().split()

    async def build(self, day):
        return (await self.engine.execute({"type": "workflow.build", "workflow": "Day", "date": day})).id

    async def job(self, name, day, status):
        """The date's job of that name, once it has the status."""

        async def look():
            return next((job for job in await self.engine.jobs(name, statuses=[status]) if str(job.date) == day), None)

        return await until(look)

    async def waits_for(self, id):
        return [obstacle.text for obstacle in (await self.engine.why(id)).waiting_for]

    async def alerts(self):
        return {alert.kind: alert.text for alert in (await self.engine.status()).alerts}

    async def approve(self, day, people=slice(None)):
        pay = await self.job("Pay", day, "ApprovalWait")
        for person in self.treasury[people]:
            await person.execute({"type": "job.approve", "job": pay.id, "comment": "checked"})
        return pay

    async def close(self, day):
        await self.approve(day)
        await self.job("Publish", day, "FinishedOk")


@pytest.fixture
async def bank(cli):
    url = json.loads((cli.home / "server.json").read_text())["url"]
    ann, bob = (cli("token", "create", f"treasury-{name}", "--role", "operator").strip() for name in ("ann", "bob"))
    async with (
        latchlog.connect(url, (cli.home / "admin.token").read_text().strip()) as engine,
        latchlog.connect(url, ann) as as_ann,
        latchlog.connect(url, bob) as as_bob,
    ):
        # So that tonight's run doesn't join in.
        cli("schedule", "hold", "Evening", "--until", "1h")
        yield Bank(cli, engine, [as_ann, as_bob])


async def test_a_week_with_a_late_file_a_failure_a_rerun_and_a_backfill(bank):
    await tuesday_has_a_late_file_and_wednesday_waits(bank)
    await wednesday_fails_on_a_bad_line(bank)
    await thursday_is_run_again_from_the_middle(bank)
    await the_last_dates_are_backfilled(bank)
    assert bank.file("", "history.csv") == [
        f"{TUESDAY},3369.35",
        f"{WEDNESDAY},3264.69",
        f"{THURSDAY},3175.34",
        f"{FRIDAY},3985.98",
        f"{NEXT_TUESDAY},3896.77",
    ]
    assert not (await bank.alerts()).keys() - {"event_overdue"}  # Today's files may be, by now.
    the_what_if_finds_what_each_setting_did(bank.cli)


async def tuesday_has_a_late_file_and_wednesday_waits(bank):
    bank.send(MONDAY, "cleared")
    bank.send(TUESDAY, "loans", "cleared")
    bank.send(WEDNESDAY, "loans", "fx-main", "cleared")
    tuesday, wednesday = await bank.build(TUESDAY), await bank.build(WEDNESDAY)
    await bank.job("Rates", TUESDAY, "EventWait")
    bank.send(TUESDAY, "fx-spare")
    for name in "LoadLoans", "Rates", "Settle", "Interest":
        await bank.job(name, TUESDAY, "FinishedOk")
    load = await bank.job("LoadCards", TUESDAY, "EventWait")
    assert await bank.waits_for(load.id) == [f"the event Cards/{TUESDAY}, which is NotRaised"]
    assert (await bank.waits_for(wednesday))[0].startswith(f"the run of Day ({tuesday}) for {TUESDAY}, which is still")
    assert "late" in await bank.alerts()
    status = bank.cli("status")
    assert "needs Cards" in status and "after an earlier date" in status and "held until" in status
    forecast = await bank.engine.forecast(datetime.now(UTC) + timedelta(minutes=30))
    waiting = {each.id: each.waiting_for for each in forecast.waiting}
    assert (waiting[load.id], waiting[wednesday]) == (f"event Cards/{TUESDAY}", f"Day for {TUESDAY}")
    assert not [start for start in forecast.starts if start.workflow]

    (bank.cli.folder / "inbox" / "cards-20250430.csv").write_text("A999,-20.00,GBP\n")
    bank.send(TUESDAY, "cards")
    pay = await bank.job("Pay", TUESDAY, "ApprovalWait")
    assert pay.parameters == {"AMOUNT": "106.00"}  # At the spare provider's rate.
    await bank.close(TUESDAY)
    assert bank.file(TUESDAY, "paid.txt") == ["106.00"]
    opening = await bank.job("Open", WEDNESDAY, "FinishedOk")
    assert f"the run of Day ({tuesday}) was Completed" in bank.cli("why", opening.id)


async def wednesday_fails_on_a_bad_line(bank):
    validate = await bank.job("Validate", WEDNESDAY, "Failed")
    assert validate.description == "cards-feed.csv:1: there is no account A999"
    assert f"Validate ({validate.id}) is Failed" in (await bank.alerts())["run_blocked"]
    assert f"Validate ({validate.id}), which is Failed" in await bank.waits_for(validate.run)

    (bank.cli.folder / "work" / "cards-20250430.csv").write_text("A100,-20.00,GBP\nA200,-100.00,EUR\n")
    bank.cli("job", "restart", "LoadCards", "--date", WEDNESDAY, "--downstream")
    await bank.close(WEDNESDAY)
    assert bank.file(WEDNESDAY, "fees.csv") == ["A100,-5.00", "A200,-5.00", "A300,-5.00"]


async def thursday_is_run_again_from_the_middle(bank):
    bank.send(THURSDAY, *FEEDS, "cleared")
    run = await bank.build(THURSDAY)
    pay = await bank.approve(THURSDAY, people=slice(1))

    async def only_pay_and_its_successors_are_left():
        return (await bank.engine.status(most_jobs=0)).runs[0].unfinished == 3

    await until(only_pay_and_its_successors_are_left)
    assert bank.file(THURSDAY, "interest.csv") == ["A100,0.10", "A200,0.23"]

    bank.cli("property", "set", "InterestRate", "7.3")
    bank.cli("job", "restart", "Interest", "--date", THURSDAY, "--downstream")
    await bank.close(THURSDAY)
    assert bank.file(THURSDAY, "interest.csv") == ["A100,0.19", "A200,0.46"]
    attempts = {(job.definition, job.attempt) for job in await bank.engine.jobs(run=run)}
    assert {name for name, attempt in attempts if attempt == 2} == {
        *("Interest", "Post", "Reconcile", "Split", "Statement", "Mail", "Report", "Backup", "Payments")
    }
    # Ann's first approval was for the figures before the rerun.
    assert bank.cli("why", pay.id).count("was approved by treasury-ann") == 1


async def the_last_dates_are_backfilled(bank):
    bank.send(FRIDAY, *FEEDS, "cleared")
    bank.send(NEXT_TUESDAY, *FEEDS)
    dates = ["backfill", "Evening", "--from", TUESDAY, "--to", NEXT_TUESDAY]
    assert bank.cli(*dates, "--dry-run").split()[:3] == [FRIDAY, NEXT_TUESDAY, "Nothing"]
    bank.cli(*dates)
    await bank.close(FRIDAY)
    await bank.close(NEXT_TUESDAY)
    assert (await bank.engine.status()).schedules["Evening"].backfill.status == "Completed"
    assert bank.file(FRIDAY, "wages.csv") == ["A100,900.00"]
    assert bank.file(NEXT_TUESDAY, "opening.csv") == bank.file(FRIDAY, "closing.csv")
    assert len(os.listdir(bank.cli.folder / "archive")) == 5


def the_what_if_finds_what_each_setting_did(cli):
    def what_if(old, new, code):
        definitions = (cli.folder / "latchlog.yaml").read_text()
        assert old in definitions
        (cli.folder / "other.yaml").write_text(definitions.replace(old, new))
        return cli("replay", "--definitions", "other.yaml", code=code)

    assert what_if("Day", "Day", code=0).startswith("0 of ")
    unordered = what_if("    in_order: true\n    jobs:", "    jobs:", code=1)
    assert f"workflow.build (workflow Day, date {WEDNESDAY})" in unordered and "\n2 of " in unordered
    assert "jobs.Rates changes wait" in what_if("{any: [FxMain, FxSpare],", "{event: FxMain,", code=0)
