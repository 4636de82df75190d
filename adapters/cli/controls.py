"""The operator's commands for queues, schedules, workflows, properties, alerts and the engine itself."""

import sys
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click
import msgspec

from latchlog.adapters.cli import render
from latchlog.adapters.cli.asking import with_reads
from latchlog.adapters.cli.options import json_option, owner_option, project_filter_option, tag_option
from latchlog.adapters.cli.program import Actions
from latchlog.adapters.cli.sending import carry_out, command_options
from latchlog.adapters.cli.terminal import print_json, warn
from latchlog.adapters.cli.values import ID, at_option, date_option, pairs_option, until_option

if TYPE_CHECKING:
    from latchlog.adapters.protocol.reads import Reads

force_option = click.option("--force", is_flag=True, help="Build it even if it was built for that date before.")
run_option = click.option("--run", type=ID, help="The run's id, if its date has several open.")


def add_action(group: click.Group, action: str, help: str, done: str, *options: Any) -> None:
    noun = str(group.name)

    def act(name: str, as_json: bool, **fields: Any) -> None:
        carry_out(f"{noun}.{action}", f"{done} {noun} {name}", as_json, **fields | {noun: name})

    for decorate in (command_options, *reversed(options), click.argument("name")):
        decorate(act)
    group.command(action, help=help)(act)


def add_list(group: click.Group, section: str, *options: Any) -> None:
    @group.command("list", help=f"List the {section}.")
    @at_option
    @json_option
    @with_reads
    async def list_them(engine: "Reads", at: int | datetime | None, as_json: bool, **labels: Any) -> None:
        status = await engine.status(most_jobs=0, at=at, **labels)
        items = getattr(status, section)
        if not as_json and not items:
            warn(f"There are no {section}.")
        elif not as_json:
            render.print_section(status, section)
        elif isinstance(items, list):
            for item in items:
                print_json(item)
        else:
            for name, item in msgspec.to_builtins(items).items():
                print_json({"name": name, **(item if isinstance(item, dict) else {"value": item})})

    for option in options:
        option(list_them)


queue = Actions("queue", help="List, hold or release queues.")
add_list(queue, "queues")
add_action(queue, "hold", "Start nothing more from a queue.", "Held", until_option)
add_action(queue, "release", "Lift a queue's hold.", "Released")

resource = Actions("resource", help="List resources with who holds and who waits, or change a capacity.")
add_list(resource, "resources")


@resource.command("set-capacity")
@click.argument("name")
@click.argument("capacity", type=int)
@command_options
def set_capacity(name: str, capacity: int, **fields: Any) -> None:
    """Change a resource's capacity, until it is edited in the definitions."""
    done = f"Set the capacity of {name} to {capacity}"
    carry_out("resource.set_capacity", done, resource=name, capacity=capacity, **fields)


schedule = Actions("schedule", help="List, hold, suspend or trigger schedules.")
add_list(schedule, "schedules", owner_option, tag_option, project_filter_option)
add_action(schedule, "hold", "Put off a schedule's times.", "Held", until_option)
add_action(schedule, "release", "Lift the hold. It fires once if it missed a time.", "Released")
add_action(schedule, "suspend", "Drop a schedule's times until it is resumed.", "Suspended")
add_action(schedule, "resume", "End a suspension.", "Resumed")
add_action(schedule, "trigger", "Make a schedule's job or run now.", "Triggered", force_option)

workflow = Actions("workflow", help="Build, hold, release or cancel a workflow's run.")
add_action(
    workflow,
    "build",
    "Create a workflow's jobs for a business date.",
    "Built",
    date_option,
    force_option,
    click.option("--hold", is_flag=True, help="Build it held."),
    click.option("--key", help="The key of the keyed events it waits for and raises. Default: its date."),
    pairs_option("--property", "properties", "A property of the run."),
)
add_action(workflow, "hold", "Keep a run's jobs from starting.", "Held", date_option, run_option, until_option)
add_action(workflow, "release", "Lift a run's hold.", "Released", date_option, run_option)
add_action(workflow, "cancel", "Cancel an open run.", "Cancelled", date_option, run_option)

properties = Actions("property", help="List, set, add to or delete properties and secrets.")
add_list(properties, "properties")


@properties.command("set")
@click.argument("name")
@click.argument("value", required=False)
@click.option("--secret", is_flag=True, help="Keep the value encrypted, outside the log.")
@command_options
def set_property(name: str, value: str | None, secret: bool, **fields: Any) -> None:
    """Create or replace a property.

    A secret's value is asked for, or read from standard input."""
    if secret and value is not None:
        raise click.UsageError("other users can see a command line; leave the secret out, and type it or pipe it in")
    if secret and sys.stdin.isatty():
        value = click.prompt("Value", hide_input=True, confirmation_prompt=True, err=True)
    elif secret:
        value = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").removesuffix("\n").removesuffix("\r")
        if not value:
            raise click.UsageError("standard input held no value for the secret")
    elif value is None:
        raise click.UsageError("give a VALUE, or --secret to be asked for one")
    carry_out("property.set", f"Set {name}", name=name, value=value, secret=secret, **fields)


@properties.command(context_settings={"ignore_unknown_options": True})
@click.argument("name")
@click.argument("by", type=int, default=1)
@command_options
def increment(name: str, by: int, **fields: Any) -> None:
    """Add to a property that is a whole number. BY is 1 unless given, and may be negative."""
    carry_out("property.increment", f"Added {by} to {name}", name=name, by=by, **fields)


@properties.command("delete")
@click.argument("name")
@command_options
def delete_property(name: str, **fields: Any) -> None:
    """Delete a property or a secret."""
    carry_out("property.delete", f"Deleted {name}", name=name, **fields)


alert = Actions("alert", help="List or acknowledge open alerts.")
add_list(alert, "alerts", owner_option, tag_option, project_filter_option)


@alert.command()
@click.argument("id", type=ID)
@command_options
def acknowledge(id: int, **fields: Any) -> None:
    """Close an alert."""
    carry_out("alert.acknowledge", f"Acknowledged alert {id}", id=id, **fields)


alert.add_command(click.Command("ack", None, acknowledge.callback, acknowledge.params, "Short for acknowledge."))


@click.command()
@command_options
def pause(**fields: Any) -> None:
    """Start no job and fire no schedule until resumed."""
    carry_out("engine.pause", "Paused", **fields)


@click.command()
@command_options
def resume(**fields: Any) -> None:
    """End a pause."""
    carry_out("engine.resume", "Resumed", **fields)


@click.command()
@click.argument("command")
@command_options
def send(command: str, as_json: bool, **given: str | None) -> None:
    """Send any command, in its text form or as JSON.

    \b
      latchlog send '$JOB:KILL,,,Load'
      latchlog send '{"type": "message", "text": "handing over"}'
    """
    from latchlog.engine.model.limits import Limits
    from latchlog.engine.rules.text.commands import parse_text_command
    from latchlog.engine.runtime import admission

    if command.lstrip().startswith("{"):
        # The engine has its own limits, which may be higher than the defaults.
        unbounded = Limits(**dict.fromkeys(Limits.__struct_fields__, len(command) * 8))
        parsed = admission.parse(command.encode(errors="surrogateescape"), unbounded)
    elif command.startswith(":"):
        raise click.UsageError("the shell took the command's first word for a variable; put it in single quotes")
    else:
        parsed = parse_text_command(command)
    fields = msgspec.to_builtins(parsed) | {name: value for name, value in given.items() if value is not None}
    carry_out(done=f"Sent {parsed.type}", as_json=as_json, **fields)
