"""An error, as its caller may see it."""

from msgspec.structs import replace

from latchlog.adapters.http.calls import Call, Unauthenticated
from latchlog.adapters.protocol.problems import ProblemDocument, document_of
from latchlog.engine.model.errors import InvalidDefinitions, LatchlogError, Refused


def problem_for(call: Call, error: LatchlogError) -> ProblemDocument:
    document = document_of(error, 401 if isinstance(error, Unauthenticated) else None)
    caller = getattr(call, "caller", None)
    # A denial only repeats what was asked for. To hide a name in it would tell that the name exists.
    if caller is None or not caller.scope or document.status == 403:
        return document
    if isinstance(error, InvalidDefinitions):  # The apply has hidden what it must.
        return document
    # The nearest name may be one it must not see.
    detail = document.detail.partition("; did you mean ")[0]
    # The refusal of a raise or an apply, too, only repeats what was asked for.
    only_repeats = caller.role in ("producer", "deployer") and isinstance(error, Refused)
    return replace(document, detail=detail if only_repeats else call.redacted(detail))
