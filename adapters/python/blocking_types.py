"""What an editor or a type checker sees of `latchlog.sync`. At run time each of these is a `Blocking`.

A line takes its signature from the async method. A test checks that no method lacks one.
"""

# mypy: disable-error-code="empty-body"

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractContextManager
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from latchlog.adapters.audit.auditing import Audits
from latchlog.adapters.client import Client as AsyncClient
from latchlog.adapters.protocol.commands import Commands
from latchlog.adapters.protocol.reads import Reads
from latchlog.adapters.python.engine import Engine as AsyncEngine
from latchlog.adapters.python.export import Export as AsyncExport
from latchlog.adapters.user_projections.projection import Projection
from latchlog.engine.model.moments import Moment

P = ParamSpec("P")
R = TypeVar("R")
Folded = TypeVar("Folded", bound=Projection)


def _awaited(method: Callable[Concatenate[Any, P], Awaitable[R]]) -> Callable[Concatenate[Any, P], R]:
    return method  # type: ignore[return-value]


def _iterated(method: Callable[Concatenate[Any, P], AsyncIterator[R]]) -> Callable[Concatenate[Any, P], Iterator[R]]:
    return method  # type: ignore[return-value]


# A class's own type variable and a method's overloads can't pass through `_awaited`, so those few are written out.
class LiveProjection(Generic[Folded]):
    position: int

    def read(self, *, at: Moment | None = None) -> Folded: ...


class _Reads:
    status = _awaited(Reads.status)
    summary = _awaited(Reads.summary)
    backfill_preview = _awaited(Reads.backfill_preview)
    resources = _awaited(Reads.resources)
    calendars = _awaited(Reads.calendars)
    definitions = _awaited(Reads.definitions)
    projects = _awaited(Reads.projects)
    labels = _awaited(Reads.labels)
    forecast = _awaited(Reads.forecast)
    job = _awaited(Reads.job)
    restart_preview = _awaited(Reads.restart_preview)
    jobs = _awaited(Reads.jobs)
    count_jobs = _awaited(Reads.count_jobs)
    latest_jobs = _awaited(Reads.latest_jobs)
    runs = _awaited(Reads.runs)
    count_runs = _awaited(Reads.count_runs)
    run_timeline = _awaited(Reads.run_timeline)
    approvals = _awaited(Reads.approvals)
    events = _awaited(Reads.events)
    event_definitions = _awaited(Reads.event_definitions)
    event_queue = _awaited(Reads.event_queue)
    why = _awaited(Reads.why)
    history = _awaited(Reads.history)
    report_interventions = _awaited(Reads.report_interventions)
    count_interventions = _awaited(Reads.count_interventions)
    report_jobs = _awaited(Reads.report_jobs)
    report_deadlines = _awaited(Reads.report_deadlines)
    recent = _awaited(Reads.recent)
    count_entries = _awaited(Reads.count_entries)
    output = _iterated(Reads.output)
    batches = _iterated(Reads.batches)
    lines = _iterated(Reads.lines)
    stream = _iterated(Reads.stream)
    entries = _iterated(Reads.entries)
    project = _awaited(Reads.project)

    def keep_projected(
        self, projection: type[Folded], *, checkpoint: str | os.PathLike[str] | None = None
    ) -> AbstractContextManager[LiveProjection[Folded]]: ...


class _Commands:
    execute = _awaited(Commands.execute)
    execute_many = _awaited(Commands.execute_many)
    wait = _awaited(Commands.wait)
    raise_event = _awaited(Commands.raise_event)
    clear_event = _awaited(Commands.clear_event)
    submit = _awaited(Commands.submit)

    @overload
    def run(self, function: Callable[P, Coroutine[Any, Any, R]], /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    @overload
    def run(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any: ...


class _Audits:
    checkpoint = _awaited(Audits.checkpoint)
    commits = _iterated(Audits.commits)
    backup_plan = _awaited(Audits.backup_plan)
    record_copy = _awaited(Audits.record_copy)
    verify = _awaited(Audits.verify)
    replay = _awaited(Audits.replay)
    export = _awaited(Audits.export)
    backup = _awaited(Audits.backup)


class Engine(_Reads, _Commands, _Audits):
    apply = _awaited(AsyncEngine.apply)
    streams = _awaited(AsyncEngine.streams)
    rewind_stream = _awaited(AsyncEngine.rewind_stream)
    tokens = _awaited(AsyncEngine.tokens)
    create_token = _awaited(AsyncEngine.create_token)
    revoke_token = _awaited(AsyncEngine.revoke_token)
    nodes = _awaited(AsyncEngine.nodes)
    forget_node = _awaited(AsyncEngine.forget_node)
    public_key = _awaited(AsyncEngine.public_key)
    signed_checkpoint = _awaited(AsyncEngine.signed_checkpoint)
    prove = _awaited(AsyncEngine.prove)
    prove_extension = _awaited(AsyncEngine.prove_extension)
    erase = _awaited(AsyncEngine.erase)
    archive = _awaited(AsyncEngine.archive)


class Client(_Reads, _Commands, _Audits):
    public_key = _awaited(AsyncClient.public_key)
    signed_checkpoint = _awaited(AsyncClient.signed_checkpoint)
    prove = _awaited(AsyncClient.prove)
    prove_extension = _awaited(AsyncClient.prove_extension)
    erase = _awaited(AsyncClient.erase)
    archive = _awaited(AsyncClient.archive)
    apply = _awaited(AsyncClient.apply)
    nodes = _awaited(AsyncClient.nodes)
    forget_node = _awaited(AsyncClient.forget_node)
    streams = _awaited(AsyncClient.streams)
    rewind_stream = _awaited(AsyncClient.rewind_stream)
    me = _awaited(AsyncClient.me)
    console_url = _awaited(AsyncClient.console_url)
    tokens = _awaited(AsyncClient.tokens)
    create_token = _awaited(AsyncClient.create_token)
    revoke_token = _awaited(AsyncClient.revoke_token)


class Export(_Reads):
    prove = _awaited(AsyncExport.prove)
    prove_extension = _awaited(AsyncExport.prove_extension)
