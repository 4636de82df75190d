"""The table of commands, and how the program ends."""

import gc
import io
import os
import signal
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from latchlog.adapters.cli.options import home_option, store_option
from latchlog.adapters.cli.terminal import complain
from latchlog.engine.model.errors import LatchlogError, suggestion

# Each command's `module:attribute` in this package, under its heading in the help. A module is imported only when
# one of its commands runs, since `latchlog raise` is called in shell loops and pays for every import.
COMMANDS: dict[str, dict[str, str]] = {
    "Define": {
        "init": "project:init",
        "import": "importing:import_",
        "validate": "project:validate",
        "simulate": "simulating:simulate",
        "apply": "project:apply",
        "schema": "project:schema",
    },
    "Operate": {
        "raise": "events:raise_event",
        "clear": "events:clear",
        "withdraw": "events:withdraw",
        "release": "events:release",
        "submit": "jobs:submit",
        "job": "jobs:job",
        "workflow": "controls:workflow",
        "queue": "controls:queue",
        "resource": "controls:resource",
        "calendar": "calendars:calendar",
        "schedule": "controls:schedule",
        "backfill": "backfill:backfill",
        "property": "controls:properties",
        "alert": "controls:alert",
        "pause": "controls:pause",
        "resume": "controls:resume",
        "send": "controls:send",
    },
    "Look": {
        "console": "console:console",
        "status": "reads:status",
        "events": "reads:events",
        "jobs": "reads:jobs",
        "runs": "reads:runs",
        "approvals": "reads:approvals",
        "output": "reads:output",
        "log": "log:log",
        "definitions": "reads:definitions",
        "forecast": "simulating:forecast",
        "get": "get:get",
    },
    "Audit": {
        "why": "why:why",
        "history": "reports:history",
        "report": "reports:report",
        "verify": "audit:verify",
        "checkpoint": "audit:checkpoint",
        "prove": "proofs:prove",
        "export": "copies:export",
        "replay": "replay:replay",
        "backup": "copies:backup",
        "restore": "copies:restore",
        "archive": "copies:archive",
        "erase": "erasing:erase",
    },
    "Run": {
        "serve": "serving:serve",
        "agent": "agent:agent",
        "token": "tokens:token",
        "stream": "streams:stream",
        "nodes": "stores:nodes",
        "copy": "stores:copy",
    },
}
_READING_THE_LOG = {*COMMANDS["Look"], "why", "verify", "checkpoint", "export", "replay", "backup"} - {"console", "get"}
_READING_THE_LOG |= {"prove", "calendar list", "agent list"}
_READING_THE_LOG |= {"history", "report interventions", "report jobs", "report deadlines"}
_READING_THE_LOG |= {"job show", "queue list", "resource list", "schedule list", "property list", "alert list"}
_PLACES = {name: place for section in COMMANDS.values() for name, place in section.items()}


class Actions(click.Group):
    """A command with actions. They are read with - or _ and in any letter case, and a mistyped one gets a hint."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, known = args[0].lower().replace("_", "-"), self.list_commands(ctx)
        if name not in known and not ctx.resilient_parsing:
            noun = "action" if ctx.parent else "command"
            hint = suggestion(name, known) or f"; the {noun}s are {', '.join(known)}"
            raise click.UsageError(f"there is no {noun} {args[0]!r}{hint}", ctx)
        name_found, command, rest = super().resolve_command(ctx, [name, *args[1:]])
        if command is not None and not any(each.name == "home" for each in command.params):
            home_option(command)
            path = f"{ctx.command.name} {name}" if ctx.parent else name
            if path in _READING_THE_LOG or path.startswith("get "):
                store_option(command)
        return name_found, command, rest


class _Program(Actions):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _PLACES:
            return None
        module, attribute = _PLACES[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"{__package__}.{module}"), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in COMMANDS.items():
            commands = {name: self.get_command(ctx, name) for name in section}
            with formatter.section(heading):
                formatter.write_dl([(name, each.get_short_help_str(64)) for name, each in commands.items() if each])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            _die_of(signal.SIGPIPE)
        except KeyboardInterrupt:
            _die_of(signal.SIGINT)


@click.group("latchlog", cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="latchlog", message="latchlog %(version)s")
@home_option
def program() -> None:
    """An event-driven job scheduler built on one append-only log."""


def main() -> NoReturn:
    """Exits 0 when done, 1 when refused or a check failed, and 2 on bad usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(program.main(prog_name="latchlog", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        dashed = isinstance(error, click.NoSuchOption) and not error.option_name.lstrip("-")[:1].isalpha()
        hint = " Put -- before a value that starts with a dash." if dashed else ""
        complain(error.format_message() + hint + (f" (see {error.ctx.command_path} --help)" if error.ctx else ""))
        sys.exit(2)
    except (click.Abort, KeyboardInterrupt):
        _die_of(signal.SIGINT)
    except Exception as error:
        complain(_explained(error))
        sys.exit(1)
    finally:
        # Collecting garbage on the way out would be a tenth of the time a raise takes.
        gc.freeze()


def _explained(error: Exception) -> str:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, LatchlogError | click.ClickException):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    raise error


def _die_of(number: signal.Signals) -> NoReturn:
    """Ends as the signal itself would have, so that a shell loop around this program stops too."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    sys.exit(128 + number)
