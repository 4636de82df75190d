"""Each count is the length of its list, and each read that takes labels keeps only what has them."""

from datetime import UTC, date, datetime, timedelta

import msgspec
import pytest

import latchlog
from latchlog.adapters.stores.sqlite import history
from latchlog.engine.model.definitions import Definitions
from tests.rules.harness import loaded

DEFINITIONS = """
events: {Booked: {owner: finance}, Sold: {}, Never: {}}
jobs:
  Book: {raise: [{event: Booked}], tags: [audited]}
  Ship: {}
  Sign: {approval: {}, owner: Finance, late_to_start_after: 0s}
  Stall: {approval: {}, late_to_start_after: 0s}
workflows:
  Day: {owner: finance, tags: [daily], jobs: {Book: {}}}
  Ship: {owner: sales, jobs: {Stall: {}}}
schedules:
  Book: {cron: "0 3 29 2 *", submit: Ship}
"""
JOB_FILTERS = [
    {},
    {"definition": "Ship"},
    {"name_contains": "oO"},
    {"statuses": ["FinishedOk"]},
    {"statuses": ["FinishedOk", "Cancelled"]},
    {"statuses": ["Cancelled", "Failed"]},
    {"from_date": date(2020, 1, 2), "to_date": date(2020, 1, 3)},
    {"owner": "finance"},
    {"tags": ["daily", "audited"]},
]
RUN_FILTERS = [{}, {"workflow": "Ship"}, {"name_contains": "DA"}, {"owner": "sales"}, {"to_date": date(2020, 1, 2)}]
ENTRY_FILTERS = [{}, {"after": 5, "before": 20}, {"types": ["run.*"]}, {"job_contains": "shi"}, {"owner": "sales"}]


@pytest.fixture
async def engine(tmp_path, monkeypatch):
    """Some finished jobs are in the index's file, some are yet to be written there, and one has changed since."""
    monkeypatch.setattr(history, "RECORDS_PER_WRITE", 4)
    async with latchlog.open(tmp_path / "home", loaded(DEFINITIONS)) as engine:
        ships = []
        for day in ("2020-01-01", "2020-01-02", "2020-01-03", "2020-01-04"):
            await engine.execute({"type": "workflow.build", "workflow": "Day", "date": day})
            await engine.execute({"type": "workflow.build", "workflow": "Ship", "date": day})
            await engine.execute({"type": "workflow.cancel", "workflow": "Ship", "date": day})
            ships.append((await engine.wait(await engine.submit("Ship"))).id)
        await engine.execute({"type": "job.mark_failed", "job": ships[0]})
        for name in ("Sign", "Stall"):
            await engine.submit(name, at=datetime.now(UTC) - timedelta(hours=1))
        await engine.raise_event("Sold")
        yield engine


async def test_each_count_is_the_length_of_its_list(engine):
    end = (await engine.summary()).position
    for at in (None, end // 2):
        for filters in JOB_FILTERS:
            assert (await engine.count_jobs(**filters, at=at)).count == len(await engine.jobs(**filters, at=at)) > 0
        for filters in RUN_FILTERS:
            assert (await engine.count_runs(**filters, at=at)).count == len(await engine.runs(**filters, at=at)) > 0
        for filters in ENTRY_FILTERS:
            found = (await engine.recent(**filters, limit=1_000, at=at)).entries
            assert (await engine.count_entries(**filters, at=at)).count == len(found) > 0
        for filters in ({}, {"owner": "finance"}, {"after": end // 4}):
            found = await engine.report_interventions(**filters, at=at)
            assert (await engine.count_interventions(**filters, at=at)).count == len(found) > 0


async def test_labels_are_inherited_and_name_the_project(engine):
    await engine.apply(msgspec.convert({"events": {"Paid": {}}}, Definitions), project="shop")
    assert [(each.section, each.name, each.tags) for each in await engine.labels(owner="FINANCE")] == [
        ("events", "Booked", ()),
        ("jobs", "Book", ("audited", "daily")),
        ("jobs", "Sign", ()),
        ("workflows", "Day", ("daily",)),
    ]
    assert [(each.name, each.project) for each in await engine.labels(project="shop")] == [("Paid", "shop")]


async def test_a_label_keeps_only_its_own_definitions_though_others_share_their_names(engine):
    summary = await engine.summary(owner="finance")
    assert sum(summary.job_counts.values()) == 1
    assert {each.about for each in summary.alerts} == {"jobs.Sign"}
    assert [each.event for each in summary.raised] == ["Booked"]
    assert summary.schedules == {}
    assert [job.definition for job in await engine.approvals(owner="finance")] == ["Sign"]
    assert {row.subject for row in await engine.report_deadlines(owner="finance")} == {"Sign"}

    done = await engine.report_interventions(owner="sales")
    assert {(row.action, row.subject) for row in done} == {
        ("workflow.build", "Ship"),
        ("workflow.cancel", "Ship"),
        ("job.submit", "Stall"),
    }
    entries = [each.entry for each in (await engine.recent(owner="sales", limit=1_000)).entries]
    submitted = {each.definition for each in entries if each.type == "job.submitted"}
    changed = {each.job for each in entries if each.type == "job.status_changed"}
    assert submitted == {"Stall"}
    assert changed == {job.id for job in await engine.jobs("Stall")}
    assert [each.about for each in entries if each.type == "alert.raised"][-1] == "jobs.Stall"


@pytest.mark.parametrize(
    ("filters", "taker"), [({"owner": "ann"}, "job"), ({"owner": "bob"}, "run"), ({"job_contains": "pay"}, "job")]
)
async def test_the_log_tells_a_job_from_a_workflow_of_the_same_name(tmp_path, filters, taker):
    yaml = """
        events: {Go: {}}
        jobs: {Pay: {owner: ann, wait: [Go]}, Other: {}}
        workflows: {Pay: {owner: bob, wait: [Go], jobs: {Other: {}}}}"""
    async with latchlog.open(tmp_path / "home", loaded(yaml)) as engine:
        run = await engine.execute({"type": "workflow.build", "workflow": "Pay"})
        ids = {"run": run.id, "job": await engine.submit("Pay")}
        await engine.raise_event("Go")
        found = await engine.recent(types=["event.taken"], **filters)
        assert [each.entry.waiter for each in found.entries] == [ids[taker]]
