"""What jobs printed."""

from latchlog.adapters.http.calls import Call, Chunks, Params, Position, Route


class OutputParams(Params, frozen=True):
    id: Position
    task: str | None = None
    attempt: Position | None = None
    follow: bool = False
    tail: Position | None = None


async def get_output(call: Call, params: OutputParams) -> Chunks:
    """What a job's tasks printed, in its latest attempt unless another is named.

    `task` is a name or `phase/name`. With `follow`, the answer goes on until the job has finished. `tail` starts
    each task's output at most that many bytes from its present end."""
    await call.scope.require_id(call.node.log, params.id)
    return call.node.outputs.read(
        params.id, task=params.task, attempt=params.attempt, follow=params.follow, tail=params.tail
    )


ROUTES = [Route("GET", "/v1/jobs/{id}/output", get_output, "read", narrows=True, media="text/plain")]
