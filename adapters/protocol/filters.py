"""The filters that several reads share, such as a list and its count. A read takes them as `**filters`."""

from collections.abc import Sequence
from datetime import date
from inspect import Parameter, Signature
from typing import Any, TypedDict, get_args

from latchlog.adapters.protocol.arguments import Position, Time


class LabelFilters(TypedDict, total=False):
    owner: str | None
    tags: Sequence[str]
    project: str | None


class RunFilters(LabelFilters, total=False):
    name_contains: str
    from_date: date | None
    to_date: date | None


class JobFilters(RunFilters, total=False):
    statuses: Sequence[str]
    run: Position | None


class ReportFilters(LabelFilters, total=False):
    since: Time | None
    until: Time | None


class InterventionFilters(ReportFilters, total=False):
    actor: str | None
    actor_contains: str


class EntryFilters(InterventionFilters, total=False):
    types: Sequence[str]
    job: Position | None
    event: str | None
    job_contains: str
    event_contains: str


# The value that keeps everything, where that is not None.
_DEFAULTS: dict[Any, Any] = {str: "", Sequence[str]: ()}


def spelt_out(signature: Signature) -> Signature:
    """The signature with a keyword parameter for each of its `**filters`."""
    *named, last = signature.parameters.values()
    if last.kind is not Parameter.VAR_KEYWORD:
        return signature
    (filters,) = get_args(last.annotation)
    named += [
        Parameter(name, Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(kind), annotation=kind)
        for name, kind in filters.__annotations__.items()
    ]
    return signature.replace(parameters=named)
