"""An error, as its caller may see it."""

from msgspec.structs import replace

from latchlog.adapters.access.roles import Caller
from latchlog.adapters.http.calls import Unauthenticated
from latchlog.adapters.protocol.problems import ProblemDocument, document_of
from latchlog.engine.model.errors import LatchlogError


def problem_for(caller: Caller | None, error: LatchlogError) -> ProblemDocument:
    document = document_of(error, 401 if isinstance(error, Unauthenticated) else None)
    if caller is not None and caller.scope:  # The nearest name may be one it must not see.
        return replace(document, detail=document.detail.partition("; did you mean ")[0])
    return document
