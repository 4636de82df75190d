"""What a keeper and its workers say to each other. A keeper can outlive an upgrade, so only add to it.

Calls go to a worker in batches. Their numbers go beside them as tickets, on a socket that both sides can read. The
worker begins a call only once it has read its ticket, so any ticket that the keeper reads back is a call that will
never begin there. That is how calls are moved from behind a slow one, and saved from a worker that is killed or dies.

Replies come back on the worker's output pipe, set off by a marker, which puts each after all that its call printed.
"""

import select
from collections.abc import Iterator
from struct import Struct as Layout

from msgspec import Struct, msgpack

TICKET = Layout("!Q")
BATCH_LENGTH = Layout("!I")
MARKER_BYTES = 16

# A piece's length, and whether it is its reply's last.
_PIECE_HEADER = Layout("!H?")
# No other writer can come between the bytes of a write this small.
_PIECE_BYTES = select.PIPE_BUF - MARKER_BYTES - _PIECE_HEADER.size


class Order(Struct, array_like=True, gc=False):
    """Asks for a call. `context` is its `TaskContext`, as JSON."""

    ticket: int
    function: str
    context: bytes


class Reply(Struct, array_like=True, gc=False):
    """How a call went. `result` is JSON. A worker's first reply is of no call, and says that it is ready."""

    started_s: float = 0
    ended_s: float = 0
    exit_code: int = 0
    description: bytes = b""
    result: bytes = b""


encode = msgpack.Encoder().encode
decode_batch = msgpack.Decoder(list[Order]).decode
_decode_reply = msgpack.Decoder(Reply).decode


def pieces_of(reply: Reply, marker: bytes) -> Iterator[bytes]:
    data = encode(reply)
    for start in range(0, len(data), _PIECE_BYTES):
        piece = data[start : start + _PIECE_BYTES]
        yield marker + _PIECE_HEADER.pack(len(piece), start + _PIECE_BYTES >= len(data)) + piece


class ReplyReader:
    """Splits what comes from a worker into its output and its replies, wherever that is cut."""

    def __init__(self, marker: bytes) -> None:
        self._marker = marker
        self._reply = b""
        self.held = b""

    def feed(self, chunk: bytes) -> Iterator[bytes | Reply]:
        data = self.held + chunk
        position = 0
        while (start := data.find(self._marker, position)) >= 0:
            body = start + MARKER_BYTES + _PIECE_HEADER.size
            if body > len(data):
                break
            length, is_last = _PIECE_HEADER.unpack_from(data, start + MARKER_BYTES)
            if body + length > len(data):
                break
            if start > position:
                yield data[position:start]
            position = body + length
            self._reply += data[body:position]
            if is_last:
                reply, self._reply = self._reply, b""
                yield _decode_reply(reply)
        else:
            start = data.rfind(self._marker[:1], max(position, len(data) - MARKER_BYTES))
            if start < 0 or not self._marker.startswith(data[start:]):
                start = len(data)
        self.held = data[start:]
        if start > position:
            yield data[position:start]
