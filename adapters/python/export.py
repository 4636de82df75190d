"""An export as a Python object."""

from latchlog.adapters.audit.proving import Prover
from latchlog.adapters.protocol.reads import Reader, Reads
from latchlog.engine.ports import LogReader


class Export(Reads):
    """The reads and proofs of an export. It holds no key, so it proves against a checkpoint that its log signed."""

    def __init__(self, reader: Reader, log: LogReader) -> None:
        super().__init__(reader)
        self._prover = Prover(log)

    async def prove(self, position: int, checkpoint: str) -> str:
        return await self._prover.prove(position, checkpoint)

    async def prove_extension(self, earlier: str, checkpoint: str) -> str:
        return await self._prover.prove_extension(earlier, checkpoint)
