import tempfile
from pathlib import Path

import pytest

from latchlog.adapters.files import folder
from tests.files.host import watcher


@pytest.fixture(autouse=True)
def quick_rescans(monkeypatch):
    monkeypatch.setattr(folder, "RESCAN_S", 0.1)
    monkeypatch.setattr(folder, "RECHECK_S", 0.03)
    monkeypatch.setattr(folder, "LONGEST_RESCAN_S", 0.1)


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


@pytest.fixture
def far_work(tmp_path):
    """A folder on another file system."""
    memory = Path("/dev/shm")
    if not memory.is_dir() or memory.stat().st_dev == tmp_path.stat().st_dev:
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir=memory) as directory:
        yield Path(directory) / "work"


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def watching(journal):
    return lambda host, agent=None: watcher(host, journal, agent)
