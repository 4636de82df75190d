"""The reference pages leave out no route, method, command or option, and describe none that is gone."""

import inspect
import re

import click
import pytest

import latchlog
from latchlog.adapters.cli.program import program
from latchlog.adapters.http.routes import ROUTES
from tests.checkout import CHECKOUT

# Options that the page describes once, for all the commands that take them.
COMMON_OPTIONS = {"--home", "--store", "--json", "--comment", "--request-id", "--after", "--limit", "--last", "--at"}
ONLY_REMOTE = {"me", "console_url"}


def page(name):
    return (CHECKOUT / "docs/reference" / name).read_text()


def commands_of(group, path=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        if isinstance(command, click.Group):
            yield from commands_of(command, (*path, name))
        else:
            yield (*path, name), command


def methods_of(kind):
    return {name: method for name, method in inspect.getmembers(kind, inspect.isfunction) if name[0] != "_"}


def has_word(text, word):
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text) is not None


def test_the_table_of_routes_is_that_of_the_server():
    first_cells = "".join(re.findall(r"^\|[^|]*", page("http.md"), re.MULTILINE))
    listed = set(re.findall(r"`(GET|POST|PUT|DELETE) (/[^`]*)`", first_cells))
    assert listed == {(route.method, route.path) for route in ROUTES}


def test_every_method_is_listed_with_its_arguments():
    listed = dict(re.findall(r"`(\w+)\(([^)`]*)\)`", "".join(re.findall(r"^\|[^|]*", page("python.md"), re.MULTILINE))))
    methods = methods_of(latchlog.Client)
    assert listed.keys() == methods.keys()
    assert methods.keys() - methods_of(latchlog.Engine).keys() == ONLY_REMOTE
    for name, method in methods.items():
        arguments = list(inspect.signature(method).parameters)[1:]
        assert (name, [each for each in arguments if not has_word(listed[name], each)]) == (name, [])


@pytest.mark.parametrize("name", ["open", "connect"])
def test_every_argument_of_the_entry_points_is_listed(name):
    section = page("python.md").split(f"## `{name}`")[1].split("\n## ")[0]
    assert [each for each in inspect.signature(getattr(latchlog, name)).parameters if f"`{each}`" not in section] == []


def test_every_command_is_listed_with_its_options():
    text, missing = page("cli.md"), []
    for (name, *action), command in commands_of(program):
        rows = re.findall(rf"^\| (?:`[^|]*)?`{name}[ `].*", text, re.MULTILINE)
        sections = re.findall(rf"^### {name}\n(.*?)(?=^#)", text, re.MULTILINE | re.DOTALL)
        own = "\n".join(rows + sections)
        if own and name == "get":  # Its actions and options are the reads of the Python page.
            continue
        if not own or not all(has_word(own, word) for word in action):
            missing.append((name, *action))
        for option in (each for each in command.params if isinstance(each, click.Option) and not each.hidden):
            # The options of `serve` have a table to themselves, and its limits are shared.
            is_common = name == "serve" or option.opts[0].startswith("--max-") or option.opts[0] in COMMON_OPTIONS
            if not any(has_word(text if is_common else own, spelling) for spelling in option.opts):
                missing.append((name, *action, option.opts[0]))
    assert missing == []
