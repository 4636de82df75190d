"""What streams need of the engine that they run in."""

from latchlog.engine.ports import SharedValues, Vault
from latchlog.engine.reads.live import LiveSource
from latchlog.engine.runtime.host import Runtime

# A stream is the subject of its alerts under this prefix.
SUBJECT_PREFIX = "stream:"


class StreamHost(LiveSource):
    def __init__(self, runtime: Runtime, shared: SharedValues, vault: Vault) -> None:
        super().__init__(runtime)
        self.shared = shared
        self.vault = vault
