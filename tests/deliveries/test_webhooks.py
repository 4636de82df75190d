import asyncio
import base64
import logging
import subprocess
import sys
from collections import Counter

import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from standardwebhooks import Webhook, WebhookVerificationError

import latchlog
from latchlog.adapters.audit.restoring import restore
from latchlog.adapters.deliveries import webhooks
from latchlog.adapters.home.layout import Home
from latchlog.engine.model.errors import Refused, Unavailable
from tests.cli.running import Cli
from tests.deliveries.helpers import EVENTS, caught_up, orders, stream_when
from tests.deliveries.webhooks import hook, opened
from tests.engines import alerted, logged
from tests.folders import written
from tests.http.helpers import metrics
from tests.replaying import assert_home_replays
from tests.server import Server
from tests.waiting import until

KEY = "whsec_" + base64.b64encode(b"the key that signs the webhooks").decode()


def secret(name, value):
    return {"type": "property.set", "name": name, "value": value, "secret": True}


async def since_applied(engine):
    applied = (await logged(engine, "definitions.applied"))[0].position
    return [entry.position for entry in await logged(engine, after=applied)]


async def test_outside_libraries_read_and_verify_what_a_server_sends(tmp_path, receiver):
    cli = Cli(tmp_path)
    with Server(cli.home, hook(receiver.url, 'secret: "[[Key]]", types: ["event.*"]')) as server:
        async with server.connect() as engine:
            await engine.raise_event("Order", data={"é": "\n\u2028"})
            await stream_when(engine, lambda view: "[[Key]] is not set" in (view.error or ""))
            assert not receiver.requests
            await engine.execute(secret("Key", KEY + "\n"))
            await caught_up(engine)
        with server.http() as http:
            stored = http.get("/v1/log", params={"type": "event.*"}).json()
            assert metrics(http)["latchlog_consumer_lag_entries", "stream:hook"] == 0
        (request,) = receiver.requests
        event = from_http_event(HTTPMessage(request.headers, request.body))
        assert (event.get_type(), event.get_subject(), event.get_data()) == ("latchlog.event.raised", "Order", stored)
        assert Webhook(KEY).verify(request.body, request.headers)["id"] == request.headers["webhook-id"]
        with pytest.raises(WebhookVerificationError):
            Webhook(KEY).verify(request.body.replace(b"Order", b"Other"), request.headers)

        assert cli("stream", "list").splitlines()[1].split()[:4] == ["hook", "webhook", "out", "ok"]
        assert "did you mean 'hook'" in cli.error("stream", "rewind", "hok", "--after", 0)
        assert cli.json("stream", "rewind", "hook", "--after", 0)["position"] == 0
        await until(lambda: len(receiver.requests) == 2)
        assert receiver.requests[1].body == request.body


async def test_killing_either_side_loses_nothing_and_keeps_the_order(tmp_path, receiver):
    def hang_after(count):
        receiver.answer = lambda *_: 200 if len(receiver.accepted) < count else receiver.stopping.wait() and None

    hang_after(100)
    with Server(tmp_path / "home", hook(receiver.url)) as server:
        async with server.connect() as engine:
            await engine.execute_many(orders(range(500)))
            await until(lambda: len(receiver.requests) > 100)
            receiver.stop()
            await stream_when(engine, lambda view: view.status == "failing" and view.lag > 0)
            hang_after(300)
            receiver.start()
            await until(lambda: len(receiver.accepted) == 300)
        server.kill()
        hang_after(10**6)
        async with server.start().connect() as engine:
            await caught_up(engine)
            assert list(dict.fromkeys(receiver.positions)) == await since_applied(engine)
    assert len({request.body for request in receiver.accepted}) == len(set(receiver.positions))
    assert_home_replays(server.home)


async def test_a_stream_begins_at_its_apply_and_a_clean_restart_repeats_nothing(tmp_path, receiver):
    plain, hooked = written(tmp_path, EVENTS, "plain.yaml"), written(tmp_path, hook(receiver.url, "types: event.*"))
    async with latchlog.open(tmp_path / "home", plain) as engine:
        await engine.execute_many(orders([0]))
        await engine.apply(hooked)
        await engine.execute_many(orders([1]))
    (tmp_path / "home" / "values" / "streams.json").unlink(missing_ok=True)
    receiver.accepted.clear()
    for number in (2, 3):
        async with latchlog.open(tmp_path / "home") as engine:
            await engine.execute_many(orders([number]))
            await caught_up(engine)
    async with latchlog.open(tmp_path / "home") as engine:
        await engine.apply(plain)
        await engine.execute_many(orders([4]))
        await engine.apply(hooked)
        await engine.execute_many(orders([5]))
        await caught_up(engine)
    assert [request.event["data"]["data"] for request in receiver.accepted] == [1, 2, 3, 5]


async def test_a_failing_receiver_causes_one_alert_even_if_it_stumbles_over_that(tmp_path, receiver):
    tries = Counter()

    def only_at_the_sixth_try(request, handler):
        tries[request.body] += 1
        return 200 if tries[request.body] >= 6 else 503

    receiver.answer = only_at_the_sixth_try
    async with opened(tmp_path, receiver.url) as engine:
        await engine.raise_event("Order")
        await until(lambda: any(each.event["type"] == "latchlog.alert.closed" for each in receiver.accepted))
        await caught_up(engine)
        (alert,) = await logged(engine, "alert.raised")
        assert "answered 503" in alert.text
        assert receiver.positions == await since_applied(engine)
        receiver.answer = lambda request, handler: 500
        await engine.raise_event("Order")
        assert "answered 500" in (await alerted(engine, "stream_failing")).text
        await engine.apply(written(tmp_path, EVENTS))
        await until(lambda: not engine._node.runtime.state.alerts)
        assert await engine.streams() == []


