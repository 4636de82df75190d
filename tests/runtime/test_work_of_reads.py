"""A read does work for what it shows, and not for all else that the engine holds."""

import json
import sqlite3
import threading
from contextlib import closing
from datetime import date

import anyio.lowlevel
import pytest

import latchlog
from latchlog import CancelJob, RaiseEvent, SubmitJob
from latchlog.adapters.app import open_read_only
from latchlog.adapters.audit.restoring import restore
from latchlog.adapters.home.layout import Home
from latchlog.adapters.python.engine import node_of
from latchlog.adapters.stores.home_values import HomeValues
from latchlog.adapters.stores.sqlite import history
from latchlog.adapters.stores.sqlite.history_queries import count_sql, select_sql
from latchlog.engine.log import reading, rebuild, revealing
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.records import RecordQuery
from latchlog.engine.reads import turns
from latchlog.engine.reads.queries import base
from latchlog.engine.reads.reports import definitions as definition_history
from latchlog.engine.reads.reports import interventions
from latchlog.engine.reads.scope import TokenScope
from tests.audit.logs import export_of
from tests.rules.harness import Bench
from tests.waiting import until

DEFINITIONS = {
    "events": {"Never": {}, "Customer": {"keyed": True, "private": True}},
    "jobs": {"Mine": {"wait": ["Never"], "owner": "me"}, "Theirs": {"wait": ["Never"]}, "Quick": {}},
}


@pytest.fixture
def calls_of(monkeypatch):
    """Gives a list that gains the arguments of each call of a function."""

    def watch(holder, name):
        calls, function = [], getattr(holder, name)
        monkeypatch.setattr(holder, name, lambda *given, **named: calls.append(given) or function(*given, **named))
        return calls

    return watch


@pytest.mark.parametrize(("owner", "globs"), [("me", ()), (None, ("Mine",))])
async def test_a_narrowed_status_makes_views_only_of_the_jobs_it_shows(tmp_path, calls_of, owner, globs):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        receipts = await engine.execute_many([SubmitJob("Theirs"), SubmitJob("Mine")] * 20)
        viewed = calls_of(base, "job_view")
        status = await node_of(engine).reads.answer(
            "status", TokenScope(globs), most_jobs=2, owner=owner, tags=(), project=None, at=None
        )
    assert [job.id for job in status.jobs] == [job.id for (job,) in viewed] == [receipts[1].id, receipts[3].id]


async def test_a_long_list_is_made_without_keeping_the_engine_from_answering(tmp_path, calls_of, monkeypatch):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await engine.execute_many([SubmitJob("Quick")] * 500)
        await until(lambda: not node_of(engine).runtime.state.jobs)
    threads, decode = [], history._decode_record
    monkeypatch.setattr(history, "_decode_record", lambda text: threads.append(threading.get_ident()) or decode(text))
    pauses = calls_of(turns, "let_others_run")
    async with latchlog.open(tmp_path) as engine:
        assert len(await engine.jobs("Quick")) == 500
    assert len(threads) == 500 and threading.get_ident() not in threads
    assert len(pauses) == 2 + 2  # While they are viewed, and while they are searched for private data.


@pytest.mark.parametrize("read", ["status", "jobs"])
async def test_live_jobs_are_viewed_in_turns_and_all_as_of_one_moment(tmp_path, monkeypatch, read):
    definitions = {
        "events": {"Go": {}},
        "jobs": {"Waits": {"wait": ["Go"], "run": "true"}, "Runs": {"run": "sleep 60"}},
    }
    async with latchlog.open(tmp_path, definitions) as engine:
        ids = [await engine.submit(name) for name in ("Waits", "Waits", "Runs")]
        await until(lambda: node_of(engine).runtime.state.jobs[ids[-1]].status == "Running")
        before = await getattr(engine, read)()

        async def end_them_all():
            monkeypatch.setattr(turns, "let_others_run", anyio.lowlevel.checkpoint)
            await engine.raise_event("Go")
            await engine.execute({"type": "job.kill", "job": ids[-1]})
            for id in ids:
                await engine.wait(id)

        monkeypatch.setattr(turns, "let_others_run", end_them_all)
        monkeypatch.setattr(turns, "ITEMS_PER_TURN", 1)
        assert await getattr(engine, read)() == before
        assert (await engine.status()).jobs == []


async def test_jobs_of_a_date_are_found_without_reading_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "RECORDS_PER_WRITE", 1)
    day = date(2020, 1, 2)
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        wanted = (await engine.execute({"type": "job.submit", "job": "Quick", "date": day})).id
        await engine.execute_many([SubmitJob("Quick")] * 1_000)
        await until(lambda: not node_of(engine).runtime.state.jobs)
    with closing(sqlite3.connect(tmp_path / "history.db")) as file:
        steps = []
        file.set_progress_handler(lambda: steps.append(1), 1)
        query = RecordQuery(from_date=day, to_date=day, limit=10, newest=True)
        assert [json.loads(record)["id"] for (record,) in file.execute(*select_sql(query, ()))] == [wanted]
        assert file.execute(*count_sql(query, ())).fetchall() == [("Quick", 1)]
    assert len(steps) < 1_000


