import pytest

from tests.http.served import DEFINITIONS, served


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Shared by a module's tests, none of which stops it."""
    with served(tmp_path_factory.mktemp("served")) as started:
        yield started


@pytest.fixture
def own_server(tmp_path):
    with served(tmp_path) as started:
        yield started


@pytest.fixture
def definitions(tmp_path):
    (path := tmp_path / "latchlog.yaml").write_text(DEFINITIONS)
    return path
