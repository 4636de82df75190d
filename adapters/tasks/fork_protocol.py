"""What a keeper and its fork server say to each other. A keeper can outlive an upgrade, so only add to it."""

from struct import Struct as Layout

from msgspec import Struct, msgpack

# Opens a request, and carries the task's standard input, output and error, and its description's pipe.
LENGTH = Layout("!I")
PID = Layout("!i")
NO_PID = 0
# A child's PID and its return code.
EXIT = Layout("!ii")


class ForkRequest(Struct):
    """`env` holds the variables that are added to the server's own."""

    arguments: list[bytes]
    env: dict[bytes, bytes]
    directory: bytes


encode_request = msgpack.Encoder().encode
decode_request = msgpack.Decoder(ForkRequest).decode
