"""Runs a command in the test's own process, which is much quicker than starting the program."""

from click.testing import CliRunner

from latchlog.adapters.cli.program import program


def run(*arguments):
    result = CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
