import pytest

from tests.upgrade.release import installed_release


@pytest.fixture(scope="session")
def release():
    return installed_release()
