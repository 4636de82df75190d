import asyncio
import json
import logging
import shutil
import time
from datetime import timedelta

import pytest
from msgspec.structs import replace

import latchlog
from latchlog.adapters.audit.restoring import restore
from latchlog.adapters.definitions import load
from latchlog.adapters.deliveries import stream_worker
from latchlog.adapters.home.layout import Home
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.model.limits import Limits
from tests.deliveries.helpers import (
    EVENTS,
    caught_up,
    entered,
    entered_by,
    orders,
    stream_when,
)
from tests.deliveries.jetstream import add_stream, inward, numbers_in, opened, order, outward, publish, stored, taken
from tests.engines import alerted, logged
from tests.folders import written
from tests.replaying import assert_home_replays
from tests.runtime.harness import SettableClock
from tests.server import Server
from tests.waiting import until

TAKE = "jobs: {Take: {wait: [{event: Order, auto_submit: always, clears: true}]}}\n"


def days_later():
    clock = SettableClock()
    clock.offset = timedelta(days=3)
    return clock


def cursors(folder):
    return folder / "home" / "values" / "streams.json"


async def test_entries_go_out_once_even_past_the_duplicate_window(tmp_path, nats_server):
    await add_stream(nats_server, "log.>", duplicate_window=0.1)
    for start in (0, 1000):
        async with opened(tmp_path, outward(nats_server.url)) as engine:
            await engine.execute_many(orders(range(start, start + 1000)))
            await caught_up(engine)
        cursors(tmp_path).unlink()
        await asyncio.sleep(0.3)
    assert numbers_in(await stored(nats_server)) == list(range(2000))


async def test_a_rewind_publishes_again_with_the_same_ids(tmp_path, nats_server):
    async with opened(tmp_path, outward(nats_server.url)) as engine:
        receipts = await engine.execute_many(orders(range(3)))
        await caught_up(engine)
        await engine.rewind_stream("out", receipts[0].position)
        await caught_up(engine)
    events = await stored(nats_server)
    assert (numbers_in(events), events[3:]) == ([0, 1, 2, 1, 2], events[1:3])


async def test_writers_that_share_a_stream_each_keep_their_order(tmp_path, nats_server):
    await add_stream(nats_server, "log.>")

    async def write(home):
        async with opened(tmp_path, outward(nats_server.url, subject=f"log.{home}"), home=home) as engine:
            for start in range(0, 1000, 50):
                await engine.execute_many(orders(range(start, start + 50)))
            await caught_up(engine)
        assert numbers_in(await stored(nats_server, f"log.{home}")) == list(range(1000))

    await asyncio.gather(write("a"), write("b"))


async def test_a_full_stream_leaves_no_gap_and_a_large_entry_goes_by_reference(tmp_path, nats_server):
    config = {"name": "log", "subjects": ["log.>"], "discard": "new", "max_msg_size": 8000}
    async with nats_server.jetstream() as js, opened(tmp_path, outward(nats_server.url)) as engine:
        await caught_up(engine)
        await js.delete_stream("log_out")
        await js.add_stream(**config, max_bytes=5000)
        sent = [0, "a" * 6000, 2, "b" * 9000, 4]
        await engine.rewind_stream("out", 0)
        receipts = await engine.execute_many(orders(sent))
        assert "maximum bytes" in (await alerted(engine, "stream_failing")).text
        assert numbers_in(await stored(nats_server)) == [0]
        await js.update_stream(**config, max_bytes=-1)
        await caught_up(engine)
    events = await stored(nats_server)
    assert events.pop(3)["dataref"] == f"/v1/log?after={receipts[2].position}&limit=1"
    assert numbers_in(events) == [0, "a" * 6000, 2, 4]


async def test_what_nats_loses_in_a_crash_is_sent_again_and_its_sequences_can_be_reused(tmp_path, nats_server):
    store, copy = nats_server.folder / "jetstream", tmp_path / "older"
    await add_stream(nats_server, "raises.*")
    async with opened(tmp_path, outward(nats_server.url), inward(nats_server.url)) as engine:
        for start in (0, 5):
            await publish(nats_server, range(start, start + 5))
            await taken(engine, start + 5)
            await caught_up(engine, "out")
            nats_server.stop()
            if not start:
                shutil.copytree(store, copy)
                nats_server.start()
    shutil.rmtree(store)
    copy.rename(store)
    nats_server.start()
    await publish(nats_server, range(10, 20))
    async with latchlog.open(tmp_path / "home") as engine:
        assert await taken(engine, 20) == list(range(20))
        await caught_up(engine, "out")
    assert numbers_in(await stored(nats_server)) == list(range(20))


