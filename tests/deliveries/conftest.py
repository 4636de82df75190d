import pytest

from latchlog.adapters.deliveries import stream_worker
from tests.deliveries.helpers import Receiver
from tests.nats import nats_cluster, nats_server  # noqa: F401


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(stream_worker, "RETRY_DELAYS_S", (0.01, 0.02, 0.05))


@pytest.fixture
def receiver():
    started = Receiver().start()
    yield started
    started.stop()
