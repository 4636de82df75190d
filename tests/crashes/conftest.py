import pytest


@pytest.fixture(autouse=True)
def no_task_outlives_its_test(tmp_path):
    """Tasks wait for a file of their own, or for this one."""
    yield
    (tmp_path / "over").touch()
