"""The manual is true.

On every page, definitions load, scenarios hold, links lead somewhere, and commands and their options exist.

The pages in FOLLOWED are also run from top to bottom in a scratch folder: every `sh`, `console` and `python` block,
less the lines that install or build. A `yaml` block that starts with `# NAME.yaml` is saved under that name,
as is a `python` block that starts with `# NAME.py`, and a scenario as `scenario.yaml`.
`latchlog serve` goes into the background, on a free port. Each command must succeed, and print what a `console`
block shows for it. Whatever log a page leaves must replay.

The pages in BESIDE_AN_ENGINE take a running engine for granted, so the test starts one and gives it some history.
Their shell blocks are run, as is every `curl` command in the manual, with that engine's address for the usual one.
"""

import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import click
import pytest

from latchlog.adapters.cli.program import program
from latchlog.adapters.definitions import load
from latchlog.adapters.scenarios import read_scenarios, run_scenario
from latchlog.engine.model.commands import COMMAND_TYPES
from tests.checkout import CHECKOUT
from tests.examples.folders import LEFT_BY_A_RUN
from tests.manual.pages import PAGES, anchors_of, blocks_of, links_of, name_of
from tests.manual.reader import agrees, reader_in
from tests.replaying import assert_home_replays, assert_replays
from tests.server import Server

# Another project's file and an overlay are loaded as their page is followed.
NOT_WHOLE = ("fragment", "risk.yaml", "staging.yaml")
FOLLOWED = [
    "README.md",
    "docs/quickstart.md",
    "docs/how-to/backfill.md",
    "docs/how-to/approve-jobs.md",
    "docs/how-to/erase-private-data.md",
    "docs/how-to/handle-a-failure.md",
    "docs/how-to/pass-results.md",
    "docs/how-to/month-end-job.md",
    "docs/how-to/move-from-cron.md",
    "docs/how-to/phases.md",
    "docs/how-to/react-to-outcomes.md",
    "docs/how-to/restarts.md",
    "docs/how-to/run-functions.md",
    "docs/how-to/share-a-resource.md",
    "docs/how-to/teams-and-environments.md",
    "docs/how-to/watch-files.md",
    "docs/how-to/write-a-projection.md",
    "docs/reference/python.md",
    "docs/reference/scenarios.md",
    "examples/end-of-day/README.md",
    "examples/month-end/README.md",
    "examples/statements/README.md",
]
BESIDE_AN_ENGINE = ["docs/how-to/audit.md", "docs/how-to/back-up-and-archive.md", "docs/how-to/control-access.md"]
BESIDE_AN_ENGINE += ["docs/how-to/prove-an-entry.md"]
USUAL_URL = "http://127.0.0.1:7420"
SERVED = """
events: {Bank.Statement: {}}
jobs: {Pay: {wait: [{event: Bank.Statement, auto_submit: always, clears: true}]}}
"""
BLOCKS = [block for page in PAGES for block in blocks_of(page)]


@pytest.mark.parametrize("block", [b for b in BLOCKS if b.language == "yaml" and b.label not in NOT_WHOLE], ids=str)
def test_definitions_load_and_scenarios_hold(tmp_path, block):
    (file := tmp_path / "shown.yaml").write_text(block.text)
    if block.label == "scenario":
        results = [run_scenario(scenario) for scenario in read_scenarios(file)]
        assert {result.failure for result in results} == {None}
        for result in results:
            assert_replays(result.simulation.log)
    else:
        load(file)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors_of(target))

    assert list(filter(is_broken, links_of(page))) == []


def test_the_readme_lists_every_page():
    listed = {CHECKOUT / link for link in links_of(CHECKOUT / "README.md")}
    assert set((CHECKOUT / "docs").rglob("*.md")) - listed == set()


def test_the_reference_names_every_command_and_field():
    page = (CHECKOUT / "docs/reference/commands.md").read_text()
    for type, command in COMMAND_TYPES.items():
        assert f"`{type}`" in page
        assert [field for field in command.__struct_fields__ if f"`{field}`" not in page] == []


