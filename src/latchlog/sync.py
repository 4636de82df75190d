"""Latchlog for code with no event loop: the same arguments and methods, without `async` and `await`.

with latchlog.sync.connect() as engine:
    job = engine.wait(engine.submit("Report"))
    for entry in engine.entries(job=job.id):
        print(entry.type)
"""

from typing import TYPE_CHECKING

import latchlog
from latchlog.adapters.python.blocking import Blocking as Blocking
from latchlog.adapters.python.blocking import blocking

if TYPE_CHECKING:
    open = blocking(latchlog.open)
    connect = blocking(latchlog.connect)
    open_export = blocking(latchlog.open_export)
else:
    # Each is made on first use, so that a client does not import the engine.
    def __getattr__(name):
        if name in ("open", "connect", "open_export"):
            return blocking(getattr(latchlog, name))
        raise AttributeError(f"module 'latchlog.sync' has no attribute {name!r}")
