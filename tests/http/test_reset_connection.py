"""An engine that stops just as a client connects is one that does not answer, so an agent tries again."""

import asyncio
import socket
import struct

import anyio
import pytest
import uvloop

import latchlog


def test_a_connection_that_is_reset_as_soon_as_it_is_made_is_no_crash(monkeypatch):
    connect_tcp = anyio.connect_tcp

    async def connect_and_be_reset(*arguments, **options):
        stream = await connect_tcp(*arguments, **options)
        with listener.accept()[0] as accepted:
            accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        stream._transport.resume_reading()
        while not stream._transport.is_closing():
            await asyncio.sleep(0)
        await asyncio.sleep(0.01)
        return stream

    async def ask():
        async with latchlog.connect(f"http://127.0.0.1:{listener.getsockname()[1]}", token="t") as engine:
            await engine.transport.ask("GET", "/v1/status", dict)

    monkeypatch.setattr(anyio, "connect_tcp", connect_and_be_reset)
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(latchlog.Unavailable, match="no engine"):
        uvloop.run(ask())
