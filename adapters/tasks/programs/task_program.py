"""What the runner's own task programs share: the pipe, named by their last argument, that takes their description.

It is a pipe so that a secret in an exception's message is masked before it can reach a disk.
"""

import os
import sys
from contextlib import suppress
from typing import NoReturn

from latchlog.adapters.tasks.task_channels import RAW_DESCRIPTION_BYTES


class TaskProgram:
    def __init__(self) -> None:
        *self.arguments, pipe = sys.argv[1:]
        del sys.argv[1:]
        self._pipe = int(pipe)
        os.set_inheritable(self._pipe, False)

    def exit(self, exit_code: int, description: str | None = None) -> NoReturn:
        if description:
            with suppress(OSError):
                os.write(self._pipe, description.encode(errors="replace")[:RAW_DESCRIPTION_BYTES])
        sys.exit(exit_code)