async def test_raises_come_in_every_form_and_bad_ones_are_set_aside(tmp_path, nats_server):
    cloud = {"specversion": "1.0", "id": "1", "source": "/shop", "type": "Keyed", "subject": "k", "data": 2}
    binary = {"ce-specversion": "1.0", "Ce-Id": "2", "ce-source": "/shop", "ce-type": "Order"}
    await add_stream(nats_server, "raises.*")
    async with opened(tmp_path, inward(nats_server.url)) as engine, nats_server.jetstream() as js:
        for body, headers in [
            (order(0), None),
            (b"\xff not JSON", None),
            (b"", None),
            (order(1, request_id="r"), None),
            (order(1, request_id="r"), None),
            (order(-1, event="Other"), None),
            (b'{"type": "engine.pause"}', None),
            (order("x" * 70_000), None),
            (json.dumps(cloud).encode(), None),
            (json.dumps(cloud).encode(), None),
            (b"3", binary),
            (b"\xef\xbb\xbf" + order(4), {"Nats-Msg-Id": "é: 1"}),
        ]:
            await js.publish("raises.shop", body, headers=headers)
        assert await taken(engine, 5) == [0, 1, 2, 3, 4]
        assert {entry.actor for entry in await entered(engine)} == {"shop"}
        refusals = await logged(engine, "command.refused")
        assert [each.reason for each in refusals] == ["invalid", "invalid", "denied", "denied", "too_large"]
        assert "message 2 of raises" in (await alerted(engine, "message_set_aside")).text

        async def all_acknowledged():
            return (await js.consumers_info("raises"))[0].num_ack_pending == 0

        await until(all_acknowledged)
        assert (await caught_up(engine)).position == 12
        await engine.apply(written(tmp_path, f"{EVENTS}streams:\n{inward(nats_server.url).replace('Keyed', 'Other')}"))
        await engine.rewind_stream("in", 0)
        await stream_when(engine, lambda view: view.position == 12)
        assert await taken(engine, 6) == [0, 1, 2, 3, 4, -1]


async def test_a_header_that_is_not_utf8_holds_nothing_up(tmp_path, nats_server):
    await add_stream(nats_server, "raises.*")
    reader, writer = await asyncio.open_connection("127.0.0.1", nats_server.port)
    head, body = b"NATS/1.0\r\nNats-Msg-Id: caf\xe9\r\n\r\n", order(0)
    writer.write(b'CONNECT {"headers": true, "verbose": false}\r\n')
    writer.write(b"HPUB raises.shop %d %d\r\n%b\r\nPING\r\n" % (len(head), len(head + body), head + body))
    await reader.readuntil(b"PONG")
    writer.close()
    await publish(nats_server, [1])
    async with opened(tmp_path, inward(nats_server.url)) as engine:
        assert await taken(engine, 2) == [0, 1]
        await engine.rewind_stream("in", 0)
        await stream_when(engine, lambda view: view.position == 2)
        assert await taken(engine, 2) == [0, 1]


async def test_more_bytes_than_one_pull_holds_all_come_in(tmp_path, nats_server):
    await add_stream(nats_server, "raises.*")
    await publish(nats_server, sent := [f"{number:060000}" for number in range(200)])
    async with opened(tmp_path, inward(nats_server.url)) as engine:
        assert (await stream_when(engine, lambda view: view.position == 200 or view.error)).error is None
        assert await taken(engine, 200) == sent


@pytest.mark.parametrize("retention", ["limits", "workqueue", "interest"])
async def test_messages_delivered_to_an_engine_that_died_come_first(tmp_path, nats_server, retention):
    await add_stream(nats_server, "raises.*", retention=retention)
    async with nats_server.jetstream() as js:
        async with opened(tmp_path, inward(nats_server.url)):
            (consumer,) = await until(lambda: js.consumers_info("raises"))
        await publish(nats_server, range(300))
        assert len(await (await js.pull_subscribe_bind(consumer.name, "raises")).fetch(150)) == 150
    async with opened(tmp_path, inward(nats_server.url)) as engine:
        assert await taken(engine, 300) == list(range(300))


