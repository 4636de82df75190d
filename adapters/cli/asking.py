"""Commands that only ask the table of reads, which operators type all night.

An event loop and the full client take twice as long to import as all the rest of such a command takes. So where one
engine can be reached directly, each read is a blocking request, and the command's coroutine runs with no loop.
"""

from collections.abc import Callable, Coroutine
from contextlib import closing
from functools import wraps
from typing import Any, cast

from latchlog.adapters.cli.address import has_engine, home, is_remote, names_several
from latchlog.adapters.cli.engines import asynchronous, reading
from latchlog.adapters.cli.options import given_store
from latchlog.adapters.cli.terminal import warn


def with_reads(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Gives a command `Reads` as its first argument: of the export named by `file`, the engine, or the home's log.

    It goes below click's decorators. The command may await only the table's reads, and none that streams."""

    @asynchronous
    async def on_a_loop(file: str | None, arguments: dict[str, Any]) -> None:
        async with reading(export=file) as engine:
            await command(engine, **arguments)
        # Such an answer would pass for the present, with its jobs still Running and no alert.
        if file is None and arguments.get("at") is None and _is_stopped():
            warn("No engine is running. This is as its log left it: nothing starts, and no outcome or file is noticed.")

    @wraps(command)
    def run(file: str | None = None, **arguments: Any) -> None:
        # Modules that also hold commands to the engine import this one, and those have no use for the table.
        from latchlog.adapters.cli.blocking_reader import BlockingReader
        from latchlog.adapters.protocol.reads import Reader, Reads

        if file is not None or not _is_reached_directly():
            return on_a_loop(file, arguments)
        with closing(command(Reads(cast(Reader, BlockingReader())), **arguments)) as coroutine:
            for _ in coroutine.__await__():
                raise RuntimeError(f"{command.__name__} needs an event loop")

    return run


def _is_stopped() -> bool:
    return given_store() is None and not has_engine() and not home().is_locked()


def _is_reached_directly() -> bool:
    """Whether there is one engine to ask, with no proxy that the full client might use on the way."""
    if not has_engine() or names_several():
        return False
    if not is_remote():
        return True
    from urllib.request import getproxies

    return not getproxies().keys() & {"https", "all"}
