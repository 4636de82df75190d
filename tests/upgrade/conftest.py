import pytest

from tests.postgres import postgres, postgres_url  # noqa: F401
from tests.upgrade.release import installed_release


@pytest.fixture(scope="session")
def release():
    return installed_release()
