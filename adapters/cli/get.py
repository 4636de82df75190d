"""`latchlog get`: every row of the table of reads, as JSON."""

from collections.abc import Sequence
from datetime import date, datetime
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin

import click

from latchlog.adapters.cli.asking import with_reads
from latchlog.adapters.cli.program import Actions
from latchlog.adapters.cli.terminal import print_json
from latchlog.adapters.cli.values import FUTURE_TIME, ID, ID_OR_NAME, MOMENT, PAST_TIME
from latchlog.adapters.protocol.arguments import Position, Time
from latchlog.adapters.protocol.reads import READS, SINGULAR, Read, Reads
from latchlog.engine.model.moments import Moment

_CLICK_TYPES: dict[Any, Any] = {
    Moment | None: MOMENT,
    Position: ID,
    Position | None: ID,
    int | str: ID_OR_NAME,
    datetime: FUTURE_TIME,
    Time | None: PAST_TIME,
    str | None: str,
    date | None: date.fromisoformat,
}

get = Actions("get", help="Print the answer to any read of the API, as JSON.")


def _command(read: Read) -> click.Command:
    @with_reads
    async def run(engine: Reads, **arguments: Any) -> None:
        given = {name: value for name, value in arguments.items() if value is not None}
        answer = await getattr(engine, read.name)(**given)
        for item in answer if isinstance(answer, list) else [answer]:
            print_json(item)

    parameters = [_parameter(parameter) for parameter in read.parameters]
    return click.Command(read.name.replace("_", "-"), callback=run, params=parameters, help=read.description)


def _parameter(parameter: Parameter) -> click.Parameter:
    """One without a default is an argument, and any other an option."""
    kind = _CLICK_TYPES.get(parameter.annotation, parameter.annotation)
    if get_origin(kind) is Annotated:
        kind = get_args(kind)[0]
    if parameter.default is Parameter.empty:
        return click.Argument([parameter.name], type=kind)
    names = ["--" + SINGULAR.get(parameter.name, parameter.name).replace("_", "-"), parameter.name]
    if kind == Sequence[str]:
        return click.Option(names, multiple=True)
    return click.Option(names, is_flag=True) if kind is bool else click.Option(names, type=kind)


for _read in READS.values():
    get.add_command(_command(_read))
