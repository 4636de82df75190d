"""An error, as its caller may see it."""

from msgspec.structs import replace

from latchlog.adapters.http.calls import Call, Unauthenticated
from latchlog.adapters.protocol.problems import ProblemDocument, document_of
from latchlog.engine.log.redaction import redactor_for
from latchlog.engine.model.errors import InvalidDefinitions, LatchlogError


def problem_for(call: Call, error: LatchlogError) -> ProblemDocument:
    document = document_of(error, 401 if isinstance(error, Unauthenticated) else None)
    caller = getattr(call, "caller", None)
    # A denial only repeats what was asked for. To hide a name in it would tell that the name exists.
    if caller is None or not caller.scope or document.status == 403:
        return document
    if isinstance(error, InvalidDefinitions):  # The apply has hidden what it must.
        return document
    return replace(document, detail=redactor_for(call.node.runtime.state, caller.scope).refusal(document.detail))
