"""What a keeper and its fork server say to each other. A keeper can outlive an upgrade, so only add to it."""

from struct import Struct as Layout

from msgspec import Struct, msgpack

# Opens a request, and carries the task's standard input, output and error, its description's pipe, and its ticket.
# A ticket is a pipe that holds one byte. A child runs only if it reads that, so the keeper can withdraw a request by
# reading it first.
LENGTH = Layout("!I")
# What the keeper hears: a request's number, its kind, and a value. A child that did not say `FORKED` ran nothing.
NEWS = Layout("!IBi")
FORKED = 1  # With the child's PID.
EXITED = 2  # With its return code.


class ForkRequest(Struct):
    """`env` holds the variables that are added to the server's own."""

    number: int
    arguments: list[bytes]
    env: dict[bytes, bytes]
    directory: bytes


encode_request = msgpack.Encoder().encode
decode_request = msgpack.Decoder(ForkRequest).decode
