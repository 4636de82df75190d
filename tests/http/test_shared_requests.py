"""Concurrent calls of one client share requests, and each still has its own answer."""

import asyncio
from contextlib import asynccontextmanager

import pytest

import latchlog
from latchlog import RaiseEvent, Receipt, Refused, ReleaseJob, Status, SubmitJob, Unavailable
from tests.http.helpers import new_token
from tests.http.relay import relaying
from tests.http.served import DEFINITIONS
from tests.server import Server


@asynccontextmanager
async def relayed(server, **options):
    async with relaying(server) as relay, latchlog.connect(relay.url, server.token, **options) as client:
        yield client, relay


def raising(client, values):
    return [asyncio.create_task(client.raise_event("Bulk", data=value)) for value in values]


async def raised_after(client, position):
    return [entry async for entry in client.entries(position, types=["event.raised", "event.queued"])]


@pytest.mark.parametrize("answers_lost", [0, 2])
async def test_calls_go_together_in_order_and_once_each(server, answers_lost):
    async with relayed(server) as (client, relay):
        start = (await client.status()).position
        relay.answers_to_lose = answers_lost
        tasks = raising(client, range(200))
        while b"POST" not in relay.sent:
            await asyncio.sleep(0)
        tasks.append(asyncio.create_task(client.execute_many([RaiseEvent("Bulk", data=200)])))
        receipts = await asyncio.gather(*tasks, *raising(client, range(201, 300)))
        (receipts[200],) = receipts[200]
        entries = await raised_after(client, start)
    assert [entry.data for entry in entries] == list(range(300))
    assert [entry.position for entry in entries] == [receipt.position for receipt in receipts]
    assert len({entry.request_id for entry in entries} - {None}) == 300
    assert relay.sent.count(b"POST /v1/commands") == 3 + answers_lost


async def test_a_bad_command_is_refused_alone(server):
    commands = [
        ({"type": "event.rase"}, "invalid"),
        ("$JOB:KILL,,,Load", "invalid"),
        (RaiseEvent("Bulc"), "not_found"),
        (RaiseEvent("Bulk", data=object()), "invalid"),
        (RaiseEvent("Bulk", data="x" * 2**17), "too_large"),
        (RaiseEvent("Bulk", data="x" * 2**24), "too_large"),
        (RaiseEvent("Bulk", data=1, request_id="taken"), "conflict"),
    ]
    async with server.connect() as client:
        await client.raise_event("Bulk", request_id="taken")
        calls = [client.execute(each) for command, _ in commands for each in (command, RaiseEvent("Bulk"))]
        results = await asyncio.gather(*calls, return_exceptions=True)
    assert [refusal.reason for refusal in results[::2]] == [reason for _, reason in commands]
    assert {type(result) for result in results[1::2]} == {Receipt}


async def test_batches_shrink_to_a_servers_limits(tmp_path):
    with Server(tmp_path / "home", DEFINITIONS, "--max-request-bytes", 4000, "--max-batch-commands", 7) as server:
        async with server.connect() as client:
            values = [*range(50), "x" * 5000, *range(50, 100)]
            results = await asyncio.gather(*raising(client, values), return_exceptions=True)
            assert results[50].reason == "too_large"
            assert [entry.data for entry in await raised_after(client, 0)] == list(range(100))


async def test_a_denied_token_gives_each_caller_its_own_refusal(server):
    async with server.connect("wrong") as client:
        first, second = await asyncio.gather(*raising(client, range(2)), return_exceptions=True)
    assert first is not second and (first.reason, str(first)) == ("denied", str(second))


async def test_a_cancelled_caller_harms_no_other(server):
    async with relayed(server) as (client, relay):
        start = (await client.status()).position
        relay.flowing.clear()
        sent = raising(client, [0, 1])
        await relay.holding.wait()
        unsent = raising(client, [2, 3])
        await asyncio.sleep(0)
        sent[0].cancel()
        unsent[0].cancel()
        await asyncio.sleep(0)
        relay.flowing.set()
        await asyncio.gather(sent[1], unsent[1])
        assert [entry.data for entry in await raised_after(client, start)] == [0, 1, 3]


async def test_a_silent_request_that_nobody_waits_for_holds_up_no_other(server):
    async with relayed(server, retry_for=0) as (client, relay):
        silence = relay.flowing = asyncio.Event()
        (abandoned,) = raising(client, [0])
        await relay.holding.wait()
        relay.flowing = asyncio.Event()
        relay.flowing.set()
        (later,) = raising(client, [1])
        abandoned.cancel()
        assert isinstance(await later, Receipt)
        assert len(relay.connections) == 2
        silence.set()


