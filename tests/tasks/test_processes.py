import signal
import subprocess

import psutil

from latchlog.adapters.tasks.keeper import processes
from latchlog.adapters.tasks.keeper.processes import ProcessTable, ProcessTree, look_up_with_psutil


def test_a_clock_step_does_not_make_a_kill_miss(monkeypatch):
    """Processes are looked up as on macOS, where a step of the clock moves what `create_time` says."""
    monkeypatch.setattr(processes, "look_up", look_up_with_psutil)
    with subprocess.Popen(["sleep", "5"], start_new_session=True) as child:
        tree = ProcessTree(child.pid, look_up_with_psutil(child.pid).birth, None, just_seen=True)
        create_time = psutil.Process.create_time
        monkeypatch.setattr(psutil.Process, "create_time", lambda process: create_time(process) + 3600)
        tree.update(ProcessTable())
        tree.send(signal.SIGKILL)
    assert child.returncode == -signal.SIGKILL
