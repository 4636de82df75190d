"""Audits of a remote engine. The log is streamed here and checked here, so the server need not be trusted."""

from collections.abc import AsyncIterator, Callable
from datetime import datetime

import msgspec
from msgspec import Struct

from latchlog.adapters.audit.auditing import Audits, BackupPlan
from latchlog.adapters.client.transport import Transport
from latchlog.adapters.protocol.problems import ProblemDocument
from latchlog.engine.audit.exports import pages_in
from latchlog.engine.audit.results import Archived
from latchlog.engine.model.commits import Commit, Head
from latchlog.engine.model.entries import CopyKind
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.model.moments import zoned
from latchlog.engine.model.private import Erased
from latchlog.engine.runtime.admission import as_json


class _Step(Struct):
    done: float = 1
    result: Archived | None = None
    error: ProblemDocument | None = None


class RemoteAudits(Audits):
    transport: Transport

    async def checkpoint(self) -> Head:
        return await self.transport.get("/v1/checkpoint", Head)

    async def commits(self, after: int = 0, until: int | None = None) -> AsyncIterator[list[Commit]]:
        params = {"after": after, "until": until, "record": False}
        async with self.transport.opened("GET", "/v1/export", params=params) as response:
            async for page in pages_in(response.aiter_bytes()):
                yield page

    async def record_copy(self, kind: CopyKind) -> None:
        await self.transport.send("POST", "/v1/copies", Head, params={"kind": kind})

    async def backup_plan(self) -> BackupPlan:
        """The files to keep with a backup, and where the archived commits are."""
        return await self.transport.get("/v1/backup", BackupPlan)

    async def public_key(self) -> str:
        """The key that checks this log's proofs. It is no secret."""
        return (await self._text("GET", "/v1/checkpoint/key")).strip()

    async def signed_checkpoint(self, position: int | None = None) -> str:
        """The hash of the log up to a position, or all of it, signed with the log's key."""
        return await self._text("GET", "/v1/checkpoint/signed", params={"position": position})

    async def prove(self, position: int, checkpoint: str | None = None) -> str:
        """A proof that holds one entry and reveals no other, against a signed checkpoint or a new one."""
        body = msgspec.json.encode({"position": position, "checkpoint": checkpoint})
        return await self._text("POST", "/v1/proofs", body=body)

    async def prove_extension(self, earlier: str, checkpoint: str | None = None) -> str:
        """A proof that a signed checkpoint, or a new one, covers all that an `earlier` one did, unchanged."""
        body = msgspec.json.encode({"earlier": earlier, "checkpoint": checkpoint})
        return await self._text("POST", "/v1/proofs", body=body)

    async def erase(self, event: str, *, key: str | None = None, comment: str | None = None) -> Erased:
        """Destroys a private event's data and comments, under one key or all, and the output of jobs that took it."""
        body = as_json("the erasure", {"event": event, "key": key, "comment": comment})
        return await self.transport.send("POST", "/v1/erasures", Erased, body=body, repeatable=False, no_timeout=True)

    async def archive(self, before: datetime, *, progress: Callable[[float], None] | None = None) -> Archived:
        """Moves the commits before a time to a compressed file in the home. `progress` is told the share done."""
        params = {"before": zoned(before)}
        async with self.transport.opened("POST", "/v1/archive", params=params, no_timeout=True) as response:
            async for line in response.aiter_lines():
                step = msgspec.json.decode(line, type=_Step)
                if step.error is not None:
                    raise step.error.as_error()
                if step.result is not None:
                    return step.result
                if progress is not None:
                    progress(step.done)
        raise Unavailable("the engine stopped before the archive was finished; the log is whole, so run it again")

    async def _text(
        self, method: str, path: str, *, body: bytes | None = None, params: dict[str, int | None] | None = None
    ) -> str:
        # The first proof of a long log waits for all of it to be hashed.
        async with self.transport.opened(method, path, body=body, params=params, no_timeout=True) as response:
            await response.aread()
            return response.text