async def test_a_raise_counts_once_after_its_request_id_is_forgotten(tmp_path, nats_server):
    await add_stream(nats_server, "raises.*")
    await publish(nats_server, range(5))
    async with opened(tmp_path, inward(nats_server.url)) as engine:
        await taken(engine, 5)
    older = cursors(tmp_path).read_bytes()
    await publish(nats_server, range(5, 10))
    async with opened(tmp_path, inward(nats_server.url)) as engine:
        await taken(engine, 10)
    cursors(tmp_path).write_bytes(older)
    await publish(nats_server, [10])
    async with opened(tmp_path, inward(nats_server.url), clock=days_later()) as engine:
        await stream_when(engine, lambda view: view.position == 11)
        assert await taken(engine, 11) == list(range(11))


async def test_after_a_restore_both_directions_stop_until_rewound(tmp_path, nats_server):
    await add_stream(nats_server, "raises.*")
    async with opened(tmp_path, outward(nats_server.url), inward(nats_server.url)) as engine:
        await publish(nats_server, range(3))
        await taken(engine, 3)
        await engine.backup(tmp_path / "backup.db")
        await publish(nats_server, range(3, 6))
        await taken(engine, 6)
        await caught_up(engine, "out")
    await restore(tmp_path / "backup.db", Home(tmp_path / "home"), "admin")
    async with latchlog.open(tmp_path / "home") as engine:
        for name in ("in", "out"):
            await stream_when(engine, lambda view: view.status == "stopped", name)
        assert len(await entered(engine)) == 3
        await engine.rewind_stream("in", 0)
        assert await taken(engine, 6) == list(range(6))


async def test_a_changed_subject_takes_what_is_new_to_it_and_nothing_twice(tmp_path, nats_server):
    await add_stream(nats_server, "raises.*")
    async with nats_server.jetstream() as js:
        await js.publish("raises.old", order(0))
    await publish(nats_server, [1])
    for subject, expected in [("shop", [1]), ("none", [1]), ("none", [1]), ("*", [1, 0])]:
        async with (
            opened(tmp_path, inward(nats_server.url, f"raises.{subject}")) as engine,
            nats_server.jetstream() as js,
        ):

            async def is_pulling(subject=subject):
                consumers = await js.consumers_info("raises")
                return any(each.config.filter_subject == f"raises.{subject}" and each.num_waiting for each in consumers)

            await until(is_pulling)
            assert await taken(engine, len(expected)) == expected
            assert (await engine.streams())[0].error is None


async def test_a_full_engine_makes_messages_wait(tmp_path, nats_server):
    await add_stream(nats_server, "raises.*")
    await publish(nats_server, range(5))
    async with opened(tmp_path, inward(nats_server.url), limits=replace(Limits(), live_events=3)) as engine:
        assert "live events" in (await alerted(engine, "stream_failing")).text
        await engine.execute({"type": "event.withdraw", "event": "Order"})
        assert await taken(engine, 5) == list(range(5))


async def test_streams_import_their_libraries_one_at_a_time(tmp_path, nats_server, monkeypatch):
    inside, seen, import_module = [], [], stream_worker.import_module

    def slowly(name):
        inside.append(name)
        time.sleep(0.2)
        seen.append(len(inside))
        inside.remove(name)
        return import_module(name)

    monkeypatch.setattr(stream_worker, "import_module", slowly)
    async with opened(tmp_path, inward(nats_server.url), outward(nats_server.url)):
        await until(lambda: len(seen) >= 2)
    assert set(seen) == {1}


async def test_restarts_of_either_side_under_load_lose_nothing_and_run_no_job_twice(tmp_path, nats_server):
    await add_stream(nats_server, "raises.*", duplicate_window=0.1)
    await add_stream(nats_server, "log.>", duplicate_window=0.1)
    streams = inward(nats_server.url) + outward(nats_server.url, "")
    with Server(tmp_path / "home", f"{EVENTS}{TAKE}streams:\n{streams}") as server:
        for turn, victim in enumerate([nats_server, server, nats_server]):
            await publish(nats_server, range(turn * 600, turn * 600 + 600))
            async with server.connect() as engine:
                await stream_when(engine, lambda view, turn=turn: view.position > turn * 600, "in")
            victim.kill()
            victim.start()
        async with server.connect() as engine:
            assert await taken(engine, 1800) == list(range(1800))
            await until(lambda: finished(engine, 1800))
            await caught_up(engine, "in")
            await caught_up(engine, "out")
            applied = (await logged(engine, "definitions.applied"))[0].position
            positions = [entry.position for entry in await logged(engine, after=applied)]
            assert len(await engine.jobs()) == 1800
        assert [event["data"]["position"] for event in await stored(nats_server)] == positions
    assert "Traceback" not in server.output
    assert_home_replays(server.home)


