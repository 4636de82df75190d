"""A small SOCKS5 proxy on loopback, which relays to one port there."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress


async def copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)


@asynccontextmanager
async def socks_proxy(monkeypatch, port):
    """Names the proxy in ALL_PROXY. Gives a list that gains an item for each connection."""
    relayed = []

    async def relay(reader, writer):
        _, methods = await reader.readexactly(2)
        await reader.readexactly(methods)
        writer.write(b"\x05\x00")
        request = await reader.readexactly(10)
        assert request == bytes([5, 1, 0, 1, 127, 0, 0, 1]) + port.to_bytes(2)
        relayed.append(request)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(bytes([5, 0, 0, 1]) + bytes(6))
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    with closing(await asyncio.start_server(relay, "127.0.0.1", 0)) as server:
        for name in ("no_proxy", "http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        yield relayed
