"""A way to a server on which answers can be held back or lost."""

import asyncio
from contextlib import asynccontextmanager


class Relay:
    """Stands between a client and the server. It holds back answers while `flowing` is clear."""

    def __init__(self, server, answers_to_lose):
        self.server = server
        self.url = None
        self.sent = b""
        self.connections = []
        self.pumps = []
        self.answers_to_lose = answers_to_lose
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.holding = asyncio.Event()

    async def serve(self, reader, writer):
        self.connections.append(writer)
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.server.port)
        self.pumps += [asyncio.create_task(self._ask(reader, to_server))]
        self.pumps += [asyncio.create_task(self._answer(from_server, writer))]

    async def _ask(self, reader, writer):
        try:
            while data := await reader.read(2**16):
                self.sent += data
                writer.write(data)
        finally:
            writer.close()

    async def _answer(self, reader, writer):
        while data := await reader.read(2**16):
            if not (flowing := self.flowing).is_set():
                self.holding.set()
                await flowing.wait()
            if self.answers_to_lose:
                self.answers_to_lose -= 1
                break
            writer.write(data)
        writer.close()


@asynccontextmanager
async def relaying(server, answers_to_lose=0):
    """The relay hangs up instead of giving its first `answers_to_lose` answers."""
    relay = Relay(server, answers_to_lose)
    async with await asyncio.start_server(relay.serve, "127.0.0.1", 0) as listening:
        relay.url = f"http://127.0.0.1:{listening.sockets[0].getsockname()[1]}"
        yield relay
        await asyncio.gather(*relay.pumps, return_exceptions=True)
