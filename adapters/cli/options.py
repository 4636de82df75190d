"""The options and value types that commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def _remember(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if value is not None:
        ctx.meta[f"latchlog.{param.name}"] = value


# Every command gets this one without asking, and reads it through `address.home`.
home_option = click.option(
    "--home",
    metavar="FOLDER",
    expose_value=False,
    callback=_remember,
    help="Where the engine keeps its log. Default: $LATCHLOG_HOME, else ./.latchlog.",
)
store_option = click.option(
    "--store",
    metavar="URL",
    expose_value=False,
    callback=_remember,
    help="Read this PostgreSQL log, with no engine. Default, if no engine is found: $LATCHLOG_STORE.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON: one object, or one a line for a list.")
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV in which no cell is a formula.")
export_option = click.option("--export", "file", metavar="FILE", help="Read this export, and not the log.")


def one_format(*, as_csv: bool, as_json: bool) -> None:
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")


def given_home() -> str | None:
    home: str | None = click.get_current_context().meta.get("latchlog.home")
    return home


def given_store() -> str | None:
    store: str | None = click.get_current_context().meta.get("latchlog.store")
    return store


class Parsed(click.ParamType[Any]):
    """A value that `read` makes from text, raising ValueError with the way to write it."""

    def __init__(self, name: str, read: Callable[[str], Any]) -> None:
        self.name, self._read = name, read

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._read(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


owner_option = click.option("--owner", metavar="NAME", help="Only what has this owner.")
tag_option = click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only what has this tag. Repeatable.")
project_filter_option = click.option("--project", metavar="NAME", help="Only what belongs to this project.")
project_option = click.option("--project", default="default", metavar="NAME", help="The project that they belong to.")
overlay_option = click.option("--overlay", metavar="FILE", help="Merge this file over the definitions.")
