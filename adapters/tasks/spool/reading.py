"""What a job's tasks printed, read from the spool."""

from collections.abc import AsyncGenerator, Callable
from copy import deepcopy
from pathlib import Path

import anyio
from anyio import to_thread

from latchlog.adapters.tasks.spool.layout import output_path
from latchlog.engine.log.reading import entries_at
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.entries import ENGINE, TaskEnded, TaskRequested, TaskStarted
from latchlog.engine.model.errors import LatchlogError, Refused, unknown
from latchlog.engine.model.launches import task_id
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import FINISHED
from latchlog.engine.model.views import NodeView

CHUNK_BYTES = 2**18
POLL_S = 0.1


class Outputs:
    """Reads tasks' output. `other_nodes` gives the nodes to send a reader to, since each keeps what it ran."""

    def __init__(self, source: ReadSource, spool: Path, other_nodes: Callable[[], list[NodeView]] = list) -> None:
        self.source = source
        self.spool = spool
        self.other_nodes = other_nodes

    async def read(
        self, id: int, *, task: str | None, attempt: int | None, follow: bool, tail: int | None
    ) -> AsyncGenerator[bytes, None]:
        """A job's output, in chunks. An empty one comes whenever it is about to wait."""
        job = await self.source.job(id, deepcopy)
        if attempt is not None and not 0 < attempt <= job.attempt:
            raise Refused("not_found", f"job {id} has no attempt {attempt}; its latest is {job.attempt}")
        if tail is not None and tail < 0:
            raise Refused("invalid", "`tail` is a number of bytes, 0 or more")
        attempts = range(attempt, attempt + 1) if attempt else range(job.attempt, 2**62)
        files = _Files(self, job, task, attempts, tail)
        while True:
            position = await self.source.read(lambda state: state.position)
            positions, over = await self.source.job(id, files.look_at)
            await files.learn(positions)
            async for chunk in files.grown():
                yield chunk
            if over or not follow:
                return
            yield b""
            await anyio.sleep(POLL_S)
            with anyio.move_on_after(POLL_S):
                await self.source.wait_beyond(position)


class _Files:
    """The output files of the chosen tasks, and how much of each has been read."""

    def __init__(self, outputs: Outputs, job: Job, task: str | None, attempts: range, tail: int | None) -> None:
        self.attempts = attempts
        self._outputs = outputs
        self._source = outputs.source
        self._tail_bytes = tail
        every = {
            (phase.name, name): (phase_index, task_index)
            for phase_index, phase in enumerate(job.spec.phases)
            for task_index, name in enumerate(phase.tasks)
        }
        self._chosen = {key: place for key, place in every.items() if task in (None, key[1], "/".join(key))}
        if task is not None and not self._chosen:
            raise unknown("task", task, ["/".join(key) for key in every])
        self._paths: dict[tuple[int, str, str], Path] = {}
        self._offsets: dict[Path, int] = {}
        self._written: set[Path] = set()
        self._sizes_from_agents: dict[Path, int] = {}
        self._ended: set[Path] = set()
        self._nodes: dict[tuple[int, str, str], str] = {}
        self._machines: dict[tuple[int, str, str], str] = {}
        self._known = 0
        self._last: Path | None = None

    def look_at(self, job: Job) -> tuple[list[int], bool]:
        """The positions of its entries, and whether the chosen attempts can print no more."""
        for phase in job.phases:
            self._nodes.update({(job.attempt, phase.name, name): task.node for name, task in phase.tasks.items()})
        return list(job.positions), job.status in FINISHED or job.attempt not in self.attempts

    async def learn(self, positions: list[int]) -> None:
        entries = await entries_at(self._source.log, positions[self._known :])
        self._known = len(positions)
        current, earlier = await self._source.read(lambda state: (state.incarnation, dict(state.ended_incarnations)))
        for entry in entries:
            if not isinstance(entry, TaskRequested | TaskStarted | TaskEnded) or entry.attempt not in self.attempts:
                continue
            key = (entry.attempt, entry.phase, entry.task)
            place = self._chosen.get((entry.phase, entry.task))
            if place is not None and isinstance(entry, TaskRequested):
                incarnation = next((name for end, name in earlier.items() if entry.position < end), current)
                name = task_id(incarnation, entry.job, entry.attempt, *place)
                self._paths[key] = output_path(self._outputs.spool, name)
            elif isinstance(entry, TaskStarted) and entry.machine:
                self._machines[key] = entry.machine
            elif isinstance(entry, TaskEnded) and key in self._paths:
                self._ended.add(self._paths[key])
                if entry.output and entry.output.size:
                    self._written.add(self._paths[key])
                    if entry.actor != ENGINE:
                        self._sizes_from_agents[self._paths[key]] = entry.output.size

    async def grown(self) -> AsyncGenerator[bytes, None]:
        for key, path in self._paths.items():
            _, phase, task = key
            while chunk := await to_thread.run_sync(self._next_chunk, key, path):
                if len(self._chosen) > 1 and path != self._last:
                    yield (b"\n" if self._last else b"") + f"==> {phase}/{task} <==\n".encode()
                self._last = path
                yield chunk
                if len(chunk) < CHUNK_BYTES:
                    break

    def _next_chunk(self, key: tuple[int, str, str], path: Path) -> bytes:
        task = "/".join(key[1:])
        others = self._outputs.other_nodes()
        try:
            with path.open("rb") as file:
                if file.seek(0, 2) < self._sizes_from_agents.get(path, 0):  # This node led for part of the task.
                    raise Refused("not_found", f"only part of the output of {task} is here{_advice(others)}")
                start = 0 if self._tail_bytes is None else max(0, file.seek(0, 2) - self._tail_bytes)
                file.seek(self._offsets.get(path, start))
                chunk = file.read(CHUNK_BYTES)
                self._offsets[path] = file.tell()
                return chunk
        except FileNotFoundError:
            holders = [node for node in others if node.id == self._nodes.get(key)]
            if holders and (path in self._written or path not in self._ended):
                raise Refused("not_found", f"the output of {task} is on another node{_advice(holders)}") from None
            if path in self._written:
                ran = f" (it ran on {self._machines[key]})" if key in self._machines else ""
                text = f"the output of {task} is no longer kept, or is in another home{ran}{_advice(others)}"
                raise Refused("not_found", text) from None
            return b""
        except OSError as error:
            raise LatchlogError(f"the output of {task} cannot be read: {error.strerror}") from None


def _advice(nodes: list[NodeView]) -> str:
    places = [f"the node on {node.machine}" + (f" at {node.url}" if node.url else "") for node in nodes]
    return f"; ask {' or '.join(places)}" if places else ""