def check_usage(line):
    """Raises a `click.UsageError` for an unknown command, action or option."""
    for call in re.findall(r"(?:^|[;&|(] *|bin/)latchlog ((?:'[^']*'|\"[^\"]*\"|[^;&|()<>#])*)", line):
        command, arguments = program, shlex.split(call)
        context = click.Context(command, **program.context_settings)
        while True:
            _, arguments, _ = command.make_parser(context).parse_args(arguments)
            if not (arguments and isinstance(command, click.Group)):
                break
            name, command, arguments = command.resolve_command(context, arguments)
            context = click.Context(command, context, name)
        if arguments:
            raise click.UsageError(f"surplus arguments: {arguments}")


@pytest.mark.parametrize("block", [b for b in BLOCKS if "latchlog " in b.text and b.commands()], ids=str)
def test_commands_and_their_options_exist(block):
    for line, _ in block.commands():
        check_usage(line)


@pytest.mark.parametrize(
    "line", ["latchlog rase X", "cd x && latchlog job stop 4", "A=$(latchlog jobs --lats 1)", "latchlog status now"]
)
def test_a_wrong_command_is_noticed(line):
    with pytest.raises(click.UsageError):
        check_usage(line)


def test_wrong_output_is_noticed():
    assert agrees("ID  STATUS\n...\n5  Failed\n", "ID STATUS\n4 Held\n12 Failed\n")
    assert not agrees("5  Failed\n", "5  FinishedOk\n")
    assert not agrees("5  Failed\n", "5  Failed\n6  Failed\n")


@pytest.mark.parametrize("name", FOLLOWED)
def test_the_page_can_be_followed(tmp_path, name):
    page, folder = CHECKOUT / name, tmp_path / "folder"
    if name.startswith("examples/"):
        shutil.copytree(page.parent, folder, ignore=LEFT_BY_A_RUN)
    else:
        folder.mkdir()
    with reader_in(folder, tmp_path) as reader:
        for block in blocks_of(page):
            reader.follow(block)
    for log in folder.rglob("log.db"):
        assert_home_replays(log.parent)


@pytest.fixture
def served(tmp_path):
    """An engine with some history, and a reader in the folder of its home."""
    with Server(tmp_path / ".latchlog", SERVED) as server, reader_in(tmp_path, tmp_path) as reader:
        with server.http() as http:
            http.post("/v1/commands", json=[{"type": "event.raise", "event": "Bank.Statement"}] * 10).raise_for_status()
        yield server, reader
    assert_home_replays(server.home)


@pytest.mark.parametrize("name", BESIDE_AN_ENGINE)
def test_the_page_can_be_followed_beside_an_engine(served, name):
    _, reader = served
    blocks = [block for block in blocks_of(CHECKOUT / name) if block.language == "sh"]
    assert blocks
    for block in blocks:
        # The ids on a page are those of its own story.
        reader.follow(replace(block, text=block.text.replace("/mnt/write-once/", "").replace("why 24", "why Pay")))


def test_the_consumer_in_the_guide_copies_each_entry_once(served, tmp_path):
    _, reader = served
    blocks = blocks_of(CHECKOUT / "docs/how-to/stream-the-log.md")
    [consumer] = [block for block in blocks if block.language == "python"]
    reader.follow(consumer)
    reader.follow(consumer)  # A repeated entry would break the table's primary key.
    with closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        assert copy.execute("SELECT count(*) FROM entries WHERE type = 'job.submitted'").fetchone() == (10,)


def test_every_curl_command_is_answered(served):
    server, reader = served
    commands = [line for block in BLOCKS for line, _ in block.commands() if line.startswith("curl ")]
    assert len(commands) >= 3 and all(USUAL_URL in line for line in commands)
    reader.run("export LATCHLOG_TOKEN=$(latchlog token create reader --role operator)")
    for line in commands:
        reader.run(f"{line.replace(USUAL_URL, server.url)} --silent --fail --noproxy '*'", '...\n"position":\n...')


def test_the_paths_on_the_architecture_page_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (CHECKOUT / "docs/architecture.md").read_text())
    assert paths and [path for path in paths if not (CHECKOUT / path).exists()] == []