async def test_a_redirect_is_not_followed_and_an_entry_can_be_skipped(tmp_path, receiver):
    receiver.answer = lambda request, handler: 307 if request.event["data"]["data"] == 1 else 200
    async with opened(tmp_path, receiver.url, "types: event.*") as engine:
        receipts = await engine.execute_many(orders(range(3)))
        assert "redirects are not followed" in (await alerted(engine, "stream_failing")).text
        for name, after in (("hook", -1), ("hook", 10**6), ("hook", "1"), ("none", 0)):
            with pytest.raises(Refused):
                await engine.rewind_stream(name, after)
        await engine.rewind_stream("hook", receipts[1].position)
        await caught_up(engine)
        assert [(each.actor, each.code) for each in await logged(engine, "message.*")] == [("python", "stream.rewound")]
    assert {request.path for request in receiver.requests} == {"/"}
    assert receiver.positions == [receipts[0].position, receipts[2].position]


async def test_a_stalled_receiver_holds_up_nothing_else(tmp_path, receiver, monkeypatch):
    receiver.answer = lambda request, handler: receiver.stopping.wait() and None
    async with opened(tmp_path, receiver.url) as engine:
        await until(lambda: receiver.requests)
        await engine.execute_many(orders(range(5000)))
        (view,) = await engine.streams()
        assert (view.status, len(receiver.requests)) == ("ok", 1)
        assert view.lag > 5000
    monkeypatch.setattr(webhooks, "TIMEOUT_S", 0.05)
    async with opened(tmp_path, receiver.url) as engine:
        assert "no answer in time" in (await alerted(engine, "stream_failing")).text


async def test_an_answer_without_end_is_cut_off(tmp_path, receiver):
    def endless(request, handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            handler.wfile.write(b"x" * 2**16)

    receiver.answer = endless
    async with opened(tmp_path, receiver.url, "types: event.*") as engine:
        await engine.execute_many(orders(range(3)))
        await caught_up(engine)
    assert len(receiver.requests) == 3


async def test_secrets_reach_the_receiver_and_nothing_else(tmp_path, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    url = f"http://me:[[Password]]@127.0.0.1:{receiver.port}/[[Path]]"
    receiver.answer = lambda request, handler: 404
    async with opened(tmp_path, url, 'secret: "[[Key]]"') as engine:
        await engine.execute_many(
            [secret("Password", "hunter2@"), secret("Path", "hunter3"), secret("Key", "hunter4aa")]
        )
        views = [await stream_when(engine, lambda view: "base64" in (view.error or ""))]
        await engine.execute(secret("Key", KEY))
        views.append(await stream_when(engine, lambda view: "404" in (view.error or "")))
        receiver.stop()
        views.append(await stream_when(engine, lambda view: "refused" in (view.error or "")))
        receiver.start().answer = lambda request, handler: 200
        await caught_up(engine)
        await engine.execute(secret("Path", "hunter5"))
        await until(lambda: receiver.accepted[-1].path == "/hunter5")
        shown = repr([views, await logged(engine)])
    assert receiver.accepted[0].path == "/hunter3"
    assert receiver.accepted[0].headers["Authorization"] == "Basic " + base64.b64encode(b"me:hunter2@").decode()
    assert "hunter" not in shown + caplog.text


async def test_a_cursor_from_lost_history_stops_the_stream(tmp_path, receiver):
    async with opened(tmp_path, receiver.url, "types: event.*") as engine:
        await engine.execute_many(orders([0]))
        await engine.backup(tmp_path / "backup.db")
        await engine.execute_many(orders(range(1, 10)))
        await caught_up(engine)
    restored = await restore(tmp_path / "backup.db", Home(tmp_path / "home"), "admin")
    async with latchlog.open(tmp_path / "home") as engine:
        await engine.execute_many(orders(range(10, 30)))
        assert f"--after {restored.position}`" in (await alerted(engine, "stream_stopped")).text
        assert ((await engine.streams())[0].status, len(receiver.requests)) == ("stopped", 10)
        await engine.rewind_stream("hook", restored.position)
        await caught_up(engine)
    events = [request.event for request in receiver.accepted]
    assert [event["data"]["data"] for event in events] == list(range(30))
    assert (len({event["id"] for event in events}), len({event["source"] for event in events})) == (30, 1)


async def test_only_the_leader_delivers_and_the_next_goes_on(tmp_path, receiver, postgres_url):
    path, taken_over = written(tmp_path, hook(receiver.url, "types: event.*")), asyncio.Event()

    async def second():
        async with latchlog.open(tmp_path / "b", store=postgres_url) as engine:
            await caught_up(engine)
            with pytest.raises(Unavailable):
                await engine.rewind_stream("hook", 0)
            taken_over.set()
            await until(lambda: engine._node.runtime.leads)
            await engine.execute_many(orders(range(5, 10)))
            await caught_up(engine)

    async with asyncio.TaskGroup() as tasks, latchlog.open(tmp_path / "a", path, store=postgres_url) as engine:
        await engine.execute_many(orders(range(5)))
        tasks.create_task(second())
        await taken_over.wait()
    assert [request.event["data"]["data"] for request in receiver.accepted] == list(range(10))


def test_without_a_stream_nothing_that_delivers_is_imported(tmp_path):
    script = (
        "import asyncio, sys, latchlog\n"
        "async def main():\n"
        "    async with latchlog.open(sys.argv[1], sys.argv[2]) as engine:\n"
        "        await engine.raise_event('Order')\n"
        "asyncio.run(main())\n"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, tmp_path / "home", written(tmp_path, EVENTS)]
    modules = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert not modules & {"nats", "httpx2", "standardwebhooks", "latchlog.adapters.deliveries.stream_worker"}
