import json
import signal
import subprocess
import sys
from itertools import count

import pytest

from tests.checkout import CHECKOUT
from tests.files.crashing import two_destinations
from tests.files.host import Host, drop, watcher
from tests.waiting import until


@pytest.fixture
def crash():
    command = [sys.executable, "-m", "tests.files.crashing"]
    with subprocess.Popen(command, cwd=CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def at(root, work, step):
            print(json.dumps([str(root), str(work), step]), file=process.stdin, flush=True)
            exit_code = int(process.stdout.readline())
            assert exit_code in (0, -signal.SIGKILL)
            return exit_code != 0

        yield at


@pytest.mark.parametrize("target", ["work", "far_work"])
async def test_a_kill_at_any_step_of_a_move_and_again_in_recovery_gives_one_event(tmp_path, request, crash, target):
    for step in count(1):
        root, work = tmp_path / str(step), request.getfixturevalue(target) / str(step)
        inbox = root / "inbox"
        inbox.mkdir(parents=True)
        drop(inbox / "a.csv", "first")
        drop(inbox / "a.csv.ok", "marker")
        if not crash(root, work, step):
            break
        crash(root, work, 1 + step % 3)

        host = Host(root / "log", **two_destinations(root, work))
        consumed = {path: path.read_text() for path in host.paths}
        for path in consumed:
            path.unlink()
        if next_file_sent := not (inbox / "a.csv").exists():
            drop(inbox / "a.csv", "not yet released")
        async with watcher(host, root / "journal"):
            await until(lambda: (work / "a.csv.ok").exists() and not list(root.glob("journal/*.moves")))  # noqa: B023

        expected = [work / "a.csv", root / "second" / "a.csv"]
        assert (host.paths, host.pairs, host.troubles) == (expected, {}, {}), step
        left = {path: path.read_text() for folder in (inbox, work, root / "second") for path in folder.iterdir()}
        assert left | consumed == {
            **dict.fromkeys(expected, "first"),
            work / "a.csv.ok": "marker",
            **({inbox / "a.csv": "not yet released"} if next_file_sent else {}),
        }, step
    assert step > 15
