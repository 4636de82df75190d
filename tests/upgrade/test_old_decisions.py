"""A home that the first release served, under rules and shorthands that have since changed."""

import subprocess

import latchlog
from tests.audit.later_release import read_jobs_differently, upgrade_rules
from tests.cli.running import Cli

SERVE = """
import asyncio, latchlog

async def main():
    async with latchlog.open(".latchlog", definitions="served.yaml") as engine:
        await engine.apply("hotfix.yaml")
        await engine.raise_event("In")

asyncio.run(main())
"""


async def test_nothing_is_applied_again_and_the_release_checks_its_own_decisions(tmp_path, release, monkeypatch):
    def run_release(*arguments):
        return subprocess.check_output([release, "-I", *arguments], cwd=tmp_path, text=True)

    (tmp_path / "served.yaml").write_text("jobs: {Load: {run: 'true'}}")
    (tmp_path / "hotfix.yaml").write_text("events: {In: {}}")
    run_release("-c", SERVE)
    (tmp_path / "checkpoint").write_text(run_release("-m", "latchlog.adapters.cli", "checkpoint"))

    read_jobs_differently(monkeypatch)
    upgrade_rules(monkeypatch)
    async with latchlog.open(tmp_path / ".latchlog", definitions=tmp_path / "served.yaml") as engine:
        assert list((await engine.definitions()).events) == ["In"]
        await engine.clear_event("In")
        result = await engine.replay()
    assert result.ok
    (old,) = result.earlier

    Cli(tmp_path)("export", "--until", old.last, "old.jsonl")
    verified = run_release(
        "-m", "latchlog.adapters.cli", "verify", "--export", "old.jsonl", "--checkpoint", "checkpoint"
    )
    assert f"proves the history up to position {old.last}." in verified
    replayed = run_release("-m", "latchlog.adapters.cli", "replay", "--export", "old.jsonl")
    assert replayed == f"No difference in {old.decisions} decisions, up to position {old.last}.\n"
