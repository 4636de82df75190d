"""Starting a project, and checking and loading its definitions."""

import json
from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff
from importlib.resources import files
from pathlib import Path
from shlex import quote

import click
from msgspec.structs import replace

from latchlog.adapters.cli.address import has_engine, home
from latchlog.adapters.cli.engines import asynchronous, connected
from latchlog.adapters.cli.options import json_option, overlay_option, project_option
from latchlog.adapters.cli.serving import DEFINITION_LIMITS, limit_options
from latchlog.adapters.cli.terminal import counted, print_json, say, warn
from latchlog.adapters.definitions import dump, load
from latchlog.adapters.definitions import schema as json_schema
from latchlog.adapters.protocol.definitions import read_definitions
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import InvalidDefinitions, LatchlogError, Problem, Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.loaded import Loaded
from latchlog.engine.model.views import Changes
from latchlog.engine.rules.checks.report import UnknownName

DEFAULT_FILE = "latchlog.yaml"
_CHECKED_ALONE = (
    "These definitions were checked alone. If they use another project's, "
    "add --project NAME to check them as that project, beside the others in force."
)
path_argument = click.argument("path", default=DEFAULT_FILE)


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a small project to start from."""
    starter = {each.name: each.read_text() for each in files(__package__).joinpath("starter").iterdir()}
    if taken := [str(folder / name) for name in sorted(starter) if (folder / name).exists()]:
        raise LatchlogError(f"{taken[0]} exists already; name another folder, as in latchlog init my-project")
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    for name, text in starter.items():
        with (folder / name).open("x") as file:
            file.write(text)
    say(f"Wrote {', '.join(sorted(starter))} and inbox/ in {folder.absolute()}. In that folder:\n")
    say("  latchlog simulate scenario.yaml    # test the definitions")
    say("  latchlog serve latchlog.yaml       # run them; then, in another terminal:")
    say("  echo hello > inbox/first.txt")
    say("  latchlog jobs")


@click.command()
@path_argument
@click.option("--project", metavar="NAME", help="Check them as this project, beside the others that are in force.")
@overlay_option
@limit_options(DEFINITION_LIMITS)
@json_option
@asynchronous
async def validate(path: str, project: str | None, overlay: str | None, as_json: bool, **limits: int) -> None:
    """Check a file or folder of definitions."""
    try:
        if project is None:
            loaded = load(path, Limits(**limits), overlay=overlay)
            definitions, warnings = loaded.definitions, loaded.warnings
        else:
            given = read_definitions(path, Limits(**limits), project, overlay)
            _, changes = await _apply(given, project, Limits(**limits), dry_run=True, with_before=False)
            definitions, warnings = given.definitions, changes.warnings
    except InvalidDefinitions as error:
        if not as_json:
            if project is None and any(isinstance(each, UnknownName) for each in error.problems):
                raise InvalidDefinitions([*error.problems, Problem(_CHECKED_ALONE)]) from None
            raise
        print_json({"valid": False, "problems": error.problems})
        raise click.exceptions.Exit(1) from None
    if definitions.targets:
        from latchlog.adapters.notifications.targets import unknown_schemes

        warnings.extend(replace(each, file=path) for each in unknown_schemes(definitions))
    if as_json:
        print_json({"valid": True, "problems": warnings})
        return
    _print_warnings(warnings)
    sizes = {noun: len(getattr(definitions, f"{noun}s")) for noun in ("event", "job", "workflow", "schedule")}
    say(f"{path} is valid: {', '.join(counted(size, noun) for noun, size in sizes.items() if size) or 'no jobs'}")


@click.command()
@path_argument
@project_option
@overlay_option
@click.option("--dry-run", is_flag=True, help="Show the difference and change nothing.")
@click.option("--comment", help="Kept in the log with the definitions.")
@limit_options(DEFINITION_LIMITS)
@json_option
@asynchronous
async def apply(
    path: str, project: str, overlay: str | None, dry_run: bool, comment: str | None, as_json: bool, **limits: int
) -> None:
    """Put definitions in force, in place of all that their project has."""
    given = read_definitions(path, Limits(**limits), project, overlay)
    before, changes = await _apply(
        given, project, Limits(**limits), dry_run=dry_run, with_before=not as_json, comment=comment
    )
    _print_warnings(changes.warnings)
    if as_json:
        print_json(changes)
        return
    for line in _difference(changes, before, given.definitions):
        say(line)
    for note in changes.notes:
        say(f"note: {note}")
    counts = f"{len(changes.added):,} added, {len(changes.changed):,} changed, {len(changes.removed):,} removed"
    if changes.position is not None:
        say(f"Applied: {counts} (position {changes.position})")
        if changes.removed and before is not None:
            say(f"To undo it: {_undo_command(changes.position, project)}")
    else:
        say(f"Dry run: {counts}" if changes.added or changes.changed or changes.removed else "Nothing to change")


@click.command()
def schema() -> None:
    """Print the JSON Schema of definitions, for editors."""
    print(json.dumps(json_schema(), indent=2))


async def _apply(
    given: Loaded, project: str, limits: Limits, *, dry_run: bool, with_before: bool, comment: str | None = None
) -> tuple[Definitions | None, Changes]:
    """Gives the project's definitions as they were, if asked, and the changes. A dry run needs no engine."""
    if dry_run and not has_engine():
        return await _compare_with_the_log(given, project, limits)
    async with connected() as engine:
        before = None
        # A deployer reads nothing, and each try would be logged as a denial.
        if with_before and (await engine.me()).may("read"):
            with suppress(Refused):  # The project is new.
                before = await engine.definitions(project=project)
        return before, await engine.apply(given, project=project, dry_run=dry_run, comment=comment)


async def _compare_with_the_log(given: Loaded, project: str, limits: Limits) -> tuple[Definitions, Changes]:
    from latchlog.adapters.python.read_only import open_source
    from latchlog.engine.rules.checks.projects import check_project
    from latchlog.engine.rules.definitions.applying import changes_for
    from latchlog.projections.projects import definitions_of

    async with open_source(home()) as source:
        with given.locating():
            warnings = check_project(source.state, project, given.definitions, limits)
            changes = changes_for(source.state, given.definitions, project)
        return definitions_of(source.state, project), given.with_warnings(replace(changes, warnings=warnings))


def _undo_command(position: int, project: str) -> str:
    """Applying one file of a folder removes all the rest, and the log still has what was in force."""
    option = f"--project {quote(project)}"
    file = f"before-{position}.yaml"
    return f"latchlog definitions {option} --at {position - 1} > {file} && latchlog apply {option} {file}"


def _print_warnings(warnings: list[Problem]) -> None:
    for warning in warnings:
        warn(str(warning))


def _difference(changes: Changes, before: Definitions | None, after: Definitions) -> Iterator[str]:
    yield from (f"+ {name}" for name in changes.added)
    for name in changes.changed:
        yield f"~ {name}"
        if before is None:
            continue
        lines = list(unified_diff(_written(before, name), _written(after, name), n=1, lineterm=""))
        yield from ("     ..." if line.startswith("@@") else f"    {line}" for line in lines[3:])
    yield from (f"- {name}" for name in changes.removed)


def _written(definitions: Definitions, name: str) -> list[str]:
    """The YAML of one definition, such as `jobs.Load`, or of one setting."""
    section, _, member = name.partition(".")
    value = getattr(definitions, section)
    if member:
        value = {member: value[member]} if member in value else {}
    return [line for line in dump(Definitions(**{section: value})).splitlines()[bool(member) :] if line != "{}"]
