"""Output has a total cap, and leaves room on the disk for the log."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

import latchlog
from latchlog.adapters.tasks.spool import pruning
from latchlog.engine.model.limits import Limits
from tests.engines import alerts
from tests.waiting import until

MB = 2**20


@pytest.fixture(autouse=True)
def quick_pruning(monkeypatch):
    monkeypatch.setattr(pruning, "LOOK_EVERY_S", 0.01)


def kept(home):
    """The size of each job's output, by the job's id."""
    return {int(path.name.split("-")[1]): path.stat().st_size for path in (home / "spool" / "output").iterdir()}


async def test_the_oldest_output_goes_first_at_the_cap_with_one_alert(tmp_path):
    (tmp_path / "jobs.yaml").write_text("jobs: {Loud: {run: head -c 1000 /dev/zero}}")
    home = tmp_path / "home"
    async with latchlog.open(home, tmp_path / "jobs.yaml", limits=Limits(total_output_bytes=2500)) as engine:
        jobs = [(await engine.wait(await engine.submit("Loud"))).id for _ in range(2)]
        assert not await alerts(engine, "output_space")
        jobs += [(await engine.wait(await engine.submit("Loud"))).id for _ in range(3)]
        await until(lambda: not any(any((home / "spool/output").glob(f"*-{job}-1-0-0")) for job in jobs[:3]))
        assert kept(home) == dict.fromkeys(jobs[3:], 1000)
        (alert,) = await until(lambda: alerts(engine, "output_space"))
        assert "--max-total-output-bytes" in alert.text


async def test_output_leaves_room_for_the_log_on_a_small_disk(tmp_path, monkeypatch):
    home = tmp_path / "home"
    least_free = []

    def disk_of_24_mb(_):
        used = 0
        for path in (home / "spool" / "output").iterdir():
            with suppress(FileNotFoundError):
                used += path.stat().st_size
        least_free.append(24 * MB - used)
        return SimpleNamespace(f_frsize=1, f_blocks=24 * MB, f_bavail=24 * MB - used)

    monkeypatch.setattr(os, "statvfs", disk_of_24_mb)
    (tmp_path / "loud.py").write_text(
        "def main(task):\n  for _ in range(int(task.parameters['MB']) * 16): print('x' * 65535)\n  print('the end')"
    )
    (tmp_path / "jobs.yaml").write_text("jobs: {Loud: {python: 'loud:main', inline: true, parameters: {MB: 1}}}")
    async with latchlog.open(home, tmp_path / "jobs.yaml") as engine:
        earlier = await engine.wait(await engine.submit("Loud"))
        loud = await engine.wait(await engine.submit("Loud", {"MB": "30"}))
        assert loud.status == "FinishedOk"
        (alert,) = await until(lambda: alerts(engine, "output_space"))
        assert "less than 6 MB free" in alert.text
        await until(lambda: least_free[-1] >= 6 * MB)
        assert earlier.id not in kept(home)
    assert 2 * MB <= min(least_free) < 4 * MB


@pytest.mark.parametrize("full", ["spool", "output"])
def test_output_on_a_disk_of_its_own_is_pruned_by_that_disk(tmp_path, monkeypatch, full):
    output = tmp_path / "spool" / "output"
    output.mkdir(parents=True)
    (output / "task").write_text("x")

    def disk_at(path):
        return SimpleNamespace(f_frsize=1, f_blocks=24 * MB, f_bavail=0 if path.name == full else 24 * MB)

    monkeypatch.setattr(os, "statvfs", disk_at)
    trouble = pruning.prune_output(output.parent, older_than=datetime(2000, 1, 1, tzinfo=UTC))
    assert (trouble is None) == (output / "task").exists() == (full == "spool")