async def test_the_start_after_a_restore_does_not_fold_the_log_again(tmp_path, calls_of):
    async with latchlog.open(tmp_path / "home", DEFINITIONS) as engine:
        await engine.execute_many([SubmitJob("Quick")] * 1_000)
        await until(lambda: not node_of(engine).runtime.state.jobs)
        await engine.backup(tmp_path / "backup.db")
        await engine.execute_many([SubmitJob("Quick")] * 1_000)
    await restore(tmp_path / "backup.db", Home(tmp_path / "home"), "me")
    folded = calls_of(rebuild, "evolve")
    async with latchlog.open(tmp_path / "home") as engine:
        assert (await engine.count_jobs("Quick")).count == 1_000
    assert 0 < sum(len(entries) for _, entries in folded) < 10


async def test_a_filter_that_a_read_lacks_is_an_error(tmp_path):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        with pytest.raises(TypeError, match=r"count_runs\(\) got an unexpected keyword argument 'statuses'"):
            await engine.count_runs(statuses=["Failed"])


async def test_only_what_holds_private_data_is_copied_to_reveal_it(tmp_path, calls_of):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await engine.execute_many([SubmitJob("Mine")] * 20 + [RaiseEvent("Customer", key="1", data="Ada")])
        copied = calls_of(revealing, "replace")
        assert [event.data for event in (await engine.status()).raised] == ["Ada"]
    assert [type(value).__name__ for (value,) in copied] == ["EventView", "StatusView"]


async def test_an_engine_reads_keys_once_and_forgets_those_that_are_erased(tmp_path, calls_of):
    async def data(reads):
        return [event.data for event in await reads.events("Customer")]

    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await engine.execute_many([RaiseEvent("Customer", key=name, data=name) for name in ("Ada", "Bob")])
        async with open_read_only(tmp_path) as earlier:
            assert await data(engine) == await data(earlier) == ["Ada", "Bob"]
            spaces_read = calls_of(HomeValues, "items")
            assert await data(engine) == ["Ada", "Bob"]
            assert not [space for _, space in spaces_read if space.startswith("keys")]
            await engine.erase("Customer", key="Ada")
            assert await data(engine) == ["(erased)", "Bob"]
            assert "Ada" not in await data(earlier)
        assert len(node_of(engine).keys._loaded) == 1


async def test_a_definition_is_followed_through_projects_without_folding_the_others(tmp_path, calls_of):
    others = {f"Other{number}": {} for number in range(20)}
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await engine.apply({"jobs": {**others, "Load": {}}}, project="a")
        await engine.apply({"jobs": {"New": {}, "Load": {"priority": 2}, **others}}, project="a")
        await engine.apply({"jobs": others}, project="a")
        await engine.apply({"jobs": {"Load": {}}}, project="b")
        await engine.apply({**DEFINITIONS, "timezone": "Asia/Tokyo"})
        folded = calls_of(definition_history, "replace_project")
        assert [each.change for each in await engine.history("Load")] == ["added", "changed", "removed", "added"]
        assert {name for _, _, definitions in folded for name in definitions.jobs} == {"Load"}
        assert (await engine.history("timezone"))[-1].differences[0].after == "Asia/Tokyo"


@pytest.mark.parametrize(("part", "globs"), [("rAR", ()), ("", ("Ra*",))])
async def test_jobs_are_looked_up_by_the_names_that_fit_even_if_they_are_gone(tmp_path, calls_of, part, globs):
    async with latchlog.open(tmp_path, {"jobs": {"Rare": {}, "Rarer": {}, "Quick": {}}}) as engine:
        receipts = await engine.execute_many([SubmitJob("Rare"), SubmitJob("Rarer"), *[SubmitJob("Quick")] * 20])
        await engine.apply({"jobs": {"Quick": {}}, "events": {"Rarer": {}}})
        asked = calls_of(history, "select_sql")
        jobs = await node_of(engine).reads.answer(
            "jobs", TokenScope(globs), definition=None, name_contains=part, at=None
        )
    assert [job.id for job in jobs] == [receipts[0].id, receipts[1].id]
    assert [query.among for query, _ in asked] == [{"Rare", "Rarer"}]


async def test_a_report_on_a_batch_of_commands_splits_their_commit_once(tmp_path, calls_of):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        receipts = await engine.execute_many([SubmitJob("Mine")] * 30)
        await engine.execute_many([CancelJob(each.id) for each in receipts])
        split = calls_of(reading, "_lines_of")
        rows = await engine.report_interventions()
    assert [row.subject for row in rows if row.action == "job.cancel"] == ["Mine"] * 30
    assert len(split) == 1


async def test_a_count_of_interventions_by_label_makes_rows_only_of_commands_that_give_an_id(tmp_path, calls_of):
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        by_number, by_text, _ = await engine.execute_many([SubmitJob("Mine")] * 3)
        await engine.execute_many([CancelJob(by_number.id), CancelJob(str(by_text.id))])
        await engine.raise_event("Never")
        made = calls_of(interventions, "_of_command")
        total = await engine.count_interventions(project="default")
        assert len(made) == 2
        assert total.count == len(await engine.report_interventions(project="default")) == 6


async def test_a_missed_deadline_has_its_record_read_once(tmp_path, calls_of):
    sim = Bench("events: {Never: {}}\njobs: {Late: {run: x, due: '06:00', wait: [Never]}}")
    sim.submit("Late")
    sim.wait("2d")
    async with latchlog.open_export(export_of(sim, tmp_path)) as log:
        fetched = calls_of(ReadSource, "record")
        rows = await log.report_deadlines()
    assert len(fetched) == len(rows) > 0
