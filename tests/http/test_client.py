"""How the client finds the engine, and what it does when the way there is bad."""

import socket

import pytest

import latchlog
from latchlog import LatchlogError, RaiseEvent, Refused, Unavailable
from tests.http.helpers import new_token
from tests.http.relay import relaying


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in ("LATCHLOG_URL", "LATCHLOG_TOKEN", "LATCHLOG_HOME", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)


async def test_a_lost_answer_makes_one_event(server):
    async with relaying(server, answers_to_lose=2) as relay, latchlog.connect(relay.url, server.token) as client:
        receipt = await client.raise_event("Pay.In")
        assert len(relay.connections) == 3 and [event.id for event in await client.events("Pay.In")] == [receipt.id]
    async with relaying(server, answers_to_lose=1) as relay, latchlog.connect(relay.url, server.token) as client:
        receipts = await client.execute_many([RaiseEvent("Hr.In"), {"type": "event.raise", "event": "Hr.In"}])
        assert [event.id for event in await client.events("Hr.In")] == [receipt.id for receipt in receipts]


async def test_what_is_unsafe_to_repeat_is_sent_once(server):
    async with relaying(server, answers_to_lose=9) as relay:
        async with latchlog.connect(relay.url, server.token, retry_for=0) as client:
            with pytest.raises(Unavailable, match="may or may not"):
                await client.raise_event("Bulk")
        async with latchlog.connect(relay.url, server.token) as client:
            with pytest.raises(Unavailable, match="may or may not"):
                await client.create_token("once", "auditor")
        assert len(relay.connections) == 2


async def test_retries_end_and_a_dead_engines_address_is_not_used(own_server):
    own_server.kill()
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        async with latchlog.connect(url, own_server.token, retry_for=0.2) as client:
            for call in (client.status(), anext(client.entries())):
                with pytest.raises(Unavailable, match="no engine answers"):
                    await call
    with pytest.raises(Unavailable, match="no engine is serving"):
        await latchlog.connect(home=own_server.home).__aenter__()


async def test_the_environment_and_the_home_lead_to_the_engine(server, monkeypatch):
    async def name(**options):
        async with latchlog.connect(**options) as client:
            return (await client.me()).name

    monkeypatch.setenv("LATCHLOG_HOME", str(server.home))
    assert await name() == "admin"
    monkeypatch.setenv("LATCHLOG_URL", server.url + "/")
    with pytest.raises(LatchlogError, match="LATCHLOG_TOKEN"):
        await name()
    monkeypatch.setenv("LATCHLOG_TOKEN", new_token(server, "producer", name="feed") + "\r\n")
    assert (await name(), await name(home=server.home)) == ("feed", "admin")
    with pytest.raises(Refused, match="not known"):
        await name(token="wrong")
    for wrong in ({"url": f"127.0.0.1:{server.port}"}, {"url": "http://"}, {"token": "a\nb"}):
        with pytest.raises(LatchlogError):
            await name(**wrong)


async def test_loopback_goes_through_no_proxy(server, monkeypatch):
    async with relaying(server, answers_to_lose=9) as relay:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, relay.url)
        async with server.connect(retry_for=0) as client:
            await client.status()
        assert relay.connections == []
