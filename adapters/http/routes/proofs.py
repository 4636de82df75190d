"""Signed checkpoints and proofs, as the text that `latchlog verify --proof` reads."""

from msgspec import Struct

from latchlog.adapters.http.calls import Call, Params, Position, Route
from latchlog.engine.model.errors import Refused

TEXT = "text/plain; charset=utf-8"


class CheckpointParams(Params, frozen=True):
    position: Position | None = None


class EntryParams(Params, frozen=True):
    position: Position


class ProofRequest(Struct, frozen=True, forbid_unknown_fields=True):
    position: Position | None = None
    earlier: str | None = None
    checkpoint: str | None = None


async def get_public_key(call: Call) -> bytes:
    """The key that checks this log's proofs."""
    return f"{await call.node.prover.public_key()}\n".encode()


async def get_signed_checkpoint(call: Call, params: CheckpointParams) -> bytes:
    """A C2SP tlog-checkpoint of the log up to `position`, or of all of it."""
    with call.service.until_closing():
        return (await call.node.prover.signed_checkpoint(params.position)).encode()


async def get_proof(call: Call, params: EntryParams) -> bytes:
    """A C2SP tlog-proof of one entry, against a new signed checkpoint."""
    with call.service.until_closing():
        return (await call.node.prover.prove(params.position)).encode()


async def post_proof(call: Call) -> bytes:
    """A proof of the entry at `position`, or that the log extends an `earlier` signed checkpoint.

    It is against the signed `checkpoint`, if one is given."""
    asked = await call.decoded(ProofRequest)
    with call.service.until_closing():
        if asked.position is not None and asked.earlier is None:
            return (await call.node.prover.prove(asked.position, asked.checkpoint)).encode()
        if asked.earlier is not None and asked.position is None:
            return (await call.node.prover.prove_extension(asked.earlier, asked.checkpoint)).encode()
    raise Refused("invalid", "give either a `position` or an `earlier` checkpoint")


ROUTES = [
    Route("GET", "/v1/checkpoint/key", get_public_key, "audit", media=TEXT),
    Route("GET", "/v1/checkpoint/signed", get_signed_checkpoint, "audit", media=TEXT),
    Route("GET", "/v1/proofs/{position}", get_proof, "audit", media=TEXT),
    Route("POST", "/v1/proofs", post_proof, "audit", body=ProofRequest, media=TEXT),
]
