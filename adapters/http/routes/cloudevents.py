"""Raises that come as CloudEvents."""

import msgspec

from latchlog.adapters.deliveries import cloudevents
from latchlog.adapters.deliveries.cloudevents import CloudEvent
from latchlog.adapters.http.calls import Call, Route
from latchlog.adapters.http.errors import problem_for
from latchlog.adapters.http.routes.commands import execute_all, is_array
from latchlog.adapters.protocol.problems import ProblemDocument
from latchlog.engine.model.commands import Command, Receipt
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused
from latchlog.engine.runtime import admission


async def raise_cloudevents(call: Call) -> Receipt | list[Receipt | ProblemDocument]:
    """Raise the event named by a CloudEvent's `type`, in binary, structured or batch mode.

    `source` and `id` are the request id, and `subject` is the key of a keyed event. A batch gets a receipt or a problem
    document for each event."""
    headers = _headers(call)
    runtime = call.node.runtime
    body = await call.body(as_sent=(is_binary := cloudevents.is_binary(headers)))
    if is_binary:
        event = cloudevents.read_binary(headers, body)
    elif is_array(body):
        results = await execute_all(
            call, [_raise_in(call, each) for each in admission.split_counted(body, runtime.limits)]
        )
        return [problem_for(call, each) if isinstance(each, Refused) else each for each in results]
    else:
        event = cloudevents.read_structured(body)
    (result,) = await execute_all(call, [_raise_of(call, event)])
    if isinstance(result, Refused):
        call.refusal_logged = True
        raise result
    return result


def _headers(call: Call) -> dict[str, str]:
    given = call.request.scope["headers"]
    try:
        return {name.decode(): value.decode() for name, value in given if name.startswith((b"ce-", b"content-type"))}
    except UnicodeDecodeError:
        raise Refused("invalid", "a CloudEvent's headers are UTF-8, percent-encoded") from None


def _raise_in(call: Call, encoded: msgspec.Raw) -> Command | Refused:
    try:
        return _raise_of(call, cloudevents.read_structured(encoded))
    except Refused as refusal:
        return refusal


def _raise_of(call: Call, event: CloudEvent) -> Command:
    runtime = call.node.runtime
    # To refuse its subject as a key would tell that an event outside the scope exists.
    is_hidden = call.caller.scope and not call.scope.allows(event.type)
    return cloudevents.raise_of(event, Definitions() if is_hidden else runtime.state.definitions, runtime.limits)


ROUTES = [
    Route("POST", "/v1/cloudevents", raise_cloudevents, "raise", narrows=True, body=CloudEvent | list[CloudEvent])
]
