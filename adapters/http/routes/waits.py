"""Waiting for many jobs with one request."""

from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from latchlog.adapters.http.calls import Call, Route
from latchlog.adapters.http.errors import problem_for
from latchlog.adapters.protocol.waits import WaitOutcome, WaitRequest
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.statuses import FINISHED

MOST_REQUEST_BYTES = 2**20
# Each may be a read of the history. The caller asks again for the rest.
MOST_LOOKED_UP = 500


async def wait_for_jobs(call: Call) -> list[WaitOutcome]:
    """Wait until any of those jobs has finished.

    The answer has some or all of those that have, and an `error` for any that is unknown or outside the token's scope.
    It is empty after `wait` seconds, or once the token has made another request with the same `name`."""
    request = await call.decoded(WaitRequest, MOST_REQUEST_BYTES)
    ids = dict.fromkeys(request.jobs)
    with call.service.until_closing():
        if ids and not _to_look_up(call, ids):
            with _until_replaced(call, request):
                finished = await call.node.wait_for_any(ids)
                # What a scoped token sees is narrowed by the read service.
                if finished and not call.caller.scope:
                    call.check_token()
                    return [WaitOutcome(job.id, job) for job in finished]
        outcomes = [await _looked_up(call, id) for id in _to_look_up(call, ids)]
    call.check_token()
    return [outcome for outcome in outcomes if outcome is not None]


def _to_look_up(call: Call, ids: dict[int, None]) -> list[int]:
    """The jobs that are finished, unknown or outside the scope."""
    is_unfinished = call.node.is_unfinished
    jobs = call.node.runtime.state.jobs
    allows = call.scope.allows
    return [id for id in ids if not (is_unfinished(id) and allows(jobs[id].definition))][:MOST_LOOKED_UP]


async def _looked_up(call: Call, id: int) -> WaitOutcome | None:
    try:
        job = await call.node.reads.answer("job", call.scope, id=id, wait=0, at=None)
    except Refused as refusal:
        if refusal.reason == "denied":
            call.node.runtime.note_refusal(call.caller.name, refusal)
        return WaitOutcome(id, error=problem_for(call, refusal))
    return WaitOutcome(id, job) if job.status in FINISHED else None


@contextmanager
def _until_replaced(call: Call, request: WaitRequest) -> Iterator[None]:
    named = call.service.named_waits
    key = (call.digest, request.name)
    with anyio.move_on_after(request.wait) as scope:
        if key in named:
            named[key].cancel()
        if request.name is not None:
            named[key] = scope
        try:
            yield
        finally:
            if named.get(key) is scope:
                del named[key]


ROUTES = [Route("POST", "/v1/waits", wait_for_jobs, "read", narrows=True, body=WaitRequest)]
