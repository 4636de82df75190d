"""Where cel-expr-python has no wheel, everything works but expressions, and nothing is decided without them."""

import subprocess
import sys
import sysconfig

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

import latchlog
from tests.checkout import CHECKOUT

WITHOUT = "import sys; sys.modules['cel_expr_python'] = None; from latchlog.adapters.cli import main; main()"
PLAIN = "events: {Go: {}}\njobs: {Load: {wait: [{event: Go, auto_submit: always, clears: true}]}}\n"
CONDITIONAL = PLAIN.replace("clears: true", "clears: true, when: 1 < 2")


def requirements():
    declared = map(Requirement, WheelBuilder(str(CHECKOUT)).metadata.core.dependencies)
    return {requirement.name: requirement for requirement in declared}


def without_evaluator(folder, *arguments):
    command = [sys.executable, "-c", WITHOUT, *arguments]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    return ended.returncode, ended.stdout + ended.stderr


@pytest.mark.parametrize(
    ("platform", "is_required"),
    [
        ({"python_version": "3.14"}, True),
        ({"sys_platform": "darwin", "platform_machine": "arm64"}, True),
        ({"python_version": "3.15"}, False),
        ({"platform_machine": "s390x"}, False),
        ({"sys_platform": "freebsd14"}, False),
    ],
)
def test_it_is_required_only_where_it_has_a_wheel(platform, is_required):
    requirement = requirements()["cel-expr-python"]
    usual = {"python_version": "3.11", "sys_platform": "linux", "platform_machine": "x86_64"}
    assert requirement.marker.evaluate(usual | platform) == is_required


def test_it_alone_is_left_out_of_a_build_on_musl(monkeypatch):
    usual = requirements()
    monkeypatch.setitem(sysconfig.get_config_vars(), "HOST_GNU_TYPE", "x86_64-alpine-linux-musl")
    assert usual.keys() - requirements().keys() == {"cel-expr-python"}


def test_validate_says_what_is_missing_only_if_it_is_needed(tmp_path):
    (tmp_path / "plain.yaml").write_text(PLAIN)
    (tmp_path / "conditional.yaml").write_text(CONDITIONAL)
    assert without_evaluator(tmp_path, "validate", "plain.yaml")[0] == 0
    code, said = without_evaluator(tmp_path, "validate", "conditional.yaml")
    assert code != 0 and "conditional.yaml:2" in said and "need the package cel-expr-python" in said


async def test_stored_expressions_are_neither_run_nor_replayed_without_it(tmp_path):
    (tmp_path / "latchlog.yaml").write_text(CONDITIONAL)
    async with latchlog.open(tmp_path / "home", tmp_path / "latchlog.yaml") as engine:
        await engine.raise_event("Go")
    before = without_evaluator(tmp_path, "log", "--json", "--home", "home")
    for arguments in (["serve", "--listen", "127.0.0.1:0"], ["replay"]):
        code, said = without_evaluator(tmp_path, *arguments, "--home", "home")
        assert code != 0 and "need the package cel-expr-python" in said and said.count("\n") == 1
    assert before[0] == 0 and without_evaluator(tmp_path, "log", "--json", "--home", "home") == before
