"""Latchlog for code with no event loop: the same arguments and methods, without `async` and `await`.

with latchlog.sync.connect() as engine:
    job = engine.wait(engine.submit("Report"))
    for entry in engine.entries(job=job.id):
        print(entry.type)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from latchlog.adapters.python.blocking import Blocking as Blocking
from latchlog.adapters.python.blocking import blocking

_HOMES = {"open": "app", "open_export": "python.read_only", "connect": "client"}

if TYPE_CHECKING:
    from latchlog.adapters import app, client
    from latchlog.adapters.python import read_only

    open = blocking(app.open)
    connect = blocking(client.connect)
    open_export = blocking(read_only.open_export)
else:
    # Each is made on first use, so that a client does not import the engine.
    def __getattr__(name):
        if name in _HOMES:
            return blocking(getattr(import_module(f"latchlog.adapters.{_HOMES[name]}"), name))
        raise AttributeError(f"module 'latchlog.sync' has no attribute {name!r}")
