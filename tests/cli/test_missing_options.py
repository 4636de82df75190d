"""Errors that say which option is missing."""

import pytest
from click.testing import CliRunner

from latchlog.adapters.cli.program import program


def test_validate_says_how_to_check_a_name_that_another_project_may_define(cli):
    (cli.folder / "a.yaml").write_text("jobs: {Load: {run: x, queue: warehouse}}")
    assert "add --project NAME" in cli.run("validate", "a.yaml", code=1).stderr.decode()
    (cli.folder / "a.yaml").write_text("jobs: {Load: {run: x, timeout: 0s}}")
    assert "--project" not in cli.error("validate", "a.yaml")


@pytest.mark.parametrize("option", ["since", "project", "overlay"])
def test_a_plain_replay_refuses_the_options_of_a_what_if(option):
    result = CliRunner().invoke(program, ["replay", f"--{option}", "3"])
    assert result.exit_code == 2
    assert f"`{option}` is for a what-if; give definitions too" in result.output
