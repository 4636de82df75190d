"""The audits of the whole log."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import Annotated

import msgspec
from anyio import to_thread
from msgspec import Meta

from latchlog.adapters.audit.auditing import BackupPlan, check_until, refuse_what_if_options
from latchlog.adapters.audit.replaying import check_what_if, replay
from latchlog.adapters.http.calls import Call, Chunks, Count, Params, Position, Route
from latchlog.adapters.protocol.arguments import moment_of
from latchlog.adapters.protocol.definitions import parse_definitions
from latchlog.adapters.protocol.problems import document_of
from latchlog.engine.audit.exports import exported, exported_failure
from latchlog.engine.audit.results import MOST_SHOWN, Archived, Replay, Verification
from latchlog.engine.model.commits import Head
from latchlog.engine.model.entries import CopyKind
from latchlog.engine.model.errors import LatchlogError, Refused
from latchlog.engine.model.projects import DEFAULT_PROJECT

LINES = "application/x-ndjson"


class ExportParams(Params, frozen=True):
    after: Position = 0
    until: Position | None = None
    record: bool = True


class CopyParams(Params, frozen=True):
    kind: CopyKind


class VerifyParams(Params, frozen=True):
    position: Position | None = None
    hash: str | None = None


class ReplayParams(Params, frozen=True):
    project: str = DEFAULT_PROJECT
    since: str | None = None
    most_shown: Count = MOST_SHOWN


class ArchiveParams(Params, frozen=True):
    before: Annotated[datetime, Meta(tz=True)]


async def get_checkpoint(call: Call) -> Head:
    """The log's last position and hash, to keep elsewhere."""
    return await call.node.audits.checkpoint()


async def get_export(call: Call, params: ExportParams) -> Chunks:
    """The log with its hash chain, as JSON Lines, up to the commit that holds `until`, or the last.

    If the log cannot be read on, a last line `{"commit":null,"error":…}` says why.
    The export is logged, unless `record` is false: that is for a client that keeps no copy, or has recorded it."""
    check_until(params.until, await call.node.audits.checkpoint())
    if params.record:
        await call.node.audits.record_copy_by(call.caller.name, "export")

    async def chunks() -> Chunks:
        try:
            async for page in call.node.audits.commits(params.after, params.until):
                yield exported(page)
        except LatchlogError as error:
            yield exported_failure(error)

    return chunks()


async def post_copy(call: Call, params: CopyParams) -> Head:
    """Log that the caller takes an export or a backup. The answer is the log's end."""
    await call.node.audits.record_copy_by(call.caller.name, params.kind)
    return await call.node.audits.checkpoint()


async def get_verification(call: Call, params: VerifyParams) -> Verification:
    """The server's own check of its chain, against the checkpoint `position` and `hash` if given.

    For a check that doesn't trust the server, verify an export."""
    if (params.position is None) is not (params.hash is None):
        raise Refused("invalid", "a checkpoint is a position and a hash; give both")
    with call.service.until_closing():
        return await call.node.audits.verify([] if params.hash is None else [Head(params.position or 0, params.hash)])


async def post_replay(call: Call, params: ReplayParams) -> Replay:
    """The server's own replay. With definitions in their stored form as the body, it is a what-if from `since` on."""
    limits = call.node.runtime.limits
    body = await call.body(limits.definitions_bytes)
    definitions = await to_thread.run_sync(parse_definitions, body, limits) if body.strip() else None
    since = moment_of("since", params.since) or 0
    if definitions is None:
        refuse_what_if_options(params.project, since)
    with call.service.until_closing():
        async with call.node.audits.replaying:
            commits = call.node.audits.commits
            if definitions is not None:
                await check_what_if(commits(), params.project, definitions, limits)
            return await replay(
                commits(), definitions, project=params.project, since=since, most_shown=params.most_shown, limits=limits
            )


async def get_backup_plan(call: Call) -> BackupPlan:
    """What a backup needs besides the export of what is not archived."""
    return await call.node.audits.backup_plan()


async def post_archive(call: Call, params: ArchiveParams) -> Chunks:
    """Move the commits before a time to a compressed file.

    Each line is `{"done": SHARE}`, and the last `{"result": …}` or `{"error": …}`."""
    return _reported(call.node.audits.archive_steps(params.before, call.caller.name))


async def _reported(steps: AsyncGenerator[float | Archived, None]) -> Chunks:
    has_begun = False
    try:
        async with aclosing(steps):
            async for step in steps:
                has_begun = True
                yield msgspec.json.encode({"result" if isinstance(step, Archived) else "done": step}) + b"\n"
    except LatchlogError as error:
        if not has_begun:
            raise
        yield msgspec.json.encode({"error": document_of(error)}) + b"\n"


ROUTES = [
    Route("GET", "/v1/checkpoint", get_checkpoint, "audit"),
    Route("GET", "/v1/export", get_export, "audit", media=LINES),
    Route("POST", "/v1/copies", post_copy, "audit"),
    Route("GET", "/v1/verify", get_verification, "audit"),
    Route("POST", "/v1/replay", post_replay, "audit"),
    Route("GET", "/v1/backup", get_backup_plan, "administer"),
    Route("POST", "/v1/archive", post_archive, "administer", media=LINES),
]
