import pytest


@pytest.fixture
def open_store(postgres):
    from latchlog.adapters.stores.postgres.log import open_store

    return open_store
