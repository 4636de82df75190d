"""What the engine takes from an agent: only what is about that agent's own tasks and files, within bounds."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.agent.protocol import Piece, Reports, Sizes
from latchlog.adapters.agent.server.dispatcher import Session
from latchlog.adapters.files.alerts import FILE_UNUSABLE, FOLDER_OUTAGE, MOVE_UNFINISHED
from latchlog.adapters.files.rules import MOVED_PREFIX, source_prefix
from latchlog.adapters.tasks.masking.masker import secret_bytes
from latchlog.adapters.tasks.results import checked_result
from latchlog.adapters.tasks.spool import private_output
from latchlog.adapters.tasks.spool.capture import describe_text, measure_output
from latchlog.adapters.tasks.spool.disk_space import disk_of
from latchlog.adapters.tasks.spool.layout import output_path
from latchlog.adapters.tasks.spool.pruning import OUTPUT_SPACE
from latchlog.engine.cluster.forwarding import RemoteReport, owned_task
from latchlog.engine.model import command_checks
from latchlog.engine.model.commands import RaiseEvent
from latchlog.engine.model.commits import is_storable
from latchlog.engine.model.entries import (
    UNSTAMPED,
    AgentCaughtUp,
    FileArrived,
    FilesForgotten,
    TaskEnded,
    TaskStarted,
    TroubleReported,
)
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.launches import job_of
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.private import key_ids_of
from latchlog.engine.model.records import Output
from latchlog.engine.rules.input_order import due_timer
from latchlog.engine.rules.text.scope import events_of
from latchlog.engine.rules.transaction import Transaction
from latchlog.engine.runtime.host import Runtime
from latchlog.projections.agents import agent_subject
from latchlog.projections.phases import live_tasks
from latchlog.projections.state import State

_NO_OUTPUT = Output(0, hashlib.sha256().hexdigest())
_MOST_DROPPED_BYTES = 2**53
# Enough for the longest path, with every byte escaped.
_SOURCE_CHARACTERS = 2**14


async def take_output(runtime: Runtime, spool: Path, name: str, pieces: Sequence[Piece]) -> Sizes:
    """Adds pieces to the output of the agent's open tasks, and returns how much of each the engine now has."""
    node = agent_subject(name)
    jobs = filter(None, (runtime.state.jobs.get(id) for id in {job_of(piece.task) for piece in pieces}))
    wanted: dict[str | None, tuple[str, ...]] = {}
    for job in jobs:
        key_ids = key_ids_of(events_of(runtime.state, job))
        if not any(map(runtime.keys.is_erased, key_ids)):
            wanted |= {task.id: key_ids for _, _, task in live_tasks(job) if task.node == node}

    def store_all() -> Sizes:
        most_bytes = runtime.limits.output_bytes
        return {
            each.task: _store(spool, each, most_bytes, wanted[each.task]) if each.task in wanted else None
            for each in pieces
        }

    return await to_thread.run_sync(store_all)


async def take_reports(runtime: Runtime, spool: Path, session: Session, actor: str, batch: Reports) -> None:
    """Logs an agent's reports, and returns once they are durable. A bad one is left out, or it would come for ever."""
    received_at = runtime.clock.now()
    node = agent_subject(session.name)
    reports = list(batch.reports)
    ends = {
        index: (report, output_path(spool, task.id or ""))
        for index, report in enumerate(reports)
        if isinstance(report, TaskEnded) and report.output and (task := owned_task(runtime.state, node, report))
    }

    def measure_all() -> None:
        for index, (report, path) in ends.items():
            reports[index] = replace(report, output=_as_stored(path, report.output or _NO_OUTPUT))

    if ends:
        await to_thread.run_sync(measure_all)

    # The agent masks only the secrets that it was sent, and the log must hold none.
    is_described = any(
        isinstance(report, TaskEnded) and (report.description or report.error or report.result is not None)
        for report in reports
    )
    secrets = secret_bytes(session.vault.values()) if is_described else ()

    def work(transaction: Transaction) -> None:
        for report in reports:
            taken: RemoteReport | None
            if isinstance(report, TroubleReported) and report.kind == OUTPUT_SPACE:
                taken = replace(report, subject=node, text=report.text and _short(f"{session.name}: {report.text}"))
            elif not isinstance(report, TaskStarted | TaskEnded):
                taken = _about_files(transaction.state, session.name, report, runtime.limits)
            elif task := owned_task(transaction.state, node, report):
                # The two clocks needn't agree: only how long ago it happened is taken from the agent's.
                age = batch.sent_at - report.at if report.at.tzinfo else timedelta(0)
                latest = min(received_at, transaction.now)
                at = latest - max(timedelta(0), min(age, latest - (task.started_at or task.requested_at)))
                while (timer := due_timer(transaction.state, at)) is not None:
                    transaction.record(timer)
                taken = _bounded(report, at, session.hello.machine, secrets)
            else:
                continue
            if taken is not None:
                transaction.record(replace(taken, actor=actor, cause=None))
        if batch.caught_up:
            transaction.record(replace(AgentCaughtUp(*UNSTAMPED, agent=session.name), actor=actor))

    await runtime.transact(work)


