"""Webhooks across TLS and proxies, and receivers that ask for a pause or an end."""

import ssl
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from ipaddress import ip_address

import pytest
from cryptography import x509

from tests.certificates import certificate
from tests.deliveries.helpers import Receiver, caught_up, orders, stream_when
from tests.deliveries.webhooks import opened
from tests.engines import alerted
from tests.socks import socks_proxy

EVENTS_ONLY = 'types: ["event.*"]'


@pytest.mark.parametrize(
    ("name", "is_known", "is_delivered"),
    [("127.0.0.1", True, True), ("127.0.0.1", False, False), ("127.0.0.2", True, False)],
)
async def test_over_tls_only_a_trusted_receiver_gets_entries(tmp_path, monkeypatch, name, is_known, is_delivered):
    _, chain, _, key = certificate(tmp_path, x509.IPAddress(ip_address(name)))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(chain, key)
    if is_known:
        monkeypatch.setenv("SSL_CERT_FILE", str(chain))
    receiver = Receiver().start(tls)
    try:
        async with opened(tmp_path, receiver.url, EVENTS_ONLY) as engine:
            await engine.execute_many(orders(range(3)))
            view = await stream_when(engine, lambda view: view.error or view.lag == 0)
    finally:
        receiver.stop()
    expected = (None, 3) if is_delivered else ("the server's certificate is not trusted", 0)
    assert (view.error, len(receiver.requests)) == expected


async def test_entries_go_through_a_socks_proxy(tmp_path, receiver, monkeypatch):
    async with socks_proxy(monkeypatch, receiver.port) as relayed, opened(tmp_path, receiver.url) as engine:
        assert (await stream_when(engine, lambda view: view.error or view.lag == 0)).error is None
    assert relayed and receiver.accepted


async def test_a_proxy_of_another_kind_is_named_as_the_cause(tmp_path, receiver, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:1")
    async with opened(tmp_path, receiver.url) as engine:
        assert "ALL_PROXY" in (await stream_when(engine, lambda view: view.error)).error


@pytest.mark.parametrize("form", ["seconds", "date"])
async def test_a_long_pause_is_kept_and_alerts_at_once(tmp_path, receiver, form):
    wait = "3600" if form == "seconds" else format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)

    def busy(request, handler):
        handler.wfile.write(f"HTTP/1.1 429 Busy\r\nretry-after: {wait}\r\ncontent-length: 0\r\n\r\n".encode())

    receiver.answer = busy
    async with opened(tmp_path, receiver.url, EVENTS_ONLY) as engine:
        await engine.execute_many(orders([0]))
        asked_s = (await alerted(engine, "stream_failing")).text.split()[-2]
        assert 3400 < int(asked_s) <= 3600
        assert len(receiver.requests) == 1
        receiver.answer = lambda request, handler: 200
        await engine.rewind_stream("hook", 0)
        await caught_up(engine)


async def test_a_receiver_that_is_gone_stops_the_stream_until_it_is_rewound(tmp_path, receiver):
    receiver.answer = lambda request, handler: 410
    async with opened(tmp_path, receiver.url, EVENTS_ONLY) as engine:
        (receipt,) = await engine.execute_many(orders([0]))
        assert f"rewind hook --after {receipt.position - 1}`" in (await alerted(engine, "stream_stopped")).text
    receiver.answer = lambda request, handler: 200
    async with opened(tmp_path, receiver.url, EVENTS_ONLY) as engine:
        await stream_when(engine, lambda view: view.status == "stopped")
        assert len(receiver.requests) == 1
        await engine.rewind_stream("hook", receipt.position - 1)
        await caught_up(engine)
    assert receiver.positions == [receipt.position]