async def test_commands_and_waits_outlast_a_restart_and_then_give_up(own_server):
    async with own_server.connect(retry_for=60) as client, own_server.connect(retry_for=0.1) as impatient:
        held = await client.submit("Nothing", hold=True)
        waiting = asyncio.create_task(client.wait(held))
        own_server.kill()
        tasks = raising(client, range(20))
        failures = await asyncio.gather(*raising(impatient, range(3)), impatient.wait(held), return_exceptions=True)
        assert all(isinstance(failure, Unavailable) for failure in failures)
        await asyncio.to_thread(own_server.start)
        await asyncio.gather(*tasks, client.execute(ReleaseJob(held)))
        assert (await waiting).status is Status.FINISHED_OK
        assert [entry.data for entry in await raised_after(client, 0)] == list(range(20))


async def test_waits_share_their_connections(server):
    async with server.connect() as other, relayed(server) as (client, relay):
        ids = [receipt.id for receipt in await other.execute_many([SubmitJob("Nothing", hold=True)] * 60)]
        waits = []
        for id in [*ids, ids[-1]]:
            waits.append(asyncio.create_task(client.wait(id)))
            await other.me()
        waits[0].cancel()
        with pytest.raises(Refused, match="no job"):
            await client.wait(2**40)
        for id, waiting in zip(ids[1:], waits[1:], strict=False):
            assert not waiting.done()
            await other.execute(ReleaseJob(id))
            assert await waiting == await other.job(id)
        assert (await waits[-1]).id == (await client.wait(ids[-1])).id == ids[-1]
        # Two take turns. A few more are opened if a busy server is slow to end a poll that was replaced.
        assert len(relay.connections) <= 5


async def test_a_wait_outside_the_scope_is_denied_alone(server):
    async with server.connect() as admin, server.connect(new_token(server, "operator", "Pay.*")) as scoped:
        mine, hidden = [await admin.submit(name, hold=True) for name in ("Pay.Echo", "Hr.Echo")]
        waiting = asyncio.create_task(scoped.wait(mine))
        for id, reason in ((hidden, "denied"), (2**40, "denied"), (-1, "invalid")):
            with pytest.raises(Refused) as caught:
                await scoped.wait(id)
            assert caught.value.reason == reason
        await admin.execute(ReleaseJob(mine))
        assert (await waiting).status is Status.FINISHED_OK


async def test_closing_leaves_no_caller_waiting(server):
    async with server.connect() as client:
        tasks = [asyncio.create_task(client.wait(await client.submit("Nothing", hold=True))), *raising(client, [0])]
        await asyncio.sleep(0)
    assert [type(each) for each in await asyncio.gather(*tasks, return_exceptions=True)] == [Unavailable] * 2


async def test_commands_go_through_the_proxy_for_https(monkeypatch):
    asked = []

    async def refuse(reader, writer):
        asked.append(await reader.readline())
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        monkeypatch.setattr("latchlog.adapters.client.connecting.is_loopback", lambda host: False)
        monkeypatch.setenv("https_proxy", f"http://{address}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        async with latchlog.connect(f"https://{address}", "token", retry_for=0) as client:
            with pytest.raises(Unavailable):
                await client.raise_event("Bulk")
    assert asked == [f"CONNECT {address} HTTP/1.1\r\n".encode()]


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (b'HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\ne\r\n{"position":7}\r\n0\r\n\r\n', None),
        (b'HTTP/1.0 200 OK\r\n\r\n{"position":7}', None),
        (b'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 14\r\n\r\n{"position":7}', None),
        (b'HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"position":7}', "was lost"),
        (b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\n<html>", "not Latchlog's"),
        (b"HTTP/1.1 502 Bad Gateway\r\n\r\n<html>", "answered 502"),
        (b"SSH-2.0\r\n", "was lost"),
    ],
)
async def test_answers_in_each_form_that_a_proxy_may_give(answer, error):
    async def serve(reader, writer):
        assert (await reader.readuntil(b"}")).startswith(b"POST /under/v1/commands ")
        writer.write(answer)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as listening:
        url = f"http://127.0.0.1:{listening.sockets[0].getsockname()[1]}/under/"
        async with latchlog.connect(url, "token", retry_for=0) as client:
            if error is None:
                assert await client.raise_event("Bulk") == Receipt(7)
            else:
                with pytest.raises(latchlog.LatchlogError, match=error):
                    await client.raise_event("Bulk")