def signatures(state: State, name: str, event: str) -> dict[str, str]:
    prefix = source_prefix(name)
    return {source: known for source, known in state.files.get(event, {}).items() if source.startswith(prefix)}


def _store(spool: Path, piece: Piece, most_bytes: int, key_ids: tuple[str, ...]) -> int | None:
    """Writes a piece, which may come twice. Returns the file's size, or None if the rest is to be dropped."""
    if key_ids:
        try:
            private_output.mark(spool, piece.task, key_ids)  # Another node may have led when the task began.
        except OSError:
            return None
    with suppress(OSError), open(os.open(output_path(spool, piece.task), os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
        size = file.seek(0, os.SEEK_END)
        if not disk_of(file.fileno()).has_room_for(len(piece.data)):
            return None
        if piece.offset <= size < most_bytes:
            file.seek(piece.offset)
            file.write(piece.data[: most_bytes - piece.offset])
            size = max(size, file.tell())
        file.flush()
        return size if size < most_bytes else None
    return None


def _as_stored(path: Path, claimed: Output) -> Output:
    """Describes the engine's copy of the output for the log, whatever the agent says of its own."""
    stored = measure_output(path) or _NO_OUTPUT
    with suppress(OSError):
        os.utime(path)  # It is kept for a time counted from now.
    if not claimed.digest:  # A private task's has none.
        stored = replace(stored, digest="")
    return replace(stored, dropped=min(max(claimed.dropped + claimed.size - stored.size, 0), _MOST_DROPPED_BYTES))


def _bounded(
    report: TaskStarted | TaskEnded, at: datetime, machine: str, secrets: Sequence[bytes]
) -> TaskStarted | TaskEnded:
    if isinstance(report, TaskStarted):
        return replace(report, at=at, machine=machine)
    if report.exit_code is not None and not 0 <= report.exit_code <= 255:
        return replace(
            report, at=at, exit_code=None, description=None, result=None, error="its exit code is impossible", lost=True
        )
    result, error = checked_result(report.result, secrets)
    description = _short(report.description, secrets)
    return replace(report, at=at, description=description, error=_short(report.error or error, secrets), result=result)


def _about_files(state: State, name: str, report: RemoteReport, limits: Limits) -> RemoteReport | None:
    if isinstance(report, FileArrived):
        problem = _problem_with(state, name, report, limits)
        if problem is None:
            return report
        # It may have been moved already, so someone must be told.
        path = str(report.data.get("path"))
        text = f"on {name}, the file {path[:1024]} raised no event: {problem}"
        report = TroubleReported(*UNSTAMPED, kind=FILE_UNUSABLE, subject=f"file:{name}:{path}", text=text)
    if isinstance(report, FilesForgotten):
        known = state.files.get(report.event, {})
        prefixes = (source_prefix(name), MOVED_PREFIX) if _watches(state, name, report.event) else source_prefix(name)
        own = [source for source in report.sources if source in known and source.startswith(prefixes)]
        return replace(report, sources=tuple(dict.fromkeys(own)))
    if (
        isinstance(report, TroubleReported)
        and report.kind in (FILE_UNUSABLE, FOLDER_OUTAGE, MOVE_UNFINISHED)
        and report.subject.startswith(f"file:{name}:")
    ):
        return replace(report, subject=_short(report.subject) or "", text=_short(report.text))
    return None


def _problem_with(state: State, name: str, report: FileArrived, limits: Limits) -> str | None:
    if state.files.get(report.event, {}).get(report.source) == report.signature:
        return None
    if not _watches(state, name, report.event):
        return f"no file rule of {report.event[:256]} names this agent"
    is_long = len(report.source) + len(report.signature) > _SOURCE_CHARACTERS
    if is_long or not report.source.startswith((source_prefix(name), MOVED_PREFIX)) or not is_storable(report):
        return "its report is malformed"
    try:
        command_checks.check(RaiseEvent(report.event, report.key, report.data, comment=report.comment), limits)
    except Refused as refusal:
        return str(refusal)
    return None


def _watches(state: State, name: str, event: str) -> bool:
    return event in state.events and any(rule.agent == name for rule in state.events[event].spec.files)


def _short(text: str | None, secrets: Sequence[bytes] = ()) -> str | None:
    return text and describe_text(text, secrets)
