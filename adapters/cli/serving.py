"""`latchlog serve`. Each of its options is also a LATCHLOG_… variable."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from latchlog.adapters.cli.address import home
from latchlog.adapters.cli.options import F
from latchlog.adapters.cli.terminal import warn
from latchlog.adapters.cli.values import DURATION, SIZE
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.model.limits import Limits

DEFINITION_LIMITS = ("definitions_bytes", "nesting", "name_characters", "expression_bytes")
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
    "total_output_bytes": "Most output kept of all tasks. The oldest goes first.",
}


def setting(flag: str, *names: str, **details: Any) -> Callable[[F], F]:
    variable = "LATCHLOG_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_envvar=True, show_default=True, **details)


def log_options(command: F) -> F:
    formats = "Diagnostics as text, json, or auto: text on a terminal."
    setting("--log-level", default="info", metavar="LEVEL", help="debug, info, warning or error.")(command)
    return setting("--log-format", default="auto", metavar="FORMAT", help=formats)(command)


def limit_options(names: Sequence[str]) -> Callable[[F], F]:
    def add(command: F) -> F:
        for name in reversed(names):
            kind = {"type": SIZE} if name.endswith("_bytes") else {"type": click.IntRange(1), "metavar": "N"}
            flag = "--max-" + name.replace("_", "-")
            setting(flag, name, default=getattr(Limits(), name), help=_LIMITS.get(name), **kind)(command)
        return command

    return add


@click.command()
@click.argument("path", required=False)
@setting("--project", default="default", metavar="NAME", help="The project that PATH's definitions belong to.")
@setting("--overlay", metavar="FILE", help="Merge this file over the definitions.")
@setting("--listen", default="127.0.0.1:7420", metavar="HOST:PORT", help="Where to listen. Port 0 picks a free one.")
@setting("--store", metavar="URL", help="Keep the log in PostgreSQL, and stand by while another node leads.")
@setting("--advertise", metavar="URL", help="Where the other nodes send writers while this one leads.")
@setting("--takeover-after", type=DURATION, default="10s", help="How long this node may be silent while it leads.")
@setting("--tls-cert", metavar="FILE", help="Serve HTTPS with this certificate chain.")
@setting("--tls-key", metavar="FILE", help="The certificate's key.")
@setting("--behind-proxy", is_flag=True, help="A proxy provides TLS, so plain HTTP may go beyond loopback.")
@log_options
@setting("--keep-output", type=DURATION, default="30d", help="How long the output of tasks is kept.")
@setting("--archive-after", type=DURATION, help="Archive history once it is this old, such as 90d.")
@setting("--kill-grace", type=DURATION, default="10s", help="How long a killed task has between TERM and KILL.")
@setting("--agent-timeout", type=DURATION, default="30s", help="How long an agent may be silent before an alert.")
@limit_options(Limits.__struct_fields__)
def serve(path: str | None, **settings: Any) -> None:
    """Run the engine.

    The definitions in PATH are applied first, if they changed since they last were. Ctrl-C or TERM stops the engine
    and leaves running jobs running."""
    from latchlog.adapters.service import serve as serving

    limits = Limits(**{name: settings.pop(name) for name in Limits.__struct_fields__})
    try:
        serving.serve(serving.ServeOptions(home=home().path, definitions=path, limits=limits, **settings))
    except InvalidDefinitions:
        if path is not None and (home().log.exists() or home().store.exists()):
            warn("The engine did not start. To run it on the definitions that were last applied, give no PATH.")
        raise
