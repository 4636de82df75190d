"""`latchlog serve`. Each of its options is also a LATCHLOG_… variable."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import click

from latchlog.adapters.cli.finding import home
from latchlog.adapters.cli.options import F
from latchlog.adapters.cli.values import DURATION, SIZE
from latchlog.engine.model.limits import Limits

_LIMITS = {
    "request_bytes": "Largest request body.",
    "batch_commands": "Most commands in a batch.",
    "data_bytes": "Largest data of an event.",
    "comment_bytes": "Longest comment.",
    "name_characters": "Longest name or key.",
    "definitions_bytes": "Largest set of definitions.",
    "nesting": "Deepest nesting of definitions and data.",
    "expression_bytes": "Longest expression.",
    "live_events": "Most events Raised or Pending at once.",
    "output_bytes": "Most output kept of a task.",
}


def setting(flag: str, *names: str, **details: Any) -> Callable[[F], F]:
    variable = "LATCHLOG_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_envvar=True, show_default=True, **details)


def limit_options(command: F) -> F:
    for name in reversed(Limits.__struct_fields__):
        kind = {"type": SIZE} if name.endswith("_bytes") else {"type": click.IntRange(1), "metavar": "N"}
        flag = "--max-" + name.replace("_", "-")
        command = setting(flag, name, default=getattr(Limits(), name), help=_LIMITS.get(name), **kind)(command)
    return command


@click.command()
@click.argument("path", required=False)
@setting("--listen", default="127.0.0.1:7420", metavar="HOST:PORT", help="Where to listen. Port 0 picks a free one.")
@setting("--keep-output", type=DURATION, default="30d", help="How long the output of tasks is kept.")
@setting("--kill-grace", type=DURATION, default="10s", help="How long a killed task has between TERM and KILL.")
@limit_options
def serve(path: str | None, listen: str, keep_output: timedelta, kill_grace: timedelta, **limits: int) -> None:
    """Run the engine.

    The definitions in PATH are applied first, if they changed since they last were. Ctrl-C or TERM stops the engine
    and leaves running jobs running."""
    from latchlog.adapters import serve as serving

    options = serving.ServeOptions(
        home=home().path,
        definitions=path,
        listen=listen,
        limits=Limits(**limits),
        keep_output=keep_output,
        kill_grace=kill_grace,
    )
    serving.serve(options)