async def finished(engine, count):
    return len(await engine.jobs(statuses=["FinishedOk"])) >= count


async def test_two_logs_bridged_both_ways_share_each_event_once(tmp_path, nats_server):
    await add_stream(nats_server, "log.>")

    def side(home):
        streams = outward(nats_server.url, subject=f"log.{home}"), inward(nats_server.url, "log.*")
        return opened(tmp_path, *streams, home=home, jobs=TAKE)

    async with side("a") as a, side("b") as b:
        await a.execute({"type": "engine.pause"})
        await a.execute_many([*orders(range(100)), latchlog.RaiseEvent("Other")])
        await a.execute({"type": "engine.resume"})
        assert await taken(b, 100) == list(range(100))
        await until(lambda: finished(a, 100))
        await until(lambda: finished(b, 100))
        await b.raise_event("Keyed", key="k", comment="from b", data={"n": 1})
        last = (await entered_by(a, 102))[-1]
        assert (last.event, last.key, last.comment, last.data, last.actor) == ("Keyed", "k", "from b", {"n": 1}, "shop")
        await a.raise_event("Keyed", key="end")
        assert [entry.key for entry in await entered_by(b, 102)] == [None] * 100 + ["k", "end"]
        assert (len(await entered(a)), await logged(b, "command.refused")) == (103, [])
    assert_home_replays(tmp_path / "a")
    assert_home_replays(tmp_path / "b")


async def test_a_bridge_rewound_days_later_raises_only_what_never_crossed(tmp_path, nats_server):
    await add_stream(nats_server, "log.>")
    reading = inward(nats_server.url, "log.*")
    async with latchlog.open(tmp_path / "a", written(tmp_path, EVENTS)) as a:
        await a.execute_many(orders([0]))
    async with opened(tmp_path, outward(nats_server.url), home="a") as a:
        await a.execute_many(orders([1, 2]))
        async with opened(tmp_path, reading, home="b") as b:
            await entered_by(b, 2)
        async with opened(tmp_path, reading, home="b", clock=days_later()) as b:
            await b.raise_event("Keyed", key="k", request_id="makes it forget the others")
            await a.rewind_stream("out", 0)
            await a.execute_many(orders([3]))
            assert [entry.data for entry in await entered_by(b, 5)] == [1, 2, None, 0, 3]


async def test_troubles_are_named_and_the_password_is_not(tmp_path, nats_server, caplog):
    caplog.set_level(logging.DEBUG)
    nats_server.kill()
    async with opened(tmp_path, outward(nats_server.url.replace("//", "//me:[[Password]]@"))) as engine:
        await engine.execute({"type": "property.set", "name": "Password", "value": "hunter2@/%", "secret": True})
        await engine.raise_event("Order")
        await stream_when(engine, lambda view: "cannot be reached" in (view.error or ""))
        for password, words in (("another", "refused the credentials"), ("hunter2@/%", "must be turned on")):
            nats_server.start("--user", "me", "--pass", password, jetstream=False)
            await stream_when(engine, lambda view, words=words: words in (view.error or ""))
            nats_server.kill()
        nats_server.start("--user", "me", "--pass", "hunter2@/%")
        await caught_up(engine)
        assert "hunter" not in repr(await logged(engine)) + caplog.text


@pytest.mark.parametrize(
    ("stream", "words"),
    [
        ("{nats: 'nats://h'}", "needs a subject"),
        ("{nats: 'nats://h', subject: '[[S]]'}", "write it out"),
        ("{nats: 'nats://h', subject: a, scope: Order}", "add `direction: in`"),
        ("{nats: 'nats://h', subject: a, direction: IN, scope: Order}", "needs an actor"),
        ("{nats: 'nats://h', subject: a, direction: in, actor: shop}", "needs a scope"),
        ("{nats: 'nats://h', subject: a, direction: in, actor: shop, scope: Ordr}", "did you mean 'Order'"),
        ("{nats: 'nats://h', subject: a.>.b, direction: in, actor: shop, scope: Order}", "the last perhaps >"),
        ("{webhook: 'http://h', direction: in, actor: shop, scope: Order}", "only nats"),
        ("{nats: 'nats://h', subject: a}, t: {nats: 'nats://h', subject: a}", "has it too"),
    ],
)
def test_a_stream_that_could_not_work_is_refused(tmp_path, stream, words):
    with pytest.raises(InvalidDefinitions, match=words):
        load(written(tmp_path, f"{EVENTS}streams: {{s: {stream}}}\n"))
